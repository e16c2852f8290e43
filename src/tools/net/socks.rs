//! A SOCKS5 proxy on loopback, which puts the address guard in the way of another program.
//!
//! The program names a host and a port for each connection, and looks nothing up itself.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use hyper_util::client::proxy::matcher::Intercept;
use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Guard, Refusal, Route, resolve_public};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The most bytes in the head of another proxy's reply.
const MAX_HEAD: usize = 16 << 10;

const VERSION: u8 = 5;
const CONNECT: u8 = 1;
const GRANTED: u8 = 0;
const NOT_ALLOWED: u8 = 2;

/// Why a connection was not made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Unreachable(#[from] io::Error),
}

/// Listens until `stop`, hands each client to `serve`, and returns the port.
pub(crate) async fn listen<F: Future<Output = ()> + Send + 'static>(
    stop: CancellationToken,
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(tokio::spawn(stop.clone().run_until_cancelled_owned(serve(client)))),
                // Most likely the process is out of descriptors, which will pass.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    }));
    Ok(port)
}

/// Serves one client. A failure is reported, with its host and port, before the client learns of it.
pub(crate) async fn relay(
    mut client: TcpStream,
    guard: &Guard,
    report: impl FnOnce(&str, Failure),
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (host, port) = read_request(&mut client).await?;
    let reply = |code| [VERSION, code, 0, 1, 0, 0, 0, 0, 0, 0];
    let connected = timeout(CONNECT_TIMEOUT, connect(&host, port, guard)).await;
    match connected.unwrap_or_else(|late| Err(io::Error::from(late).into())) {
        Ok(mut server) => {
            server.set_nodelay(true)?;
            client.write_all(&reply(GRANTED)).await?;
            copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
        Err(failure) => {
            report(&format!("{host}:{port}"), failure);
            client.write_all(&reply(NOT_ALLOWED)).await
        }
    }
}

/// The host, as a URL has it, and the port.
async fn read_request(client: &mut TcpStream) -> io::Result<(String, u16)> {
    if client.read_u8().await? != VERSION {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let _ways_to_sign_in = read_counted(client).await?;
    client.write_all(&[VERSION, 0]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [VERSION, CONNECT, _, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [VERSION, CONNECT, _, 3] => String::from_utf8_lossy(&read_counted(client).await?).into_owned(),
        [VERSION, CONNECT, _, 4] => Ipv6Addr::from(client.read_u128().await?).to_string(),
        _ => return Err(io::ErrorKind::InvalidData.into()),
    };
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host };
    Ok((host, client.read_u16().await?))
}

async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn connect(host: &str, port: u16, guard: &Guard) -> Result<TcpStream, Failure> {
    // The scheme only chooses between `http_proxy` and `https_proxy`.
    let scheme = if port == 80 { "http" } else { "https" };
    let url = Url::parse(&format!("{scheme}://{host}:{port}"))
        .map_err(|cause| Refusal::Malformed(cause.to_string()))?;
    // From here on, only the host and port that the guard judges are used.
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or(port);
    Ok(match guard.route(&url).await? {
        Route::Allowed => TcpStream::connect(format!("{host}:{port}")).await?,
        Route::Public => TcpStream::connect(&resolve_public(host, port).await?[..]).await?,
        Route::Proxy(proxy) => tunnel(&proxy, &format!("{host}:{port}")).await?,
    })
}

/// Reaches `place` through the user's own proxy.
async fn tunnel(proxy: &Intercept, place: &str) -> io::Result<TcpStream> {
    let uri = proxy.uri();
    let Some(host) = uri.host().filter(|_| uri.scheme_str() == Some("http")) else {
        return Err(io::Error::other("the proxy variable has to name an http:// proxy"));
    };
    let mut stream = TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await?;
    let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let credentials =
        credentials.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    let request = format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{credentials}\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut head = Vec::new();
    // The head is read a byte at a time, since what follows it belongs to the client.
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD {
        head.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split_whitespace().nth(1) {
        Some("200") => Ok(stream),
        status => Err(io::Error::other(format!("the proxy answered {}", status.unwrap_or("nothing")))),
    }
}

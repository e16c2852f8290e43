//! `serve --http`: its flags, and the tokens that they name.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::RackBuilder;
use crate::cli::console::{self, Stop};
use crate::serve::{Caller, HttpBuilder, Server};

/// A token that needs no flag.
const USUAL_TOKEN: &str = "TOOLRACK_TOKEN";

#[derive(clap::Args)]
#[group(id = "over_http", requires = "http", multiple = true)]
#[command(next_help_heading = "HTTP", about = None, long_about = None)]
pub(super) struct Flags {
    /// Serve Streamable HTTP at /mcp on this address, or on this port of 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub(super) http: Option<SocketAddr>,
    /// Take the value of this variable as a bearer token, for these toolsets only if any are named
    #[arg(long, value_name = "VAR[=TOOLSET,…]")]
    token_env: Vec<String>,
    /// Answer to this name in the Host header
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Let the web pages of this origin call
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',')]
    allow_origin: Vec<String>,
    /// With no token, serve this machine's other users too, since a proxy in front decides who may call
    #[arg(long)]
    behind_proxy: bool,
    /// Give no client a session id, so that any replica can answer any request
    #[arg(long)]
    stateless: bool,
    /// The most bytes in a request [default: 17825792, which is 17 MiB]
    #[arg(long, value_name = "BYTES")]
    max_body: Option<NonZeroUsize>,
    /// The most open sessions [default: 1024]
    #[arg(long, value_name = "N")]
    max_sessions: Option<NonZeroUsize>,
    /// The most requests under way [default: 1024]
    #[arg(long, value_name = "N")]
    max_requests: Option<NonZeroUsize>,
    /// The most open connections [default: 4096]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZeroUsize>,
    /// Close a session that has been idle for this long [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = some_time)]
    idle_timeout: Option<Duration>,
    /// Wait this long for a request's head, and then for its body [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = some_time)]
    read_timeout: Option<Duration>,
    /// On a signal, wait this long for the calls under way [default: 25s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    drain_timeout: Option<Duration>,
}

struct Token<'a> {
    variable: &'a str,
    secret: String,
    toolsets: Option<&'a str>,
}

impl Flags {
    /// Has the rack mask the tokens in output, and keep them from the programs that it runs.
    pub(super) fn conceal(&self, rack: RackBuilder) -> Result<RackBuilder, Stop> {
        Ok(self.tokens()?.into_iter().fold(rack, |rack, token| rack.secret(token.variable, token.secret)))
    }

    pub(super) async fn run(
        &self,
        server: Server,
        address: SocketAddr,
        stop: CancellationToken,
    ) -> Result<(), Stop> {
        let mut http = server.http().stateless(self.stateless).behind_proxy(self.behind_proxy);
        for Token { variable, secret, toolsets } in self.tokens()? {
            let names = toolsets.map(|names| names.split(',').map(str::trim));
            http = http.token(secret, names.into_iter().fold(Caller::new(variable), Caller::toolsets));
        }
        http = self.allow_host.iter().fold(http, HttpBuilder::allow_host);
        http = self.allow_origin.iter().fold(http, HttpBuilder::allow_origin);
        http = self.max_body.into_iter().map(usize::from).fold(http, HttpBuilder::max_body);
        http = self.max_sessions.into_iter().map(usize::from).fold(http, HttpBuilder::max_sessions);
        http = self.max_requests.into_iter().map(usize::from).fold(http, HttpBuilder::max_requests);
        http = self.max_connections.into_iter().map(usize::from).fold(http, HttpBuilder::max_connections);
        http = self.idle_timeout.into_iter().fold(http, HttpBuilder::idle_timeout);
        http = self.read_timeout.into_iter().fold(http, HttpBuilder::read_timeout);
        http = self.drain_timeout.into_iter().fold(http, HttpBuilder::drain_timeout);

        let listening = http.bind(address).await?;
        console::tell("note", format!("serving MCP at http://{}/mcp", listening.address()));
        let signalled = async {
            stop.cancelled().await;
            console::tell(
                "note",
                "stopping once the calls under way have finished; a second signal stops at once",
            );
        };
        listening.run_until(signalled).await;
        Ok(())
    }

    fn tokens(&self) -> Result<Vec<Token<'_>>, Stop> {
        let mut named: Vec<_> = self
            .token_env
            .iter()
            .map(|flag| {
                flag.split_once('=')
                    .map_or((&**flag, None), |(variable, toolsets)| (variable, Some(toolsets)))
            })
            .collect();
        let is_named = named.iter().any(|(variable, _)| *variable == USUAL_TOKEN);
        if self.http.is_some() && !is_named && std::env::var_os(USUAL_TOKEN).is_some() {
            named.push((USUAL_TOKEN, None));
        }
        named
            .into_iter()
            .map(|(variable, toolsets)| Ok(Token { variable, secret: secret(variable)?, toolsets }))
            .collect()
    }
}

fn secret(variable: &str) -> Result<String, Stop> {
    let value = std::env::var(variable).ok().map(|value| value.trim().to_owned());
    value.filter(|value| !value.is_empty()).ok_or_else(|| {
        // What does not look like a name may be the token itself, which must not reach a log.
        let is_name = variable.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let which = if is_name { format!("`{variable}`") } else { "that `--token-env` names".to_owned() };
        Stop::Unusable(format!(
            "the variable {which} is unset or blank: put the token in it, and give `--token-env` only its name"
        ))
    })
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => {
            text.parse().map_err(|_| "give a port, or an IP address and a port, such as 127.0.0.1:8080")
        }
    }
}

fn some_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    Some(time).filter(|time| !time.is_zero()).ok_or_else(|| "give a time above zero, such as 30s".into())
}

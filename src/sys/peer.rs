//! Asks the kernel which user is at the other end of a TCP connection within this machine.

use std::io;
use std::net::SocketAddr;

/// Whether the socket at `peer`, which is connected to our `local` one, is this process's user's.
///
/// A socket that its process has closed belongs to nobody.
pub(crate) fn is_own_user(local: SocketAddr, peer: SocketAddr) -> io::Result<bool> {
    Ok(owner(local, peer)? == Some(rustix::process::geteuid().as_raw()))
}

#[cfg(not(target_os = "linux"))]
fn owner(_: SocketAddr, _: SocketAddr) -> io::Result<Option<u32>> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this system does not say who owns a socket"))
}

/// Asks `sock_diag` for the one socket, since `/proc/net/tcp` would be read whole for each connection.
#[cfg(target_os = "linux")]
fn owner(local: SocketAddr, peer: SocketAddr) -> io::Result<Option<u32>> {
    use std::net::IpAddr;

    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const IPPROTO_TCP: u8 = 6;
    const TCP_LISTEN: u8 = 10;
    const REQUEST_BYTES: u32 = 72;
    /// Where the fields of the reply are: a `nlmsghdr`, and then an `inet_diag_msg` or an error's number.
    const KIND_AT: usize = 4;
    const ERROR_AT: usize = 16;
    const STATE_AT: usize = 17;
    const UID_AT: usize = 80;
    const INODE_AT: usize = 84;

    let bytes = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let family = if peer.ip().to_canonical().is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let request = [
        // A `nlmsghdr`, with no sequence number and no port.
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
        // An `inet_diag_req_v2` for a socket in any state, on any interface and with any cookie.
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &[0xff; 4],
        &peer.port().to_be_bytes(),
        &local.port().to_be_bytes(),
        &bytes(peer),
        &bytes(local),
        &[0; 4],
        &[0xff; 8],
    ]
    .concat();
    let protocol = Some(netlink::SOCK_DIAG);
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?;
    rustix::net::send(&socket, &request, SendFlags::empty())?;
    // The kernel has answered by the time that `send` returns.
    let mut reply = [0_u8; 512];
    let (count, _) = rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT)?;
    let word = |at: usize| {
        let field = reply[..count].get(at..).and_then(<[u8]>::first_chunk);
        field.copied().map(u32::from_ne_bytes).ok_or(io::ErrorKind::UnexpectedEof)
    };
    if reply[KIND_AT..KIND_AT + 2] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        let error = io::Error::from_raw_os_error(word(ERROR_AT)?.cast_signed().saturating_neg());
        return if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) };
    }
    // With no such connection the kernel gives a listener on that port, and it gives a closed socket to root.
    let is_open = reply[STATE_AT] != TCP_LISTEN && word(INODE_AT)? != 0;
    Ok(is_open.then_some(word(UID_AT)?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_is_its_users_until_that_closes_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert!(is_own_user(local, peer).unwrap());
        drop(client);
        // A child that another test has just forked may hold the socket a moment longer.
        assert!((0..5000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            !is_own_user(local, peer).unwrap()
        }));
    }
}

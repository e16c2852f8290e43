//! An entry of `network.allow_hosts`.

use std::net::IpAddr;
use std::str::FromStr;

/// A host, or with `*.` every host below one, on one port or on all.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct HostPattern {
    /// The host in lower case. An IP address is in its usual spelling, without brackets.
    host: String,
    port: Option<u16>,
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
        if text.contains('/') {
            return Err("this is a URL or a range, and not a host");
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| is_address(text).is_none()) {
            Some((host, port)) => {
                (host, Some(port.parse().map_err(|_| "its port is not a number up to 65535")?))
            }
            None => (text, None),
        };
        if let Some(address) = is_address(host) {
            return Ok(Self { host: address.to_string(), port });
        }
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_name = host.strip_prefix("*.").unwrap_or(&host).split('.').all(is_label);
        if is_name { Ok(Self { host, port }) } else { Err("this is not the name or the address of a host") }
    }
}

impl HostPattern {
    /// Whether the pattern covers `host` and `port`. `host` has to be spelt in the same way as the pattern's.
    #[cfg(any(feature = "browser", feature = "media", feature = "web"))]
    pub(crate) fn matches(&self, host: &str, port: u16) -> bool {
        let is_named = self.host.strip_prefix('*').map_or(self.host == host, |suffix| host.ends_with(suffix));
        is_named && self.port.is_none_or(|own| own == port)
    }
}

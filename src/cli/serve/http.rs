//! `serve --http`: its flags, and the tokens that they name.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Duration;

use crate::RackBuilder;
use crate::cli::console::Stop;
use crate::cli::flags::IfGiven;
use crate::serve::{Caller, HttpBuilder, Server};

/// The variable whose value is taken as a token without any flag.
const DEFAULT_TOKEN_VARIABLE: &str = "TOOLRACK_TOKEN";

#[derive(clap::Args)]
#[group(id = "over_http", requires = "http", multiple = true)]
#[command(next_help_heading = "HTTP", about = None, long_about = None)]
pub(in crate::cli) struct Flags {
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
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    idle_timeout: Option<Duration>,
    /// Wait this long for a request's head, and then for its body [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    read_timeout: Option<Duration>,
    /// Wait this long for a client to read a response [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    write_timeout: Option<Duration>,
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
    pub(in crate::cli) fn add_secrets(&self, rack: RackBuilder) -> Result<RackBuilder, Stop> {
        Ok(self.tokens()?.into_iter().fold(rack, |rack, token| rack.secret(token.variable, token.secret)))
    }

    /// Applies the flags to `server`.
    pub(super) fn configure(&self, server: Server) -> Result<HttpBuilder, Stop> {
        let mut http = server
            .http()
            .stateless(self.stateless)
            .behind_proxy(self.behind_proxy)
            .if_given(self.max_body.map(usize::from), HttpBuilder::max_body)
            .if_given(self.max_sessions.map(usize::from), HttpBuilder::max_sessions)
            .if_given(self.max_requests.map(usize::from), HttpBuilder::max_requests)
            .if_given(self.max_connections.map(usize::from), HttpBuilder::max_connections)
            .if_given(self.idle_timeout, HttpBuilder::idle_timeout)
            .if_given(self.read_timeout, HttpBuilder::read_timeout)
            .if_given(self.write_timeout, HttpBuilder::write_timeout)
            .if_given(self.drain_timeout, HttpBuilder::drain_timeout);
        for Token { variable, secret, toolsets } in self.tokens()? {
            let names = toolsets.map(|names| names.split(',').map(str::trim));
            http = http.token(secret, Caller::new(variable).if_given(names, Caller::toolsets));
        }
        http = self.allow_host.iter().fold(http, HttpBuilder::allow_host);
        Ok(self.allow_origin.iter().fold(http, HttpBuilder::allow_origin))
    }

    fn tokens(&self) -> Result<Vec<Token<'_>>, Stop> {
        let mut tokens = Vec::new();
        for flag in &self.token_env {
            let (variable, toolsets) = flag.split_once('=').unzip();
            let variable = variable.unwrap_or(flag);
            tokens.push(Token { variable, secret: secret(variable)?, toolsets });
        }
        let is_named = tokens.iter().any(|token| token.variable == DEFAULT_TOKEN_VARIABLE);
        if self.http.is_some() && !is_named && std::env::var_os(DEFAULT_TOKEN_VARIABLE).is_some() {
            let variable = DEFAULT_TOKEN_VARIABLE;
            tokens.push(Token { variable, secret: secret(variable)?, toolsets: None });
        }
        Ok(tokens)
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
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "give a port, or an IP address and a port, such as 127.0.0.1:8080")
}

fn positive_duration(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    Some(time).filter(|time| !time.is_zero()).ok_or_else(|| "give a time above zero, such as 30s".into())
}

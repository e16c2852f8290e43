//! Clients that do as little as they can, so that the server is what is measured.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// What every reply to [`Client::add`] has to hold.
pub const SUM: &str = r#""text":"42""#;

const HELLO: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"peers","version":"0"}}}"#;
const READY: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const META: &str = r#","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    /// With a handshake, and over HTTP a session.
    Of2025,
    Of2026,
}

impl Revision {
    pub const ALL: [(Self, &str); 2] = [(Self::Of2025, "2025-11-25"), (Self::Of2026, "2026-07-28")];
}

/// A server's process, which is ended when this is dropped.
pub struct Process {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        Ok(Self { stderr: BufReader::new(child.stderr.take().context("no stderr")?), child })
    }

    /// The host and port that it says it listens on.
    pub fn address(&mut self) -> Result<String> {
        let address = |line: String| Some(line.split_once("http://")?.1.split('/').next()?.to_owned());
        (&mut self.stderr)
            .lines()
            .map_while(Result::ok)
            .find_map(address)
            .context("the server gave no address")
    }

    /// The time that its threads have run for, in the kernel and outside it.
    pub fn cpu_seconds(&self) -> Result<f64> {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let fields = stat.rsplit_once(") ").context("no name")?.1.split(' ');
        Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(kib.context("no VmRSS")?.parse::<f64>()? * 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

enum Wire {
    Stdio(ChildStdin, BufReader<ChildStdout>),
    /// With the headers that every request repeats.
    Http(BufReader<TcpStream>, String),
}

pub struct Client {
    wire: Wire,
    revision: Revision,
    count: u64,
}

impl Client {
    pub fn stdio(server: &mut Process, revision: Revision) -> Result<Self> {
        let (input, output) =
            server.child.stdin.take().zip(server.child.stdout.take()).context("no pipes")?;
        Self::greet(Wire::Stdio(input, BufReader::new(output)), revision)
    }

    pub fn http(address: &str, revision: Revision) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        let version = match revision {
            Revision::Of2025 => "2025-11-25",
            Revision::Of2026 => "2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: add",
        };
        let headers = format!(
            "Host: {address}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             MCP-Protocol-Version: {version}\r\n"
        );
        Self::greet(Wire::Http(BufReader::new(stream), headers), revision)
    }

    fn greet(mut wire: Wire, revision: Revision) -> Result<Self> {
        if revision == Revision::Of2025 {
            wire.exchange(HELLO, true)?;
            wire.exchange(READY, false)?;
        }
        Ok(Self { wire, revision, count: 0 })
    }

    pub fn add(&mut self) -> Result<()> {
        let reply = self.call("add", r#"{"a":40,"b":2}"#)?;
        ensure!(reply.contains(SUM), "the reply was {reply}");
        Ok(())
    }

    pub fn call(&mut self, tool: &str, arguments: &str) -> Result<String> {
        self.count += 1;
        let (id, meta) = (self.count, if self.revision == Revision::Of2026 { META } else { "" });
        let call = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}{meta}}}}}"#
        );
        self.wire.exchange(&call, true)
    }
}

impl Wire {
    fn exchange(&mut self, message: &str, has_reply: bool) -> Result<String> {
        let (stream, headers) = match self {
            Self::Stdio(input, output) => {
                input.write_all(format!("{message}\n").as_bytes())?;
                return if has_reply { line(output) } else { Ok(String::new()) };
            }
            Self::Http(stream, headers) => (stream, headers),
        };
        let request =
            format!("POST /mcp HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{message}", message.len());
        stream.get_mut().write_all(request.as_bytes())?;
        let mut length = None;
        while let Some(header) = Some(line(stream)?).filter(|header| !header.is_empty()) {
            match header.split_once(": ") {
                Some(("content-length", value)) => length = Some(value.parse()?),
                Some(("mcp-session-id", _)) if message == HELLO => headers.extend([&header, "\r\n"]),
                _ => {}
            }
        }
        let mut body = String::new();
        if let Some(length) = length {
            stream.take(length).read_to_string(&mut body)?;
            return Ok(body);
        }
        loop {
            let length = u64::from_str_radix(&line(stream)?, 16)?;
            stream.take(length + 2).read_to_string(&mut body)?;
            if length == 0 {
                return Ok(body);
            }
        }
    }
}

fn line(reader: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    ensure!(reader.read_line(&mut line)? > 0, "the server has gone");
    line.truncate(line.trim_end().len());
    Ok(line)
}

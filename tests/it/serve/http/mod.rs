//! Serving over Streamable HTTP.

mod access;
mod arguments;
pub(super) mod client;
mod limits;
mod mounted;
mod nested;
mod operating;
mod reloading;
mod sessions;
#[cfg(all(target_os = "linux", feature = "terminal"))]
mod users;

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{Child, ChildStderr};

use self::client::Client;
use crate::support::{Sandbox, signal, wait_until};
use rustix::process::Signal;

/// `wait` leaves its process id in the file `started`, and runs until there is a file `go`.
const TOOLS: &str = "tools:
  echo: { description: Repeats., toolset: talk, read_only: true, parameters: { text: { type: string } }, command: [printf, '%s', '{{ text }}'] }
  pay: { description: Pays., toolset: money, approval: ask, command: [printf, paid] }
  wait:
    description: Waits.
    toolset: slow
    read_only: true
    command: [sh, -c, 'echo $$ > id; mv id started; until [ -e go ]; do sleep 0.02; done; printf finished']
";

fn sandbox() -> Sandbox {
    Sandbox::configured(TOOLS, "default: [talk, money, slow]")
}

/// The real binary, on a port of its own.
pub(super) struct Served {
    process: Child,
    stderr: BufReader<ChildStderr>,
    /// What it said before it listened.
    greeting: String,
    pub(super) address: SocketAddr,
}

impl Served {
    pub(super) fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        Self::spawn(sandbox.command(&[&["serve", "--http", "0"], flags].concat()))
    }

    fn spawn(mut command: std::process::Command) -> Self {
        let mut process = command.spawn().unwrap();
        let (mut stderr, mut greeting) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        while !greeting.ends_with("/mcp\n") {
            assert_ne!(stderr.read_line(&mut greeting).unwrap(), 0, "it did not start: {greeting}");
        }
        let address = greeting.rsplit_once("http://").unwrap().1.trim_end_matches("/mcp\n").parse().unwrap();
        Self { process, stderr, greeting, address }
    }

    pub(super) fn client(&self) -> Client {
        Client::new(self.address)
    }

    /// The value of the metric with this name and labels.
    pub(super) fn metric(&self, series: &str) -> Option<u64> {
        let text = self.client().at("/metrics").send("GET", "").expect(200).text();
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub(super) fn terminate(&self) {
        signal(&self.process, Signal::TERM);
    }

    /// Asserts that it exits with 0, and gives the rest of its stderr.
    pub(super) fn finish(mut self) -> String {
        let mut rest = String::new();
        self.stderr.read_to_string(&mut rest).unwrap();
        assert!(self.process.wait().unwrap().success(), "{rest}");
        rest
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// The process id of the `wait` tool, once it runs.
fn started(sandbox: &Sandbox) -> String {
    wait_until(|| sandbox.dir().join("started").exists());
    sandbox.read("started")
}

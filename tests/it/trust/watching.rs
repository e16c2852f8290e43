//! Under a running server, a person's edit counts at once, and what git brings does not.

use std::fs::File;
use std::process::Command;

use serde_json::json;

use super::{MARKING_SERVER, SAY, trusted};
use crate::serve::client::{Client, MODERN, text};
use crate::support::{Run, Sandbox, assert_has, wait_until};

const MORE: &str = "  more: { description: More., command: [echo, more] }\n";

/// A running `serve`, whose stderr is the file `../log`.
pub(super) struct Server<'a> {
    pub(super) client: Client,
    sandbox: &'a Sandbox,
}

impl<'a> Server<'a> {
    pub(super) fn start(sandbox: &'a Sandbox, flags: &[&str]) -> Self {
        Self::of(sandbox.command(&[&["serve"], flags].concat()), sandbox)
    }

    pub(super) fn of(mut command: Command, sandbox: &'a Sandbox) -> Self {
        command.stderr(File::create(sandbox.dir().with_file_name("log")).unwrap());
        let mut server = Self { client: Client::start(command, 0).speaking(MODERN, false), sandbox };
        server.client.names();
        server
    }

    pub(super) fn call(&mut self, tool: &str, arguments: serde_json::Value) -> String {
        text(&self.client.call(tool, arguments)).to_owned()
    }

    /// Calls a new tool, which a client's session takes up only a moment after the reload is reported.
    #[track_caller]
    fn call_once_offered(&mut self, tool: &str) -> String {
        wait_until(|| self.client.names().iter().any(|name| name == tool));
        self.call(tool, json!({}))
    }

    /// Does `change`, and waits until the server has said `words` once more.
    #[track_caller]
    pub(super) fn says_after<T>(&mut self, words: &str, change: impl FnOnce(&mut Self) -> T) -> T {
        let count = |sandbox: &Sandbox| sandbox.read("../log").matches(words).count();
        let before = count(self.sandbox);
        let result = change(self);
        wait_until(|| count(self.sandbox) > before);
        result
    }
}

pub(super) const RELOADED: &str = "reloaded the configuration";
pub(super) const KEPT: &str = "keeping the last good configuration";

#[test]
fn a_persons_edit_adds_a_tool_at_once_and_stays_trusted_after_a_restart() {
    let sandbox = trusted();
    let mut server = Server::start(&sandbox, &[]);
    server.says_after(RELOADED, |_| sandbox.write("tools.yaml", format!("{SAY}{MORE}")));
    assert_eq!(server.call_once_offered("more"), "more\n");
    server.says_after(RELOADED, |_| sandbox.write("tools/say.sh", "echo two"));
    assert_eq!(server.call("say", json!({})), "two\n");
    assert_eq!(sandbox.run(&["call", "say"]).exits(0).stdout, "two\n");
}

#[test]
fn a_server_that_does_not_watch_refuses_a_script_that_has_changed_until_it_is_trusted() {
    let sandbox = trusted();
    let mut server = Server::start(&sandbox, &["--no-watch"]);
    sandbox.write("tools/say.sh", "echo two");
    assert_has(server.call("say", json!({})), "has changed since its folder was trusted");
    sandbox.run(&["trust"]).exits(0);
    assert_eq!(server.call("say", json!({})), "two\n");
}

#[test]
fn a_running_server_takes_up_a_folder_once_that_is_trusted() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, &[]);
    server.says_after(KEPT, |_| sandbox.write("tools.yaml", format!("tools:\n{MORE}")));
    server.says_after(RELOADED, |_| sandbox.run(&["trust"]).exits(0));
    assert_eq!(server.call_once_offered("more"), "more\n");
}

fn git(sandbox: &Sandbox, args: &str) {
    let mut command = sandbox.program("git", &["-c", "user.name=A", "-c", "user.email=a@example.com"]);
    Run::from(command.args(args.split(' ')).output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs git"]
fn what_git_brings_is_no_persons_edit_and_a_commit_of_ones_own_is() {
    for bring in ["pull -q --ff-only . theirs", "checkout -q theirs", "merge -q --squash theirs"] {
        let sandbox = trusted();
        ["init -q -b main", "add .", "commit -qm one", "checkout -qb theirs"]
            .iter()
            .for_each(|args| git(&sandbox, args));
        sandbox.write("tools.yaml", format!("{SAY}{MARKING_SERVER}")).write("tools/say.sh", "touch started");
        ["commit -qam two", "checkout -q main"].iter().for_each(|args| git(&sandbox, args));

        let mut server = Server::start(&sandbox, &[]);
        server.says_after(KEPT, |_| git(&sandbox, bring));
        assert_has(sandbox.read("../log"), "`mcp_servers.m.command` is new");
        // A later edit of the person's does not accept it either.
        server.says_after(KEPT, |_| sandbox.write("tools.yaml", sandbox.read("tools.yaml") + "# Seen.\n"));
        assert_has(server.call("say", json!({})), "has changed since its folder was trusted");
        assert!(!sandbox.dir().join("started").exists(), "{bring}");

        server.says_after(RELOADED, |_| sandbox.run(&["trust"]).exits(0));
        server.says_after(RELOADED, |_| {
            sandbox.write("tools.yaml", format!("{SAY}{MORE}"));
            git(&sandbox, "commit -qam three");
        });
        assert_eq!(server.call_once_offered("more"), "more\n");
    }
}

//! The chat and `clarify`, on a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;
use toolrack::Format;

use super::mock::{Mock, Scripted};
use crate::support::{Sandbox, signal, wait_until};

/// The binary on a pseudo-terminal that controls it, so that Ctrl-C is a signal.
struct Terminal {
    child: Child,
    keyboard: File,
    shown: Arc<Mutex<Vec<u8>>>,
    /// How much of that has been waited past.
    seen: usize,
}

impl Terminal {
    fn chat(sandbox: &Sandbox, mock: &Mock, more: &[&str]) -> Self {
        let near = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&near).and_then(|()| unlockpt(&near)).unwrap();
        let far = ptsname(&near, []).unwrap().into_string().unwrap();
        // A session's leader takes the first terminal that it opens as its own.
        let line = format!("exec \"$0\" \"$@\" <>{far} >&0 2>&0");
        let mut command =
            sandbox.program("setsid", &["sh", "-c", &line, env!("CARGO_BIN_EXE_toolrack"), "agent"]);
        let child =
            command.args(mock.flags()).args(more).env("TERM", "xterm").stdin(Stdio::null()).spawn().unwrap();
        let (keyboard, shown) = (File::from(near), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&shown));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { child, keyboard, shown, seen: 0 }
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        let find = || {
            self.shown.lock().unwrap()[self.seen..]
                .windows(text.len())
                .position(|part| part == text.as_bytes())
        };
        wait_until(|| find().is_some());
        self.seen += find().unwrap() + text.len();
        self
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types at the next prompt, which turns bracketed paste on.
    #[track_caller]
    fn enters(&mut self, keys: &str) -> &mut Self {
        self.sees("\x1b[?2004h").sees("> ").types(keys)
    }

    fn code(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("the terminal showed: {:?}", String::from_utf8_lossy(&self.shown.lock().unwrap()));
        }
    }
}

fn last_prompt(mock: &Mock) -> String {
    mock.requests().last().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn a_chat_edits_lines_asks_for_approval_shows_diffs_and_recalls_its_history() {
    let sandbox = Sandbox::configured("tools: { patch: { approval: ask } }", "");
    sandbox.write("tea.txt", "black\n");
    let edit = Scripted::calls(&[(
        "a",
        "patch",
        json!({ "path": "tea.txt", "old_string": "black", "new_string": "green" }),
    )]);
    let mock = Mock::script(
        Format::OpenAi,
        vec![edit, Scripted::text("Changed\x1b[2J it."), Scripted::text("Again.")],
    );
    let mut terminal = Terminal::chat(&sandbox, &mock, &[]);
    terminal.enters("it greex\x7fn\x01Make \r").sees("patch needs approval");
    assert_eq!(last_prompt(&mock), "Make it green");
    terminal
        .sees("[n]o? ")
        .types("o\r")
        .sees("\x1b[31m-black")
        .sees("\x1b[32m+green")
        .sees("Changed\\u001b[2J it.");
    assert_eq!((terminal.enters("\x04").code(), &*sandbox.read("tea.txt")), (0, "green\n"));

    let mut terminal = Terminal::chat(&sandbox, &mock, &["--resume"]);
    terminal.sees("Changed").enters("\x1b[A\r").sees("Again.");
    terminal.enters("/tools file\r").sees("stands alone");
    assert_eq!((last_prompt(&mock), terminal.enters("/exit\r").code()), ("Make it green".into(), 0));
}

#[test]
fn ctrl_c_stops_a_reply_a_call_or_a_question_and_the_history_stays_valid() {
    let sandbox = Sandbox::configured("tools: { write_file: { approval: ask } }", "");
    let script = vec![
        Scripted::stall(),
        Scripted::calls(&[
            ("a", "terminal", json!({ "command": "touch begun; sleep 600" })),
            ("b", "terminal", json!({ "command": "touch late" })),
        ]),
        Scripted::calls(&[("c", "write_file", json!({ "path": "late", "content": "x" }))]),
        Scripted::text("Still here."),
    ];
    let mock = Mock::script(Format::Anthropic, script);
    let mut terminal = Terminal::chat(&sandbox, &mock, &[]);
    terminal.enters("One\r");
    wait_until(|| mock.requests().len() == 1);
    terminal.types("\x03").sees("stopped").enters("Two\r");
    wait_until(|| sandbox.dir().join("begun").exists());
    terminal.types("\x03").sees("stopped").enters("/continue\r").sees("[n]o? ").types("\x03").sees("stopped");
    terminal.enters("dropped\x03").enters("Four\r").sees("Still here.");
    let sent = mock.requests()[3].to_string();
    assert!(sent.contains("Four") && !sent.contains("dropped") && !sandbox.dir().join("late").exists());
    assert_eq!(terminal.enters("\x04").code(), 0);
}

#[test]
fn reload_offers_a_new_tool_and_a_broken_file_keeps_the_old_ones() {
    let (sandbox, mock) =
        (Sandbox::configured("", ""), Mock::start(Format::OpenAi, |_, _| Scripted::text("Hei.")));
    let mut terminal = Terminal::chat(&sandbox, &mock, &[]);
    terminal.enters("/tols\r").sees("did you mean `/tools`?").enters("One\r").sees("Hei.");
    sandbox.write("conf/tools.yaml", "tools: { brew: { description: Brew., command: [echo] } }");
    terminal.enters("/reload\r").sees("reloaded");
    sandbox.write("conf/tools.yaml", "tols: {}");
    terminal
        .enters("/reload\r")
        .sees("last good")
        .enters("/tools\r")
        .sees("brew")
        .enters("Two\r")
        .sees("Hei.");
    let has_it: Vec<_> =
        mock.requests().iter().map(|request| request["tools"].to_string().contains("brew")).collect();
    assert_eq!(has_it, [false, true]);
}

#[test]
fn clarify_asks_on_a_terminal_and_is_withheld_without_one() {
    let sandbox = Sandbox::new();
    let ask = Scripted::calls(&[(
        "a",
        "clarify",
        json!({ "question": "Which tea?", "choices": ["black", "green"] }),
    )]);
    let mock = Mock::script(Format::OpenAi, vec![ask, Scripted::text("Fine.")]);
    let mut terminal = Terminal::chat(&sandbox, &mock, &["Make tea."]);
    assert_eq!(terminal.sees("2. green").sees("> ").types("2\r").sees("Fine.").code(), 0);
    assert_eq!(last_prompt(&mock), "The user answered: green");
    let refused = sandbox.run(&["call", "clarify", r#"{"question": "Which?"}"#]).exits(1).stdout;
    assert!(refused.contains("nobody can answer"), "{refused}");
}

#[test]
fn sigterm_at_the_prompt_leaves_the_terminal_as_it_was() {
    let (sandbox, mock) = (Sandbox::new(), Mock::script(Format::OpenAi, vec![]));
    let mut terminal = Terminal::chat(&sandbox, &mock, &[]);
    signal(&terminal.enters("").child, Signal::TERM);
    assert_eq!(terminal.sees("\x1b[?2004l").code(), 143);
    assert!(
        rustix::termios::tcgetattr(&terminal.keyboard)
            .unwrap()
            .local_modes
            .contains(rustix::termios::LocalModes::ECHO)
    );
}

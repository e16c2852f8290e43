//! A signal ends a command whose output nobody reads.

use std::io::Write;
use std::process::Stdio;

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Sandbox, assert_ends, reply, signal, wait_until};

const TOOLS: &str = "tools: { wait: { description: Waits., command: [sh, -c, 'echo $$ > id; mv id started; exec sleep 600'] } }";

/// A pipe that takes no more, and its other end.
fn full_pipe() -> (Stdio, std::io::PipeReader) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(&[b'x'; 4096]).is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (writer.into(), reader)
}

#[test]
fn a_signal_ends_a_command_whose_stdout_is_full() {
    for (args, sent, code) in [(&["exec"][..], Signal::TERM, 143), (&["call", "wait"], Signal::INT, 130)] {
        let sandbox = Sandbox::configured(TOOLS, "");
        let (full, _unread) = full_pipe();
        let mut process = sandbox.command(args).stdout(full).spawn().unwrap();
        write!(process.stdin.as_ref().unwrap(), "{}", reply(&[("wait", json!({}))])).unwrap();
        wait_until(|| sandbox.dir().join("started").exists());
        signal(&process, sent);
        wait_until(|| process.try_wait().unwrap().is_some());
        assert_eq!(process.wait().unwrap().code(), Some(code), "{args:?}");
        assert_ends(&sandbox.read("started"));
    }
}

#[test]
fn a_signal_ends_a_command_whose_stderr_has_filled_up_and_its_children_too() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let (_unread, mut stderr) = std::io::pipe().unwrap();
    let mut process = sandbox.command(&["exec"]).stderr(stderr.try_clone().unwrap()).spawn().unwrap();
    write!(process.stdin.as_ref().unwrap(), "{}", reply(&[("wait", json!({}))])).unwrap();
    wait_until(|| sandbox.dir().join("started").exists());
    fcntl_setfl(&stderr, OFlags::NONBLOCK).unwrap();
    while stderr.write(b"x").is_ok() {}
    fcntl_setfl(&stderr, OFlags::empty()).unwrap();

    signal(&process, Signal::TERM);
    wait_until(|| process.try_wait().unwrap().is_some());
    assert_eq!(process.wait().unwrap().code(), Some(143));
    assert_ends(&sandbox.read("started"));
}

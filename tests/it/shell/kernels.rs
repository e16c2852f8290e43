//! Runs the binary as it would run on other kernels, and as a user who is not root.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, reply};

const NOBODY: u32 = 65534;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kernel {
    WithNamespaces,
    LandlockOnly,
    /// It has no Landlock.
    Bare,
}

/// The two on which commands are confined.
pub(super) const KERNELS: [Kernel; 2] = [Kernel::WithNamespaces, Kernel::LandlockOnly];

impl Kernel {
    /// The processes that `work` starts find that the calls which this kernel lacks fail.
    pub(crate) fn run<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        let flag = libc::CLONE_NEWPID as u64;
        let has_flag = SeccompCondition::new(0, SeccompCmpArgLen::Qword, SeccompCmpOp::MaskedEq(flag), flag);
        let (call, rules, error) = match self {
            Self::WithNamespaces => return work(),
            Self::LandlockOnly => {
                (libc::SYS_clone, vec![SeccompRule::new(vec![has_flag.unwrap()]).unwrap()], libc::EPERM)
            }
            Self::Bare => (libc::SYS_landlock_create_ruleset, Vec::new(), libc::ENOSYS),
        };
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(
            [(call, rules)].into(),
            SeccompAction::Allow,
            SeccompAction::Errno(error as u32),
            arch,
        );
        // It takes a thread of its own, since a filter stays for good.
        let thread = std::thread::Builder::new().name(std::thread::current().name().unwrap().to_owned());
        std::thread::scope(|scope| {
            let filtered = || {
                seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
                work()
            };
            thread.spawn_scoped(scope, filtered).unwrap().join().unwrap()
        })
    }
}

/// `program` in `place`, for the owner of all that is there. Where the tests run as root, that is made `nobody`.
pub(super) fn as_user(place: &Sandbox, program: &str, args: &[&str]) -> Command {
    let mut command = place.program(program, args);
    if rustix::process::geteuid().is_root() {
        let mut chown = Command::new("chown");
        chown.args(["-hR", &format!("{NOBODY}:{NOBODY}")]).arg(place.dir().parent().unwrap());
        Run::from(chown.output().unwrap()).exits(0);
        command.uid(NOBODY).gid(NOBODY).env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    command
}

/// The binary with `args`, for that user, who may have no way into the folder that it was built in.
pub(super) fn toolrack_as_user(place: &Sandbox, args: &[&str]) -> Command {
    let copy = place.dir().with_file_name("toolrack");
    if !copy.exists() {
        // A copy made by this process could still be open in another test's child, and so refuse to run.
        Run::from(Command::new("cp").arg(env!("CARGO_BIN_EXE_toolrack")).arg(&copy).output().unwrap())
            .exits(0);
    }
    as_user(place, copy.to_str().unwrap(), args)
}

/// A running `toolrack exec`, which is one session.
pub(super) struct Exec {
    pub(super) child: Child,
    replies: BufReader<ChildStdout>,
    pub(super) kernel: Kernel,
}

impl Exec {
    /// It is run by a user who is not root.
    pub(super) fn start(place: &Sandbox, kernel: Kernel, flags: &[&str]) -> Self {
        Self::of(
            toolrack_as_user(place, &[&["exec", "--quiet", "--toolset", "all,terminal"], flags].concat()),
            kernel,
        )
    }

    pub(super) fn of(mut command: Command, kernel: Kernel) -> Self {
        let mut child = kernel.run(|| command.stderr(std::process::Stdio::inherit()).spawn().unwrap());
        Self { replies: BufReader::new(child.stdout.take().unwrap()), child, kernel }
    }

    pub(super) fn send(&mut self, tool: &str, arguments: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{}", reply(&[(tool, arguments)])).unwrap();
    }

    pub(super) fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.send(tool, arguments);
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()[0]["content"].as_str().unwrap().to_owned()
    }

    /// Runs `script` from a file, where the rules for commands do not see it.
    pub(super) fn script(&mut self, place: &Sandbox, script: &str) -> String {
        place.write("../script.sh", format!("set -e\n{script}"));
        let command = format!("bash {}", place.dir().with_file_name("script.sh").display());
        self.call("terminal", json!({ "command": command }))
    }

    #[track_caller]
    pub(super) fn succeeds(&mut self, place: &Sandbox, script: &str) -> String {
        let content = self.script(place, script);
        assert!(content.contains("[exit code 0]"), "{:?}: {script}: {content}", self.kernel);
        content
    }

    #[track_caller]
    pub(super) fn is_refused(&mut self, place: &Sandbox, script: &str) -> String {
        let content = self.script(place, script);
        assert!(content.contains("the command failed"), "{:?}: {script}: {content}", self.kernel);
        content
    }
}

impl Drop for Exec {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().ok();
    }
}

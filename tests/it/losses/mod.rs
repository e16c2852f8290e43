//! The verdict on a command that could lose the only copy of some work.

mod created;
mod limits;
mod table;
#[cfg(target_os = "linux")]
mod unconfined;

use serde_json::{Value, json};
use toolrack::{Approval, Session};

use crate::support::{Run, Sandbox, assert_has};

/// A repository with one commit, and what a build and its owner have left beside that.
const COMMITTED: &str = r#"
put() { for file; do mkdir -p "$(dirname "$file")"; echo "$file" > "$file"; done; }
git init -q -b main .
printf '%s\n' node_modules/ target/ dist/ __pycache__/ '*.pyc' '*.db' '*.log' private/ > .gitignore
put a.py b.py c.py Makefile src/lib.py src/util.py docs/guide.md 'app/[id]/page.js' web/index.js scripts/build/run.sh
git add -A
git commit -qm First
git branch feature/lockfile
put node_modules/left/index.js target/debug/app web/dist/app.js src/__pycache__/lib.pyc src/old.pyc
"#;

/// A session in a repository.
struct Project {
    place: Sandbox,
    session: Session,
}

impl Project {
    /// `changes` is the script of what the owner has done since the commit.
    async fn new(changes: &str) -> Self {
        let place = Sandbox::new();
        as_owner(&place, &format!("{COMMITTED}{changes}"));
        Self::at(place, &std::env::var("PATH").unwrap()).await
    }

    async fn at(place: Sandbox, search_path: &str) -> Self {
        let temp = place.dir().with_file_name("tmp");
        std::fs::create_dir_all(&temp).unwrap();
        let rack = place.rack().var("TMPDIR", temp.to_str().unwrap()).var("PATH", search_path);
        let session = rack.build().await.unwrap().session().root(place.dir()).open().await.unwrap();
        Self { place, session }
    }

    async fn verdict(&self, command: &str) -> (Approval, String) {
        let arguments = json!({ "command": command }).to_string();
        let preview = self.session.preview("terminal", &arguments).await.unwrap();
        (preview.verdict(), preview.reason().to_owned())
    }

    async fn allows(&self, command: &str) {
        let (approval, reason) = self.verdict(command).await;
        assert_eq!(approval, Approval::Allow, "{command}: {reason}");
    }

    async fn asks(&self, command: &str, part_of_reason: &str) {
        let (approval, reason) = self.verdict(command).await;
        assert_eq!(approval, Approval::Ask, "{command}");
        assert_has(reason, part_of_reason);
    }

    /// Asserts that the question names `file` first.
    async fn guards(&self, command: &str, file: &str) {
        self.asks(command, &format!("git has no copy of, in `{file}`")).await;
    }

    /// Nobody is there to ask, so the call has to be allowed too.
    async fn call(&self, tool: &str, arguments: Value) {
        let outcome = self.session.call(tool, &arguments.to_string()).await;
        assert!(outcome.is_ok(), "{arguments}: {}", outcome.content());
    }

    async fn run(&self, command: &str) {
        self.call("terminal", json!({ "command": command })).await;
    }
}

/// Runs `script` as the owner of the files would, in a shell of their own.
#[track_caller]
fn as_owner(place: &Sandbox, script: &str) {
    let mut shell = place.program("bash", &["-ec", script]);
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Sam").env(format!("GIT_{role}_EMAIL"), "sam@example.com");
    }
    Run::from(shell.output().unwrap()).exits(0);
}

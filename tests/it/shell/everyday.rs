//! Package managers and git work in the sandbox as it is shipped, against an index on loopback.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::kernels::{Exec, KERNELS, Kernel};
use crate::support::{Run, Sandbox, assert_has};

/// Serves one package called `greeting` to npm, to pip and uv, and to cargo.
struct Index {
    server: Child,
    url: String,
}

/// The folder of the Python that has uv and pre-commit beside it.
fn programs() -> PathBuf {
    Path::new(&std::env::var_os("TOOLRACK_TEST_PYTHON").expect("run .ci/run")).with_file_name("")
}

impl Index {
    fn start() -> Self {
        let mut python = Command::new(programs().join("python"));
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/index.py"));
        let mut server = python.stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { server, url }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

/// A home with the user's settings for that index, and the machine's toolchains on its `PATH`.
fn home(index: &Index) -> Sandbox {
    let rustc =
        Run::from(Command::new("rustc").args(["--print", "sysroot"]).output().unwrap()).exits(0).stdout;
    let path = format!("{}:{}/bin:{}", programs().display(), rustc.trim(), std::env::var("PATH").unwrap());
    let url = &index.url;
    let place = Sandbox::new().with_var("PATH", &path).with_var("UV_DEFAULT_INDEX", &format!("{url}/simple"));
    let npm = format!(
        "registry={url}/npm/\naudit=false\nupdate-notifier=false\n//other.example/:_authToken=dummy-token\n"
    );
    let cargo =
        format!("[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{url}/cargo/'\n");
    place.write("../.npmrc", npm).write("../.cargo/config.toml", cargo);
    place.write("../.cargo/credentials.toml", "[registry]\ntoken = 'dummy-token'\n");
    place.write(
        "../.config/pip/pip.conf",
        format!("[global]\nindex-url = {url}/simple\ndisable-pip-version-check = true\n"),
    );
    place.write("../.gitconfig", "[user]\nname = A\nemail = a@example.com\n");
    place
}

/// Root's toolchains may be closed to other users. So root takes another id in a user namespace, where it has no
/// powers and can still read its own files.
fn start(place: &Sandbox, folder: &str, kernel: Kernel) -> Exec {
    let exec = [env!("CARGO_BIN_EXE_toolrack"), "exec", "--quiet"];
    let mut command = match rustix::process::geteuid().is_root() {
        true => place.program("unshare", &[&["--map-user=1000", "--map-group=1000"], &exec[..]].concat()),
        false => place.command(&exec[1..]),
    };
    command.current_dir(place.dir().join(folder));
    Exec::of(command, kernel)
}

fn outside(place: &Sandbox, script: &str) -> String {
    Run::from(place.program("sh", &["-ec", script]).output().unwrap()).exits(0).stdout
}

#[test]
#[ignore = "needs npm, uv, Landlock and namespaces"]
fn packages_are_installed_with_caches_that_the_user_does_not_share() {
    let index = Index::start();
    for kernel in KERNELS {
        let place = home(&index);
        let mut exec = start(&place, "", kernel);
        for (manager, script) in [
            ("npm", r#"echo {} >package.json; npm install greeting; node -p 'require("greeting")'"#),
            (
                "uv",
                "uv venv --no-python-downloads; uv pip install greeting; .venv/bin/python -c 'import greeting'",
            ),
            ("pip", "python -m venv env; env/bin/pip install greeting; env/bin/python -c 'import greeting'"),
            (
                "cargo",
                "cargo new --vcs none app; cd app; cargo add greeting; cargo fetch
                 echo 'fn main() { greeting::greet() }' >src/main.rs; cargo run",
            ),
        ] {
            let content = exec.succeeds(&place, script);
            assert_has(&content, &format!("hello from {}", manager.replace("uv", "pip")));
            assert!(!content.to_lowercase().contains("warn"), "{kernel:?}: {content}");
        }
        let search = "cat ~/.npmrc ~/.cargo/credentials.toml $npm_config_userconfig || true";
        assert!(!exec.succeeds(&place, search).contains("dummy-token"));
        drop(exec);

        // The next session has what this one fetched, and an unconfined run has none of it.
        start(&place, "", kernel).succeeds(&place, "cd app; rm -r target; cargo build --offline");
        let own = outside(&place, "cd; ls -A .cargo .cache; ls -d .npm 2>/dev/null || true");
        assert_eq!(own, ".cache:\ntoolrack\n\n.cargo:\nconfig.toml\ncredentials.toml\n");
    }
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn what_the_user_has_fetched_with_cargo_serves_offline() {
    let index = Index::start();
    for kernel in KERNELS {
        let place = home(&index);
        outside(&place, "cargo init -q --vcs none; cargo add -q greeting; cargo build -q");
        let content = start(&place, "", kernel).succeeds(&place, "cargo build --offline");
        if kernel == Kernel::WithNamespaces {
            assert!(!content.contains("Compiling"), "{content}");
        }
    }
}

#[test]
#[ignore = "needs git, pre-commit, Landlock and namespaces"]
fn a_commit_runs_its_hooks_from_the_root_a_subfolder_and_a_worktree() {
    let index = Index::start();
    for kernel in KERNELS {
        let place = home(&index);
        let hook = "{ id: greet, name: greet, entry: echo hook ran, language: system, always_run: true, verbose: true }";
        place.write(".pre-commit-config.yaml", format!("repos: [{{ repo: local, hooks: [{hook}] }}]\n"));
        place.write("sub/file", "");
        outside(
            &place,
            "git init -qb main; git add .; git commit -qm first; git worktree add -q ../tree; pre-commit install",
        );
        for folder in ["", "sub", "../tree"] {
            let mut exec = start(&place, folder, kernel);
            let content = exec.succeeds(&place, "date +%N >new; git add new; git commit -m second");
            assert_has(&content, "hook ran");
            assert!(content.ends_with("[exit code 0]"), "{kernel:?} in {folder}: {content}");
        }
        assert_eq!(outside(&place, "git rev-list --count main; git rev-list --count tree"), "3\n2\n");
    }
}

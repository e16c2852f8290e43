//! Modes, links and whatever else a path can name.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn mode(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[test]
fn a_new_file_gets_the_mode_that_the_umask_leaves() {
    for (umask, expected) in [("022", 0o644), ("002", 0o664)] {
        let sandbox = Sandbox::new();
        let script = format!(r#"umask {umask}; "$0" call write_file '{{"path": "d/a", "content": "x"}}'"#);
        let output =
            sandbox.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_toolrack")]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), "Created d/a (1 line).");
        assert_eq!(mode(sandbox.dir().join("d/a")), expected);
    }
}

#[test]
fn a_script_stays_executable_and_no_temporary_file_is_left() {
    let project = Project::new().with("a", "one\n");
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o755)).unwrap();
    project.replace("a", "one", "two").unwrap();
    project.write("a", "three\n").unwrap();
    project.patch("*** Move File: a -> b").unwrap();
    assert_eq!((mode(project.path("b")), project.names()), (0o755, vec!["b".to_owned()]));
}

#[test]
fn a_link_is_written_through_and_deleted_itself() {
    let project = Project::new().with("a", "one\n");
    symlink("a", project.path("link")).unwrap();
    symlink("later", project.path("dangling")).unwrap();
    project.replace("link", "one", "two").unwrap();
    project.write("dangling", "made\n").unwrap();
    assert!(project.path("link").is_symlink() && project.path("dangling").is_symlink());
    assert_refused(project.patch("*** Move File: link -> b"), "link is a link");
    project.patch("*** Delete File: link\n*** Add File: link\n+x\n*** Update File: link\n-x\n+y").unwrap();
    assert_eq!(["a", "later", "link"].map(|name| project.text(name)), ["two\n", "made\n", "y\n"]);
}

#[test]
fn other_hard_links_keep_the_old_contents_and_the_result_says_so() {
    let project = Project::new().with("a", "one\n");
    fs::hard_link(project.path("a"), project.path("b")).unwrap();
    assert_says(project.write("a", "two\n"), "other hard links");
    assert_eq!(project.text("b"), "one\n");
}

#[test]
fn what_is_not_a_writable_file_of_a_fair_size_is_refused() {
    let project = Project::new().with("fixed", "x").with("folder/a", "");
    fs::set_permissions(project.path("fixed"), Permissions::from_mode(0o444)).unwrap();
    fs::File::create(project.path("huge")).unwrap().set_len(1 << 32).unwrap();
    symlink("loop", project.path("loop")).unwrap();
    assert!(project.sandbox.program("mkfifo", &["pipe"]).status().unwrap().success());
    for (path, expected) in [
        ("fixed", "is read-only"),
        ("folder", "is a folder"),
        ("huge", "over 64 MiB"),
        ("loop", "is a link"),
        ("pipe", "is a named pipe"),
        ("fixed/a", "not a directory"),
    ] {
        assert_refused(project.write(path, "y"), expected);
        assert_refused(project.replace(path, "x", "y"), expected);
    }
}

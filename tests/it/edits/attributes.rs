//! Access control lists, extended attributes and owners.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;
use crate::support::Run;

const ACCESS_LIST: &str = "system.posix_acl_access";
const NOBODY: u32 = 65534;

/// `user::rw-, group::r--, group:GID:---, mask::r--, other::r--` in the kernel's format.
fn list_denying(group: u32) -> Vec<u8> {
    let entries =
        [(1_u16, 6_u16, u32::MAX), (4, 4, u32::MAX), (8, 0, group), (16, 4, u32::MAX), (32, 4, u32::MAX)];
    let encode = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2_u32.to_le_bytes().to_vec(), entries.map(encode).concat()].concat()
}

fn set(path: &Path, name: &str, value: &[u8]) {
    setxattr(path, name, value, XattrFlags::empty()).unwrap();
}

fn get(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut buffer = [0; 256];
    getxattr(path, name, &mut buffer[..]).ok().map(|length| buffer[..length].to_vec())
}

fn ownership(path: &Path) -> (u32, u32, u32) {
    let file = path.metadata().unwrap();
    (file.uid(), file.gid(), file.mode() & 0o7777)
}

#[test]
#[ignore = "needs a temporary folder with access control lists and extended attributes"]
fn an_access_list_and_extended_attributes_survive_a_patch_a_write_and_a_move() {
    let project = Project::new().with("a", "one\n");
    set(&project.path("a"), ACCESS_LIST, &list_denying(NOBODY));
    set(&project.path("a"), "user.origin", b"scanner\0");
    project.replace("a", "one", "two").unwrap();
    project.write("a", "three\n").unwrap();
    project.patch("*** Move File: a -> d/b").unwrap();
    assert_eq!(get(&project.path("d/b"), ACCESS_LIST), Some(list_denying(NOBODY)));
    assert_eq!(get(&project.path("d/b"), "user.origin").unwrap(), b"scanner\0");
}

#[test]
#[ignore = "needs a temporary folder with access control lists"]
fn an_edited_file_does_not_gain_its_folders_default_list() {
    let project = Project::new().with("a", "one\n");
    set(&project.path(""), "system.posix_acl_default", &list_denying(NOBODY));
    project.replace("a", "one", "two").unwrap();
    project.write("new", "").unwrap();
    assert_eq!(get(&project.path("a"), ACCESS_LIST), None);
    assert!(get(&project.path("new"), ACCESS_LIST).is_some());
}

#[test]
#[ignore = "needs root"]
fn root_keeps_the_owner_and_the_set_id_bits() {
    let project = Project::new().with("a", "one\n");
    chown(project.path("a"), Some(NOBODY), Some(NOBODY)).unwrap();
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o2750)).unwrap();
    project.replace("a", "one", "two").unwrap();
    assert_eq!(ownership(&project.path("a")), (NOBODY, NOBODY, 0o2750));
}

#[test]
#[ignore = "needs root"]
fn a_user_who_may_write_anothers_file_leaves_it_theirs() {
    let project = Project::new().with("a", "one\ntwo\n").with("linked", "one\n");
    let program = project.path("../toolrack");
    // Copied by another process: a file that this one had open for writing may not be runnable yet.
    let copy = [env!("CARGO_BIN_EXE_toolrack"), program.to_str().unwrap()];
    assert!(project.sandbox.program("cp", &copy).status().unwrap().success());
    fs::hard_link(project.path("linked"), project.path("../other")).unwrap();
    for (name, mode) in [("..", 0o777), ("", 0o777), ("../toolrack", 0o755), ("a", 0o666), ("linked", 0o666)]
    {
        fs::set_permissions(project.path(name), Permissions::from_mode(mode)).unwrap();
    }
    let before = ownership(&project.path("a"));
    let patch = |patch: &str| {
        let arguments = json!({ "patch": patch }).to_string();
        let mut command = project.sandbox.program(copy[1], &["call", "patch", &arguments]);
        Run::from(command.uid(NOBODY).gid(NOBODY).output().unwrap())
    };

    patch("*** Update File: a\n-one\n+1").exits(0);
    assert_eq!((project.text("a"), ownership(&project.path("a"))), ("1\ntwo\n".to_owned(), before));
    patch("*** Update File: a\n*** Move to: b\n-two\n+2").exits(0);
    assert_eq!((project.text("b"), ownership(&project.path("b"))), ("1\n2\n".to_owned(), before));
    let refused = patch("*** Update File: b\n-1\n+one\n*** Update File: linked\n-one\n+1").exits(1);
    assert!(refused.stdout.contains("would change its other hard links"), "{}", refused.stdout);
    assert_eq!([project.text("b"), project.text("linked")], ["1\n2\n", "one\n"]);
    assert_eq!(project.names(), ["b", "linked"]);
}

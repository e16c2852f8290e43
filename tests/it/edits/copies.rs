//! What is overwritten or deleted before the session has seen it can be had back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// The path of the copy that a result names, if it names one.
fn copy_in(reply: Reply) -> Option<String> {
    reply.unwrap().split_once(" old contents are saved in ").map(|(_, path)| path.to_owned())
}

#[test]
fn a_file_that_was_never_read_is_saved_byte_for_byte() {
    let secret = format!("token={TOKEN}\r\n").into_bytes();
    for old in
        [secret, b"\x89PNG\0\0\xFF".to_vec(), utf16("\u{FEFF}déjà\n", u16::to_le_bytes), vec![b'x'; 9 << 20]]
    {
        let project = Project::new().with("d/a.txt", &old);
        let copy = copy_in(project.write("d/a.txt", "new\n")).unwrap();
        assert!(project.bytes(&copy) == old && copy.ends_with("/a.txt"), "{copy}");
        assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(project.names(), ["d"]);
    }
}

#[test]
fn a_copy_is_saved_until_every_page_has_been_read() {
    let pages: [(&[u64], bool); 4] = [(&[1], true), (&[3], true), (&[1, 4], true), (&[1, 2, 3, 1], false)];
    for (offsets, is_saved) in pages {
        let project = Project::new().with("a", "1\n2\n3\n4\n");
        for offset in offsets {
            project.call("read_file", json!({"path": "a", "offset": offset, "limit": 2})).unwrap();
        }
        let copy = copy_in(project.write("a", "new\n")).map(|copy| project.read(&copy));
        assert_eq!(copy.as_deref(), is_saved.then_some("1|1\n2|2\n3|3\n4|4\n[4 lines]"), "{offsets:?}");
    }
}

#[test]
fn neither_a_patch_nor_a_mask_counts_as_having_seen_the_text() {
    let project = Project::new().with("a", "one\ntwo\n").with("b", TOKEN);
    project.replace("a", "one", "1").unwrap();
    assert_eq!(project.text(&copy_in(project.write("a", "new\n")).unwrap()), "1\ntwo\n");
    project.read("b");
    assert_eq!(project.text(&copy_in(project.write("b", "new\n")).unwrap()), TOKEN);
}

#[test]
fn what_the_session_knows_whole_gets_no_copy() {
    let project = Project::new().with("read", "one\n").with("empty", "").with("same", "new\n");
    project.read("read");
    project.replace("read", "one", "two").unwrap();
    project.patch("*** Move File: read -> moved").unwrap();
    project.write("made", "one\n").unwrap();
    for path in ["moved", "made", "empty", "same"] {
        assert_eq!(copy_in(project.write(path, "new\n")), None, "{path}");
    }
    assert_eq!(copy_in(project.patch("*** Delete File: made")), None);
}

#[test]
fn a_patch_saves_what_it_deletes_or_moves_another_file_over() {
    for patch in [
        "*** Delete File: a",
        "*** Delete File: a\n*** Move File: b -> a",
        "*** Delete File: a\n*** Add File: a\n+new",
        "*** Update File: a\n*** Move to: c\n-old\n+new\n*** Delete File: c",
    ] {
        let project = Project::new().with("a", "old\n").with("b", "other\n");
        assert_eq!(project.text(&copy_in(project.patch(patch)).unwrap()), "old\n", "{patch}");
    }
    let project = Project::new();
    fs::File::create(project.path("huge")).unwrap().set_len(65 << 20).unwrap();
    let copy = copy_in(project.patch("*** Delete File: huge")).unwrap();
    assert_eq!(fs::metadata(copy).unwrap().len(), 65 << 20);
}

#[test]
fn the_copy_of_a_credential_file_needs_approval_to_be_read() {
    let project = Project::new().with(".kube/config", "token: dummy\n");
    let copy = copy_in(project.write(".kube/config", "")).unwrap();
    assert_refused(project.call("read_file", json!({ "path": copy })), "holds credentials");
}

#[test]
fn copies_older_than_thirty_days_are_cleared_away() {
    let project = Project::new().with("a", "old\n").with("../data/replaced/v1/2001-01-01/0/a", "");
    let copy = copy_in(project.write("a", "new\n")).unwrap();
    assert!(project.path(&copy).exists() && !project.path("../data/replaced/v1/2001-01-01").exists());
}

#[tokio::test]
async fn with_no_data_folder_the_copy_is_a_temporary_file_and_with_no_place_at_all_nothing_is_written() {
    let sandbox = Sandbox::new();
    let temp = sandbox.dir().with_file_name("temp");
    let rack =
        sandbox.write("a", "old\n").rack().var("TMPDIR", temp.to_str().unwrap()).build().await.unwrap();
    let session = rack.session().root(sandbox.dir()).open().await.unwrap();
    let arguments = r#"{"path": "a", "content": "new"}"#;
    let refused = session.call("write_file", arguments).await;
    assert!(refused.content().contains("no copy of them can be saved"), "{}", refused.content());
    assert_eq!(sandbox.read("a"), "old\n");

    fs::create_dir(&temp).unwrap();
    let copy = copy_in(Ok(session.call("write_file", arguments).await.content().to_owned())).unwrap();
    assert!(copy.starts_with(temp.to_str().unwrap()), "{copy}");
    assert_eq!(sandbox.read(copy), "old\n");
}

#[cfg(feature = "terminal")]
#[test]
#[ignore = "needs git"]
fn a_file_that_the_tools_made_is_the_sessions_own_to_remove_and_one_that_they_only_changed_is_not() {
    let sandbox = Sandbox::new();
    assert!(sandbox.program("git", &["init", "-q"]).status().unwrap().success());
    sandbox.write("theirs", "one\n").write("also", "one\n");
    let edits = "*** Update File: made\n*** Move to: mine\n-one\n+two\n\
                 *** Update File: theirs\n-one\n+two\n*** Move File: also -> moved";
    let mut calls = vec![
        ("write_file", json!({"path": "made", "content": "one\n"})),
        ("patch", json!({ "patch": edits })),
    ];
    calls.extend(
        ["mine", "theirs", "moved"].map(|name| ("terminal", json!({ "command": format!("rm {name}") }))),
    );
    let replies =
        String::from_iter(calls.into_iter().map(|call| format!("{}\n", crate::support::reply(&[call]))));
    sandbox.pipe(&["exec"], replies).exits(0);
    assert_eq!(
        ["mine", "theirs", "moved"].map(|name| sandbox.dir().join(name).exists()),
        [false, true, true]
    );
}

use crate::support::{Folder, run};

async fn helpdesk(folder: &Folder, arguments: &[&str]) -> (i32, String) {
    run(folder.command(env!("CARGO_BIN_EXE_helpdesk")).args(arguments)).await
}

#[tokio::test]
async fn check_fails_on_a_wider_toolset_until_it_is_locked() {
    let folder = Folder::new();
    folder.edit("toolsets.yaml", "[open_ticket,", "[open_ticket, close_ticket,");

    let (code, report) = helpdesk(&folder, &["check"]).await;
    assert!(code == 1 && report.contains("lock-widening") && report.contains("`close_ticket`"), "{report}");

    let (code, told) = helpdesk(&folder, &["lock"]).await;
    assert!(code == 0 && told.contains("the toolset `triage` has gained `close_ticket`"), "{told}");
    assert_eq!(helpdesk(&folder, &["check", "--locked", "--deny-warnings"]).await.0, 0);
}

#[tokio::test]
async fn only_its_own_configuration_is_read() {
    let folder = Folder::new();
    for other in [folder.path(), &folder.path().join(".config/toolrack")] {
        std::fs::create_dir_all(other).unwrap();
        std::fs::write(other.join("tools.yaml"), "tools: { read_file: { approval: ask } }").unwrap();
    }
    let listed = helpdesk(&folder, &["call", "list_tickets", "--quiet"]).await;
    assert_eq!(listed, (0, "No open ticket was found.\n".into()));
}

#[tokio::test]
async fn init_writes_to_its_own_folder() {
    let folder = Folder::new();
    std::fs::remove_dir_all(folder.path().join("config")).unwrap();

    assert_eq!(helpdesk(&folder, &["init"]).await.0, 0);
    let toolsets = std::fs::read_to_string(folder.path().join("config/toolsets.yaml")).unwrap();
    assert!(toolsets.contains("tickets"), "{toolsets}");
}

#[tokio::test]
async fn the_version_is_said_to_be_toolracks() {
    let (_, version) = helpdesk(&Folder::new(), &["--version"]).await;
    assert!(version.starts_with("helpdesk (toolrack) "), "{version}");
}

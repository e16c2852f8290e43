//! `import`, on files as desktop clients write them.

use crate::support::{Sandbox, utf16};

const DESKTOP: &str = r#"{
  // Added by hand.
  "mcpServers": {
    "My Files": { "command": "npx", "args": ["-y", "@scope/server", "${workspaceFolder}", 8080, "no"], "autoApprove": ["read"], },
    "github": { "command": "docker run", "env": { "GITHUB_TOKEN": "abcdef123456", "LEVEL": "${env:LOG}" }, "disabled": true },
    "remote": { "type": "http", "url": "https://example.com/mcp", "headers": { "Authorization": "Bearer abcdef123456" } },
    "all": { "type": "sse", "url": "https://example.com/${input:team-id}/${what ever}" }
  }
}"#;

const YAML: &str = r#"version: 1

mcp_servers:
  My_Files:
    command: [npx, "-y", "@scope/server", ".", "8080", "no"]
  github:
    command: [docker, run]
    env:
      GITHUB_TOKEN: "${GITHUB_TOKEN}"
      LEVEL: "${LOG}"
    enabled: false
  remote:
    url: "https://example.com/mcp"
    headers:
      Authorization: "Bearer ${REMOTE_AUTHORIZATION}"
  mcp_all:
    url: "https://example.com/${TEAM_ID}/$${what ever}"
    enabled: false
"#;

#[test]
fn the_yaml_passes_the_check_holds_no_credential_and_each_change_is_told() {
    let sandbox = Sandbox::new();
    let run = sandbox.write("client.json", DESKTOP).run(&["import", "client.json"]).exits(0);
    assert_eq!(run.stdout, YAML);
    assert!(!run.stderr.contains("abcdef"), "{}", run.stderr);
    let told = [
        "now called `My_Files`",
        "`autoApprove`",
        "set GITHUB_TOKEN",
        "set REMOTE_AUTHORIZATION",
        "set TEAM_ID",
        "SSE",
    ];
    told.into_iter().fold(run, |run, note| run.says(note));
    Sandbox::configured(YAML, "").run(&["check"]).exits(0);
}

#[test]
fn a_file_saved_on_windows_and_stdin_read_alike() {
    let sandbox = Sandbox::new();
    let windows = format!("\u{feff}{}", DESKTOP.replace('\n', "\r\n"));
    sandbox.write("client.json", utf16(&windows, u16::to_le_bytes));
    assert_eq!(sandbox.run(&["import", "client.json"]).stdout, YAML);
    assert_eq!(sandbox.pipe(&["import", "-"], windows).stdout, YAML);
}

#[test]
fn two_credentials_of_one_name_get_two_variables() {
    let json = r#"{"servers": {"a": {"command": "x", "env": {"API_KEY": "first-one"}}, "b": {"command": "x", "args": ["--api-key", "third-one"], "env": {"API_KEY": "second-one"}}}}"#;
    let yaml = Sandbox::new().pipe(&["import", "-"], json).exits(0).stdout;
    assert!(
        ["${API_KEY}", "${API_KEY_2}", "${B_API_KEY}"].iter().all(|name| yaml.contains(name))
            && !yaml.contains("-one"),
        "{yaml}"
    );
}

#[test]
fn what_cannot_be_imported_prints_nothing_and_says_why() {
    for (json, why) in [
        ("{\n\"mcpServers\": {", "line 2"),
        (r#"{"mcpServers": {}}"#, "lists no server"),
        (r#"{"mcpServers": {"a": {"command": "x"}, "b": {}}}"#, "`b` has neither"),
        (r#"{"mcpServers": {"a": {"command": "x", "args": "y"}}}"#, "not a list"),
    ] {
        assert_eq!(Sandbox::new().pipe(&["import", "-"], json).exits(2).says(why).stdout, "");
    }
}

#[test]
fn a_credential_is_known_by_its_name_or_by_what_is_around_it() {
    let env = r#"{"DB_PASS": "made-up", "MYSQL_PWD": "made-up", "HEADERS": "{\"Authorization\": \"Bearer made-up\"}",
        "CONN": "Server=x;Password=made-up;", "KEY_FILE": "/keys/mine", "UNSET": null}"#;
    let json = format!(
        r#"{{"mcpServers": {{"a": {{"command": "x", "args": ["--key", "made-up", "API_KEY=made-up"], "env": {env}}}}}}}"#
    );
    let run = Sandbox::new()
        .pipe(&["import", "-"], json)
        .exits(0)
        .says("`UNSET`, which is null")
        .says("whole value of `argument 3`");
    assert!(!run.stdout.contains("made-up") && run.stdout.contains("/keys/mine"), "{}", run.stdout);
}

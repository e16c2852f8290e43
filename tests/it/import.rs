//! `import`, on files as desktop clients write them.

use serde_json::json;

use crate::support::{Sandbox, assert_has, assert_has_all, utf16};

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
        (r#"{"a": {"command": "x", "disabled": "yes"}}"#, "neither `true` nor `false`"),
        ("[mcp_servers.a]\ncommand = ''\nenabled = true", "`a` has neither"),
        ("```json\n{}\n```", "Markdown code fence"),
        ("[mcp_servers.a]\ncommand =\u{a0}'x'", "no-break space"),
        ("{\n\u{a0} \"mcpServers\": {}}", "no-break space"),
        ("{“mcpServers”: {}}", "curly quotes"),
        (r#""mcpServers": {"a": {"command": "x"}}"#, "put `{` and `}` around it"),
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

/// Imports `text`, and returns the servers' YAML and the notes. The YAML has to pass `check`, and the word
/// `made-up`, which is in every credential here, may be in neither.
#[track_caller]
fn imported(text: &str) -> (String, String) {
    let run = Sandbox::new().pipe(&["import", "-"], text).exits(0);
    assert!(
        !run.stdout.contains("made-up") && !run.stderr.contains("made-up"),
        "{}{}",
        run.stdout,
        run.stderr
    );
    Sandbox::configured(&run.stdout, "").run(&["check"]).exits(0);
    (run.stdout.split_once("mcp_servers:\n").unwrap().1.to_owned(), run.stderr)
}

#[test]
fn a_server_is_found_wherever_its_client_keeps_it() {
    let entry = r#"{"command": "x", "args": ["y"], "env": {"A": "b"}}"#;
    let opencode = r#"{"type": "local", "command": ["x", "y"], "environment": {"A": "b"}, "enabled": true}"#;
    for file in [
        r#"{"a": ENTRY}"#,
        r#"{"mcpServers": {}, "projects": {"/p": {"mcpServers": {"a": ENTRY}}, "/q": {"mcpServers": {"a": ENTRY}}}}"#,
        r#"{"mcp": {"a": OPENCODE}}"#,
        r#"{"mcp": {"servers": {"a": OPENCODE}}}"#,
        r#"{"context_servers": {"a": ENTRY}}"#,
        r#"{"context_servers": {"a": {"command": {"path": "x", "args": ["y"], "env": {"A": "b"}}, "settings": {}}}}"#,
        "# Codex\r\nmodel = 'm'\r\n[mcp_servers.a]\r\ncommand = 'x'\r\nargs = ['y']\r\n[mcp_servers.a.env]\r\nA = 'b'\r\n",
    ] {
        let (yaml, _) = imported(&file.replace("ENTRY", entry).replace("OPENCODE", opencode));
        assert_eq!(yaml, "  a:\n    command: [x, \"y\"]\n    env:\n      A: b\n", "{file}");
    }
}

#[test]
fn a_number_keeps_its_spelling_and_a_switch_in_quotes_counts() {
    for file in [
        r#"{"a": {"command": "x", "args": [3.10, 1e3], "disabled": "true"}}"#,
        "[mcp_servers.a]\ncommand = 'x'\nargs = [3.10, 1e3]\nenabled = 'False'",
    ] {
        assert_eq!(imported(file).0, "  a:\n    command: [x, \"3.10\", \"1e3\"]\n    enabled: false\n");
    }
    let wide = "123456789012345678901234";
    assert_has(imported(&format!(r#"{{"a": {{"command": "x", "args": [{wide}]}}}}"#)).0, wide);
}

#[test]
fn a_key_that_is_written_twice_is_told() {
    let (yaml, notes) = imported(r#"{"servers": {"a": {"command": "x"}, "a": {"command": "z"}}}"#);
    assert_eq!(yaml, "  a:\n    command: [z]\n");
    assert_eq!(notes, "note: `a` is written twice, and only the last is taken\n");
}

#[test]
fn a_projects_servers_join_the_users_and_stay_off_if_they_were() {
    let (yaml, notes) = imported(
        r#"{"mcpServers": {"a": {"command": "x"}},
            "projects": {"/p": {"mcpServers": {"a": {"command": "z"}}, "disabledMcpServers": ["a"]}}}"#,
    );
    assert_eq!(yaml, "  a:\n    command: [x]\n  a_2:\n    command: [z]\n    enabled: false\n");
    assert_has(notes, "`a_2` is of the project `/p`");
}

#[test]
fn codexs_variables_headers_and_times_are_carried_over() {
    let (yaml, notes) = imported(
        r#"[mcp_servers.z]
        command = "x"
        args = ["${KEPT}"]
        env_vars = ["PASSED"]
        env = { API_KEY = "made-up" }
        startup_timeout_sec = 2.5
        tool_timeout_sec = 60
        enabled_tools = ["read"]
        [mcp_servers.b]
        url = "https://b.example/mcp"
        bearer_token_env_var = "B_TOKEN"
        http_headers = { X-Region = "eu" }
        env_http_headers = { X-Org = "ORG", X-Key = "made-up" }"#,
    );
    let expected = r#"  z:
    command: [x, "$${KEPT}"]
    env:
      API_KEY: "${API_KEY}"
      PASSED: "${PASSED}"
    startup_timeout: 2500ms
    timeout: 60s
  b:
    url: "https://b.example/mcp"
    headers:
      X-Region: eu
      X-Org: "${ORG}"
      Authorization: "Bearer ${B_TOKEN}"
"#;
    assert_eq!(yaml, expected);
    assert_has_all(&notes, &["`enabled_tools`", "`env_http_headers`"]);
    let broken = Sandbox::new().pipe(&["import", "-"], "# Mine.\ntoken = made-up").exits(2).says("line 2");
    assert!(!broken.stderr.contains("made-up"));
}

#[test]
fn each_placeholder_keeps_its_meaning_or_is_told() {
    for (argument, cwd, expected, note) in [
        ("$HOME/a:$KEY_2", "", "${HOME}/a:${KEY_2}", "`$KEY_2` is taken for a variable"),
        ("N=1; echo $N $1", "", "N=1; echo $N $1", "`$N` is kept as plain text"),
        ("{env:A}{file:~/k}", "", "${A}${file:~/k}", ""),
        ("${workspaceFolder}/a", "${workspaceFolder}", "./a", ""),
        ("${workspaceFolder}/a", "${workspaceFolder}/sub", "${WORKSPACE_FOLDER}/a", "set WORKSPACE_FOLDER"),
        ("file://${workspaceFolder}/a", "", "file://${WORKSPACE_FOLDER}/a", "set WORKSPACE_FOLDER"),
        ("${workspaceFolder}:/work", "", "${WORKSPACE_FOLDER}:/work", "set WORKSPACE_FOLDER"),
        ("${workspaceFolderBasename}", "", "${workspaceFolderBasename}", "set workspaceFolderBasename"),
        ("${config.dir}", "", "$${config.dir}", "plain text"),
    ] {
        let (yaml, notes) = imported(
            &json!({ "mcpServers": { "a": { "command": "x", "args": [argument], "cwd": cwd } } }).to_string(),
        );
        assert_has(yaml, &format!("[x, \"{expected}\"]"));
        assert_has(notes, note);
    }
}

#[test]
fn a_credential_beside_a_dollar_sign_is_not_copied() {
    for value in ["${TOKEN:-made-up}", "made-up${", "made-up$WORD", "a${made-up}", "${USER}:made-up-hunter2"]
    {
        let (yaml, _) =
            imported(&json!({ "a": { "command": "x", "env": { "DB_PASSWORD": value } } }).to_string());
        assert_has(yaml, "DB_PASSWORD: \"${DB_PASSWORD}\"");
    }
    let (yaml, _) =
        imported(r#"{"a": {"httpUrl": "https://a.example", "headers": {"Authorization": "Bearer $MINE"}}}"#);
    assert_has(yaml, "\"Bearer ${MINE}\"");
}

#[test]
fn a_server_that_cannot_be_mounted_is_left_out_with_its_reason() {
    for (entry, why) in [
        (json!({ "type": "ws", "url": "https://b.example" }), "WebSocket"),
        (json!({ "url": "wss://b.example/?token=made-up" }), "WebSocket"),
        (json!({ "url": "b.example/mcp" }), "`https://`"),
        (json!({ "command": "run 'a b'" }), "needs a shell"),
        (json!({ "source": "extension", "settings": { "token": "made-up" } }), "an extension"),
    ] {
        let (yaml, notes) =
            imported(&json!({ "context_servers": { "a": { "command": "x" }, "b": entry } }).to_string());
        assert_eq!(yaml, "  a:\n    command: [x]\n");
        assert_has_all(&notes, &["`b` is left out", why]);
        Sandbox::new()
            .pipe(&["import", "-"], json!({ "servers": { "b": entry } }).to_string())
            .exits(2)
            .says(why);
    }
}

#[test]
fn a_server_named_as_a_built_in_toolset_gets_a_note() {
    let file = json!({ "mcpServers": { "memory": { "command": "server" } } });
    let run = Sandbox::new().pipe(&["import", "-"], file.to_string()).exits(0);
    assert_has(run.says("`memory` is also a built-in toolset").stdout, "  memory:");
}

//! Configuration through the real binary: layers, toolsets, requirements and odd files.

use serde_json::json;

use crate::support::{Sandbox, utf16};

pub(crate) const ECHO: &str = "tools:
  echo:
    description: Print text.
    parameters:
      text: { type: string }
    command: [echo, \"{{ text }}\"]
";

#[test]
fn a_declared_tool_is_offered_at_once_and_gets_its_text_as_one_argument() {
    let sandbox = Sandbox::configured(ECHO, "");
    assert_eq!(sandbox.offered(&[]), ["echo"]);
    let all = sandbox.offered(&["--toolset", "all"]);
    assert!(["echo", "read_file"].iter().all(|tool| all.contains(&(*tool).to_owned())));
    assert_eq!(sandbox.row("echo", &[])["toolset"], "default");
    assert_eq!(sandbox.run(&["call", "echo", r#"{"text":"a; b"}"#]).exits(0).stdout, "a; b\n");
}

#[test]
fn a_toolset_holds_its_tools_and_includes_less_what_it_excludes() {
    let toolsets = "default: [work]
toolsets:
  finders: { tools: ['search_*', read_file] }
  work: { includes: [finders], tools: [echo], exclude: [search_files] }
";
    let sandbox = Sandbox::configured(ECHO, toolsets);
    assert_eq!(sandbox.offered(&[]), ["echo", "read_file"]);
    assert_eq!(sandbox.offered(&["--toolset", "finders"]), ["read_file", "search_files"]);
    let explained = sandbox.run(&["explain", "search_files"]).exits(0).stdout;
    assert!(explained.contains("toolsets.yaml:1: `default` chooses `work`"), "{explained}");
    assert!(explained.contains("toolsets.yaml:4: `work` excludes `search_files`"), "{explained}");
}

#[test]
fn a_misspelt_name_or_key_fails_loading_with_its_place_and_the_nearest_name() {
    for (toolset, place, fix) in [
        ("exclude: [raed_file]", "toolsets.yaml:4:15: error[unknown-tool]", "`read_file`"),
        ("exlude: [read_file]", "toolsets.yaml:4:5: error[unknown-key]", "`exclude`"),
        ("exlude:", "toolsets.yaml:4:5: error[unknown-key]", "`exclude`"),
        ("tools: ['brwoser_*']", "toolsets.yaml:4:13: error[unknown-tool]", "no tool that matches"),
    ] {
        let sandbox =
            Sandbox::configured("", &format!("toolsets:\n  safe:\n    includes: [file]\n    {toolset}\n"));
        sandbox.run(&["call", "read_file", "{}"]).exits(2).says(place).says(fix);
    }
    Sandbox::configured("tools:\n  raed_file: { enabled: false }\n", "")
        .run(&["list"])
        .exits(2)
        .says("did you mean `read_file`?");
    Sandbox::configured("tools:\n  read_file:\n", "").run(&["list"]).exits(2).says("`enabled: false`");
}

#[test]
fn an_unknown_toolset_exits_2_and_an_empty_default_means_no_tools() {
    Sandbox::new().run(&["schema", "--toolset", "readonlyy"]).exits(2).says("did you mean `readonly`?");
    let run = Sandbox::configured("", "default: []").run(&["schema"]).exits(0).says("no tool is offered");
    assert_eq!(run.json(), json!([]));
}

#[test]
fn a_disabled_tool_is_absent_and_refused_whichever_toolset_includes_it() {
    let sandbox = Sandbox::configured("tools:\n  read_file: { enabled: no }\n", "default: [readonly]");
    assert!(!sandbox.offered(&[]).contains(&"read_file".to_owned()));
    let outcome = sandbox.run(&["call", "read_file", r#"{"path":"x"}"#, "--json"]).exits(1).json();
    assert_eq!(outcome["error"]["kind"], "not_offered");
    assert!(sandbox.run(&["explain", "read_file"]).stdout.contains("tools.yaml:2: `enabled` is false"));
}

#[test]
fn disabling_a_bundle_wins_over_another_that_shares_its_tools_and_explain_names_the_rule() {
    let sandbox =
        Sandbox::configured("", "toolsets:\n  a: { includes: [file] }\n  b: { includes: [file] }\n");
    let run = sandbox
        .run(&["--toolset", "a", "explain", "read_file", "--disable", "b"])
        .exits(0)
        .says("no tool is offered");
    assert!(
        run.stdout.starts_with("`read_file` is not offered: the toolset `b` is disabled"),
        "{}",
        run.stdout
    );
    assert!(run.stdout.contains("toolsets.yaml:3: `b` includes `file`"), "{}", run.stdout);
}

#[test]
fn flags_before_and_after_the_command_add_up() {
    let sandbox = Sandbox::configured(ECHO, "");
    let run = sandbox.run(&["--disable", "echo", "list", "--json", "--disable", "read_file"]).exits(0).json();
    assert_eq!(run.as_array().unwrap().iter().filter(|tool| tool["withheld"] == "disabled").count(), 2);
}

#[test]
fn layers_merge_key_by_key_while_a_list_or_a_toolset_replaces_and_null_removes() {
    let sandbox = Sandbox::new();
    let base = format!(
        "{ECHO}    approval: ask\n    requires_env: [BASE_KEY]\n    timeout: 9s\n  read_file: {{ enabled: false }}\n"
    );
    sandbox.write("base/tools.yaml", base);
    sandbox.write(
        "base/toolsets.yaml",
        "default: [work]\ntoolsets:\n  work: { tools: [search_files], includes: [default] }\n",
    );
    sandbox.write(
        "prod/tools.yaml",
        "tools:\n  echo: { approval: null, requires_env: [], description: Say it. }\n  read_file: null\n",
    );
    sandbox.write("prod/toolsets.yaml", "toolsets:\n  work: { tools: [echo, read_file] }\n");

    let both = ["--config", "base", "--config", "prod"];
    assert_eq!(sandbox.offered(&both[..2]), ["search_files"]);
    assert_eq!(sandbox.offered(&both), ["echo", "read_file"]);
    assert_eq!(sandbox.row("echo", &both)["description"], "Say it.");
    sandbox.run(&[&both[..], &["call", "echo", r#"{"text":"x"}"#]].concat()).exits(0);
    assert!(
        sandbox
            .run(&[&both[..], &["explain", "echo"]].concat())
            .stdout
            .contains("base/tools.yaml:9: `timeout` is 9s")
    );
    assert_eq!(sandbox.with_var("TOOLRACK_CONFIG", "base:prod").offered(&[]), ["echo", "read_file"]);
}

#[test]
fn the_users_own_configuration_is_a_layer_under_the_projects() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../.config/toolrack/tools.yaml", ECHO)
        .write("toolsets.yaml", "default: [default]")
        .run(&["trust"])
        .exits(0);
    assert_eq!(sandbox.offered(&[]), ["echo"]);
}

#[test]
fn declared_tools_have_the_usual_approval_and_limits() {
    let sleeper = "  nap: { description: Sleep., command: [sleep, 30], timeout: 100ms, approval: allow }\n";
    let sandbox =
        Sandbox::configured(&format!("defaults: {{ approval: ask, max_output: 20 }}\n{ECHO}{sleeper}"), "");
    let call = |flags: &[&str]| {
        sandbox.run(
            &[&["call", "echo", &json!({ "text": "x".repeat(99) }).to_string(), "--json"], flags].concat(),
        )
    };
    assert_eq!(call(&[]).exits(1).json()["status"], "denied");
    assert!(call(&["--yes"]).exits(0).json()["content"].as_str().unwrap().contains("80 of 100 bytes"));
    assert_eq!(sandbox.run(&["call", "nap", "--json"]).exits(1).json()["status"], "timeout");
}

#[test]
fn unknown_arguments_are_ignored_only_where_that_is_set() {
    let arguments = r#"{"text":"x","dryrun":true}"#;
    Sandbox::configured(ECHO, "").run(&["call", "echo", arguments]).exits(1);
    let lenient = Sandbox::configured(&format!("{ECHO}    unknown_arguments: ignore\n"), "");
    lenient.run(&["call", "echo", arguments]).exits(0).says("`dryrun`: ignored an unknown key");
}

#[test]
fn a_toolset_gated_on_a_variable_names_it_and_appears_once_dotenv_supplies_it() {
    let sandbox = Sandbox::configured(
        &format!("{ECHO}    toolset: demo\n"),
        "toolsets:\n  demo:\n    requires_env: [DEMO_KEY]\n",
    );
    let sandbox = sandbox.with_var("DEMO_KEY", " ");
    assert_eq!(
        sandbox.row("echo", &[])["reason"],
        "the toolset `demo` needs the variable DEMO_KEY, which is unset or blank"
    );
    assert!(sandbox.run(&["explain", "echo"]).stdout.contains("toolsets.yaml:3: the toolset `demo` needs"));
    sandbox
        .run(&["list", "--require-env"])
        .exits(2)
        .says("`echo`: the toolset `demo` needs the variable DEMO_KEY");
    sandbox.run(&["list", "--require-env", "--toolset", "file"]).exits(0);
    sandbox.run(&["list", "--require-env", "--toolset", "search"]).exits(2).says("web_search");
    assert!(sandbox.offered(&["--all"]).contains(&"echo".to_owned()));

    sandbox.write("conf/.env", "\u{feff}# keys\r\nexport DEMO_KEY=\"k\"\r\n");
    assert_eq!(sandbox.offered(&["--toolset", "demo", "--require-env"]), ["echo"]);
}

#[test]
fn a_gated_toolset_withholds_only_what_is_reached_through_it_alone() {
    let toolsets = "toolsets:
  gated: { tools: [read_file, search_files], requires_env: [{ any_of: [A, B] }] }
  outer: { includes: [gated], tools: [read_file] }
";
    let sandbox = Sandbox::configured("", toolsets);
    assert_eq!(sandbox.offered(&["--toolset", "outer"]), ["read_file"]);
    assert!(
        sandbox.row("search_files", &["--toolset", "outer"])["reason"]
            .as_str()
            .unwrap()
            .contains("one of the variables A, B")
    );
    assert_eq!(sandbox.with_var("B", "1").offered(&["--toolset", "outer"]), ["read_file", "search_files"]);
}

#[test]
fn a_variable_goes_into_a_parsed_value_and_the_process_comes_before_dotenv() {
    let tools = "tools:\n  show:\n    description: Show.\n    command: [echo, '${A}', '${B}', '${C:-c}']\n";
    let sandbox = Sandbox::configured(tools, "");
    assert!(sandbox.run(&["explain", "show"]).stdout.contains("tools.yaml:4: it needs the variable A"));
    sandbox.write("conf/.env", "A=file\nB=b\n");
    let sandbox = sandbox.with_var("A", "x']\nevil: ${B}");
    assert_eq!(sandbox.run(&["call", "show"]).exits(0).stdout, "x']\nevil: ${B} b c\n");
}

#[test]
fn a_key_with_nothing_after_it_removes_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("base/tools.yaml", "tools:\n  read_file: { approval: deny }\n")
        .write("base/toolsets.yaml", "default: [readonly]");
    for prod in ["tools:\n#  read_file: { timeout: 1s }\n", "tools:\n  read_file:\n    approval:\n"] {
        sandbox
            .write("prod/tools.yaml", format!("{prod}defaults:\n"))
            .write("prod/toolsets.yaml", "default:\n");
        assert_eq!(sandbox.offered(&["--config", "base", "--config", "prod"]), ["search_files"]);
    }
}

#[test]
fn a_default_and_listed_values_are_read_as_their_parameters_type() {
    let parameters = "{ force: { type: boolean, default: no }, release: { type: string, enum: [1.10, 2], default: 1.10 } }";
    let sandbox = Sandbox::configured(
        &format!("tools:\n  show: {{ description: Show., command: [cat], parameters: {parameters} }}\n"),
        "",
    );
    assert_eq!(sandbox.run(&["call", "show"]).exits(0).json(), json!({ "force": false, "release": "1.10" }));
}

#[test]
fn init_writes_a_clean_trusted_start_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0);
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
    assert!(sandbox.read("toolsets.yaml").contains("default: [project]"));
    assert_eq!(sandbox.offered(&["--all"]), ["git_log", "read_file", "read_output", "search_files"]);

    sandbox.write("tools.yaml", "# mine\n").run(&["init"]).exits(2).says("already there");
    assert_eq!(sandbox.read("tools.yaml"), "# mine\n");
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let marked = format!("\u{feff}{}", ECHO.replace('\n', "\r\n"));
    let json = r#"{"tools": {"echo": {"description": "Print text.", "parameters": {"text": {"type": "string"}},
	"command": ["echo", "{{ text }}"]}}}"#;
    let anchored = "x-text: &text { text: { type: string } }
x-base: &base { description: Other., parameters: *text }
tools:
  echo:
    <<: *base
    description: Print text.
    command: [echo, '{{ text }}']
";
    let clean = Sandbox::configured(ECHO, "").run(&["schema"]).exits(0).stdout;
    for bytes in [
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        format!("%YAML 1.2\n---\n\n# comment\n{ECHO}...\n").into_bytes(),
        json.into(),
        anchored.into(),
    ] {
        let sandbox = Sandbox::configured("", "# only a comment\n");
        let run = sandbox.write("conf/tools.yaml", &bytes).run(&["schema"]).exits(0);
        assert_eq!(
            (run.stdout, run.stderr),
            (clean.clone(), String::new()),
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn names_that_look_like_other_types_are_names() {
    let tools = "tools:\n  no: { description: 42, toolset: 123, command: [echo, 1.10, true, 007, null] }\n";
    let sandbox = Sandbox::configured(
        tools,
        "default: [on]\ntoolsets:\n  on: { includes: [123] }\n  1.10: { tools: [no] }\n",
    );
    assert_eq!(sandbox.offered(&["--toolset", "1.10"]), ["no"]);
    assert_eq!(sandbox.run(&["call", "no"]).exits(0).stdout, "1.10 true 007 null\n");
}

#[test]
fn a_file_that_cannot_be_meant_gets_a_message_that_names_the_cause() {
    let bomb = (1..12).fold("x-0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(), |text, level| {
        format!("{text}x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "))
    });
    let too_many =
        (0..10_001).fold("tools:\n".to_owned(), |text, n| text + &format!("  t{n}: {{ enabled: true }}\n"));
    for (bytes, cause) in [
        (b"tools:\n\tread_file: {}\n".to_vec(), "tools.yaml:2:"),
        (b"tools:\n\tread_file: {}\n".to_vec(), "a tab indents this line"),
        (
            b"defaults: {}\ntools: {}\ndefaults: {}\n".to_vec(),
            "`defaults` is given twice; join it with the one on line 1",
        ),
        (b"version: 2\nnew_key: 1\n".to_vec(), "reads version 1, not `2`"),
        (b"tools: {}\n---\ntools: {}\n".to_vec(), "a second document"),
        (b"- read_file\n".to_vec(), "not a mapping"),
        (b"toolsets: {}\n".to_vec(), "belongs in toolsets.yaml"),
        (b"defaults: { timeout: 30 }\n".to_vec(), "such as `30s`"),
        (b"tools:\n  a: { description: b, command: [echo, {{ c }}] }\n".to_vec(), "put it in quotes"),
        (b"# caf\xe9\n".to_vec(), "line 1 is not UTF-8"),
        (utf16(ECHO, u16::to_le_bytes), "UTF-16 with no byte-order mark"),
        (utf16("\u{feff}\0", u16::to_le_bytes), "UTF-32"),
        (bomb.into_bytes(), "aliases expand"),
        (format!("x-a: {}{}", "[".repeat(200), "]".repeat(200)).into_bytes(), "100 levels"),
        (vec![b'#'; (16 << 20) + 1], "larger than 16 MiB"),
        (too_many.into_bytes(), "the limit is 10,000"),
    ] {
        Sandbox::configured("", "").write("conf/tools.yaml", bytes).run(&["list"]).exits(2).says(cause);
    }
    Sandbox::new()
        .write("tools.yml", ECHO)
        .run(&["list"])
        .exits(2)
        .says("tools.yml is not read, and there is no tools.yaml");
    let toolsets = (0..1001)
        .fold("toolsets:\n".to_owned(), |text, n| text + &format!("  s{n}: {{ includes: [file] }}\n"));
    Sandbox::configured("", &toolsets).run(&["list"]).exits(2).says("the limit is 1,000");
    Sandbox::new()
        .run(&["--config", "nowhere", "list"])
        .exits(2)
        .says("cannot open this configuration folder");
    let run = Sandbox::configured("", "")
        .write("conf/.env", "A=1\nhunter2 oops\n")
        .run(&["list"])
        .exits(0)
        .says(".env:2:1");
    assert!(!run.stderr.contains("hunter2"));
}

#[test]
fn list_gives_each_tools_and_toolsets_estimated_cost() {
    let sandbox = Sandbox::configured(ECHO, "");
    let cost = sandbox.row("echo", &[])["estimated_tokens"].take();
    let toolsets = sandbox.run(&["list", "--toolsets", "--json"]).exits(0).json();
    let default = toolsets.as_array().unwrap().iter().find(|toolset| toolset["name"] == "default").unwrap();
    assert!((25..60).contains(&cost.as_u64().unwrap()), "{cost}");
    assert_eq!((&default["tools"], &default["estimated_tokens"]), (&json!(["echo"]), &cost));
}

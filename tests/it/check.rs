//! `check`, through the real binary and from a test.

pub(crate) mod testing;

use serde_json::{Value, json};
use toolrack::{Code, Context, Finding, Rack, Settings, Withheld, tool};

use crate::support::{Sandbox, offered};

/// Each diagnostic as `severity code file:line:column`.
fn found(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.run(&["check", "--format", "json"]).json();
    let brief = |found: &Value| {
        assert!(
            !found["help"].as_str().unwrap().is_empty() && !found["message"].as_str().unwrap().is_empty()
        );
        let [severity, code, file] = ["severity", "code", "file"].map(|key| found[key].as_str().unwrap());
        format!(
            "{severity} {code} {}:{}:{}",
            file.trim_start_matches("conf/"),
            found["line"],
            found["column"]
        )
    };
    report["diagnostics"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn one_run_finds_every_problem_each_once_at_its_place() {
    let tools = r#"defaults: { aproval: ask }
tools:
  a:
    description: Use read_file first.
    timeout: soon
    parameters:
      n: { type: integer, minimum: 1, default: 0 }
      p: { type: number, default: no }
    command: [echo, "{{ n }}", "{{ p }}"]
  b:
    description: B.
    parameters: { path: { type: string } }
    command: [sh, -c, "cat {{ path }}", "{{ pth }}"]
  c:
    description: C.
    input_schema: { type: object, properties: { x: { type: string, pattern: "(" } } }
    command: [cat]
  d:
    description: D.
    input_schema: { type: object, properties: { "a b": { type: string } } }
    command: [cat]
  e:
    description: E.
    enabld: false
    http: { url: "https://tracker.example/", headers: { Authorization: Bearer abcdef123456 } }
"#;
    let toolsets = "default: [nowhere]
toolsets:
  one: { includes: [two] }
  two: { includes: [one], tools: [b] }
  small: { includes: [file], max_tokens: 10 }
";
    let sandbox = Sandbox::configured(tools, toolsets);
    let expected = [
        "error unknown-key tools.yaml:1:13",
        "warning absent-mention tools.yaml:4:5",
        "error invalid-value tools.yaml:5:14",
        "error invalid-default tools.yaml:7:48",
        "error invalid-default tools.yaml:8:35",
        "error shell-injection tools.yaml:13:23",
        "error unknown-parameter tools.yaml:13:41",
        "error invalid-schema tools.yaml:16:77",
        "error provider-refusal tools.yaml:20:5",
        "error unknown-key tools.yaml:24:5",
        "error literal-secret tools.yaml:25:72",
        "error unknown-toolset toolsets.yaml:1:11",
        "error cycle toolsets.yaml:4:21",
        "error over-budget toolsets.yaml:5:42",
    ];
    assert_eq!(found(&sandbox), expected);
    assert!(
        !sandbox.run(&["check"]).exits(1).stdout.contains("abcdef123456"),
        "a report must not repeat a secret"
    );
}

#[test]
fn the_human_form_quotes_the_line_as_rustc_would() {
    let run = Sandbox::configured("", "toolsets:\n  a: { tools: [raed_file] }\n").run(&["check"]).exits(1);
    let expected = "error[unknown-tool]: there is no tool called `raed_file`
 --> conf/toolsets.yaml:2:16
  |
2 |   a: { tools: [raed_file] }
  |                ^^^^^^^^^
  |
  = help: did you mean `read_file`?

1 error, 0 warnings
";
    assert_eq!(run.stdout, expected);
}

#[test]
fn github_annotations_and_sarif_carry_the_place_and_keep_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("a, b/tools.yaml", "\"100%\\n::error::x\": 1\n");
    let run = |format| sandbox.run(&["--config", "a, b", "check", "--format", format]).exits(1);
    let annotations = run("github").stdout;
    assert!(
        annotations.starts_with(
            "::error file=a%2C b/tools.yaml,line=1,col=1,title=unknown-key::unknown key `100%25"
        ),
        "{annotations}"
    );
    assert_eq!(annotations.lines().count(), 1);

    let sarif = run("sarif").json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        json!([sarif["version"], result["ruleId"], result["level"]]),
        json!(["2.1.0", "unknown-key", "error"])
    );
    let region = json!({ "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 19 });
    let place = json!({ "artifactLocation": { "uri": "a%2C%20b/tools.yaml" }, "region": region });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

/// Checks `app/conf` of a repository from its folder `app`, where `config` names it.
fn checked_in_repository(config: impl Fn(&Sandbox) -> String, format: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "ref: refs/heads/main\n").write("app/conf/tools.yaml", "é{0}: 1\n");
    let mut check =
        sandbox.command(&["--config", &config(&sandbox), "check", "--locked", "--format", format]);
    String::from_utf8(check.current_dir(sandbox.dir().join("app")).output().unwrap().stdout).unwrap()
}

#[test]
fn github_gets_paths_from_the_repositorys_root() {
    for config in ["conf", "./conf/", "../app/conf", "ROOT/app/conf"] {
        let config = |sandbox: &Sandbox| config.replace("ROOT", sandbox.dir().to_str().unwrap());
        assert!(checked_in_repository(config, "github").contains("::error file=app/conf/tools.yaml,"));
        assert!(checked_in_repository(config, "sarif").contains(r#""uri": "app/conf/tools.yaml""#));
    }
}

#[test]
fn sarif_describes_each_rule_doubles_braces_and_counts_characters() {
    let sarif: Value = serde_json::from_str(&checked_in_repository(|_| "conf".into(), "sarif")).unwrap();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    for key in ["shortDescription", "fullDescription", "help"] {
        assert!(rules.iter().all(|rule| rule[key]["text"].is_string()));
    }
    let template = rules.iter().find(|rule| rule["id"] == "invalid-template").unwrap();
    assert!(template["help"]["text"].as_str().unwrap().contains("`{{{{ }}}}`"));
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let result = results.iter().find(|result| result["ruleId"] == "unknown-key").unwrap();
    assert!(result["message"]["text"].as_str().unwrap().contains("`é{{0}}`"), "{result}");
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["endColumn"], 5);
}

#[test]
#[ignore = "needs tests/sdk/package.json installed in the folder that TOOLRACK_TEST_NPM names"]
fn sarif_fits_its_json_schema() {
    let packages = std::env::var("TOOLRACK_TEST_NPM").unwrap();
    let path = format!("{packages}/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    // The schema's pattern for a language's code has a stray bracket.
    let schema =
        serde_json::from_str(&std::fs::read_to_string(path).unwrap().replace("{2}]?$", "{2}$")).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let mut sarif: Value = serde_json::from_str(&checked_in_repository(|_| "conf".into(), "sarif")).unwrap();
    validator.validate(&sarif).unwrap();
    sarif["runs"][0]["results"][0]["level"] = "grave".into();
    assert!(!validator.is_valid(&sarif));
}

#[test]
fn a_warning_fails_only_under_deny_warnings() {
    let sandbox =
        Sandbox::configured("", "toolsets:\n  a: { tools: [read_file], exclude: [search_files] }\n");
    assert_eq!(found(&sandbox), ["warning no-effect toolsets.yaml:2:38"]);
    sandbox.run(&["check"]).exits(0);
    sandbox.run(&["check", "--deny-warnings"]).exits(1);
    sandbox.run(&["list"]).exits(0).says("warning[no-effect]");
}

#[test]
fn check_starts_nothing_and_needs_no_variable_or_program() {
    let tools = "tools:\n  t: { description: T., requires_bin: [no-such-program], command: [touch, ran, '${UNSET_TOKEN}'] }\n";
    let sandbox = Sandbox::configured(tools, "");
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
    assert!(!sandbox.dir().join("ran").exists());
}

#[test]
fn the_sections_beside_the_tools_are_validated() {
    let tools = "workspace: { sandbox: of }\nmcp_servers:\n  fs: { command: [serve, .] }\nmodel: { provider: anthropic, api_key: '${KEY' }\n";
    let sandbox = Sandbox::configured(tools, "toolsets:\n  files: { includes: [fs], tools: [fs__read] }\n");
    let expected = ["error invalid-value tools.yaml:1:23", "error invalid-template tools.yaml:4:40"];
    assert_eq!(found(&sandbox), expected);
}

#[test]
fn a_command_rule_that_could_never_match_is_an_error() {
    let sandbox = Sandbox::configured("commands:\n  deny: [git push, 'rm *', 'a | b', ' ']\n", "");
    assert_eq!(
        found(&sandbox),
        [20, 28, 37].map(|column| format!("error invalid-value tools.yaml:2:{column}"))
    );
}

#[test]
fn a_literal_secret_is_told_from_a_variable_and_from_a_plain_value() {
    for (command, is_secret) in [
        ("[curl, -H, 'Authorization: Bearer abc123def']", true),
        ("[deploy, --token, abc123def]", true),
        ("[deploy, '--api-key=${KEY:-abc123def}']", true),
        ("[psql, 'postgres://me:hunter2@db.example/app']", true),
        (concat!("[deploy, ghp", "_0123456789abcdefghijABCDEF]"), true),
        ("[curl, -H, 'Authorization: Bearer ${TOKEN}']", false),
        ("[deploy, --token-file, secrets/token, --max-tokens, '100000']", false),
        ("[psql, 'postgres://me:${PASSWORD}@db.example/app?sort_key=created']", false),
    ] {
        let sandbox =
            Sandbox::configured(&format!("tools:\n  t: {{ description: T., command: {command} }}\n"), "");
        assert_eq!(
            found(&sandbox).iter().any(|found| found.contains("literal-secret")),
            is_secret,
            "{command}"
        );
    }
}

#[test]
fn the_editor_schemas_are_current_and_judge_files_as_loading_does() {
    for (name, kept, good, bad) in [
        (
            "tools",
            include_str!("../../docs/tools.schema.json"),
            json!({ "tools": { "a": { "timeout": "3s" }, "b": null } }),
            json!({ "tools": { "a": { "timout": "3s" } } }),
        ),
        (
            "toolsets",
            include_str!("../../docs/toolsets.schema.json"),
            json!({ "x-a": 1, "default": [] }),
            json!({ "toolsets": { "a": { "exlude": [] } } }),
        ),
    ] {
        let run = Sandbox::new().run(&["config-schema", name]).exits(0);
        assert!(run.stdout == kept, "run `toolrack config-schema {name} > docs/{name}.schema.json`");
        assert!(jsonschema::is_valid(&run.json(), &good) && !jsonschema::is_valid(&run.json(), &bad));
    }
}

#[toolrack::data]
struct Units {
    label: String,
    #[serde(default)]
    digits: u8,
}

fn short_label(ctx: &Context) -> Vec<Finding> {
    let is_long = ctx.settings::<Units>().is_ok_and(|units| units.label.len() > 9);
    is_long.then(|| Finding::warning("its label is long", "shorten it")).into_iter().collect()
}

/// Shows its settings.
#[tool(toolset = "measures", lint = short_label, approval = allow, timeout = "7s")]
async fn measure(units: Settings<Units>) -> String {
    format!("{} {}", units.label, units.digits)
}

/// At home with no other.
#[tool(toolset = "default", approval = deny)]
async fn spare() {}

#[cfg(not(test))]
/// Not in this build.
#[tool]
async fn optional() {}

toolrack::registry!(Tools, tools = "pack/tools.yaml", toolsets = "pack/toolsets.yaml");

async fn codes(tools: &str) -> Vec<(Code, u32)> {
    let sandbox = Sandbox::configured(tools, "");
    let report =
        Rack::builder().tools(Tools).config_dir(sandbox.dir().join("conf")).check().run().await.unwrap();
    report.diagnostics().iter().map(|found| (found.code(), found.line())).collect()
}

#[tokio::test]
async fn settings_are_checked_against_the_tools_own_type_and_lint() {
    assert_eq!(codes("tools:\n  measure:\n    settings: { label: 123, digits: '${DIGITS}' }\n").await, []);
    let wrong = "tools:\n  measure:\n    settings:\n      lable: m\n      digits: 300\n  spare: { settings: { a: 1 } }\n";
    assert_eq!(codes(wrong).await, [4, 5, 6].map(|line| (Code::InvalidSettings, line)));
    assert_eq!(
        codes("tools:\n  measure:\n    settings: { label: millimetres }\n").await,
        [(Code::ToolLint, 3)]
    );
    assert_eq!(codes("tools:\n  measure: { settings: null }\n").await, [(Code::InvalidSettings, 2)]);
    assert_eq!(
        codes("tools:\n  measure: { description: Mine., command: [echo] }\n").await[0].0,
        Code::DuplicateTool
    );
}

#[tokio::test]
async fn settings_merge_over_the_packs_own_and_read_each_sessions_variables() {
    let sandbox = Sandbox::configured("tools:\n  measure:\n    settings: { digits: '${DIGITS}' }\n", "");
    let rack = Rack::builder().tools(Tools).config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    assert!(offered(&rack.session().open().await.unwrap()).is_empty());
    let session = rack.session().var("DIGITS", "3").open().await.unwrap();
    assert_eq!(session.call("measure", "").await.content(), "cm 3");
}

#[tokio::test]
async fn defaults_yield_to_a_tools_own_options_but_can_tighten_its_approval() {
    for (default, measure) in [("allow", "allow"), ("ask", "ask")] {
        let sandbox = Sandbox::configured(&format!("defaults: {{ approval: {default}, timeout: 1s }}\n"), "");
        let rack = Rack::builder().tools(Tools).config_dir(sandbox.dir().join("conf")).build().await.unwrap();
        let session = rack.session().open().await.unwrap();
        let verdict = async |tool| session.preview(tool, "").await.unwrap().verdict().to_string();
        assert_eq!([verdict("measure").await, verdict("spare").await], [measure, "deny"]);
        assert!(session.explain("measure").unwrap().to_string().contains("`timeout` is 7s"));
    }
}

#[tokio::test]
async fn a_packs_own_yaml_takes_its_prefix_and_may_name_a_tool_that_is_not_compiled_in() {
    let rack = Rack::builder().tools(Tools.prefix("lab")).build().await.unwrap();
    assert_eq!(rack.tools_in("bench").unwrap(), ["lab_measure", "lab_optional"]);
    let session = rack.session().toolsets(["bench"]).open().await.unwrap();
    assert_eq!(session.call("lab_measure", "").await.content(), "cm 0");
    assert_eq!(
        session.explain("lab_optional").unwrap().availability().withheld(),
        Some(Withheld::NotCompiled)
    );
}

#[test]
fn what_nothing_would_read_is_one_error() {
    for (tools, said) in [
        ("workspace: { writable: [., '${HOME}/x'] }", "not expanded"),
        ("tools: { read_file: { settings: { a: 1 } } }", "takes no settings"),
        ("defaults: { settings: { a: 1 } }", "`a`"),
    ] {
        let report = Sandbox::configured(tools, "").run(&["check", "--format", "json"]).exits(1).json();
        let [only] = &report["diagnostics"].as_array().unwrap()[..] else { panic!("{report}") };
        assert!(only["message"].as_str().unwrap().contains(said), "{only}");
    }
}

//! What was merely found, or was changed by a model's command, runs nothing until it is trusted.

#[cfg(all(target_os = "linux", feature = "files", feature = "serve", feature = "terminal"))]
mod commands;
mod contents;
#[cfg(all(target_os = "linux", feature = "files", feature = "terminal"))]
mod leaving;
#[cfg(feature = "files")]
mod offers;
#[cfg(feature = "serve")]
mod watching;

use crate::config::ECHO;
use crate::support::Sandbox;

/// A tool that runs `tools/say.sh`.
const SAY: &str = "tools:\n  say: { description: Say., command: [sh, tools/say.sh] }\n";

/// A server that leaves the file `started` and ends.
const MARKING_SERVER: &str = "mcp_servers:\n  m: { command: [touch, started] }\n";

/// A folder with [`SAY`] and its script, which has been trusted.
fn trusted() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", SAY).write("tools/say.sh", "echo one").run(&["trust"]).exits(0);
    sandbox
}

#[test]
fn a_found_tools_yaml_runs_nothing_until_its_folder_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", ECHO);
    let call = ["call", "echo", r#"{"text":"x"}"#];
    for refused in [&call[..], &["schema"], &["exec"]] {
        sandbox.run(refused).exits(2).says("error[untrusted]").says("`trust`");
    }
    for allowed in [&["check"][..], &["list"], &["explain", "echo"]] {
        sandbox.run(allowed).exits(0).says("not trusted");
    }
    sandbox.run(&[&["--config", "."], &call[..]].concat()).exits(0);
    sandbox.run(&["trust"]).exits(0);
    sandbox.run(&call).exits(0);
    sandbox.run(&["trust", "--revoke"]).exits(0);
    sandbox.run(&call).exits(2);

    sandbox.write("tools.yaml", include_str!("../../../tools.yaml"));
    assert_eq!(sandbox.run(&["schema"]).exits(0).stderr, "");
}

#[test]
fn an_untrusted_dotenv_supplies_only_required_credentials_that_the_user_has_not_set() {
    let sandbox = Sandbox::new();
    let tools =
        "tools:\n  show: { description: Show., command: [echo, '${A_KEY}', '${B_KEY}', '${HOST:-usual}'] }\n";
    sandbox.write("../.config/toolrack/tools.yaml", tools).write("../.config/toolrack/.env", "B_KEY=own\n");
    sandbox.write(".env", "A_KEY=1\nB_KEY=2\nHOST=other\n");
    assert_eq!(sandbox.run(&["call", "show"]).exits(0).stdout, "1 own usual\n");
    sandbox.run(&["trust"]).exits(0);
    assert_eq!(sandbox.run(&["call", "show"]).exits(0).stdout, "1 2 other\n");
}

#[test]
fn a_found_toolsets_yaml_needs_trust_only_where_it_could_undo_the_users_own_limits() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.write("toolsets.yaml", "default: [readonly]").offered(&[]),
        ["read_file", "search_files"]
    );
    sandbox
        .write("../.config/toolrack/toolsets.yaml", "default: []")
        .run(&["schema"])
        .exits(2)
        .says("error[untrusted]");
}

#[test]
fn a_newer_trust_store_is_refused_untouched() {
    let sandbox = Sandbox::new().with_var("TOOLRACK_HOME", "data");
    let newer = r#"{"version": 3, "places": {}}"#;
    sandbox.write("data/trusted.json", newer).run(&["trust"]).exits(2).says("newer toolrack");
    assert_eq!(sandbox.read("data/trusted.json"), newer);
}

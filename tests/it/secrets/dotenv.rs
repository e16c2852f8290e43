//! What is taken from a `.env` file, and what is only masked.

use super::{STRONG, has, printed, shell, shown, with_tools};
use crate::support::{Sandbox, assert_has, opened};

#[test]
fn only_what_the_configuration_names_is_taken_and_only_what_a_tool_requires_is_exported() {
    let sandbox = with_tools(&shell("needs", "env", "requires_env: [REGION]"));
    sandbox.write("conf/.env", "API_URL=http://${HOST}:8000\nNODE_ENV=production\nMY-VAR=1\nREGION=eu\n");
    let exported = |tool| {
        let run = sandbox.run(&["call", tool, "--quiet"]).exits(0);
        assert_eq!(run.stderr, "");
        ["API_URL", "NODE_ENV", "MY-VAR", "REGION"].map(|name| has(&run.stdout, name))
    };
    assert_eq!(exported("env"), [false; 4]);
    assert_eq!(exported("needs"), [false, false, false, true]);
}

#[test]
fn a_line_that_cannot_be_read_stops_nothing_and_its_secret_is_still_masked() {
    let sandbox = with_tools(&shell("needs", "echo $REGION", "requires_env: [REGION]"));
    let lines = format!("source other.sh\nA_TOKEN=\"a{STRONG}\"x\ndb.password=b{STRONG}\nREGION=eu\n# caf");
    sandbox.write("conf/.env", [lines.as_bytes(), b"\xE9\n"].concat());
    let run = sandbox.run(&["call", "needs"]).exits(0).says(".env:1:1").says(".env:2:1");
    assert!(run.stdout == "eu\n" && !run.stderr.contains(STRONG), "{}", run.stderr);
    assert_eq!(shown(&sandbox, &format!("a{STRONG} b{STRONG}")), "[secret:A_TOKEN] [secret:db.password]");
}

#[test]
fn a_value_that_is_not_taken_or_that_another_replaces_is_still_masked() {
    let sandbox =
        with_tools(&shell("needs", "true", "requires_env: [A_TOKEN, B_TOKEN]")).with_var("A_TOKEN", "x");
    sandbox
        .write("conf/.env", format!("A_TOKEN=a{STRONG}\nB_TOKEN=b{STRONG}\nB_TOKEN=y\nC_TOKEN=c{STRONG}\n"));
    let text = format!("a{STRONG} b{STRONG} c{STRONG}");
    assert_eq!(shown(&sandbox, &text), "[secret:A_TOKEN] [secret:B_TOKEN] [secret:C_TOKEN]");
}

#[test]
fn the_files_of_a_root_that_is_no_configuration_are_masked_and_supply_nothing() {
    let sandbox = with_tools(&shell("needs", "true", "requires_env: [A_TOKEN]"));
    sandbox
        .write(".env", format!("A_TOKEN=a{STRONG}\nnonsense\n"))
        .write(".env.local", format!("B_TOKEN=b{STRONG}"));
    assert_eq!(shown(&sandbox, &format!("a{STRONG} b{STRONG}")), "[secret:A_TOKEN] [secret:B_TOKEN]");
    assert!(!has(&printed(&sandbox, "env"), "A_TOKEN"));
    assert_has(&sandbox.row("needs", &[])["reason"], "needs the variable A_TOKEN");
}

#[test]
fn the_file_of_a_folder_that_is_not_trusted_is_masked() {
    let sandbox = Sandbox::new();
    sandbox.write("../.config/toolrack/tools.yaml", format!("tools:\n{}", shell("grep", "cat .env", "")));
    sandbox.write(".env", format!("PORT=8000\nDATABASE_URL=postgres://app:{STRONG}@db/x\n"));
    assert_eq!(
        printed(&sandbox, "grep"),
        "PORT=8000\nDATABASE_URL=postgres://app:[secret:DATABASE_URL]@db/x\n"
    );
}

#[tokio::test]
async fn a_later_session_masks_what_its_roots_file_has_gained() {
    let sandbox = Sandbox::new();
    let tell = toolrack::Tool::new("tell", "Tells.", serde_json::json!({}), async |_, _| Ok(STRONG));
    let rack = toolrack::Rack::builder().tool(tell);
    assert_eq!(opened(rack.clone()).await.call("tell", "").await.content(), STRONG);
    let rack = rack.build().await.unwrap();
    for (line, expected) in [("PORT=1".to_owned(), STRONG), (format!("A_TOKEN={STRONG}"), "[secret:A_TOKEN]")]
    {
        sandbox.write(".env", line);
        let session = rack.session().root(sandbox.dir()).open().await.unwrap();
        assert_eq!(session.call("tell", "").await.content(), expected);
    }
}

#[tokio::test]
async fn a_key_that_the_roots_file_gains_is_masked_in_a_session_that_is_open() {
    let sandbox = with_tools(&shell("cat", "cat .env", ""));
    let rack = sandbox.rack().config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    let session = rack.session().root(sandbox.dir()).open().await.unwrap();
    for name in ["A_TOKEN", "LONGER_TOKEN"] {
        sandbox.write(".env", format!("{name}={}{STRONG}", name.len()));
        assert_eq!(session.call("cat", "").await.content(), format!("{name}=[secret:{name}]"));
    }
}

#[test]
fn the_files_above_a_subfolder_and_those_of_the_projects_beside_it_are_masked() {
    let sandbox = with_tools(&shell("all", "cat ../.env ../backend/web/.env.prod .env.test.local", ""));
    for (file, name) in
        [(".env", "A_TOKEN"), ("backend/web/.env.prod", "B_TOKEN"), ("api/.env.test.local", "C_TOKEN")]
    {
        sandbox.write(file, format!("{name}={}{STRONG}\n", &name[..1]));
    }
    sandbox.write(".git/HEAD", "").write("api/file", "");
    let mut command = sandbox.command(&["call", "all", "--config", "../conf"]);
    let run =
        crate::support::Run::from(command.current_dir(sandbox.dir().join("api")).output().unwrap()).exits(0);
    assert_eq!(run.stdout, "A_TOKEN=[secret:A_TOKEN]\nB_TOKEN=[secret:B_TOKEN]\nC_TOKEN=[secret:C_TOKEN]\n");
}

#[test]
fn the_keys_of_a_file_that_cannot_be_decoded_are_masked() {
    let sandbox = with_tools(&shell("strip", "tr -cd [:print:] < .env", ""));
    sandbox.write(".env", crate::support::utf16(&format!("A_TOKEN={STRONG}\n"), u16::to_le_bytes));
    assert_eq!(sandbox.run(&["call", "strip"]).exits(0).stdout.trim(), "A_TOKEN=[secret:A_TOKEN]");
}

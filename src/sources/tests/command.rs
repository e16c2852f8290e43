use serde_json::{Value, json};

use super::{assert_fails, assert_refused, call, content, session};
use crate::{Ran, Session};

/// A tool that prints each of `arguments` in brackets.
async fn printer(parameters: Value, arguments: Value) -> Session {
    let mut command = vec![json!("printf"), json!("[%s]")];
    command.extend(arguments.as_array().unwrap().clone());
    session(json!({ "parameters": parameters, "command": command }), &[("WORD", "hunter2")]).await
}

#[tokio::test]
async fn a_value_is_one_argument_and_is_never_expanded() {
    let tool = printer(json!({ "text": {} }), json!(["{{ text }}", "${WORD}"])).await;
    for text in ["a; b", "$(id) `id` *", "${WORD}", "{{ text }}", "", "é\n"] {
        assert_eq!(content(&tool, json!({ "text": text })).await, format!("[{text}][hunter2]"));
    }
    assert_refused(&call(&tool, json!({ "text": "a\0b" })).await, r"`text` holds the character '\0'");
}

#[tokio::test]
async fn arrays_spread_and_absent_parameters_drop_their_group() {
    let list = json!({ "items": {}, "optional": true });
    let parameters = json!({ "n": { "type": "integer", "optional": true }, "tags": list, "files": list });
    let tool =
        printer(parameters, json!(["a", ["-n", "{{ n }}"], "--tag={{ tags }}", ["-f", "{{ files }}"]])).await;
    assert_eq!(content(&tool, json!({ "files": [] })).await, "[a]");
    let arguments = json!({ "n": u64::MAX, "tags": ["x", "-y"], "files": ["b c", "d"] });
    assert_eq!(
        content(&tool, arguments).await,
        "[a][-n][18446744073709551615][--tag=x][--tag=-y][-f][b c][d]"
    );
    assert_eq!(content(&tool, json!({ "n": 5.0 })).await, "[a][-n][5]");
    let wide = tool.call("it", r#"{"n":-18446744073709551617}"#).await;
    assert_eq!(wide.content(), "[a][-n][-18446744073709551617]");
}

#[tokio::test]
async fn a_string_becomes_an_option_only_where_the_author_allows_it() {
    let parameters = json!({
        "first": { "default": "" }, "name": { "optional": true }, "names": { "items": {}, "optional": true },
        "free": { "optional": true, "allow_dash": true }, "listed": { "enum": ["-v"], "optional": true },
        "own": { "default": "-1" }, "last": { "optional": true },
    });
    let words = json!([
        "{{ free }}",
        "{{ first }}{{ name }}",
        "{{ names }}",
        "{{ listed }}",
        "{{ own }}",
        "--",
        "{{ last }}"
    ]);
    let tool = printer(parameters, words).await;
    assert_refused(&call(&tool, json!({ "name": "--force" })).await, "`name` would start with `-`");
    assert_refused(&call(&tool, json!({ "names": ["a", "-f"] })).await, "`names`");
    assert_refused(&call(&tool, json!({ "free": "--", "own": "-2" })).await, "`own`");
    let arguments = json!({ "free": "-a", "first": "x", "name": "-b", "listed": "-v", "last": "-c" });
    assert_eq!(content(&tool, arguments).await, "[-a][x-b][-v][-1][--][-c]");
}

#[tokio::test]
async fn stdin_has_the_defaults_of_short_parameters_at_any_depth() {
    let parameters = json!({ "n": { "default": 3 }, "rows": { "items": { "properties": { "on": { "default": true } } } } });
    let tool = session(json!({ "parameters": parameters, "command": ["cat"] }), &[]).await;
    assert_eq!(content(&tool, json!({ "rows": [{}] })).await, "{\"rows\":[{\"on\":true}],\"n\":3}\n");
}

#[tokio::test]
async fn with_a_schema_stdin_is_unchanged_and_defaults_serve_templates() {
    let schema =
        json!({ "type": "object", "properties": { "n": { "default": 3 }, "x": { "type": "number" } } });
    let command = json!(["sh", "-c", "echo \"$1\"; cat", "sh", "{{ n }}"]);
    let tool = session(json!({ "input_schema": schema, "command": command }), &[]).await;
    assert_eq!(tool.tools()[0].input_schema(), &schema);
    assert_eq!(tool.call("it", r#"{"x": 1.50}"#).await.content(), "3\n{\"x\": 1.50}\n");
}

#[tokio::test]
async fn a_command_gets_its_own_variables_and_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("here"), "").unwrap();
    let entry = json!({
        "parameters": { "who": { "optional": true } },
        "command": ["sh", "-c", "echo \"$WHO/$KEPT\" *"], "env": { "WHO": "{{ who }}" }, "cwd": "${DIR}",
    });
    let tool =
        session(entry, &[("DIR", folder.path().to_str().unwrap()), ("WHO", "host"), ("KEPT", "k")]).await;
    assert_eq!(content(&tool, json!({ "who": "-me" })).await, "-me/k here\n");
    assert_eq!(content(&tool, json!({})).await, "/k here\n");
    folder.close().unwrap();
    assert_fails(&call(&tool, json!({})).await, Ran::No, "`cwd` is not a folder");
}

#[tokio::test]
async fn a_failure_has_the_output_the_code_and_the_end_of_stderr() {
    let run =
        async |script| call(&session(json!({ "command": ["sh", "-c", script] }), &[]).await, json!({})).await;
    let failed = run("echo half; echo why >&2; exit 3").await;
    assert_fails(&failed, Ran::Yes, "half\nError: `sh` exited with code 3; stderr:\nwhy");
    assert_fails(&run("kill -9 $$").await, Ran::Yes, "was ended by signal 9");

    let loud = run("yes | head -c 3000000; yes | head -c 3000000 >&2; echo FAILED >&2; exit 2").await;
    assert_fails(&loud, Ran::Yes, "[2991815 of 3000007 bytes left out here.");
    assert!(loud.content().ends_with("FAILED") && loud.content().len() < 51_000);
}

#[tokio::test]
async fn a_missing_program_is_named_as_it_was_written() {
    let tool = session(json!({ "command": ["${PLACE}/run"] }), &[("PLACE", "/private-place")]).await;
    let outcome = call(&tool, json!({})).await;
    assert_fails(&outcome, Ran::No, "the program `${PLACE}/run` was not found");
    assert!(!outcome.content().contains("private-place"));
}

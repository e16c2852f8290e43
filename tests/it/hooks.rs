//! Hooks, which see a call before and after it runs, and may change or refuse it.

use serde_json::{Value, json};
use toolrack::{Error, Hook, Intercept, Rack, Ran, Status};

use crate::oversight::{TOUCH, rack};
use crate::support::Sandbox;

#[tokio::test]
async fn rewritten_arguments_are_validated_and_approved_and_a_guard_that_crashes_refuses() {
    let hook = Hook::before("fix", async |arguments, _| match arguments.as_str() {
        r#"{"n":1}"# => Ok(Intercept::Rewrite(r#"{"n":2}"#.into())),
        r#"{"n":2}"# => Ok(Intercept::Rewrite(r#"{"n":256}"#.into())),
        r#"{"n":3}"# => Ok(Intercept::Rewrite(r#"{"n":99}"#.into())),
        r#"{"n":4}"# => Ok(Intercept::Refuse("unlucky".into())),
        r#"{"n":5}"# => Err(Error::new("no database")),
        _ => panic!("a bug"),
    });
    let session =
        rack().hook(hook.clone().only(["dou*"])).build().await.unwrap().session().open().await.unwrap();
    assert_eq!(session.call("double", r#"{"n":1}"#).await.content(), "4");
    for (n, told) in [
        (2, "at most 255"),
        (3, "too big"),
        (4, "`fix` refused it: unlucky"),
        (5, "no database"),
        (6, "it crashed"),
    ] {
        let outcome = session.call("double", &json!({ "n": n }).to_string()).await;
        assert!(outcome.ran() == Ran::No && outcome.content().contains(told), "{outcome:?}");
    }

    let observed =
        rack().hook(hook.clone().guard(false)).build().await.unwrap().session().open().await.unwrap();
    assert_eq!(observed.call("double", r#"{"n":6}"#).await.content(), "12");
    assert!(
        rack()
            .hook(hook.only(["duoble"]))
            .build()
            .await
            .unwrap_err()
            .to_string()
            .ends_with("did you mean `double`?")
    );
}

#[tokio::test]
async fn a_result_that_a_hook_rewrites_or_withholds_is_gone_whole() {
    let hook = Hook::after("redact", async |_, outcome, _| match outcome.content() {
        "2" => Ok(Intercept::Rewrite("a small number".into())),
        _ => Ok(Intercept::Refuse("private".into())),
    });
    let session = rack().hook(hook).build().await.unwrap().session().open().await.unwrap();
    let (rewritten, withheld) =
        (session.call("double", r#"{"n":1}"#).await, session.call("double", r#"{"n":21}"#).await);
    assert_eq!(
        (rewritten.status(), rewritten.content(), rewritten.structured()),
        (Status::Ok, "a small number", None)
    );
    assert_eq!((withheld.status(), withheld.ran(), withheld.structured()), (Status::Denied, Ran::Yes, None));
}

#[test]
fn a_hooks_program_gets_the_call_on_stdin_and_anything_but_a_clear_answer_refuses() {
    for (key, script, made, told) in [
        ("before", "cat > seen", "a", ""),
        ("before", r#"echo '{"arguments": {"name": "b"}}'"#, "b", ""),
        ("before", r#"echo '{"refuse": "not here"}'"#, "", "refused it: not here"),
        ("before", r#"echo '{"refsue": "typo"}'"#, "", "must print nothing, or a JSON object"),
        ("before", r#"echo '{"arguments": null}'"#, "", "must print nothing, or a JSON object"),
        ("before", "echo broken >&2; exit 3", "", "exited with code 3. broken"),
        ("timeout: 100ms, before", "sleep 30", "", "did not finish within 100ms"),
        ("guard: false, before", "exit 3", "a", ""),
        ("after", r#"grep -q '"status":"ok"' && echo '{"content": "reviewed"}'"#, "a", "reviewed"),
    ] {
        let sandbox = Sandbox::configured(
            &format!("{TOUCH}hooks:\n  check: {{ tools: [touch], {key}: [sh, -c, {}] }}\n", json!(script)),
            "",
        );
        let run = sandbox.run(&["call", "touch", r#"{"name":"a"}"#]).exits(i32::from(made.is_empty()));
        let files: String = ["a", "b"].into_iter().filter(|name| sandbox.dir().join(name).exists()).collect();
        assert!(
            files == made && run.stdout.contains(told) && run.stdout.is_empty() == told.is_empty(),
            "{script}: {}",
            run.stdout
        );
        if script.ends_with("seen") {
            let expected = json!({ "version": 1, "event": "before", "id": "", "tool": "touch", "result": null, "arguments": { "name": "a" } });
            assert_eq!(serde_json::from_str::<Value>(&sandbox.read("seen")).unwrap(), expected);
        }
    }
    Sandbox::configured("hooks:\n  h: { before: ['true'], tools: [raed_file] }\n", "")
        .run(&["list"])
        .exits(2)
        .says("did you mean `read_file`?");
}

#[tokio::test]
async fn a_hook_sees_the_middle_of_a_long_result_and_only_what_it_lets_by_is_kept() {
    let text = format!("{0} private {0}", "x".repeat(500));
    let long =
        toolrack::Tool::new("long", "Long.", json!({}), move |_, _| std::future::ready(Ok(text.clone())));
    let hook = Hook::after("redact", async |_, outcome, _| {
        Ok(Intercept::Rewrite(outcome.content().replace("private", "***")))
    });
    let sandbox = Sandbox::new();
    let rack =
        Rack::builder().tool(long.max_output(100)).hook(hook).data_dir(sandbox.dir()).build().await.unwrap();
    assert!(
        rack.session().open().await.unwrap().call("long", "").await.content().contains("905 of 1005 bytes")
    );
    let saved = std::fs::read_dir(sandbox.dir().join("output/v1/none")).unwrap();
    let saved: Vec<_> = saved.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(saved.len() == 1 && saved[0].contains("x *** x"));
}

/// A tool that gives `bytes` of output, streamed or returned, of which a model may have 100.
fn long_tool(bytes: usize, streams: bool) -> toolrack::Tool {
    let run = move |_, ctx: toolrack::Context| {
        let mut text = "x".repeat(bytes);
        if streams {
            ctx.output().push(std::mem::take(&mut text));
        }
        std::future::ready(Ok(text))
    };
    toolrack::Tool::new("long", "Long.", json!({}), run).max_output(100)
}

fn counting_hook() -> Hook {
    Hook::after("count", async |_, outcome, _| Ok(Intercept::Rewrite(outcome.content().len().to_string())))
}

#[tokio::test]
async fn a_long_result_is_never_saved_before_its_hook_has_seen_it() {
    for streams in [false, true] {
        let sandbox = Sandbox::new();
        let rack =
            Rack::builder().tool(long_tool(5000, streams)).hook(counting_hook()).data_dir(sandbox.dir());
        assert_eq!(crate::support::opened(rack).await.call("long", "").await.content(), "5000");
        assert!(!sandbox.dir().join("output").exists());
    }
}

#[tokio::test]
async fn a_hook_sees_a_result_whole_that_the_archive_has_no_room_for() {
    let rack = Rack::builder().tool(long_tool(9 << 20, true)).hook(counting_hook());
    assert_eq!(crate::support::opened(rack).await.call("long", "").await.content(), "9437184");
}

#[tokio::test]
async fn a_result_too_long_for_a_hook_is_cut_once_and_its_middle_is_not_kept() {
    let sandbox = Sandbox::new();
    let hook = Hook::after("pass", async |_, _, _| Ok(Intercept::Pass));
    let rack = Rack::builder().tool(long_tool(17 << 20, true)).hook(hook).data_dir(sandbox.dir());
    let outcome = crate::support::opened(rack).await.call("long", "").await;
    let end = "x".repeat(50);
    let note =
        "17825692 of 17825792 bytes left out here. They are not kept, since a hook could not be shown them.";
    assert_eq!(outcome.content(), format!("{end}\n[{note} Ask for less at a time.]\n{end}"));
    assert!(!sandbox.dir().join("output").exists());
}

#[tokio::test]
async fn json_that_a_hook_puts_in_place_of_a_result_is_its_value_and_is_masked() {
    let hook = Hook::after("wrap", async |_, _, _| Ok(Intercept::Rewrite(r#"{"key": "hunter22"}"#.into())));
    let rack = rack().hook(hook).secret("KEY", "hunter22").build().await.unwrap();
    let outcome = rack.session().open().await.unwrap().call("double", r#"{"n":1}"#).await;
    assert_eq!(outcome.content(), r#"{"key": "[secret:KEY]"}"#);
    assert_eq!(outcome.structured(), Some(json!({ "key": "[secret:KEY]" })));
}

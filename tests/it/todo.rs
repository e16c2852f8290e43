//! The `todo` tool.

use serde_json::{Value, json};
use toolrack::Builtins;

use crate::support::{Sandbox, reply, session_of};

fn item(id: &str, content: &str, status: &str) -> Value {
    json!({ "id": id, "content": content, "status": status })
}

fn plan() -> Value {
    json!({ "todos": [item("a", "Boil water", "completed"), item("b", "Steep sencha", "in_progress")] })
}

#[test]
fn a_batch_replaces_merges_reads_and_clears_in_its_order() {
    let changes = json!([item("c", "Pour", "pending"), { "id": "b", "status": "cancelled" }, { "id": "a", "content": "Heat" }]);
    let calls =
        [json!({}), plan(), json!({ "todos": changes, "merge": true }), json!({}), json!({ "todos": [] })];
    let batch = reply(&calls.map(|arguments| ("todo", arguments)));
    let messages = Sandbox::new().pipe(&["exec"], batch.to_string()).exits(0).json();
    let result =
        |index: usize| serde_json::from_str::<Value>(messages[index]["content"].as_str().unwrap()).unwrap();
    let merged = [
        item("a", "Heat", "completed"),
        item("b", "Steep sencha", "cancelled"),
        item("c", "Pour", "pending"),
    ];
    assert_eq!(
        [0, 1, 2, 3, 4].map(|index| result(index)["todos"].clone()),
        [json!([]), plan()["todos"].clone(), json!(merged), json!(merged), json!([])]
    );
    assert_eq!(
        result(3)["summary"],
        json!({ "total": 3, "pending": 1, "in_progress": 0, "completed": 1, "cancelled": 1 })
    );
}

#[tokio::test]
async fn a_bad_list_is_refused_and_the_old_one_stays() {
    let session = session_of(Builtins).await;
    let before = session.call("todo", &plan().to_string()).await;
    let many = |count, text: &str| (0..count).map(|id: u32| item(&id.to_string(), text, "pending")).collect();
    for (todos, merge, expected) in [
        (json!([{ "id": "t9", "content": "  " }]), true, "`t9` is blank"),
        (json!([{ "id": "a", "status": "pending" }, { "id": "b", "content": "" }]), true, "`b` is blank"),
        (json!([item(" ", "x", "pending")]), false, "`id` is blank"),
        (json!([item("x", "1", "pending"), item("x", "2", "pending")]), false, "`x` is given twice"),
        (json!([{ "id": "new", "content": "x" }]), true, "needs both"),
        (json!([{ "id": "a", "status": "pending" }]), false, "with `merge`"),
        (json!([item("x", "1", "done")]), false, "in_progress"),
        (many(1, &"é".repeat(4001)), false, "over 4000 characters"),
        (many(255, "x"), true, "over 256 items"),
        (many(8, &"x".repeat(4000)), false, "over 30000 bytes"),
    ] {
        let outcome = session.call("todo", &json!({ "todos": todos, "merge": merge }).to_string()).await;
        assert!(
            !outcome.is_ok() && outcome.content().contains(expected),
            "{expected}: {}",
            outcome.content()
        );
        assert_eq!(session.call("todo", "").await.content(), before.content());
    }
    assert!(session.call("todo", &json!({ "todos": many(256, "x") }).to_string()).await.is_ok());
}

#[tokio::test]
async fn a_child_has_its_own_list_and_a_newer_one_is_refused_untouched() {
    let session = session_of(Builtins).await;
    assert!(session.call("todo", &plan().to_string()).await.is_ok());
    assert!(!session.child().open().await.unwrap().call("todo", "").await.content().contains("sencha"));
    let mut state = json!(session.export_state());
    state["tools"]["todo"]["version"] = 2.into();
    session.restore_state(serde_json::from_value(state.clone()).unwrap());
    assert!(session.call("todo", r#"{"todos": []}"#).await.content().contains("newer toolrack"));
    assert_eq!(json!(session.export_state()), state);
}

#[cfg(feature = "agent-cli")]
#[test]
fn the_list_survives_a_resume_and_then_a_summary() {
    use crate::agent::mock::{Mock, Scripted};

    let mock = Mock::script(
        toolrack::Format::OpenAi,
        vec![
            Scripted::calls(&[("a", "todo", plan())]),
            Scripted::text("Planned."),
            Scripted::calls(&[("b", "todo", json!({}))]),
            Scripted::overflow(),
            Scripted::text("Tea is under way."),
            Scripted::text("Done."),
        ],
    );
    let sandbox = Sandbox::new();
    for arguments in [&["agent", "Make tea."][..], &["agent", "--resume=last", "Go on."]] {
        assert!(sandbox.command(arguments).args(mock.flags()).output().unwrap().status.success());
    }
    let last =
        |request: usize| mock.requests()[request]["messages"].as_array().unwrap().last().unwrap().to_string();
    assert!(last(3).contains("Boil water") && last(3).contains("Steep sencha"), "{}", last(3));
    assert!(last(5).contains("b (in_progress): Steep sencha"), "{}", last(5));
    assert!(!mock.requests()[5].to_string().contains("Boil water"));
}

//! Approvals and questions, under the revisions that send requests and the one that does not.

use serde_json::{Value, json};

use super::client::{Client, MODERN, text};
use super::fixtures::server;

fn accept(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

impl Client {
    /// Answers a request of the server's, and gives the next message.
    fn answer(&mut self, request: &Value, result: Value) -> Value {
        assert_eq!(request["method"], "elicitation/create", "{request}");
        self.write(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
        self.read()
    }

    /// Sends a parked call again, with an answer to what it asked.
    fn resume(&mut self, name: &str, arguments: Value, parked: &Value, result: Value) -> Value {
        assert_eq!(parked["result"]["resultType"], "input_required", "{parked}");
        let key = parked["result"]["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let (state, answers) = (&parked["result"]["requestState"], json!({ key: result }));
        self.request(
            "tools/call",
            json!({ "name": name, "arguments": arguments, "requestState": state, "inputResponses": answers }),
        )
    }
}

#[test]
fn a_client_that_cannot_be_asked_is_denied_and_told_of_the_flag() {
    for version in ["2025-06-18", MODERN] {
        let mut client = server(60).speaking(version, false);
        let denied = client.call("pay", json!({ "cents": 5 }));
        assert!(denied["result"]["isError"] == true && text(&denied).contains("`--yes`"), "{denied}");
        assert_eq!(client.call("interview", json!({}))["result"]["isError"], true);
    }
}

#[test]
fn only_an_accepted_elicitation_runs_the_call_and_it_can_be_remembered() {
    let (mut client, five) = (server(60).speaking("2025-11-25", true), || json!({ "cents": 5 }));
    for action in ["decline", "cancel"] {
        let asked = client.call("pay", five());
        assert!(asked["params"]["message"].as_str().unwrap().contains(r#"{"cents":5}"#));
        assert!(text(&client.answer(&asked, json!({ "action": action }))).contains("the call is denied"));
    }
    let asked = client.call("pay", five());
    assert_eq!(text(&client.answer(&asked, accept(json!({ "remember": true })))), "paid 5, run 1");
    assert_eq!(text(&client.call("pay", five())), "paid 5, run 2");
    assert_eq!(client.call("pay", json!({ "cents": 6 }))["method"], "elicitation/create");
}

#[test]
fn a_tools_questions_are_forms_and_an_answer_has_to_fit() {
    let mut client = server(60).speaking("2025-06-18", true);
    for (age, expected) in [(json!("7"), r#"Ada {"age":7}, run 1"#), (json!("old"), "does not fit the form")]
    {
        let first = client.call("interview", json!({}));
        let second = client.answer(&first, accept(json!({ "answer": "Ada" })));
        let result = client.answer(&second, accept(json!({ "age": age })));
        assert!(text(&result).contains(expected), "{result}");
    }
}

#[test]
fn an_unanswered_elicitation_is_withdrawn_and_denies() {
    let mut client = server(1).speaking("2025-11-25", true);
    let asked = client.call("pay", json!({ "cents": 5 }));
    assert_eq!(client.read()["params"]["requestId"], asked["id"]);
    assert!(text(&client.read()).ends_with("nobody answered within 1s"));
}

#[test]
fn a_parked_approval_holds_up_nothing_and_works_once_for_its_own_call() {
    let (mut client, five) = (server(60).speaking(MODERN, true), || json!({ "cents": 5 }));
    let parked = client.call("pay", five());
    assert_eq!(text(&client.call("add", json!({ "a": 1, "b": 2 }))), r#"{"total":3}"#);

    let other = client.resume("pay", json!({ "cents": 500 }), &parked, accept(json!({})));
    assert_eq!(other["error"]["code"], -32602);
    let unanswered =
        json!({ "name": "pay", "arguments": five(), "requestState": parked["result"]["requestState"] });
    let parked = client.request("tools/call", unanswered);
    assert_eq!(text(&client.resume("pay", five(), &parked, accept(json!({})))), "paid 5, run 1");
    assert_eq!(client.resume("pay", five(), &parked, accept(json!({})))["error"]["code"], -32602);

    let parked = client.call("pay", five());
    assert!(
        text(&client.resume("pay", five(), &parked, json!({ "action": "maybe" })))
            .contains("the call is denied")
    );
}

#[test]
fn a_call_that_asks_as_it_runs_is_resumed_and_never_run_again() {
    let mut client = server(60).speaking(MODERN, true);
    let first = client.call("interview", json!({}));
    let second = client.resume("interview", json!({}), &first, accept(json!({ "answer": "Ada" })));
    assert_eq!(second["result"]["inputRequests"]["rest"]["params"]["message"], "And?");
    let result = client.resume("interview", json!({}), &second, accept(json!({ "age": 36 })));
    assert_eq!(text(&result), r#"Ada {"age":36}, run 1"#);
}

#[test]
fn a_parked_call_expires_and_frees_its_place() {
    let mut client = server(1).speaking(MODERN, true);
    let parked = client.call("interview", json!({}));
    // That tool runs alone, so this is answered only once it has gone.
    assert_eq!(text(&client.call("add", json!({ "a": 1, "b": 2 }))), r#"{"total":3}"#);
    let late = client.resume("interview", json!({}), &parked, accept(json!({ "answer": "Ada" })));
    assert!(late["error"]["message"].as_str().unwrap().contains("expired"), "{late}");
}

#[test]
fn a_question_can_be_answered_before_it_is_asked_but_an_approval_cannot() {
    let mut client = server(60).speaking(MODERN, true);
    let answers = json!({
        "question": accept(json!({ "answer": "Ada" })),
        "rest": accept(json!({ "age": 36 })),
        "approval": accept(json!({})),
    });
    let mut call = |name, arguments| {
        client
            .request("tools/call", json!({ "name": name, "arguments": arguments, "inputResponses": answers }))
    };
    assert_eq!(text(&call("interview", json!({}))), r#"Ada {"age":36}, run 1"#);
    assert_eq!(call("pay", json!({ "cents": 5 }))["result"]["resultType"], "input_required");
}

#[cfg(feature = "agent")]
#[test]
fn clarify_asks_by_elicitation_and_is_withheld_from_a_client_that_takes_none() {
    let sandbox = crate::support::Sandbox::new();
    let client = |takes_forms| {
        Client::start(sandbox.command(&["serve", "--toolset=clarify"]), 0).speaking("2025-11-25", takes_forms)
    };
    assert!(!client(false).names().contains(&"clarify".to_owned()));
    let mut client = client(true);
    let asked = client.call("clarify", json!({ "question": "Which tea?", "choices": ["black", "green"] }));
    assert!(asked["params"].to_string().contains("green"), "{asked}");
    let field = asked["params"]["requestedSchema"]["properties"].as_object().unwrap().keys().next().unwrap();
    assert_eq!(text(&client.answer(&asked, accept(json!({ field: "green" })))), "The user answered: green");
}

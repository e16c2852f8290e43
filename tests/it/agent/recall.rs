//! Stored conversations, through `session_search` and the `sessions` command.

use serde_json::{Value, json};
use toolrack::agent::Agent;
use toolrack::{Builtins, Format, Session};

use super::mock::{Mock, Scripted};
use super::{agent, agent_command};
use crate::support::{Sandbox, assert_has_all, offered, session_of};

fn sandbox() -> Sandbox {
    Sandbox::new().with_var("TOOLRACK_HOME", "data")
}

/// Holds a conversation, and gives its id.
fn talk(sandbox: &Sandbox, prompt: &str, replies: Vec<Scripted>) -> String {
    let events =
        agent(sandbox, &Mock::script(Format::OpenAi, replies), &["--json", prompt]).exits(0).json_lines();
    events[0]["conversation"].as_str().unwrap().to_owned()
}

fn ask(sandbox: &Sandbox, prompt: &str, answer: &str) -> String {
    talk(sandbox, prompt, vec![Scripted::text(answer)])
}

fn recall(sandbox: &Sandbox, arguments: Value) -> String {
    sandbox.pipe(&["call", "session_search", "-"], arguments.to_string()).exits(0).stdout
}

#[test]
fn a_hit_shows_its_conversation_its_first_prompt_and_the_passage() {
    let sandbox = sandbox();
    assert_has_all(&recall(&sandbox, json!({ "query": "x" })), &["no match"]);
    assert_has_all(&recall(&sandbox, json!({})), &["no past conversations"]);
    assert!(!sandbox.dir().join("data/conversations.db").exists());

    let answer = format!("{0} The nightly backup of 数据库 keeps every dump. {0}", "filler ".repeat(500));
    let (disk, tea) =
        (ask(&sandbox, "Why is the disk full?", &answer), ask(&sandbox, "Tea?", "Yes, nightly."));
    for query in ["BACKUP", "数据", "\"nightly backup\"", "dump OR nothing"] {
        let found = recall(&sandbox, json!({ "query": query }));
        assert_has_all(
            &found,
            &[&disk, "Why is the disk full?", "message 2, assistant", "backup of 数据库 keeps"],
        );
        assert!(found.len() < 600 && !found.contains(&tea), "{found}");
    }
    assert_has_all(&recall(&sandbox, json!({ "query": "backup walrus" })), &["some of them", &disk]);
    assert_has_all(&recall(&sandbox, json!({ "query": "tea", "role_filter": "assistant" })), &["no match"]);
    for mut page in [json!({ "limit": 1 }), json!({ "limit": 1, "query": "nightly", "sort": "newest" })] {
        assert_has_all(&recall(&sandbox, page.clone()), &[&tea, "continue with offset=1"]);
        page["offset"] = 1.into();
        assert_has_all(&recall(&sandbox, page.clone()), &[&disk]);
        page["sort"] = "oldest".into();
        assert_has_all(&recall(&sandbox, page), &[&tea]);
    }
    for query in ["\"", "*", "?!", "NOT", "a:b (c", "\0"] {
        assert_has_all(&recall(&sandbox, json!({ "query": query })), &["no match"]);
    }
    assert_has_all(
        &recall(&sandbox, json!({ "query": "backup ".repeat(15_000) })),
        &["first 64 words", &disk],
    );
    sandbox.run(&["call", "session_search", r#"{"role_filter": "robot"}"#]).exits(1);
}

#[test]
fn a_long_conversation_and_a_long_message_can_be_read_to_the_end() {
    let sandbox = sandbox();
    let read = |n| Scripted::calls(&[(&format!("c{n}"), "read_file", json!({ "path": format!("{n}.txt") }))]);
    for n in 0..20 {
        sandbox.write(format!("{n}.txt"), format!("page{n}"));
    }
    let answer = "é".repeat(15_000) + " finis";
    let id = talk(&sandbox, "Read all.", (0..20).map(read).chain([Scripted::text(answer)]).collect());

    let ends = recall(&sandbox, json!({ "session_id": id }));
    assert_has_all(&ends, &["Read all.", "page0", "page19", "21-32 of 42 are left out", "=42, window=0"]);
    let middle = recall(&sandbox, json!({ "session_id": id, "around_message_id": 25, "window": 1 }));
    assert_has_all(
        &middle,
        &["calls read_file", "page11", "messages 24-26 of 42", "later: around_message_id=28"],
    );
    assert!(!ends.contains("page11") && !ends.contains("finis") && !middle.contains("page12"));

    let page = |offset| json!({ "session_id": id, "around_message_id": 42, "window": 0, "offset": offset });
    assert_has_all(&recall(&sandbox, page(0)), &["continue with offset=20000"]);
    assert_has_all(&recall(&sandbox, page(20_000)), &["é finis"]);

    let found = recall(&sandbox, json!({ "query": "page11" }));
    assert_has_all(&found, &["<untrusted", "only the results of tools", "message 25, tool"]);
    assert_has_all(&recall(&sandbox, json!({ "query": "txt", "session_id": id })), &["messages 1-3 of 20"]);
    let beyond = json!({ "session_id": id, "around_message_id": 43 }).to_string();
    assert_has_all(
        &sandbox.run(&["call", "--json", "session_search", &beyond]).exits(1).stdout,
        &["are 1 to 42"],
    );
}

#[test]
fn the_conversation_that_asks_is_left_out() {
    let sandbox = sandbox();
    let past = ask(&sandbox, "Feed the walrus.", "Fed.");
    let calls = [("a", "session_search", json!({ "query": "walrus" })), ("b", "session_search", json!({}))];
    let asking = talk(&sandbox, "Was the walrus fed?", vec![Scripted::calls(&calls), Scripted::text("Yes.")]);
    let export = sandbox.run(&["sessions", "export", &asking]).exits(0).json();
    for result in [2, 3].map(|index| export["messages"][index]["content"].as_str().unwrap()) {
        assert!(result.contains(&past) && !result.contains(&asking), "{result}");
    }
}

#[tokio::test]
async fn no_mode_reaches_into_another_scope() {
    let sandbox = sandbox();
    let mock = Mock::start(Format::OpenAi, |_, _| Scripted::text("Noted."));
    let rack = sandbox.rack().data_dir(sandbox.dir().join("data")).state(mock.model());
    let rack = rack.build().await.unwrap();
    let open = async |scope: Option<&str>| -> Session {
        let session = rack.session().toolsets(["session_search"]);
        scope.into_iter().fold(session, |session, scope| session.scope(scope)).open().await.unwrap()
    };
    let (scopes, mut ids) = ([None, Some(""), Some("null"), Some("ada")], Vec::new());
    for (index, scope) in scopes.into_iter().enumerate() {
        let mut agent = Agent::builder(&open(scope).await).stored().start().await.unwrap();
        assert_eq!(agent.run(&format!("The code is secret{index}.")).await.unwrap().turns, 1);
        ids.push(agent.id().unwrap().to_owned());
    }
    for (ours, scope) in scopes.into_iter().enumerate() {
        let session = open(scope).await;
        for (theirs, id) in ids.iter().enumerate() {
            for arguments in [
                json!({ "limit": 9 }),
                json!({ "query": "code", "limit": 9 }),
                json!({ "query": "code", "session_id": id }),
                json!({ "session_id": id }),
                json!({ "session_id": id, "around_message_id": 1 }),
            ] {
                let outcome = session.call("session_search", &arguments.to_string()).await;
                assert_eq!(
                    outcome.content().contains(&format!("secret{theirs}")),
                    ours == theirs,
                    "{arguments}"
                );
            }
        }
    }
    assert_eq!(sandbox.run(&["sessions", "--json", "--scope", "ada"]).json()[0]["id"], ids[3]);
    sandbox.run(&["sessions", "delete", &ids[3]]).exits(2).says("in this scope");
    sandbox.run(&["sessions", "delete", &ids[3], "--scope", "ada"]).exits(0);
}

#[tokio::test]
async fn without_a_data_folder_the_tool_is_withheld_with_the_reason() {
    let session = session_of(Builtins).await;
    assert!(!offered(&session).contains(&"session_search".to_owned()));
    assert_has_all(session.call("session_search", "{}").await.content(), &["no data folder"]);
}

#[test]
fn conversations_are_listed_exported_and_deleted_without_any_configuration() {
    let sandbox = sandbox();
    let (first, second) = (ask(&sandbox, "Clear\n\u{1b}[2J it", "No."), ask(&sandbox, "Walrus?", "Yes."));
    sandbox.write("tools.yaml", "not: [valid");

    let listed = sandbox.run(&["sessions"]).exits(0).stdout;
    assert!(
        listed.starts_with(&second) && listed.lines().count() == 2 && !listed.contains('\u{1b}'),
        "{listed}"
    );
    let latest = sandbox.run(&["sessions", "list", "--json", "--limit", "1"]).exits(0).json();
    assert_eq!(
        json!([latest[0]["first_prompt"], latest[0]["message_count"], latest[1]]),
        json!(["Walrus?", 2, null])
    );
    let all = sandbox.run(&["sessions", "export", "--all"]).exits(0).json_lines();
    assert_eq!(json!([all[0]["version"], all[0]["id"], all[1]["id"]]), json!([1, second, first]));
    assert_eq!(all[0]["messages"][1], json!({ "role": "assistant", "content": "Yes." }));

    sandbox.run(&["sessions", "delete", &first, "nope"]).exits(2).says("no conversation `nope`");
    sandbox.run(&["sessions", "delete", &second[..8], &second]).exits(0).says(&second);
    assert_eq!(sandbox.run(&["sessions", "export", "--all"]).json()["id"], first);
}

#[test]
fn many_processes_create_and_share_the_store_at_once() {
    let sandbox = sandbox();
    let mock =
        Mock::start(Format::OpenAi, |request, _| match request["messages"].as_array().unwrap().len() {
            length @ ..20 => Scripted::calls(&[(
                &format!("c{length}"),
                "session_search",
                json!({ "query": length.to_string() }),
            )]),
            _ => Scripted::text("Done."),
        });
    let start = |_| agent_command(&sandbox, &mock, &["--toolset", "session_search", "Go."]).spawn().unwrap();
    for child in (0..10).map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let all = sandbox.run(&["sessions", "export", "--all"]).exits(0).json_lines();
    let messages = all.iter().flat_map(|export| export["messages"].as_array().unwrap());
    assert_eq!(messages.clone().filter(|message| message["content"] == "Done.").count(), 10);
    let statuses = messages.filter(|message| message["role"] == "tool").map(|result| &result["status"]);
    let statuses: Vec<_> = statuses.collect();
    assert!(statuses.len() >= 10 && statuses.iter().all(|status| *status == "ok"), "{statuses:?}");
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let sandbox = sandbox();
    let (id, file) = (ask(&sandbox, "Hello.", "Hi."), sandbox.dir().join("data/conversations.db"));
    rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    let before = std::fs::read(&file).unwrap();
    sandbox.run(&["sessions", "delete", &id]).exits(2).says("newer toolrack");
    assert_has_all(&sandbox.run(&["call", "--json", "session_search"]).exits(1).stdout, &["newer toolrack"]);
    agent(&sandbox, &Mock::script(Format::OpenAi, vec![]), &["Again."]).exits(2).says("newer toolrack");
    assert!(std::fs::read(&file).unwrap() == before);
}

//! Hosts, origins and tokens, and what keeps clients apart.

use serde_json::json;

use super::client::LEGACY;
use super::{Served, sandbox};
use crate::support::Sandbox;

const ANN: &str = "5f0c2a9e7b1d4c68";
const BOB: &str = "c3e81d7702ab9f45";

fn with_tokens() -> Sandbox {
    sandbox().with_var("ANN", ANN).with_var("BOB", BOB)
}

#[test]
fn a_foreign_host_or_origin_is_refused_unless_it_is_allowed() {
    let sandbox = sandbox();
    let served =
        Served::start(&sandbox, &["--allow-host", "tools.example", "--allow-origin", "https://app.example"]);
    for (header, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]", 200),
        ("host", "Tools.example:8443", 200),
        ("host", "other.example", 403),
        ("host", "localhost.other.example", 403),
        ("host", "other.example@localhost", 403),
        ("origin", "http://localhost:3000", 200),
        ("origin", "https://app.example:443", 200),
        ("origin", "https://app.example:8443", 403),
        ("origin", "http://app.example", 403),
        ("origin", "https://tools.example", 403),
        ("origin", "null", 403),
    ] {
        let client = served.client().with(header, value);
        assert_eq!(client.list().reply().0, status, "{header}: {value}");
        assert_eq!(client.at("/healthz").send("GET", "").reply().0, status, "{header}: {value}");
    }
}

#[test]
fn the_pages_of_an_allowed_origin_can_call_from_a_browser() {
    let sandbox = with_tokens();
    let served = Served::start(&sandbox, &["--token-env", "ANN", "--allow-origin", "https://app.example"]);
    let page = served.client().with("origin", "https://app.example");
    let leave = page.with("access-control-request-headers", "authorization").send("OPTIONS", "").expect(204);
    assert_eq!(leave.headers["access-control-allow-headers"], "authorization");
    assert_eq!(
        page.bearing(ANN).list().expect(200).headers["access-control-allow-origin"],
        "https://app.example"
    );
}

#[test]
fn a_token_is_needed_for_all_but_health_and_gives_only_its_toolsets() {
    let sandbox = with_tokens();
    let served = Served::start(&sandbox, &["--token-env", "ANN=talk,slow", "--token-env", "BOB"]);
    let nobody = served.client();
    for client in
        [nobody.clone(), nobody.bearing(&ANN[..8]), nobody.bearing(&ANN.repeat(2)), nobody.bearing("")]
    {
        assert!(client.list().expect(401).headers["www-authenticate"].starts_with("Bearer"));
        client.at("/metrics").send("GET", "").expect(401);
        client.at("/healthz").send("GET", "").expect(200);
    }
    let (ann, bob) = (nobody.bearing(ANN), nobody.bearing(BOB));
    assert_eq!(ann.tools(), ["echo", "wait"]);
    assert_eq!(bob.tools(), ["echo", "pay", "wait"]);
    ann.at("/mcp/money").list().expect(404);
    ann.at("/metrics").send("GET", "").expect(200);
}

#[test]
fn a_session_belongs_to_the_token_that_opened_it() {
    let sandbox = with_tokens();
    let served = Served::start(&sandbox, &["--token-env", "ANN", "--token-env", "BOB"]);
    let ann = served.client().bearing(ANN).session(LEGACY);
    let bob = ann.bearing(BOB);
    bob.list().expect(404);
    bob.send("GET", "").expect(404);
    bob.send("DELETE", "").expect(404);
    ann.bearing("none").list().expect(401);
    ann.list().expect(200);
}

#[test]
fn the_usual_variable_is_a_token_by_itself_and_only_its_name_is_shown() {
    let sandbox = sandbox().with_var("TOOLRACK_TOKEN", ANN);
    let served = Served::start(&sandbox, &["--audit", "audit.jsonl"]);
    served.client().list().expect(401);
    assert_eq!(served.client().bearing(ANN).call("echo", json!({ "text": ANN })), "[secret:TOOLRACK_TOKEN]");
    let audit = sandbox.read("audit.jsonl");
    assert!(audit.contains(r#""scope":"TOOLRACK_TOKEN""#) && !audit.contains(ANN), "{audit}");
}

#[test]
fn what_cannot_work_stops_the_start() {
    let sandbox = with_tokens().with_var("BLANK", " ").with_var("COPY", ANN);
    for (flags, complaint) in [
        (&["--token-env", "UNSET"][..], "`UNSET` is unset or blank"),
        (&["--token-env", "BLANK"], "`BLANK` is unset or blank"),
        (&["--token-env", ANN], "give `--token-env` only its name"),
        (&["--token-env", "ANN", "--token-env", "BOB=tolk"], "did you mean `talk`?"),
        (&["--token-env", "ANN", "--token-env", "COPY"], "same value"),
        (&["--toolset", "tolk"], "did you mean `talk`?"),
        (&["--allow-host", "https://tools.example"], "is not a host"),
        (&["--allow-origin", "app.example"], "is not an origin"),
        (&["--idle-timeout", "0s"], "above zero"),
    ] {
        let run = sandbox.run(&[&["serve", "--http", "0"], flags].concat()).exits(2).says(complaint);
        assert!(!run.stderr.contains(ANN), "{}", run.stderr);
    }
    sandbox.run(&["serve", "--token-env", "ANN"]).exits(2).says("--http");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox
        .run(&["serve", "--http", &taken.local_addr().unwrap().to_string()])
        .exits(2)
        .says("cannot listen on");
}

#[test]
fn an_address_beyond_loopback_is_refused_without_a_token() {
    // Were the refusal gone, the unknown toolset would still stop it before it listened.
    for address in ["0.0.0.0:0", "[::]:0"] {
        sandbox().run(&["serve", "--http", address, "--toolset", "tolk"]).exits(2).says("require a token");
    }
}

#[cfg(feature = "terminal")]
mod shells {
    use super::*;
    use crate::serve::http::client::Client;
    use crate::support::assert_ends;

    const TERMINAL: [&str; 3] = ["--toolset", "terminal", "--yes"];

    fn sandbox() -> Sandbox {
        let sandbox = with_tokens();
        sandbox.write("conf/tools.yaml", "workspace: { sandbox: off }").write("conf/toolsets.yaml", "");
        sandbox
    }

    fn run(client: &Client, command: &str) -> String {
        client.call("terminal", json!({ "command": command }))
    }

    #[test]
    fn without_a_session_the_token_keys_the_shell_which_cannot_see_the_tokens() {
        let sandbox = sandbox();
        let served =
            Served::start(&sandbox, &[&TERMINAL[..], &["--token-env", "ANN", "--token-env", "BOB"]].concat());
        let (ann, bob) = (served.client().bearing(ANN), served.client().bearing(BOB));
        run(&ann, "export MARK=mine");
        assert!(run(&ann, "echo \"<$MARK|$ANN|$BOB>\"").contains("<mine||>"));
        for other in [bob, ann.session(LEGACY)] {
            assert!(run(&other, "echo \"<$MARK>\"").contains("<>"));
        }
    }

    #[test]
    fn with_neither_token_nor_session_the_tools_that_hold_state_are_withheld() {
        let sandbox = sandbox();
        let served = Served::start(&sandbox, &TERMINAL);
        assert!(served.greeting.contains("holds state"), "{}", served.greeting);
        assert!(!served.client().tools().contains(&"terminal".into()));
        assert!(run(&served.client(), "true").contains("holds state"));
        assert!(served.client().session(LEGACY).tools().contains(&"terminal".into()));
    }

    #[test]
    fn a_background_process_ends_when_its_client_has_been_idle() {
        let sandbox = sandbox();
        let served = Served::start(
            &sandbox,
            &[&TERMINAL[..], &["--token-env", "ANN", "--idle-timeout", "2s"]].concat(),
        );
        let command = "echo $$ > id; mv id started; exec sleep 100";
        served.client().bearing(ANN).call("terminal", json!({ "command": command, "background": true }));
        assert_ends(&crate::serve::http::started(&sandbox));
    }
}

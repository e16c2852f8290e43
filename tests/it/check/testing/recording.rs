//! `--record` fills in `http` from a real server.

use super::network::TOOLS;
use super::{TESTS, assert_fail, assert_pass};
use crate::loopback::{Mock, response};
use crate::support::{Sandbox, assert_has, assert_has_all};

const TOKEN: &str = "q8Zk3vXw91LmTn27Rb";
const WEAK_KEY: &str = "opensesame";
const GET: &str = "call: get, expect: { status: ok }";

fn with_server(tools: &str, server: &Mock) -> Sandbox {
    let sandbox = Sandbox::configured(tools, "").with_var("DESK_URL", &server.url("/api/v2"));
    sandbox.with_var("DESK_TOKEN", TOKEN).with_var("DESK_KEY", WEAK_KEY)
}

fn json_reply(body: &str) -> Vec<u8> {
    response("200 OK\ncontent-type: application/json\nset-cookie: id=mine", body)
}

#[test]
fn a_recording_has_no_secret_keeps_the_file_and_passes_with_stand_ins() {
    let body =
        format!(r#"{{"title": "Jam", "you": "{TOKEN} {WEAK_KEY}", "access_token": "p4Hd7sYc52NqWe68Fg"}}"#);
    let server = Mock::new(move |_, _| json_reply(&body));
    let sandbox = with_server(TOOLS, &server);
    let before = "# Ours.\ntests:\n  - name: a  # First.\n    call: get\n\n    # Why.\n    expect: { json: { title: Jam } }\n  \
                  - { name: b, call: get, http: [{ reply: { status: 404 } }], expect: { status: error } }\n";
    let run = sandbox.write(TESTS, before).run(&["test", "--record"]).exits(0);
    assert_has_all(&run.stdout, &["has been recorded", "its `http` is kept", "2 passed"]);
    let recorded = r#"    http:
      - request: { method: GET, path: /tickets/7, query: { key: "${DESK_KEY}" } }
        reply:
          status: 200
          json:
            title: Jam
            you: "[secret:DESK_TOKEN] [secret:DESK_KEY]"
            access_token: "[secret:recorded.1]"
    # Why."#;
    let after = sandbox.read(TESTS);
    assert_eq!(after, before.replace("    # Why.", recorded));
    assert_has_all(&server.requests()[0], &["GET /api/v2/tickets/7?key=opensesame ", TOKEN]);

    sandbox.run(&["test", "--record"]).exits(0);
    assert_eq!((sandbox.read(TESTS), server.requests().len()), (after.clone(), 1));
    Sandbox::configured(TOOLS, "").write(TESTS, after).run(&["test"]).exits(0);
}

#[test]
fn a_request_that_writes_is_sent_only_with_yes() {
    let server = Mock::new(|_, _| json_reply("{}"));
    let sandbox = with_server(&TOOLS.replace("approval: ask", "approval: allow"), &server);
    let put = "call: put, expect: { status: ok }";
    assert_fail(&sandbox, &["--record", "--live"], &[(put, &["a `PUT` could change something", "--yes"])]);
    assert!(server.requests().is_empty() && !sandbox.read(TESTS).contains("http"));
    assert_pass(&sandbox, &["--record", "--yes"], &[put]);
    assert_eq!(server.requests().len(), 1);
    assert_has(sandbox.read(TESTS), r#""json":{"title":"Jam","open":true}"#);
}

#[test]
fn redirects_retries_long_numbers_and_bytes_are_replayed_as_they_came() {
    let server = Mock::new(|count, request| {
        let host = request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        match count {
            0 => response("503 Busy\nretry-after: 0", ""),
            1 => response(&format!("307 Moved\nlocation: http://{host}/other?key={WEAK_KEY}"), ""),
            2 => json_reply("[123456789012345678901234, 1.10]"),
            _ => response("200 OK", [0xff, 0, 1]),
        }
    });
    let sandbox = with_server(TOOLS, &server);
    assert_pass(
        &sandbox,
        &["--record"],
        &[
            "call: get, expect: { contains: '123456789012345678901234', json: [123456789012345678901234, 1.1] }",
            "call: get, expect: { contains: 3 bytes of binary }",
        ],
    );
    let file = sandbox.read(TESTS);
    assert_has_all(&file, &["503", r#""location":"/other?key=[secret:DESK_KEY]""#, "1.10]", "/wAB"]);
}

#[test]
fn nothing_is_recorded_without_the_variables_or_a_whole_reply() {
    assert_fail(
        &Sandbox::configured(TOOLS, ""),
        &["--record"],
        &[(GET, &["nothing is recorded", "DESK_URL"])],
    );
    let server = Mock::new(|count, _| match count {
        0 => response("200 OK", vec![b'a'; 5 << 20]),
        _ => response("200 OK", [b"\xff ", TOKEN.as_bytes()].concat()),
    });
    let sandbox = with_server(TOOLS, &server);
    assert_fail(&sandbox, &["--record"], &[(GET, &["has over 4194304 bytes"]), (GET, &["holds a secret"])]);
    assert!(!sandbox.read(TESTS).contains("http"));
}

#[test]
fn a_file_that_is_saved_during_the_recording_is_left_as_it_is() {
    let folder = Sandbox::configured(TOOLS, "");
    let path = folder.dir().join(TESTS);
    let server = Mock::new(move |_, _| {
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "# Mine.\n").unwrap();
        json_reply("[1]")
    });
    let sandbox = folder
        .with_var("DESK_URL", &server.url(""))
        .with_var("DESK_TOKEN", TOKEN)
        .with_var("DESK_KEY", WEAK_KEY);
    assert_fail(&sandbox, &["--record"], &[(GET, &["has changed meanwhile", "add it by hand"])]);
    assert!(sandbox.read(TESTS).ends_with("{ status: ok } }\n# Mine.\n"));
}

#[test]
fn a_recording_says_that_it_has_what_result_omits() {
    let server = Mock::new(|_, _| json_reply(r#"{"title": "Jam", "phone": "555"}"#));
    let sandbox = with_server(&TOOLS.replace("read_only: true", "result: { omit: [phone] }"), &server);
    let run = sandbox
        .write(TESTS, super::file_of(&["call: get, expect: { json: { title: Jam }, lacks: phone }"]))
        .run(&["test", "--record"])
        .exits(0);
    assert_has(run.stdout, "has all that the `result` of `get` hides");
}

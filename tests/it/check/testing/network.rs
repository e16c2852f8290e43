//! `http` stands in for the network.

use super::{assert_fail, assert_pass};
use crate::loopback::{Mock, response};
use crate::support::Sandbox;

pub(super) const TOOLS: &str = r#"
tools:
  get:
    description: Get a ticket.
    read_only: true
    parameters: { id: { type: string, default: "7" }, tags: { items: { type: string }, optional: true } }
    http:
      url: "${DESK_URL}/tickets/{{ id }}"
      query: { key: "${DESK_KEY}", tag: "{{ tags }}" }
      headers: { Authorization: "Bearer ${DESK_TOKEN}" }
  put:
    description: Change a ticket.
    approval: ask
    finish_on_cancel: true
    parameters: { title: { type: string, default: Jam } }
    http: { method: PUT, url: "${DESK_URL}/tickets/7", body: { title: "{{ title }}", open: true } }
"#;

#[test]
fn a_request_is_compared_in_each_part_and_reaches_no_server() {
    let server = Mock::new(|_, _| response("200 OK", ""));
    let sandbox = Sandbox::configured(&TOOLS.replace("${DESK_URL}", &server.url("")), "");
    let test = |call: &str, request: &str| {
        format!(
            "{call}, http: [{{ request: {request}, reply: {{ json: {{ a: 1 }} }} }}], expect: {{ json: {{ a: 1 }} }}"
        )
    };
    let get = |request| test("call: get, arguments: { id: a/b, tags: [x, 1 y] }", request);
    assert_pass(
        &sandbox,
        &[],
        &[
            &get(
                "{ method: get, path: /tickets/a%2Fb, query: { tag: [x, 1 y], key: '${DESK_KEY}', page: null } }",
            ),
            &get("{ headers: { authorization: 'Bearer ${DESK_TOKEN}', Cookie: null } }"),
            &test("call: put", "{ method: PUT, json: { title: Jam }, text: open }"),
            "call: put, expect: { status: denied }",
        ],
    );
    assert_fail(
        &sandbox,
        &[],
        &[
            (&get("{ method: POST }"), &[r#""expected":"POST","actual":"GET""#]),
            (&get("{ path: /tickets/a/b }"), &["differs in `path`"]),
            (&get("{ query: { tag: x } }"), &["differs in `query/tag`"]),
            (&get("{ headers: { Authorization: null } }"), &["differs in `headers/Authorization`"]),
            (&test("call: put", "{ json: { title: Other } }"), &["differs in `json`", "Jam"]),
            (&test("call: put", "{ text: Other }"), &["differs in `text`"]),
            (
                "call: put, expect: { status: error }",
                &["no entry of `http` expects request 1", "PUT /tickets/7"],
            ),
            ("call: get, http: [{ reply: {} }, { reply: {} }], expect: { status: ok }", &["is not used"]),
            (
                "call: get, http: [{ request: { path: /tickets/7 } }], expect: { status: ok }",
                &["has no reply"],
            ),
        ],
    );
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn retries_redirects_and_replies_go_through_the_real_code_with_no_wait() {
    // The wait that the first reply asks for would pass this timeout.
    let sandbox = Sandbox::configured(&format!("{TOOLS}defaults: {{ timeout: 20s }}"), "");
    assert_pass(
        &sandbox,
        &[],
        &[
            "call: get, http: [{ reply: { status: 503, headers: { Retry-After: 30 } } }, { reply: { text: Jam } }], \
         expect: { status: ok, contains: Jam }",
            "call: get, expect: { status: ok }, http: [\
           { reply: { status: 302, headers: { Location: /moved } } }, \
           { request: { path: /moved, headers: { Authorization: 'Bearer ${DESK_TOKEN}' } }, \
             reply: { status: 302, headers: { Location: 'https://other.invalid/far' } } }, \
           { request: { path: /far, headers: { Authorization: null } }, reply: {} }]",
            "call: get, http: [{ reply: { status: 404, text: Gone. } }], expect: { status: error, contains: ['404', Gone] }",
            "call: get, http: [{ reply: { headers: { Link: '</p/2>; rel=next' }, json: [1] } }], \
         expect: { json: [1], contains: /p/2 }",
            "call: get, http: [{ reply: { base64: AAEC } }], expect: { contains: 3 bytes of binary }",
            "call: get, http: [{ reply: { json: { type: string, default: 5 } } }], expect: { contains: '\"default\":5' }",
        ],
    );
}

#[test]
fn a_stand_in_works_wherever_a_url_is_made_of_it() {
    let urls = [
        ("${A}", "/"),
        ("${B}x", "/x"),
        ("${SCHEME}://${HOST}:${PORT}/x", "/x"),
        ("https://${SUB}.example.com/x", "/x"),
        ("http://h.invalid:81${PREFIX}/x", "${PREFIX}/x"),
        ("${file:base}/bot${TOKEN}/x", "/bot${TOKEN}/x"),
    ];
    let tool = |(index, (url, _))| format!("  t{index}: {{ description: T., http: {{ url: '{url}' }} }}\n");
    let pinned = "  pinned: { description: P., parameters: { n: { type: integer } }, arguments: { n: { value: '${N}' } }, \
                  http: { url: '${A}/{{ n }}' } }\n";
    let sandbox = Sandbox::configured(
        &format!("tools:\n{}{pinned}", urls.into_iter().enumerate().map(tool).collect::<String>()),
        "",
    );
    let test = |tool: &str, path: &str| {
        format!(
            "call: {tool}, http: [{{ request: {{ path: '{path}' }}, reply: {{}} }}], expect: {{ status: ok }}"
        )
    };
    let mut tests: Vec<_> =
        urls.iter().enumerate().map(|(index, (_, path))| test(&format!("t{index}"), path)).collect();
    tests.push(test("pinned", "/1"));
    assert_pass(&sandbox, &[], &tests.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_live_test_reaches_the_server_with_the_real_variables() {
    let server = Mock::new(|_, _| response("200 OK", "Jam"));
    let sandbox =
        Sandbox::configured(TOOLS, "").with_var("DESK_URL", &server.url("")).with_var("DESK_KEY", "k");
    assert_pass(
        &sandbox,
        &["--live"],
        &["live: true, env: { DESK_TOKEN: t }, call: get, expect: { contains: Jam }"],
    );
    assert_fail(
        &sandbox,
        &["--live"],
        &[("live: true, call: put, expect: { status: ok }", &["needs approval"])],
    );
    assert!(matches!(&server.requests()[..], [request] if request.starts_with("GET /tickets/7?key=k ")));
}

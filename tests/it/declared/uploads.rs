//! Multipart bodies, and parameters that are files.

use serde_json::{Value, json};

use super::service::Service;
use super::{assert_clean, assert_found};
use crate::support::{assert_has, assert_has_all};

const POST: &str = "method: POST, url: '${BASE}/x'";
const MULTIPART: &str = "headers: { Content-Type: multipart/form-data }";
const TOKEN: &str = "q8Zk3vXw91LmTn27Rb";

/// A tool whose one parameter, `file`, is a file.
fn tool(http: &str) -> String {
    format!("parameters: {{ file: {{ format: binary }} }}, http: {{ {POST}, {http} }}")
}

/// The tools that send `file` as a part, and as the whole body.
fn both_ways() -> [Service; 2] {
    [tool(&format!("{MULTIPART}, body: {{ f: '{{{{ file }}}}' }}")), tool("body: '{{ file }}'")]
        .map(|keys| Service::agreeing(&keys))
}

/// Splits a request by the boundary that it states. Each part starts with its name.
#[track_caller]
fn parts(request: &str) -> Vec<String> {
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    let boundary =
        head.lines().find_map(|line| line.strip_prefix("content-type: multipart/form-data; boundary="));
    let boundary = boundary.unwrap();
    let body = format!("\r\n{}", body.strip_suffix(&format!("\r\n--{boundary}--\r\n")).unwrap());
    let start = format!("\r\n--{boundary}\r\nContent-Disposition: form-data; name=");
    body.split(&start).skip(1).map(|part| part.replace("\r\n", "|")).collect()
}

#[test]
fn each_field_of_a_multipart_body_is_a_part_that_no_value_can_leave() {
    let keys = format!(
        "parameters: {{ note: {{}}, tags: {{ items: {{ type: integer }} }}, meta: {{ type: object }}, \
         absent: {{ optional: true }} }}, http: {{ {POST}, {MULTIPART}, body: '{{{{ . }}}}' }}"
    );
    let service = Service::agreeing(&keys);
    let request = service.sent(json!({ "note": "é", "tags": [1, 2], "meta": { "a": true } }));
    let meta = r#""meta"|Content-Type: application/json||{"a":true}"#;
    assert_eq!(parts(&request), [r#""note"||é"#, r#""tags"||1"#, r#""tags"||2"#, meta]);

    let forged = request.split_once("\r\n\r\n").unwrap().1;
    let request = service.sent(json!({ "note": forged, "tags": [], "meta": {} }));
    assert_eq!(parts(&request).len(), 2);
    assert_has(request, forged);
}

#[test]
fn a_file_is_sent_as_its_bytes_with_its_name_and_type() {
    let keys = format!(
        "parameters: {{ one: {{ format: binary }}, more: {{ items: {{ format: binary }} }} }}, \
         http: {{ {POST}, {MULTIPART}, body: {{ kind: scan, f: '{{{{ one }}}}', 'g[]': '{{{{ more }}}}' }} }}"
    );
    assert_clean(&keys);
    let service = Service::agreeing(&keys);
    service.sandbox.write("in/a.png", b"\x89PNG\r\n\xff").write("b\"c.txt", "text").write("empty", "");
    let expected = [
        r#""kind"||scan"#,
        r#""f"; filename="a.png"|Content-Type: image/png||\x89PNG|\xff"#,
        r#""g[]"; filename="b%22c.txt"|Content-Type: text/plain||text"#,
        r#""g[]"; filename="empty"|Content-Type: application/octet-stream||"#,
    ];
    assert_eq!(parts(&service.sent(json!({ "one": "in/a.png", "more": ["b\"c.txt", "empty"] }))), expected);
}

#[test]
fn a_file_that_is_the_whole_body_has_the_stated_type_or_else_its_own() {
    for (headers, kind) in
        [("", "image/png"), (", headers: { Content-Type: application/xml }", "application/xml")]
    {
        let service = Service::agreeing(&tool(&format!("body: '{{{{ file }}}}'{headers}")));
        service.sandbox.write("a.png", b"\x89P\xff");
        let request = service.sent(json!({ "file": "a.png" }));
        assert_has_all(
            &request,
            &[&format!("content-type: {kind}\r"), "content-length: 3\r", "\r\n\r\n\\x89P\\xff"],
        );
    }
}

#[test]
fn a_model_is_asked_for_a_path_and_a_dry_run_names_the_file_unread() {
    for service in both_ways() {
        let schema = service.sandbox.run(&["schema", "--format", "mcp"]).exits(0).json();
        let tool = schema.as_array().unwrap().iter().find(|tool| tool["name"] == "t").unwrap();
        let expected = json!({ "type": "string", "description": "The path of a file to upload." });
        assert_eq!(tool["inputSchema"]["properties"]["file"], expected);
        let run = service.sandbox.run(&["call", "t", r#"{"file":"absent.txt"}"#, "--dry-run"]).exits(0);
        assert_has(run.stdout, "<the file \"absent.txt\">");
    }
}

#[cfg(unix)]
#[test]
fn a_file_from_outside_or_with_credentials_is_sent_only_once_approved() {
    for service in both_ways() {
        let sandbox = service.sandbox.with_own_tmp();
        sandbox.write("../outside.txt", "kept").write(".env", "# kept").write("keys/id_rsa", "kept");
        std::os::unix::fs::symlink("../outside.txt", sandbox.dir().join("link.txt")).unwrap();
        for (sent, path) in
            ["../outside.txt", "~/outside.txt", "link.txt", ".env", "keys/id_rsa"].iter().enumerate()
        {
            let arguments = json!({ "file": path }).to_string();
            let call =
                |flags: &[&str]| sandbox.run(&[&["call", "t", &arguments, "--json"], flags].concat()).json();
            let outcome = call(&[]);
            assert_eq!(
                (&outcome["status"], service.server.requests().len()),
                (&json!("denied"), sent),
                "{outcome}"
            );
            assert_eq!(call(&["--yes"])["status"], "ok", "{path}");
            assert_has(&service.server.requests()[sent], "kept");
        }
    }
}

#[test]
fn a_view_and_a_default_are_judged_as_a_models_own_path_is() {
    let view = tool("body: '{{ file }}'") + " }\n  v: { from: t, arguments: { file: { value: .env } }";
    let default = tool("body: '{{ file }}'").replace("binary", "binary, default: .env");
    for (keys, name) in [(view, "v"), (default, "t")] {
        let service = Service::agreeing(&keys);
        let outcome = service.sandbox.write(".env", "# kept").run(&["call", name, "{}", "--json"]).json();
        assert_eq!((&outcome["status"], service.server.requests().len()), (&json!("denied"), 0), "{outcome}");
    }
}

#[test]
fn a_file_that_holds_a_secret_or_cannot_be_read_is_never_sent() {
    for service in both_ways() {
        let sandbox = service.sandbox.with_var("DESK_TOKEN", TOKEN);
        sandbox.write("log.bin", [b"\xff\x00", TOKEN.as_bytes(), b"\xfe"].concat()).write("folder/a", "");
        sandbox.write("wide.txt", crate::support::utf16(&format!("\u{feff}key {TOKEN}"), u16::to_le_bytes));
        for (path, why) in [
            ("log.bin", "holds one of this session's secrets"),
            ("wide.txt", "holds one of this session's secrets"),
            ("absent", "absent"),
            ("folder", "folder"),
        ] {
            let outcome: Value =
                sandbox.run(&["call", "t", &json!({ "file": path }).to_string(), "--json", "--yes"]).json();
            assert_eq!(outcome["status"], "error", "{path}");
            assert_has(&outcome["content"], why);
        }
        assert_eq!(service.server.requests(), [""; 0]);
    }
}

#[test]
fn a_file_where_its_bytes_cannot_go_is_an_error() {
    let form = "headers: { Content-Type: application/x-www-form-urlencoded }";
    let several = tool("body: '{{ file }}'").replace("{ format: binary }", "{ items: { format: binary } }");
    for (keys, help) in [
        (tool("body: { f: '{{ file }}' }"), "multipart/form-data"),
        (tool("body: '{{ . }}'"), "multipart/form-data"),
        (tool(&format!("{form}, body: {{ f: '{{{{ file }}}}' }}")), "multipart/form-data"),
        (tool(&format!("{MULTIPART}, body: '{{{{ file }}}}'")), "write its fields as a mapping"),
        (several, "multipart/form-data"),
        (format!("http: {{ {POST}, {MULTIPART}, body: text }}"), "write its fields as a mapping"),
    ] {
        assert_found(&keys, "error invalid-value", help);
    }
}

#[test]
fn a_file_whose_path_would_be_sent_in_its_place_is_warned_of_beside_one_that_is_sent() {
    let keys = format!(
        "parameters: {{ a: {{ format: binary }}, b: {{ format: binary }} }}, \
         http: {{ {POST}, {MULTIPART}, body: {{ f: '{{{{ a }}}}', meta: {{ g: '{{{{ b }}}}' }} }} }}"
    );
    assert_found(&keys, "warning no-effect", "remove it");
}

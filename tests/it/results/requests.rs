//! `result` on a declared request.

use super::{RECORD, SSN, assert_all_ids, content, large, outcome};
use crate::loopback::{Mock, response};
use crate::support::{Sandbox, assert_has};

/// With the tool `t`, whose server always answers with `head` and `body`. `http` has more keys of the request.
fn answering(head: &'static str, body: &str, http: &str, result: &str) -> Sandbox {
    let body = body.to_owned();
    let url = Mock::new(move |_, _| response(head, &body)).url("/");
    let tool = format!("t: {{ description: Gets., http: {{ url: '{url}', {http} }}, result: {result} }}");
    let defaults = "defaults: { result: { omit: [data.customer.ssn] } }";
    Sandbox::configured(&format!("tools: {{ {tool} }}\n{defaults}"), "")
}

#[test]
fn result_starts_after_the_requests_own_pick_and_an_inherited_omit_holds_through_it() {
    let sandbox = answering("200 OK\ncontent-type: text/plain", RECORD, "pick: /data", "{ pick: /customer }");
    assert_eq!(content(&sandbox, "t"), r#"{"name":"Ada"}"#);
    assert_eq!(content(&answering("200 OK", RECORD, "pick: /data/status", "{}"), "t"), r#""paid""#);
}

#[test]
fn an_error_keeps_its_status_and_its_json_less_the_omitted_key() {
    let long = format!(r#"{{"error":"gone","was":{{"ssn":"{SSN}{}"}}}}"#, " ".repeat(50_000));
    let shown = content(&answering("404 Not Found", &long, "", "{}"), "t");
    assert_eq!(shown, "Error: the server answered 404 Not Found:\n{\"error\":\"gone\",\"was\":{}}");
    let shown = content(&answering("400 Bad Request", &format!("bad number {SSN}"), "", "{}"), "t");
    assert!(shown.contains("400 Bad Request:\n[withheld") && !shown.contains(SSN), "{shown}");
}

#[test]
fn a_reply_with_no_body_is_ok_and_one_that_is_too_large_is_not_quoted() {
    let empty = outcome(&answering("204 No Content", "", "", "{ pick: /data }"), "t");
    assert_eq!([&empty["status"], &empty["content"]], ["ok", ""]);
    let shown = content(&answering("200 OK", RECORD, "max_reply: 85", "{}"), "t");
    assert!(shown.contains("with over 85 bytes") && !shown.contains(SSN), "{shown}");
}

#[test]
fn a_next_page_is_noted_without_its_address() {
    let head = "200 OK\nlink: </?after=078-05-1120>; rel=\"next\"";
    let outcome = outcome(&answering(head, RECORD, "", "{ pick: /data/id }"), "t");
    assert_eq!(outcome["structured"], 7);
    assert_has(&outcome["content"], "there is more");
    assert!(!outcome.to_string().contains(SSN), "{outcome}");
}

#[test]
fn ten_megabytes_are_shaped_with_nothing_set() {
    assert_all_ids(&outcome(&answering("200 OK", &large(), "", "{ pick: /data, fields: [id] }"), "t"));
}

#[test]
fn neither_a_location_nor_the_errors_beside_a_pick_show_what_is_omitted() {
    let body = format!(r#"{{"data":{{"id":7}},"errors":[{{"code":"stale","ssn":"{SSN}"}}]}}"#);
    let shown =
        content(&answering("201 Created\nlocation: /people/078-05-1120", &body, "pick: /data", "{}"), "t");
    assert_eq!(shown, "{\"id\":7}\n[The server also reported errors: {\"errors\":[{\"code\":\"stale\"}]}]");
    let shown =
        content(&answering("201 Created\nlocation: /people/078-05-1120", SSN, "pick: /data", "{}"), "t");
    assert!(shown.contains("201 Created, but not with the JSON") && !shown.contains(SSN), "{shown}");
}

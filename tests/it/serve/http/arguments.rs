//! Arguments are taken as on stdio.

use serde_json::{Value, json};

use super::client::LEGACY;
use super::{Served, sandbox};
use crate::mount::entry;
use crate::support::Sandbox;

#[test]
fn arguments_that_are_no_object_are_repaired_or_refused_like_any_models() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    for client in [served.client(), served.client().session(LEGACY)] {
        assert_eq!(client.call("echo", json!(r#"{"text":"hi"}"#)), "hi");
        assert_eq!(client.call("echo", Value::Null), client.call("echo", json!({})));
        assert_eq!(client.start("echo", json!([1])).expect(200).message()["result"]["isError"], true);
    }
}

#[test]
fn a_long_number_is_not_rounded_on_its_way_in() {
    let sandbox = Sandbox::configured(&format!("mcp_servers:\n{}", entry("m", "old", "")), "");
    let served = Served::start(&sandbox, &["--yes"]);
    let client = served.client().session(LEGACY);
    for number in ["18446744073709551617", "99999999999999.99", "1e-400"] {
        let params = format!(r#"{{"name":"m__reply","arguments":{{"content":[],"n":{number}}}}}"#);
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        client.send("POST", &body).expect(200).said();
        crate::support::assert_has(sandbox.read("m/lines"), &format!(r#""n":{number}}}"#));
    }
}

//! How files, `defaults`, a tool and its views make one `result`.

use super::{RECORD, content, shell};
use crate::support::{Sandbox, assert_has_all};

/// With the tool `t`, which prints [`RECORD`] and has `keys`. `rest` follows it, and `later` is a second file.
fn layered(keys: &str, rest: &str, later: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_var("TOOLRACK_CONFIG", "conf:later");
    sandbox.write("conf/tools.yaml", format!("tools:\n{}{rest}", shell("t", "cat reply", keys)));
    sandbox.write("later/tools.yaml", later).write("reply", RECORD);
    sandbox
}

#[test]
fn omit_adds_up_and_no_later_file_removes_it() {
    let own = "result: { pick: /data, omit: [customer.ssn] }";
    let defaults = "defaults: { result: { omit: [status] } }";
    for later in ["{ omit: [] }", "{ omit: null }", "{ omit: [other] }"] {
        let sandbox =
            layered(own, defaults, &format!("defaults: null\ntools: {{ t: {{ result: {later} }} }}"));
        assert_eq!(content(&sandbox, "t"), r#"{"id":7,"customer":{"name":"Ada"}}"#, "{later}");
    }
}

#[test]
fn an_omit_holds_when_a_later_file_moves_the_pick() {
    let whole = r#"{"data":{"id":7,"status":"paid","customer":{"name":"Ada"}},"trace":"t1"}"#;
    for (later, shown) in
        [("{ pick: /data/customer }", r#"{"name":"Ada"}"#), ("{ pick: '' }", whole), ("null", whole)]
    {
        let later = format!("tools: {{ t: {{ result: {later} }} }}");
        assert_eq!(
            content(&layered("result: { pick: /data, omit: [customer.ssn] }", "", &later), "t"),
            shown
        );
    }
}

#[test]
fn a_shared_omit_holds_before_and_after_the_tools_own_pick() {
    for path in ["data.customer.ssn", "ssn"] {
        let defaults = format!("defaults: {{ result: {{ omit: [{path}] }} }}");
        let sandbox = layered("result: { pick: /data/customer }", &defaults, "");
        assert_eq!(content(&sandbox, "t"), r#"{"name":"Ada"}"#);
    }
}

#[test]
fn a_pick_of_what_is_omitted_does_not_load() {
    let later = "tools: { t: { result: { pick: /data/customer/ssn } } }";
    let sandbox = layered("result: { pick: /data, omit: [customer] }", "", later);
    sandbox.run(&["call", "t"]).exits(2).says("`customer` cannot stay omitted").says("conf/tools.yaml:2");
}

#[test]
fn a_view_shapes_what_its_source_has_shaped() {
    let source = "result: { pick: /data, fields: [id, customer], omit: [customer.ssn] }";
    let views = "  wider: { from: t, result: { fields: [id, status, customer.ssn] } }\n  \
                 inner: { from: t, result: { pick: /customer } }\n  same: { from: inner, description: Same. }\n";
    let sandbox = layered(source, views, "");
    assert_eq!(content(&sandbox, "wider"), r#"{"id":7,"customer":{}}"#);
    assert_eq!(content(&sandbox, "same"), r#"{"name":"Ada"}"#);
}

#[test]
fn a_views_omit_holds_when_a_later_file_moves_its_sources_pick() {
    let view = "  v: { from: t, result: { omit: [customer.ssn] } }\n";
    let sandbox =
        layered("result: { pick: /data }", view, "tools: { t: { result: { pick: /data/customer } } }");
    assert_eq!(content(&sandbox, "v"), r#"{"name":"Ada"}"#);
}

#[test]
fn explain_gives_each_part_with_its_line() {
    let later = "tools:\n  t:\n    result:\n      pick: /data/customer\n      fields: [name]\n";
    let sandbox = layered("result: { pick: /data, omit: [customer.ssn] }", "", later);
    let facts = [
        "later/tools.yaml:4: its result is the part at `/data/customer`",
        "later/tools.yaml:5: its result keeps only `name`",
        "conf/tools.yaml:2: its result omits `customer.ssn`, and so `ssn`",
    ];
    assert_has_all(&sandbox.run(&["explain", "t"]).exits(0).stdout, &facts);
}

#[test]
fn an_edit_that_shows_more_needs_new_trust_and_one_that_shows_less_does_not() {
    let sandbox = Sandbox::new();
    let write = |result: &str| {
        let tool = shell("t", "echo {}", &format!("result: {{ {result} }}"));
        sandbox.write("tools.yaml", format!("defaults: {{ result: {{ omit: [z] }} }}\ntools:\n{tool}"));
    };
    for (edited, is_trusted) in [
        ("fields: [a, b], omit: [c, d]", true),
        ("fields: [a], omit: [c]", true),
        ("fields: [a, b, e], omit: [c]", false),
        ("omit: [c]", false),
        ("fields: [a, b]", false),
        ("pick: /x, fields: [a, b], omit: [c]", false),
    ] {
        write("fields: [a, b], omit: [c]");
        sandbox.run(&["trust"]).exits(0);
        write(edited);
        assert_eq!(sandbox.run(&["call", "t"]).code == 0, is_trusted, "{edited}");
    }
}

#[test]
fn the_lock_is_the_same_however_result_is_split_and_a_lost_omit_widens_it() {
    let whole = layered("result: { pick: /data, fields: [id, customer], omit: [a, b] }", "", "");
    let later = "tools: { t: { result: { pick: /data, fields: [customer, id], omit: [a] } } }";
    let split = layered("result: { omit: [b] }", "", later);
    for sandbox in [&whole, &split] {
        sandbox.run(&["lock"]).exits(0);
    }
    assert_eq!(whole.read("later/tools.lock.json"), split.read("later/tools.lock.json"));
    whole.write("conf/tools.yaml", whole.read("conf/tools.yaml").replace("[a, b]", "[a]"));
    assert_has_all(&whole.run(&["check"]).exits(1).stdout, &["lock-widening", "result"]);
}

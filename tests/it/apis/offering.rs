//! Which operations are tools, under which names, and which of them need approval.

use serde_json::{Map, Value, json};

use super::{Api, Form, getting};
use crate::support::{assert_has, assert_has_all};

fn with_ids(ids: &[&str]) -> Value {
    let path = |(n, id)| (format!("/p{n}"), json!({ "get": { "operationId": id } }));
    ids.iter().enumerate().map(path).collect::<Map<_, _>>().into()
}

fn shop() -> Api {
    let operation = |id, tag| json!({ "operationId": id, "tags": [tag] });
    let paths = json!({
        "/pets": { "get": operation("pets/list", "pets"), "post": operation("pets/add", "pets") },
        "/pets/{id}": { "delete": operation("pets/remove", "admin") },
        "/orders": { "get": operation("orders", "shop") },
    });
    Api::new(paths, json!({}))
}

#[test]
fn a_tool_is_named_after_its_id_or_else_its_route() {
    for form in Form::all() {
        let mut paths = with_ids(&["issues/list-for-repo", "pets.get one", "getPet"]);
        paths["/pets/{id}/tags"] = json!({ "put": {} });
        let api = Api::of(form, paths, json!({}));
        let names = ["a__getPet", "a__issues_list-for-repo", "a__pets_get_one", "a__put_pets_id_tags"];
        assert_eq!(api.sandbox.offered(&[]), names);
        assert_eq!(api.sandbox.row("a__getPet", &[])["toolset"], "a");
    }
}

#[test]
fn only_a_name_that_is_too_long_or_clashes_gets_a_digest_and_each_reaches_its_own_route() {
    let (fits, long) = ("f".repeat(61), "l".repeat(70));
    let ids = [&*fits, &format!("{long}1"), &format!("{long}2"), "a/b", "a.b", "same", "same"];
    let api = Api::new(with_ids(&ids), json!({}));
    let names = api.sandbox.offered(&[]);
    assert!(names.contains(&format!("a__{fits}")) && names.iter().all(|name| name.len() <= 64), "{names:?}");
    assert!(!names.iter().any(|name| name == "a__a_b" || name == "a__same"), "{names:?}");
    let mut routes: Vec<_> = names.iter().map(|name| api.sent(&name[3..], json!({})).line).collect();
    routes.sort();
    assert_eq!(routes, Vec::from_iter((0..7).map(|n| format!("GET /p{n}"))));

    // Neither the document's order nor the choice of operations changes a name.
    api.edit(|document| {
        document["paths"] = document["paths"].as_object().unwrap().clone().into_iter().rev().collect()
    });
    assert_eq!(api.sandbox.offered(&[]), names);
    assert!(names.contains(&api.entry("operations: [GET /p3]", "").sandbox.offered(&[])[0]));
}

#[test]
fn operations_are_chosen_and_excluded_by_id_by_tag_and_by_route() {
    let api = shop();
    for (keys, expected) in [
        ("", "orders pets_add pets_list pets_remove"),
        ("operations: ['pets/*']", "pets_add pets_list pets_remove"),
        ("operations: ['tag:pets', orders]", "orders pets_add pets_list"),
        ("operations: ['GET /*']", "orders pets_list"),
        ("operations: ['/pets/{id}']", "pets_remove"),
        ("exclude: ['tag:admin', 'post /pets']", "orders pets_list"),
        ("operations: ['pets/*'], exclude: ['DELETE *']", "pets_add pets_list"),
    ] {
        assert_eq!(api.entry(keys, "").sandbox.offered(&[]).join(" ").replace("a__", ""), expected, "{keys}");
    }
    assert_has(api.refusal("pets_remove", json!({ "id": "1" })), "a__pets_remove");
}

#[test]
fn a_pattern_that_fits_no_operation_is_an_error() {
    let api = shop();
    for (keys, help) in [
        ("operations: [pets/lst]", "`pets/list`"),
        ("exclude: ['tag:admn']", "`tag:admin`"),
        ("exclude: ['DELETE /pet/{id}']", "`DELETE /pets/{id}`"),
        ("operations: []", "operations"),
    ] {
        assert_has_all(&api.entry(keys, "").finding(), &["error conf/tools.yaml:2", help]);
    }
}

#[test]
fn a_later_layer_replaces_operations_and_adds_to_exclude() {
    let api = shop();
    api.entry("operations: ['tag:admin', 'tag:pets'], exclude: ['tag:admin']", "");
    for (keys, expected) in [
        ("exclude: [pets/add]", &["a__pets_list"][..]),
        ("exclude: []", &["a__pets_add", "a__pets_list"]),
        ("exclude: null", &["a__pets_add", "a__pets_list"]),
        ("operations: [orders, pets/remove]", &["a__orders"]),
    ] {
        api.sandbox.write("over/tools.yaml", format!("apis:\n  a: {{ {keys} }}\n"));
        assert_eq!(api.sandbox.offered(&["--config", "conf", "--config", "over"]), expected, "{keys}");
    }
}

#[test]
fn only_get_and_head_run_unasked_unless_the_entry_or_the_tool_says_otherwise() {
    let methods = ["get", "head", "post", "put", "patch", "delete", "options"];
    let operations: Map<_, _> =
        methods.iter().map(|method| ((*method).to_owned(), json!({ "operationId": method }))).collect();
    let api = Api::new(json!({ "/x": operations }), json!({}));
    let ran = || {
        let before = api.server.requests().len();
        methods.iter().for_each(|method| _ = api.sandbox.run(&["call", &format!("a__{method}")]));
        Vec::from_iter(
            api.server.requests()[before..].iter().map(|request| request.split(' ').next().unwrap()),
        )
        .join(" ")
    };
    assert_eq!(ran(), "GET HEAD");
    for method in methods {
        let is_read_only = api.definition(&format!("a__{method}"))["annotations"]["readOnlyHint"] == true;
        assert_eq!(is_read_only, ["get", "head"].contains(&method), "{method}");
    }
    api.entry("", "defaults: { approval: allow }");
    assert_eq!(ran(), "GET HEAD");
    api.entry("", "tools:\n  a__put: { approval: allow }\n  a__head: { approval: ask }");
    assert_eq!(ran(), "GET PUT");
    api.entry("approval: allow", "tools:\n  a__delete: { approval: deny }");
    assert_eq!(ran(), "GET HEAD POST PUT PATCH OPTIONS");
    api.entry("approval: ask", "");
    assert_eq!(ran(), "");
}

#[test]
fn an_entry_of_over_128_tools_is_deferred_unless_it_says_otherwise() {
    let mut paths: Map<_, _> = (0..128).map(|n| (format!("/p{n}"), json!({ "get": {} }))).collect();
    paths.insert(
        "/zebras".into(),
        json!({ "get": { "operationId": "op", "summary": "List the striped horses" } }),
    );
    let api = Api::new(paths.into(), json!({}));
    assert_eq!(api.sandbox.offered(&[]), ["tool_call", "tool_search"]);
    assert_has(&api.definition("tool_search")["description"], "a__get_p127");
    let found = api.sandbox.run(&["call", "tool_search", r#"{"query": "striped horse"}"#]).exits(0).stdout;
    assert!(found.starts_with(r#"{"name":"a__op""#), "{found}");
    api.sandbox.run(&["call", "tool_call", r#"{"name": "a__op"}"#]).exits(0);
    assert_has(&api.server.requests()[0], "GET /zebras ");

    assert_eq!(
        api.entry("", "tools:\n  a__op: { defer: false }").sandbox.offered(&[]),
        ["a__op", "tool_call", "tool_search"]
    );
    assert_eq!(api.entry("exclude: [op]", "").sandbox.offered(&[]).len(), 128);
    assert_eq!(api.entry("defer: false", "").sandbox.offered(&[]).len(), 129);
}

#[test]
fn each_entry_is_a_toolset_even_where_two_have_one_document() {
    let api = Api::new(getting("/x", &[]), json!({}));
    api.entry("", &format!("  b: {{ openapi: api.json, base_url: '{}' }}", api.server.url("/b")));
    assert_eq!(api.sandbox.offered(&["--toolset", "b"]), ["b__op"]);
    api.sandbox.run(&["--toolset", "b", "call", "b__op"]).exits(0);
    assert_has(&api.server.requests()[0], "GET /b/x ");
    assert_eq!(api.sent("op", json!({})).line, "GET /x");
}

#[cfg(feature = "serve")]
#[test]
fn serve_lists_and_runs_the_operations() {
    use crate::serve::client::{Client, MODERN, text};

    let api = shop();
    let mut client = Client::start(api.sandbox.command(&["serve"]), 0).speaking(MODERN, false);
    let tools = client.tools();
    assert_eq!(client.names(), [api.sandbox.offered(&[]), vec!["read_output".into()]].concat());
    let remove = tools.iter().find(|tool| tool["name"] == "a__pets_remove").unwrap();
    assert_eq!(
        (&remove["inputSchema"], &remove["annotations"]["readOnlyHint"]),
        (&api.schema("pets_remove"), &json!(false))
    );
    assert_has(text(&client.call("a__orders", json!({}))), "{}");
    assert_has(text(&client.call("a__pets_remove", json!({ "id": "1" }))), "approval");
    assert_eq!(api.server.requests().len(), 1);
    client.leave();
}

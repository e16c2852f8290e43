//! Where a request has each parameter, and how it is written there.

use serde_json::json;

use super::{Api, Form, JSON, getting, list_of, object, parameter, string, with};
use crate::support::{assert_has, assert_has_all};

#[test]
fn a_list_in_a_query_is_written_in_its_style() {
    let styles = [
        ("csv", json!({ "explode": false }), "t=a,b"),
        ("multi", json!({}), "t=a&t=b"),
        ("pipes", json!({ "style": "pipeDelimited" }), "t=a%7Cb"),
        ("ssv", json!({ "style": "spaceDelimited", "explode": false }), "t=a%20b"),
    ];
    for form in Form::all() {
        for (format, style, expected) in styles.clone() {
            let style = if form.is_swagger() { json!({ "collectionFormat": format }) } else { style };
            let tags = with(form.parameter("t", "query", list_of(string())), style);
            let api = Api::of(form, getting("/x", &[tags]), json!({}));
            assert_eq!(api.sent("op", json!({ "t": ["a", "b"] })).line, format!("GET /x?{expected}"));
        }
        let api = Api::of(form, getting("/x", &[form.parameter("t", "query", list_of(string()))]), json!({}));
        let usual = form.pick("GET /x?t=a,b%2Cc", "GET /x?t=a&t=b%2Cc", "GET /x?t=a&t=b%2Cc");
        assert_eq!(api.sent("op", json!({ "t": ["a", "b,c"] })).line, usual);
    }
}

#[test]
fn objects_paths_headers_and_cookies_have_their_styles_too() {
    let point = || object(json!({ "x": { "type": "integer" }, "y": { "type": "integer" } }));
    let styled = |name, place, schema, style| with(parameter(name, place, schema), style);
    let parameters = [
        styled("m", "path", list_of(string()), json!({ "style": "matrix", "explode": true })),
        styled("l", "path", string(), json!({ "style": "label" })),
        styled("deep", "query", point(), json!({ "style": "deepObject" })),
        parameter("flat", "query", point()),
        json!({ "name": "j", "in": "query", "content": { JSON: { "schema": point() } } }),
        parameter("X-Ids", "header", list_of(json!({ "type": "integer" }))),
        parameter("one", "cookie", string()),
        parameter("two", "cookie", string()),
    ];
    for form in Form::of_version_3() {
        let request = Api::of(form, getting("/x/at{m}/file{l}", &parameters), json!({})).sent(
            "op",
            json!({ "m": ["a", "b"], "l": "csv", "deep": { "x": 1 }, "flat": { "x": 2, "y": 3 }, "j": { "y": 4 },
                    "X-Ids": [5, 6], "one": "a; two=b", "two": "c" }),
        );
        assert_eq!(request.line, "GET /x/at;m=a;m=b/file.csv?deep%5Bx%5D=1&x=2&y=3&j=%7B%22y%22%3A4%7D");
        assert_eq!(request.header("x-ids"), ["5,6"]);
        assert_eq!(request.header("cookie"), ["one=a%3B%20two=b; two=c"]);
    }
}

#[test]
fn parameters_of_one_name_all_arrive() {
    for form in Form::all() {
        let parameters = ["header", "query", "path"].map(|place| form.parameter("id", place, string()));
        let operation = form.operation(&parameters, JSON, object(json!({ "id": string() })));
        let api = Api::of(form, json!({ "/x/{id}": { "put": operation } }), json!({}));
        assert_eq!(api.parameters("op"), ["id", "query_id", "header_id", "body_id"]);
        let request = api.sent("op", json!({ "id": "p", "query_id": "q", "header_id": "h", "body_id": "b" }));
        assert_eq!((&*request.line, request.header("id")), ("PUT /x/p?id=q", vec!["h"]));
        assert_eq!(request.json(), json!({ "id": "b" }));
    }
}

#[test]
fn a_name_that_providers_refuse_is_shown_as_a_legal_one_and_sent_as_it_is() {
    for form in Form::all() {
        let parameters = ["page[size]", "$top", "top"].map(|name| form.parameter(name, "query", string()));
        let operation =
            form.operation(&parameters, JSON, object(json!({ "@type": string(), "名": string() })));
        let api = Api::of(form, json!({ "/x": { "post": operation } }), json!({}));
        assert_eq!(api.parameters("op"), ["page_size", "query_top", "top", "type", "value"]);
        let request = api
            .sent("op", json!({ "page_size": "1", "query_top": "2", "top": "3", "type": "t", "value": "v" }));
        assert_eq!(request.line, "POST /x?page%5Bsize%5D=1&%24top=2&top=3");
        assert_eq!(request.json(), json!({ "@type": "t", "名": "v" }));
        assert_eq!(api.sent("op", json!({ "$top": "2" })).line, "POST /x?%24top=2");
    }
}

#[test]
fn the_parameters_of_a_path_are_inherited_and_the_operations_own_win() {
    for form in Form::all() {
        let limit =
            |most: u8| form.parameter("limit", "query", json!({ "type": "integer", "maximum": most }));
        let paths = json!({ "/x/{id}": {
            "parameters": [form.parameter("id", "path", string()), limit(5)],
            "get": { "operationId": "own", "parameters": [limit(50)] },
            "delete": { "operationId": "inherited" },
        } });
        let api = Api::of(form, paths, json!({}));
        let arguments = json!({ "id": "7", "limit": 20 });
        assert_eq!(api.sent("own", arguments.clone()).line, "GET /x/7?limit=20");
        assert_has(api.refusal("inherited", arguments), "`limit`");
        assert_eq!(api.sent("inherited", json!({ "id": "7", "limit": 2 })).line, "DELETE /x/7?limit=2");
    }
}

#[test]
fn a_value_in_a_path_is_one_segment_or_is_refused() {
    for form in Form::all() {
        let api = Api::of(form, getting("/x/{id}/y", &[form.parameter("id", "path", string())]), json!({}));
        assert_eq!(api.sent("op", json!({ "id": "g/p x" })).line, "GET /x/g%2Fp%20x/y");
        assert_eq!(api.sent("op", json!({ "id": "a?b#c%2e" })).line, "GET /x/a%3Fb%23c%252e/y");
        for id in ["..", ".", ""] {
            assert_has(api.refusal("op", json!({ "id": id })), "`id`");
        }
    }
}

#[test]
fn allow_slash_lets_one_parameter_be_several_segments_but_never_climb() {
    let api = Api::new(getting("/{repo}/files/{path}", &[]), json!({}));
    api.entry("allow_slash: [path]", "");
    let arguments = json!({ "repo": "a/b", "path": "src/a b.rs" });
    assert_eq!(api.sent("op", arguments).line, "GET /a%2Fb/files/src/a%20b.rs");
    for path in ["../x", "a/../../x", "a/./b"] {
        assert_has(api.refusal("op", json!({ "repo": "r", "path": path })), "`path`");
    }
    assert_has_all(&api.entry("allow_slash: [pth]", "").finding(), &["error", "`pth`", "`path`"]);
}

#[test]
fn a_model_sets_no_header_that_signs_or_steers_a_request() {
    for form in Form::all() {
        let names = ["Authorization", "Host", "content-length", "X-HTTP-Method-Override", "X-Note"];
        let parameters = names.map(|name| form.parameter(name, "header", string()));
        let api = Api::of(form, getting("/x", &parameters), json!({}));
        assert_eq!(api.parameters("op"), ["X-Note"]);
        assert_has(api.refusal("op", json!({ "Authorization": "Bearer mine" })), "Authorization");
        assert_has(api.refusal("op", json!({ "X-Note": "a\r\nAuthorization: b" })), "X-Note");
        assert_eq!(api.sent("op", json!({ "X-Note": "n" })).header("authorization"), [""; 0]);
    }
}

#[test]
fn a_call_that_does_not_fit_sends_nothing() {
    for form in Form::all() {
        let id = form.parameter("id", "path", json!({ "type": "integer" }));
        let kind = form.parameter("kind", "query", json!({ "type": "string", "enum": ["cat"] }));
        let api =
            Api::of(form, getting("/x/{id}", &[id, with(kind, json!({ "required": true }))]), json!({}));
        for (arguments, named) in [
            (json!({ "kind": "cat" }), "`id`"),
            (json!({ "id": 1 }), "`kind`"),
            (json!({ "id": "abc", "kind": "cat" }), "expected an integer"),
            (json!({ "id": 1, "kind": "dog" }), "`kind`"),
            (json!({ "id": 1, "kind": "cat", "colour": "red" }), "`colour`"),
        ] {
            assert_has(api.refusal("op", arguments), named);
        }
    }
}

#[test]
fn a_default_is_shown_and_is_sent_only_for_a_required_parameter() {
    for form in Form::all() {
        let text = |default| json!({ "type": "string", "default": default });
        let version = with(form.parameter("version", "query", text("v2")), json!({ "required": true }));
        let parameters = [form.parameter("sort", "query", text("name")), version];
        let body = with(
            object(json!({ "kind": text("cat"), "size": text("big") })),
            json!({ "required": ["kind"] }),
        );
        let api =
            Api::of(form, json!({ "/x": { "post": form.operation(&parameters, JSON, body) } }), json!({}));
        let schema = api.schema("op");
        assert_eq!((&schema["properties"]["sort"], schema.get("required")), (&text("name"), None));
        let request = api.sent("op", json!({}));
        assert_eq!((&*request.line, request.json()), ("POST /x?version=v2", json!({ "kind": "cat" })));
        let request = api.sent("op", json!({ "version": "v3", "sort": "name", "kind": "dog" }));
        assert_eq!(
            (&*request.line, request.json()),
            ("POST /x?sort=name&version=v3", json!({ "kind": "dog" }))
        );
    }
}

#[test]
fn an_empty_filter_is_refused_where_to_drop_it_would_change_everything() {
    let ids = [parameter("ids", "query", list_of(string()))];
    let paths = json!({ "/x": { "parameters": ids, "get": { "operationId": "list" }, "delete": { "operationId": "wipe" } } });
    let api = Api::new(paths, json!({}));
    assert_eq!(api.sent("list", json!({ "ids": [] })).line, "GET /x");
    assert_has(api.refusal("wipe", json!({ "ids": [] })), "`ids`");
}

#[test]
fn a_number_keeps_its_digits_in_every_place() {
    let number = || json!({ "type": "integer", "format": "int64" });
    let parameters = [parameter("p", "path", number()), parameter("q", "query", number())];
    let operation = Form::USUAL.operation(&parameters, JSON, object(json!({ "b": number() })));
    let api = Api::new(json!({ "/x/{p}": { "post": operation } }), json!({}));
    let long = "123456789012345678901234";
    let arguments = format!(r#"{{"p": {long}, "q": {long}, "b": {long}}}"#);
    api.sandbox.run(&["call", "--yes", "a__op", &arguments]).exits(0);
    assert_has_all(
        &api.server.requests()[0],
        &[&format!("/x/{long}?q={long} "), &format!(r#"{{"b":{long}}}"#)],
    );
}

#[test]
fn what_the_entry_sends_is_in_every_request_and_is_not_asked_of_a_model() {
    let parameters =
        [("x-tenant", "header"), ("version", "query"), ("session", "cookie"), ("theme", "cookie")];
    let mut parameters = parameters.map(|(name, place)| parameter(name, place, string())).to_vec();
    parameters.push(parameter("filter", "query", json!({ "type": "object", "additionalProperties": true })));
    let api = Api::new(getting("/x", &parameters), json!({}));
    api.entry("headers: { X-Tenant: '${TENANT}', Cookie: session=s1 }, query: { version: '2 b' }", "");
    assert_has(&api.sandbox.row("a__op", &[])["reason"], "TENANT");

    let api = api.with_var("TENANT", "acme");
    assert_eq!(api.parameters("op"), ["filter", "theme"]);
    let request = api.sent("op", json!({ "theme": "dark" }));
    assert_eq!((&*request.line, request.header("x-tenant")), ("GET /x?version=2%20b", vec!["acme"]));
    assert_eq!(request.header("cookie"), ["session=s1; theme=dark"]);
    assert_has(api.refusal("op", json!({ "version": "1" })), "`version`");
    assert_has(api.refusal("op", json!({ "filter": { "version": "1" } })), "`version`");
}

#[test]
fn an_optional_parameter_with_an_empty_name_is_left_out() {
    let parameters = ["", "q"].map(|name| parameter(name, "query", string()));
    let api = Api::new(getting("/x", &parameters), json!({}));
    assert_eq!(api.parameters("op"), ["q"]);
    assert_eq!(api.sent("op", json!({ "q": "a" })).line, "GET /x?q=a");
}

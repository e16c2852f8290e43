//! Which parameters a body is made of, and how it is sent.

use serde_json::{Value, json};

use super::{Api, FORM, Form, JSON, list_of, named, object, parameter, posting, string, with};
use crate::support::assert_has;

fn required(schema: Value, names: &[&str]) -> Value {
    with(schema, json!({ "required": names }))
}

#[test]
fn the_fields_of_an_object_are_parameters_and_go_as_json_of_the_declared_type() {
    for form in Form::all() {
        let pet = required(object(json!({ "name": string(), "tags": list_of(string()) })), &["name"]);
        for (declared, sent) in
            [(JSON, JSON), ("*/*", JSON), ("application/vnd.api+json", "application/vnd.api+json")]
        {
            let api = Api::of(form, form.posting(declared, named("Pet")), json!({ "Pet": pet }));
            assert_eq!(api.schema("op"), pet);
            let arguments = json!({ "name": "R\"ex ${HOME} {{ tags }}", "tags": [] });
            let request = api.sent("op", arguments.clone());
            assert_eq!((request.header("content-type"), request.json()), (vec![sent], arguments));
        }
    }
}

#[test]
fn any_other_body_is_the_parameter_body_and_is_sent_with_no_wrapper() {
    let patch = "application/json-patch+json";
    for form in Form::all() {
        for (media_type, schema, body) in [
            (patch, list_of(object(json!({ "op": string() }))), json!([{ "op": "remove" }])),
            (JSON, json!({ "type": "object", "additionalProperties": string() }), json!({ "any": "thing" })),
            (JSON, json!({ "type": "object" }), json!({ "free": { "form": [1] } })),
            (JSON, string(), json!("a \"text\"")),
        ] {
            let api = Api::of(form, form.posting(media_type, schema), json!({}));
            let request = api.sent("op", json!({ "body": body }));
            assert_eq!((request.header("content-type"), request.json()), (vec![media_type], body));
            assert_has(api.refusal("op", json!({})), "`body`");
        }
    }
}

#[test]
fn a_form_has_a_pair_for_each_field() {
    for form in Form::all() {
        let mut paths = posting(FORM, object(json!({ "name": string(), "tags": list_of(string()) })));
        if form.is_swagger() {
            let tags = with(list_of(string()), json!({ "collectionFormat": "multi" }));
            let fields =
                [form.parameter("name", "formData", string()), form.parameter("tags", "formData", tags)];
            paths["/x"]["post"] = json!({ "operationId": "op", "parameters": fields });
        }
        let request =
            Api::of(form, paths, json!({})).sent("op", json!({ "name": "a&b=é", "tags": ["x", "y"] }));
        assert_eq!(request.header("content-type"), [FORM]);
        assert_eq!(request.body, "name=a%26b%3D%C3%A9&tags=x&tags=y");
    }
}

#[test]
fn a_deep_object_in_a_form_has_more_brackets_where_it_is_deeper() {
    let metadata = json!({ "type": "object", "additionalProperties": string() });
    let items = list_of(object(json!({ "price": object(json!({ "cents": { "type": "integer" } })) })));
    let mut paths =
        posting(FORM, object(json!({ "metadata": metadata, "items": items, "t": list_of(string()) })));
    let deep = json!({ "style": "deepObject", "explode": true });
    paths["/x"]["post"]["requestBody"]["content"][FORM]["encoding"] =
        json!({ "metadata": deep, "items": deep, "t": { "explode": false } });
    for form in Form::of_version_3() {
        let api = Api::of(form, paths.clone(), json!({}));
        let arguments =
            json!({ "metadata": { "k": "v" }, "items": [{ "price": { "cents": 5 } }], "t": ["a", "b"] });
        let body = api.sent("op", arguments).body.replace("%5B", "[").replace("%5D", "]");
        assert_eq!(body, "metadata[k]=v&items[0][price][cents]=5&t=a,b");
        assert_has(api.refusal("op", json!({ "metadata": { "k][x": "v" } })), "brackets");
    }
}

#[test]
fn a_text_is_sent_as_it_is() {
    for form in Form::all() {
        for (media_type, schema) in [
            ("text/markdown", string()),
            ("application/xml", object(json!({ "a": string() }))),
            ("application/x-ndjson", list_of(string())),
        ] {
            let text = "<a>\"é\"</a>\n{}\n";
            let api = Api::of(form, form.posting(media_type, schema), json!({}));
            let request = api.sent("op", json!({ "body": text }));
            assert_eq!((request.header("content-type"), &*request.body), (vec![media_type], text));
        }
    }
}

#[test]
fn json_is_chosen_among_the_types_of_a_body() {
    let mut paths = posting("application/xml", named("Pet"));
    for media_type in [FORM, "application/json; charset=utf-8"] {
        paths["/x"]["post"]["requestBody"]["content"][media_type] = json!({ "schema": named("Pet") });
    }
    let request =
        Api::new(paths, json!({ "Pet": object(json!({ "a": string() })) })).sent("op", json!({ "a": "b" }));
    assert_eq!(request.header("content-type"), ["application/json; charset=utf-8"]);
    assert_eq!(request.json(), json!({ "a": "b" }));
}

#[test]
fn a_call_chooses_among_kinds_of_patch_or_its_body_does() {
    let [list, merge, strategic] =
        ["json", "merge", "strategic-merge"].map(|kind| format!("application/{kind}-patch+json"));
    for form in Form::all() {
        let mut paths = form.posting(&list, json!({ "type": "object" }));
        if form.is_swagger() {
            paths["/x"]["post"]["consumes"] = json!([list, merge, strategic]);
        } else {
            let content = &mut paths["/x"]["post"]["requestBody"]["content"];
            (content[&merge], content[&strategic]) = (content[&list].clone(), content[&list].clone());
        }
        let api = Api::of(form, paths, json!({}));
        let (fields, steps) =
            (json!({ "spec": { "gone": null } }), json!([{ "op": "remove", "path": "/a" }]));
        for (arguments, expected) in [
            (json!({ "body": fields }), &merge),
            (json!({ "body": steps }), &list),
            (json!({ "body": fields, "content_type": strategic }), &strategic),
        ] {
            let request = api.sent("op", arguments.clone());
            assert_eq!(
                (request.header("content-type"), &request.json()),
                (vec![&**expected], &arguments["body"])
            );
        }
        assert_has(
            api.refusal("op", json!({ "body": fields, "content_type": list })),
            "a list of operations",
        );
        assert_has(
            api.refusal("op", json!({ "body": fields, "content_type": "text/html" })),
            "`content_type`",
        );
    }
}

#[test]
fn the_required_fields_of_an_optional_body_are_needed_only_with_a_body() {
    let kind = json!({ "type": "string", "default": "cat" });
    let pet =
        required(object(json!({ "name": string(), "note": string(), "kind": kind })), &["name", "kind"]);
    let api = Api::new(posting(JSON, pet), json!({}));
    assert_has(api.refusal("op", json!({})), "`name`");

    api.edit(|document| document["paths"]["/x"]["post"]["requestBody"]["required"] = false.into());
    let request = api.sent("op", json!({}));
    assert_eq!((request.header("content-type"), &*request.body), (vec![], ""));
    assert_has(api.refusal("op", json!({ "note": "n" })), "`name`");
    assert_eq!(api.sent("op", json!({ "name": "Rex" })).json(), json!({ "name": "Rex", "kind": "cat" }));
    assert_has(&api.schema("op")["properties"]["name"], "Needed with any other field");
}

#[test]
fn a_required_body_is_sent_even_if_it_is_empty_and_a_get_has_no_empty_one() {
    let nothing = json!({ "type": "object", "properties": {}, "additionalProperties": false });
    let mut paths = posting(JSON, object(json!({ "note": string() })));
    paths["/x"]["get"] = with(Form::USUAL.operation(&[], FORM, nothing), json!({ "operationId": "get" }));
    let api = Api::new(paths, json!({}));
    assert_eq!(api.sent("op", json!({})).body, "{}");
    let request = api.sent("get", json!({}));
    assert_eq!((request.header("content-type"), &*request.body, api.parameters("get")), (vec![], "", vec![]));
}

#[test]
fn an_open_body_takes_other_fields_of_its_type_but_not_the_other_parameters() {
    let open =
        with(object(json!({ "name": string() })), json!({ "additionalProperties": { "type": "integer" } }));
    let parameters = [parameter("id", "path", string()), parameter("$top", "query", string())];
    let api =
        Api::new(json!({ "/x/{id}": { "post": Form::USUAL.operation(&parameters, JSON, open) } }), json!({}));
    let request = api.sent("op", json!({ "id": "7", "top": "1", "name": "Rex", "legs": 4 }));
    assert_eq!((&*request.line, request.json()), ("POST /x/7?%24top=1", json!({ "name": "Rex", "legs": 4 })));
    assert_has(api.refusal("op", json!({ "id": "7", "legs": "many" })), "`legs`");
}

#[test]
fn an_unlisted_field_of_an_open_body_cannot_stand_for_a_listed_one() {
    let fields = json!({ "@type": { "type": "string", "enum": ["cat"] } });
    let open = with(object(fields), json!({ "additionalProperties": true }));
    let api = Api::new(posting(JSON, open), json!({}));
    assert_eq!(api.sent("op", json!({ "@type": "cat" })).body, r#"{"@type":"cat"}"#);
    for arguments in [json!({ "@type": "dog" }), json!({ "type": "cat", "@type": "dog" })] {
        assert_has(api.refusal("op", arguments), "type");
    }
}

#[test]
fn a_union_of_bodies_is_one_parameter_that_has_to_fit_a_branch() {
    let branch = |name: &str| required(object(json!({ name: string(), "note": string() })), &[name]);
    for form in Form::of_version_3() {
        let api =
            Api::of(form, posting(JSON, json!({ "oneOf": [branch("url"), branch("text")] })), json!({}));
        assert_eq!(api.parameters("op"), ["body"]);
        for body in [json!({ "url": "u", "note": "n" }), json!({ "text": "t" })] {
            assert_eq!(api.sent("op", json!({ "body": body })).json(), body);
        }
        assert_has(api.refusal("op", json!({ "body": { "note": "n" } })), "`body");
    }
}

#[test]
fn a_union_that_only_says_which_fields_go_together_leaves_them_parameters() {
    let ties = json!({ "oneOf": [{ "required": ["id"] }, { "required": ["name"] }] });
    let body = with(object(json!({ "id": string(), "name": string() })), ties);
    let api = Api::new(json!({ "/x/{id}": { "post": Form::USUAL.operation(&[], JSON, body) } }), json!({}));
    assert_eq!(api.parameters("op"), ["id", "body_id", "name"]);
    assert_eq!(api.sent("op", json!({ "id": "7", "name": "n" })).json(), json!({ "name": "n" }));
    assert_has(api.refusal("op", json!({ "id": "7" })), "`body_id`: missing");
    assert_has(api.refusal("op", json!({ "id": "7", "body_id": "8", "name": "n" })), "invalid arguments");
}

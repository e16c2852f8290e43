//! A body that has the bytes of a file.

use serde_json::json;

use super::{Api, Form, JSON, list_of, object, posting, string};
use crate::support::{assert_has, assert_has_all};

const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "\u{0}\u{1}é\r\n--\n";

fn with_a_file_part(form: Form) -> Api {
    let file = form.pick(
        json!({ "type": "file" }),
        json!({ "type": "string", "format": "binary" }),
        json!({ "contentMediaType": "application/octet-stream" }),
    );
    let mut paths = posting(MULTIPART, object(json!({ "note": string(), "photo": file })));
    if form.is_swagger() {
        let fields =
            [form.parameter("note", "formData", string()), form.parameter("photo", "formData", file)];
        paths["/x"]["post"] = json!({ "operationId": "op", "parameters": fields });
    }
    let api = Api::of(form, paths, json!({}));
    api.sandbox.write("in/cat.png", BYTES);
    api
}

#[test]
fn a_binary_field_is_a_part_with_the_name_and_the_bytes_of_a_file() {
    for form in Form::all() {
        let api = with_a_file_part(form);
        assert_has(&api.schema("op")["properties"]["photo"]["description"], "path");
        let request = api.sent("op", json!({ "note": "in/cat.png", "photo": "in/cat.png" }));
        let boundary =
            request.header("content-type")[0].strip_prefix("multipart/form-data; boundary=").unwrap();
        let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let expected = format!(
            "{part}\"note\"\r\n\r\nin/cat.png\r\n\
             {part}\"photo\"; filename=\"cat.png\"\r\nContent-Type: image/png\r\n\r\n{BYTES}\r\n--{boundary}--\r\n"
        );
        assert_eq!(request.body, expected);
    }
}

#[test]
fn a_list_of_files_is_several_parts_and_an_object_is_a_part_of_json() {
    let files = list_of(json!({ "type": "string", "format": "binary" }));
    let about = json!({ "type": "object", "contentMediaType": JSON, "properties": { "a": string() } });
    let api = Api::new(posting(MULTIPART, object(json!({ "files": files, "about": about }))), json!({}));
    api.sandbox.write("one.txt", "1").write("two.txt", "2");
    let request = api.sent("op", json!({ "files": ["one.txt", "two.txt"], "about": { "a": "b" } }));
    assert_has_all(
        &request.body,
        &[
            "name=\"files\"; filename=\"one.txt\"\r\nContent-Type: text/plain\r\n\r\n1\r\n",
            "name=\"files\"; filename=\"two.txt\"\r\nContent-Type: text/plain\r\n\r\n2\r\n",
            "name=\"about\"\r\nContent-Type: application/json\r\n\r\n{\"a\":\"b\"}\r\n",
        ],
    );
}

#[test]
fn a_binary_body_is_the_bytes_of_a_file_alone() {
    for form in Form::all() {
        for (declared, sent) in
            [("application/octet-stream", "application/octet-stream"), ("image/*", "image/png")]
        {
            let api = Api::of(
                form,
                form.posting(declared, json!({ "type": "string", "format": "binary" })),
                json!({}),
            );
            api.sandbox.write("cat.png", BYTES);
            let request = api.sent("op", json!({ "body": "cat.png" }));
            assert_eq!((request.header("content-type"), &*request.body), (vec![sent], BYTES));
        }
    }
}

#[test]
fn a_file_is_uploaded_only_as_the_workspaces_rules_allow() {
    let api = with_a_file_part(Form::USUAL).with_var("PETS_TOKEN", "q8Zk3vXw91LmTn27Rb");
    api.entry("approval: allow, auth: { bearer: '${PETS_TOKEN}' }", "");
    api.sandbox
        .write("../outside.txt", "out")
        .write(".env", "A=b\n")
        .write("notes.txt", "q8Zk3vXw91LmTn27Rb");
    std::os::unix::fs::symlink("../outside.txt", api.sandbox.dir().join("link.txt")).unwrap();
    let unasked = |path: &str| {
        api.sandbox.run(&["call", "--json", "a__op", &json!({ "photo": path }).to_string()]).json()["status"]
            .take()
    };
    for path in ["../outside.txt", "link.txt", ".env"] {
        assert_eq!(unasked(path), "denied", "{path}");
    }
    assert_has(api.refusal("op", json!({ "photo": "notes.txt" })), "secrets");
    assert_has(api.refusal("op", json!({ "photo": "none.png" })), "none.png");
    assert_eq!(api.server.requests(), [""; 0]);
    assert_eq!(unasked("in/cat.png"), "ok");
    assert_has(api.sent("op", json!({ "photo": "../outside.txt" })).body, "\r\n\r\nout\r\n");
}

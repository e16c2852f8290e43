//! Documents as people write them, and those that cannot be used in whole or in part.

use serde_json::{Map, Value, json};

use super::{Api, Form, JSON, getting, named, object, posting, string};
use crate::support::{assert_has, assert_has_all, utf16};

const YAML: Form = Form { is_yaml: true, ..Form::USUAL };

#[test]
fn yaml_may_have_anchors_merges_comments_and_bare_scalars() {
    let api = Api::of(YAML, json!({}), json!({}));
    let text = format!(
        "---\n# Ours.\nopenapi: 3.0\nservers: [{{ url: '{}' }}]\n\
         x-query: &query {{ in: query, schema: {{ type: string, enum: [no, on, 2024-01-31, 1.10, 007] }} }}\n\
         paths:\n  /x:\n    get:\n      operationId: 404\n      description: >\n        Two\n        lines.\n      \
         parameters:\n        - {{ <<: *query, name: a }}\n        - <<: *query\n          name: b\n      responses: {{ 200: {{}} }}\n",
        api.server.url("")
    );
    api.sandbox.write(api.path(), text.replace('\n', "\r\n"));
    assert_eq!(api.definition("a__404")["description"], "Two lines.");
    assert_eq!(
        api.schema("404")["properties"]["b"]["enum"],
        json!(["no", "on", "2024-01-31", "1.10", "007"])
    );
    assert_eq!(api.sent("404", json!({ "a": "no", "b": "1.10" })).line, "GET /x?a=no&b=1.10");
}

#[test]
fn a_document_may_start_with_a_byte_order_mark() {
    for form in [Form::USUAL, YAML] {
        let api = Api::of(form, getting("/x", &[]), json!({}));
        let text = format!("\u{feff}{}", api.sandbox.read(api.path()));
        for bytes in [utf16(&text, u16::to_le_bytes), text.into_bytes()] {
            api.sandbox.write(api.path(), bytes);
            assert_eq!(api.sent("op", json!({})).line, "GET /x");
        }
    }
}

#[test]
fn a_document_that_cannot_be_read_gives_its_file_its_line_and_the_cause() {
    for (form, text, line, cause) in [
        (Form::USUAL, "{\n\"openapi\": \"3.0.0\",\n\"paths\": {,}\n}", 3, "not valid JSON"),
        (Form::USUAL, "{\n\"openapi\": \"3.0.0\",\n\"paths\": {", 3, "ends too soon"),
        (
            Form::USUAL,
            "{\"openapi\": \"3.0.0\", \"paths\": {\n\"/x\": {},\n\"/x\": {}}}",
            3,
            "`/x` is given twice",
        ),
        (Form::USUAL, "", 1, "empty"),
        (Form::USUAL, "{\"mcpServers\": {}}", 1, "not an OpenAPI document"),
        (Form::USUAL, "<html>\n<body>Sign in</body>", 1, "not an OpenAPI document"),
        (YAML, "info: {}\nopenapi: 4.0.0\n", 2, "`4.0.0`"),
        (YAML, "swagger: '1.2'\n", 1, "`1.2`"),
        (YAML, "openapi: 3.0.0\npaths:\n  /x: a: b\n", 3, "YAML"),
        (YAML, "openapi: 3.0.0\npaths:\n  /x: {}\n  /x: {}\n", 4, "`/x`"),
    ] {
        let api = Api::of(form, json!({}), json!({}));
        api.sandbox.write(api.path(), text);
        let place = format!("{}:{line}", api.path());
        assert_has_all(&api.finding(), &[&format!("error {place} "), cause]);
        api.sandbox.run(&["schema"]).exits(2).says(&place).says(cause);
    }
}

#[test]
fn a_document_that_is_missing_or_is_no_text_is_an_error_of_the_entry() {
    let api = Api::new(json!({}), json!({}));
    let path = api.sandbox.dir().join(api.path());
    api.sandbox.write(&path, [0xff, 0, 0x80]);
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "api.json", "UTF-"]);
    std::fs::remove_file(&path).unwrap();
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "there is no file `api.json`"]);
    std::fs::create_dir(&path).unwrap();
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "`api.json` cannot be used"]);
}

#[test]
fn a_file_of_over_64_mib_is_refused() {
    let api = Api::new(posting(JSON, json!({ "$ref": "part.json" })), json!({}));
    let grow = |path: &str| {
        std::fs::File::create(api.sandbox.dir().join(path)).unwrap().set_len((64 << 20) + 1).unwrap()
    };
    grow("conf/part.json");
    assert_has_all(&api.finding(), &["`a__op` is withheld", "64 MiB"]);
    grow("conf/api.json");
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "64 MiB"]);
    api.sandbox.run(&["import", "conf/api.json"]).exits(2).says("64 MiB");
}

#[test]
fn aliases_that_multiply_and_nesting_without_end_are_refused() {
    let api = Api::of(YAML, json!({}), json!({}));
    let level = |n: usize| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    let multiplied = format!("openapi: 3.0.0\nx-0: &a0 text\n{}", (1..12).map(level).collect::<String>());
    for text in [multiplied, format!("openapi: 3.0.0\nx-0: {}{}", "[".repeat(50_000), "]".repeat(50_000))] {
        api.sandbox.write(api.path(), text);
        assert_has(api.finding(), "error conf/api.yaml:");
    }
}

#[test]
fn a_broken_operation_is_withheld_alone_with_its_place() {
    let body = |schema| json!({ "requestBody": { "content": { JSON: { "schema": schema } } } });
    let types = json!({ "Deep": object(json!({ "a": named("Missing") })) });
    for form in [Form::USUAL, YAML] {
        for (operation, on_its_line, cause) in [
            (body(named("Deep")), "Missing", "there is no `Missing`"),
            (body(json!({ "$ref": "none.json" })), "none.json", "there is no such file"),
            (body(json!("a word")), "a word", "not a mapping"),
            (json!({ "parameters": "a word" }), "a word", "not a list"),
            (
                json!({ "parameters": [{ "$ref": "#/paths/~1x/post/parameters/0" }] }),
                "",
                "refers only to itself",
            ),
            (json!({ "parameters": [{ "name": "n", "in": "nowhere" }] }), "", "cannot be in `nowhere`"),
        ] {
            let api = Api::of(form, json!({ "/x": { "post": operation, "get": {} } }), types.clone());
            let finding = api.finding();
            assert_has_all(
                &finding,
                &["warning", "`a__post_x` is withheld", cause, "`POST /x` under `exclude`"],
            );
            let (file, line) = finding.split(' ').nth(1).unwrap().split_once(':').unwrap();
            assert_has(
                api.sandbox.read(file).lines().nth(line.parse::<usize>().unwrap() - 1).unwrap(),
                on_its_line,
            );
            assert_has_all(&api.refusal("post_x", json!({})), &[&format!("{file}:{line}:"), cause]);
            assert_eq!(api.sandbox.offered(&[]), ["a__get_x"]);
            assert_eq!(api.sent("get_x", json!({})).line, "GET /x");
            assert_eq!(api.entry("exclude: [POST /x]", "").findings(), [""; 0]);
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_withholds_only_the_operations_that_need_it() {
    let mut paths = posting(JSON, object(json!({ "a": { "$ref": "part.yaml#/A" }, "b": string() })));
    paths["/x"]["get"] = json!({});
    paths["/y"] = json!({ "$ref": "part.yaml#/y" });
    let api = Api::new(paths, json!({}));
    api.sandbox.write("conf/part.yaml", "A:\n  type: a: b\n");
    assert_eq!(api.sandbox.offered(&[]), ["a__get_x"]);
    let findings = api.findings();
    assert_eq!(findings.len(), 2);
    findings.iter().for_each(|finding| assert_has(finding, "conf/part.yaml:2"));
}

#[test]
fn more_operations_than_a_rack_may_hold_have_to_be_chosen_among() {
    let paths: Map<_, _> = (0..10_001).map(|n| (format!("/p{n}"), json!({ "get": {} }))).collect();
    let api = Api::new(Value::Object(paths), json!({}));
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "10001 operations", "under `operations`"]);
    assert_eq!(api.entry("operations: [GET /p10000]", "").sent("get_p10000", json!({})).line, "GET /p10000");
}

use serde_json::{Value, json};

use super::declared;
use crate::Code;
use crate::engine::ext::source::{Flaw, declare_alone};

fn places(flaws: &[Flaw]) -> Vec<(Code, &str)> {
    flaws.iter().map(|flaw| (flaw.code, flaw.pointer.as_str())).collect()
}

#[track_caller]
fn assert_flaw(entry: Value, code: Code, pointer: &str) {
    let (tool, flaws) = declared(&entry);
    assert_eq!(places(&flaws), [(code, pointer)], "{entry}");
    assert!(tool.is_none());
}

fn linted(entry: Value) -> Vec<Flaw> {
    assert_eq!(declared(&entry).1, []);
    declare_alone(&entry).2
}

#[track_caller]
fn assert_flaw_in_last_word(words: &str, code: Code) {
    assert_flaw(command(words), code, &format!("/command/{}", words.matches(' ').count()));
}

/// A command from words, in which `X` is a string parameter and `N` an integer.
fn command(words: &str) -> Value {
    let words = words.split(' ').map(|word| word.replace('X', "{{ x }}").replace('N', "{{ n }}"));
    json!({ "parameters": { "x": {}, "n": { "type": "integer" } }, "command": words.collect::<Value>() })
}

fn request(http: Value) -> Value {
    json!({ "parameters": { "x": {} }, "http": http })
}

#[test]
fn short_parameters_become_a_schema_in_their_own_order() {
    let entry = json!({ "command": ["true"], "parameters": {
        "to": { "properties": { "zip": { "pattern": "^[0-9]+$" }, "note": { "optional": true } } },
        "count": { "default": 10, "maximum": 99, "description": "How many." },
        "sizes": { "items": { "enum": [1, 1.5] }, "allow_dash": true },
    }});
    let expected = json!({ "type": "object", "properties": {
        "to": {
            "type": "object",
            "properties": { "zip": { "type": "string", "pattern": "^[0-9]+$" }, "note": { "type": "string" } },
            "required": ["zip"],
        },
        "count": { "type": "integer", "description": "How many.", "default": 10, "maximum": 99 },
        "sizes": { "type": "array", "items": { "type": "number", "enum": [1, 1.5] } },
    }, "required": ["to", "sizes"] });
    assert_eq!(declared(&entry).0.unwrap().input_schema().to_string(), expected.to_string());
}

#[test]
fn a_declaration_does_one_thing_and_has_one_schema() {
    let http = json!({ "url": "https://a.example/" });
    assert_flaw(json!({}), Code::InvalidValue, "");
    assert_flaw(json!({ "command": [] }), Code::InvalidValue, "/command");
    assert_flaw(json!({ "command": ["true"], "http": http }), Code::InvalidValue, "/http");
    assert_flaw(json!({ "cwd": "x", "http": http }), Code::InvalidValue, "/cwd");
    let entry = json!({ "http": http, "parameters": {}, "input_schema": {} });
    assert_flaw(entry, Code::InvalidValue, "/input_schema");
}

#[test]
fn an_entry_with_no_kind_or_two_still_has_its_parameters_checked() {
    let parameters = json!({ "x": { "enum": [] }, "n": { "default": 0, "minimum": 1 } });
    let both = json!({ "parameters": parameters, "command": ["true"], "http": { "url": "${BASE}" } });
    for (entry, at) in [(json!({ "parameters": parameters }), ""), (both, "/http")] {
        let flaws = declared(&entry).1;
        let pointers: Vec<_> = flaws.iter().map(|flaw| &flaw.pointer).collect();
        assert_eq!(pointers, ["/parameters/x/enum", "/parameters/n/default", at]);
    }
}

#[test]
fn a_flawed_schema_is_reported_once_at_its_place() {
    for (schema, pointer) in [
        (json!(true), "/input_schema"),
        (json!({ "type": "array" }), "/input_schema/type"),
        (json!({ "properties": { "x": { "type": "str" } } }), "/input_schema/properties/x/type"),
        (json!({ "required": "x" }), "/input_schema/required"),
        (json!({ "$schema": "urn:unknown" }), "/input_schema"),
    ] {
        let entry = json!({ "input_schema": schema, "command": ["echo", "{{ x }}"] });
        assert_flaw(entry, Code::InvalidSchema, pointer);
    }
    let parameters = json!({ "x": { "type": "string", "enum": ["a", 2] } });
    let entry = json!({ "parameters": parameters, "command": ["true"] });
    assert_flaw(entry, Code::InvalidSchema, "/parameters/x/enum/1");
}

#[test]
fn every_flawed_template_is_reported_with_the_nearest_name() {
    let (_, flaws) = declared(&json!({
        "parameters": { "count": {}, "to": { "properties": { "city": {} } } },
        "command": ["echo", "{{ cuont }}", ["-t", "{{ to.cty }}"], "{{ count.x }}", "{{ count", "${A B}"],
    }));
    let unknown = ["/command/1", "/command/2/1", "/command/3"].map(|at| (Code::UnknownParameter, at));
    let invalid = ["/command/4", "/command/5"].map(|at| (Code::InvalidTemplate, at));
    assert_eq!(places(&flaws), [&unknown[..], &invalid].concat());
    assert_eq!([&flaws[0].help, &flaws[1].help], ["did you mean `count`?", "did you mean `city`?"]);
}

#[test]
fn parameters_are_found_through_references_and_unions() {
    let schema = json!({
        "$defs": { "Place": { "properties": { "city": {} }, "allOf": [{ "$ref": "#/$defs/Place" }] } },
        "oneOf": [{ "properties": { "to": { "$ref": "#/$defs/Place" }, "extra": { "type": "object" } } }],
    });
    let entry = json!({ "input_schema": schema, "command": ["echo", "{{ to.city }}", "{{ extra.any }}", "{{ to.zip }}"] });
    assert_flaw(entry, Code::UnknownParameter, "/command/3");
}

#[test]
fn a_parameter_inside_code_is_an_error() {
    for words in [
        "sh -c X",
        "/bin/bash -lc a=X",
        "bash -euo pipefail -c X",
        "bash -co pipefail X",
        "zsh -c -- X",
        "sh -c N",
        "env A=1 sh -c X",
        "sudo -u app bash -c X",
        "docker exec app sh -c X",
        "${SHELL} -c X",
        "${SH:-dash} -c X",
        "python3.12 -u -c X",
        "uv run python -W ignore -cX",
        "node -r a/b -e X",
        "node --eval=X",
        "node -pe X",
        "perl -MFile::Temp -ne X",
        "ruby -e a -e X",
        "php -r X",
        "deno eval --quiet X",
        "pwsh -noprofile -Command a X",
        "ssh -p 22 host cat X",
        "ssh host -- X",
        "ssh -o X",
        "timeout 5 ssh host X",
        "ionice awk X",
        "uv run awk X",
        "su app -c X",
        "env -S X",
        "awk -F , X",
        "sed -n X",
        "sed -e a -e X",
        "watch -n 1 ls X",
    ] {
        assert_flaw_in_last_word(words, Code::ShellInjection);
    }
    let entry = json!({ "parameters": { "x": {} }, "command": ["ls"], "env": { "LD_PRELOAD": "{{ x }}" } });
    assert_flaw(entry, Code::ShellInjection, "/env/LD_PRELOAD");
}

#[test]
fn a_parameter_beside_code_is_not() {
    for words in [
        "sh -c echo _ X",
        "bash -eu run.sh -c X",
        "python -c print X",
        "python -m pytest -c X",
        "python run.py -c X",
        "node app.js -e X",
        "grep -c X",
        "grep ssh a X",
        "ssh -p N X uptime",
        "awk -v a=X print X",
        "awk -f prog X",
        "sed -n 1,Np X",
        "sed -e p X",
        "env A=X ls X",
        "timeout N ls X",
        "flock X cat",
        "npm run watch X",
        "sudo -u X ls",
        "sudo -n ls X",
    ] {
        assert_eq!(declared(&command(words)).1, [], "{words}");
    }
}

#[test]
fn a_parameter_chooses_neither_the_program_nor_any_option() {
    for words in ["X", "./bin/X", "env A=1 X", "nice timeout 5 X", "ionice X", "strace -f -- X", "ls --X"] {
        assert_flaw_in_last_word(words, Code::InvalidTemplate);
    }
    let entry = json!({ "parameters": { "x": {} }, "command": ["ls"], "cwd": "{{ x }}" });
    assert_flaw(entry, Code::InvalidTemplate, "/cwd");
}

#[test]
fn a_parameter_chooses_neither_the_origin_nor_a_name() {
    for url in [
        "{{ x }}",
        "{{ x }}://a/",
        "https://{{ x }}.example/",
        "https://a{{ x }}",
        "https://a:{{ x }}/",
        "${BASE}{{ x }}",
    ] {
        assert_flaw(request(json!({ "url": url })), Code::InvalidTemplate, "/http/url");
    }
    for url in ["a.example/x", "ftp://a.example/", "https:///{{ x }}"] {
        assert_flaw(request(json!({ "url": url })), Code::InvalidValue, "/http/url");
    }
    for (key, name) in
        [("headers", "{{ x }}"), ("headers", "Host"), ("query", "{{ x }}"), ("body", "{{ x }}")]
    {
        let http = json!({ "url": "${BASE}/{{ x }}", key: { name: "{{ x }}" } });
        assert_flaw(request(http), Code::InvalidTemplate, &format!("/http/{key}/{name}"));
    }
    assert_flaw(request(json!({ "url": "${BASE}", "pick": "data.id" })), Code::InvalidValue, "/http/pick");
}

#[test]
fn a_variable_without_a_default_is_required_once() {
    let entry = json!({ "command": ["${A}", "${A}${B:-b}", "$${C}"], "env": { "E": "${D}" } });
    assert_eq!(crate::engine::ext::source::required_variables(declared(&entry).0.unwrap()), ["A", "D"]);
}

#[test]
fn an_option_that_could_be_left_dangling_is_flagged() {
    let parameters = json!({ "n": { "optional": true }, "d": { "default": 1 } });
    let with = |command| linted(json!({ "parameters": parameters, "command": command }));
    assert_eq!(places(&with(json!(["head", "-n", "{{ n }}"]))), [(Code::InvalidTemplate, "/command/2")]);
    let fine = json!([
        "head",
        ["-n", "{{ n }}"],
        "-v",
        ["{{ n }}"],
        "-v",
        "--n={{ n }}",
        "-n",
        "{{ d }}",
        "--",
        "{{ n }}"
    ]);
    assert_eq!(with(fine), []);
}

#[test]
fn what_has_no_effect_on_a_request_is_flagged() {
    let flaws = linted(json!({
        "parameters": { "id": { "optional": true }, "note": { "minimum": 1 } },
        "http": { "method": "POST", "url": "https://a.example/{{ id }}", "retries": 3 },
    }));
    let expected = [
        (Code::NoEffect, "/parameters/note/minimum"),
        (Code::InvalidTemplate, "/http/url"),
        (Code::NoEffect, "/http/retries"),
        (Code::UnusedParameter, "/parameters/note"),
    ];
    assert_eq!(places(&flaws), expected);
    assert_eq!(linted(request(json!({ "method": "PUT", "url": "${BASE}", "body": "{{ . }}" }))), []);
}

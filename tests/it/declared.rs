//! Mistakes in a declared tool, as loading and `check` report them.

mod changes;
mod commands;
mod lints;
mod numbers;
mod paths;
#[cfg(feature = "http")]
mod replies;
#[cfg(feature = "http")]
mod requests;
#[cfg(feature = "http")]
mod service;
mod splices;
#[cfg(feature = "http")]
mod styles;
#[cfg(all(feature = "files", feature = "http"))]
mod uploads;

use serde_json::Value;

use crate::support::Sandbox;

/// With one tool, `t`, that has these keys.
fn declaring(keys: &str) -> Sandbox {
    Sandbox::configured(&format!("tools:\n  t: {{ description: T., {keys} }}\n"), "")
}

/// Each diagnostic as `severity code: help`, but for what providers make of the schema.
fn found(keys: &str) -> Vec<String> {
    let report = declaring(keys).run(&["check", "--format", "json"]).json();
    let brief = |found: &Value| {
        let [severity, code, help] = ["severity", "code", "help"].map(|key| found[key].as_str().unwrap());
        (code != "provider-refusal").then(|| format!("{severity} {code}: {help}"))
    };
    report["diagnostics"].as_array().unwrap().iter().filter_map(brief).collect()
}

/// Asserts that there is one diagnostic, which starts with `kind` and whose help holds `help`.
#[track_caller]
fn assert_found(keys: &str, kind: &str, help: &str) {
    let found = found(keys);
    assert!(matches!(&found[..], [one] if one.starts_with(kind) && one.contains(help)), "{keys}: {found:?}");
}

#[track_caller]
fn assert_clean(keys: &str) {
    assert_eq!(found(keys), [""; 0], "{keys}");
}

/// The outcome of one call of `t`.
#[track_caller]
fn outcome(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&["call", "t", arguments, "--json"]).json()
}

fn with_property(schema: &str) -> String {
    format!("input_schema: {{ type: object, properties: {{ n: {schema} }} }}, command: [cat]")
}

#[test]
fn a_refused_default_that_would_be_used_stops_the_load_and_is_reported_once() {
    let schema = "{ type: integer, default: 50, maximum: 10 }";
    for keys in [
        format!("parameters: {{ n: {schema} }}, command: [cat]"),
        format!("parameters: {{ a: {{ items: {{ properties: {{ n: {schema} }} }} }} }}, command: [cat]"),
        with_property(schema).replace("[cat]", "[echo, '{{ n }}', '{{ n }}']"),
    ] {
        assert_eq!(found(&keys), ["error invalid-default: change it, or the schema"], "{keys}");
        let run = declaring(&keys).run(&["call", "t", "{}"]).says("invalid-default");
        assert!(run.code != 0 && !run.stdout.contains("50"), "{keys}");
    }
    declaring(&with_property(schema)).run(&["list"]).exits(0);
}

#[test]
fn a_slip_in_a_schema_is_warned_of_with_the_nearest_name() {
    for (schema, code, meant) in [
        ("{ type: integer, maximun: 3 }", "unknown-key", "maximum"),
        ("{ type: string, min_length: 3 }", "unknown-key", "minLength"),
        ("{ type: object, properties: { a: {} }, requird: [a] }", "unknown-key", "required"),
        ("{ type: object, properties: { city: {} }, required: [ciyt] }", "invalid-schema", "city"),
        ("{ type: array, items: { type: string, format: emial } }", "no-effect", "email"),
    ] {
        assert_eq!(found(&with_property(schema)), [format!("warning {code}: did you mean `{meant}`?")]);
    }
    let annotated = "{ type: integer, format: int32, x-type: a, example: 1, unit: cm, nullable: true }";
    assert_eq!(found(&with_property(annotated)), [""; 0]);
}

#[test]
fn a_variable_that_stays_literal_is_warned_of() {
    for key in ["default", "description"] {
        let found = found(&with_property(&format!("{{ type: string, {key}: '${{HOME}}' }}")));
        assert!(matches!(&found[..], [one] if one.starts_with("warning no-effect")), "{found:?}");
    }
}

#[test]
fn a_range_that_no_value_fits_is_an_error() {
    for keys in [
        with_property("{ type: integer, minimum: 5, maximum: 1 }"),
        with_property("{ type: number, exclusiveMinimum: 1, maximum: 1 }"),
        "parameters: { n: { minLength: 3, maxLength: 2 } }, command: [cat]".into(),
    ] {
        assert_eq!(found(&keys), ["error invalid-schema: swap them, or change one"], "{keys}");
    }
}

#[test]
fn a_whole_command_line_is_no_program_unless_it_is_a_path() {
    assert!(
        found("command: ['git log --oneline']")[0].starts_with("error invalid-value: write each argument")
    );
    let sandbox = declaring("command: ['./my tools/run']");
    sandbox.write("my tools/run", "").run(&["check", "--deny-warnings"]).exits(0);
}

#[tokio::test]
async fn a_bare_program_is_required_unless_the_tool_has_a_path_of_its_own() {
    for (keys, is_offered) in [
        ("command: [no-such-program]", false),
        ("command: [no-such-program], env: { PATH: /opt/bin }", true),
        ("command: [./no-such-program]", true),
    ] {
        let sandbox = declaring(keys);
        let rack = toolrack::Rack::builder().config_dir(sandbox.dir().join("conf")).build().await.unwrap();
        let session = rack.session().open().await.unwrap();
        assert_eq!(crate::support::offered(&session).contains(&"t".to_owned()), is_offered, "{keys}");
    }
}

#[cfg(unix)]
#[test]
fn a_template_and_the_check_of_arguments_agree_on_which_objects_take_any_key() {
    let echoing = |schema: &str| with_property(schema).replace("[cat]", "[echo, 'k={{ n.k }}']");
    for open in ["{ type: object, properties: {} }", "{ properties: { a: {} }, unevaluatedProperties: true }"]
    {
        let run = declaring(&echoing(open)).run(&["call", "t", r#"{"n":{"k":"v"}}"#]).exits(0);
        assert_eq!(run.stdout.trim(), "k=v", "{open}");
    }
    for closed in ["{ properties: { a: {} } }", "{ type: object, additionalProperties: false }"] {
        declaring(&echoing(closed)).run(&["list"]).says("the tool has no parameter `n.k`");
        declaring(&with_property(closed))
            .run(&["call", "t", r#"{"n":{"k":"v"}}"#])
            .says("`n.k`: unknown key");
    }
}

#[cfg(unix)]
#[test]
fn a_nullable_parameter_that_is_sent_null_gets_null() {
    let tool = declaring(&with_property("{ type: string, pattern: a, nullable: true }"));
    assert_eq!(tool.run(&["call", "t", r#"{"n":null}"#]).exits(0).stdout.trim(), r#"{"n":null}"#);
}

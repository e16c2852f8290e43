use std::sync::Arc;

use serde_json::{Value, json};

use super::{city, tool};
use crate::engine::schema::Dialect;
use crate::engine::tool::Definition;
use crate::engine::wire::Format;

fn defined(format: Format, dialect: Dialect, tool: Definition) -> Value {
    format.definitions(dialect, &[tool]).0.remove(0)
}

#[test]
fn each_format_wraps_a_tool_in_its_own_way() {
    let name = "look";
    let text = "Does it.";
    let schema = city();
    let expected = [
        json!({ "type": "function", "function": { "name": name, "description": text, "parameters": schema } }),
        json!({ "type": "function", "name": name, "description": text, "parameters": schema, "strict": false }),
        json!({ "name": name, "description": text, "input_schema": schema }),
        json!({ "functionDeclarations": [{ "name": name, "description": text, "parametersJsonSchema": schema }] }),
        json!({ "name": name, "description": text, "inputSchema": schema, "annotations": { "readOnlyHint": false, "destructiveHint": true } }),
    ];
    for (format, expected) in Format::ALL.iter().zip(expected) {
        assert_eq!(format.definitions(Dialect::Plain, &[tool(name, city())]), (vec![expected], vec![]));
    }
}

#[test]
fn no_tools_give_an_empty_array() {
    for format in Format::ALL {
        assert_eq!(format.definitions(Dialect::Plain, &[]), (vec![], vec![]));
    }
}

#[test]
fn only_a_tool_that_can_be_strict_is_marked_so() {
    let tools =
        [tool("look", city()), tool("tag", json!({ "type": "object", "additionalProperties": true }))];
    let flags = [
        (Format::OpenAi, "/function/strict"),
        (Format::OpenAiResponses, "/strict"),
        (Format::Anthropic, "/strict"),
    ];
    for (format, flag) in flags {
        let (entries, notices) = format.definitions(Dialect::Strict, &tools);
        let strict: Vec<_> = entries.iter().map(|entry| entry.pointer(flag) == Some(&json!(true))).collect();
        assert_eq!(strict, [true, false]);
        assert_eq!(notices.len(), 1);
        assert!(notices[0].to_string().starts_with("tool `tag`: strict mode is off: the arguments object"));
    }
}

#[test]
fn gemini_gets_the_plain_dialect_for_strict_with_a_notice() {
    let (entries, notices) = Format::Gemini.definitions(Dialect::Strict, &[tool("look", city())]);
    assert_eq!(entries, [defined(Format::Gemini, Dialect::Plain, tool("look", city()))]);
    assert!(notices[0].message().contains("no strict mode"));
}

#[test]
fn more_tools_than_a_provider_takes_are_all_defined_with_a_notice() {
    for (format, cap) in [(Format::OpenAi, 128), (Format::Gemini, 512)] {
        let tools = vec![tool("look", city()); cap + 1];
        assert_eq!(format.definitions(Dialect::Plain, &tools[..cap]).1, []);
        let (entries, notices) = format.definitions(Dialect::Plain, &tools);
        assert_eq!(json!(entries).to_string().matches("look").count(), cap + 1);
        assert_eq!(notices[0].tool(), None);
        assert!(notices[0].message().contains(&format!("at most {cap}")));
    }
}

#[test]
fn mcp_shows_read_only_and_an_output_schema_that_is_an_object() {
    let returning = |schema| {
        let tool =
            Definition { output_schema: Some(Arc::new(schema)), read_only: true, ..tool("look", city()) };
        defined(Format::Mcp, Dialect::Strict, tool)
    };
    assert_eq!(
        returning(city())["annotations"],
        json!({ "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true })
    );
    assert_eq!(returning(city())["outputSchema"], city());
    assert_eq!(returning(json!({ "type": "integer" })).get("outputSchema"), None);
}

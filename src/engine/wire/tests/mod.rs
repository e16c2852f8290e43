mod calls;
mod definitions;
mod messages;
mod sdk;

use std::sync::Arc;

use serde_json::{Value, json};

use super::Format;
use crate::engine::tool::{CallId, Definition, Error, ErrorKind, Outcome, Output, Ran};

fn tool(name: &str, input_schema: Value) -> Definition {
    Definition {
        is_repaired: true,
        name: name.into(),
        description: "Does it.".into(),
        input_schema: Arc::new(input_schema),
        author: crate::engine::schema::Author::Other,
        output_schema: None,
        read_only: false,
        hints: Arc::default(),
    }
}

fn city() -> Value {
    json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] })
}

fn done(id: &str, output: impl Into<Output>) -> Outcome {
    Outcome { id: CallId::Text(id.into()), ..Outcome::ok("look".into(), output.into()) }
}

fn refused(id: &str, kind: ErrorKind) -> Outcome {
    Outcome { id: CallId::Text(id.into()), ..Outcome::failed("look".into(), Ran::No, Error::of(kind, "no")) }
}

#[test]
fn format_names_round_trip_and_a_wrong_one_lists_them() {
    for format in Format::ALL {
        assert_eq!(format.to_string().parse(), Ok(*format));
    }
    assert_eq!(
        "claude".parse::<Format>().unwrap_err().to_string(),
        "unknown format `claude`; use one of: openai, openai-responses, anthropic, gemini, mcp"
    );
}

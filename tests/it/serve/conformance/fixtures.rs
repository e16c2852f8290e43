//! The tools that the suite's scenarios call, by these names.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use toolrack::{Context, Error, Output, Progress, Question, Rack, Result, State, Tool, tool};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

/// The rack that serves these tools, and the folder of its configuration.
#[derive(Clone)]
pub(super) struct Own {
    pub(super) rack: Rack,
    pub(super) folder: PathBuf,
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(50)).await;
}

async fn fill_in(ctx: &Context, name: &str, fields: Value) -> Result<String> {
    let form = json!({ "type": "object", "properties": fields });
    ctx.ask(Question::new("Please fill this in.").with_form(form).with_name(name)).await
}

/// Returns a text.
#[tool(read_only)]
async fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[tool(read_only)]
async fn test_image_content() -> Output {
    Output::image("image/png", PNG)
}

/// Returns a sound.
#[tool(read_only)]
async fn test_audio_content() -> Output {
    Output::audio("audio/wav", b"RIFF\x04\0\0\0WAVE")
}

/// Returns a resource.
#[tool(read_only)]
async fn test_embedded_resource() -> Output {
    Output::text("").with_resource(
        "test://embedded-resource",
        "text/plain",
        "This is an embedded resource content.",
    )
}

/// Returns a text, an image and a resource.
#[tool(read_only)]
async fn test_multiple_content_types() -> Output {
    let output = Output::text("Multiple content types test:").with_image("image/png", PNG);
    output.with_resource(
        "test://mixed-content-resource",
        "application/json",
        r#"{"test":"data","value":123}"#,
    )
}

/// Fails.
#[tool(read_only)]
async fn test_error_handling() -> Result<()> {
    Err(Error::new("This tool intentionally returns an error for testing"))
}

/// Reports its progress.
#[tool(read_only)]
async fn test_tool_with_progress(ctx: &Context) -> &'static str {
    for done in [0, 50, 100] {
        ctx.progress(Progress::new("Working").with_steps(done, 100));
        pause().await;
    }
    "Done."
}

/// Logs three times.
#[tool(read_only)]
async fn test_tool_with_logging(ctx: &Context) -> &'static str {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        ctx.warn(message);
        pause().await;
    }
    "Done."
}

/// Logs, which a client that has not asked for it must not hear.
#[tool(read_only)]
async fn test_logging_tool(ctx: &Context) -> &'static str {
    test_tool_with_logging(ctx).await
}

/// Takes long enough for a client to lose its stream.
#[tool(read_only)]
async fn test_reconnection() -> &'static str {
    pause().await;
    "Reconnection test completed successfully."
}

/// Changes the list of tools, as an edit of the configuration does.
#[tool]
async fn test_trigger_tool_change(own: State<Own>) -> Result<()> {
    // By turns, since the suite calls it more than once.
    let tools = match own.rack.toolset_of("added") {
        None => "tools: { added: { description: Is new., command: ['true'] } }",
        Some(_) => "tools: {}",
    };
    std::fs::write(own.folder.join("tools.yaml"), tools)?;
    Ok(own.rack.reload().await?)
}

/// Asks for a user's name and address.
#[tool(read_only)]
async fn test_elicitation(message: String, ctx: &Context) -> Result<String> {
    let fields = json!({ "username": { "type": "string" }, "email": { "type": "string" } });
    let form = json!({ "type": "object", "properties": fields, "required": ["username", "email"] });
    ctx.ask(Question::new(message).with_form(form)).await
}

/// Asks with a default for each type.
#[tool(read_only)]
async fn test_elicitation_sep1034_defaults(ctx: &Context) -> Result<String> {
    let fields = json!({
        "name": { "type": "string", "default": "John Doe" },
        "age": { "type": "integer", "default": 30 },
        "score": { "type": "number", "default": 95.5 },
        "status": { "type": "string", "enum": ["active", "inactive", "pending"], "default": "active" },
        "verified": { "type": "boolean", "default": true },
    });
    fill_in(ctx, "defaults", fields).await
}

/// Asks with each kind of choice.
#[tool(read_only)]
async fn test_elicitation_sep1330_enums(ctx: &Context) -> Result<String> {
    let untitled = json!({ "type": "string", "enum": ["option1", "option2", "option3"] });
    let titled = json!([{ "const": "value1", "title": "First" }, { "const": "value2", "title": "Second" }]);
    let fields = json!({
        "untitledSingle": untitled,
        "titledSingle": { "type": "string", "oneOf": titled },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"] },
        "untitledMulti": { "type": "array", "items": untitled },
        "titledMulti": { "type": "array", "items": { "anyOf": titled } },
    });
    fill_in(ctx, "choices", fields).await
}

/// Asks, which must not become a request on the stream.
#[tool(read_only)]
async fn test_streaming_elicitation(ctx: &Context) -> Result<String> {
    ctx.ask("Go on?").await
}

/// Asks for a name.
#[tool(read_only)]
async fn test_input_required_result_elicitation(ctx: &Context) -> Result<String> {
    fill_in(ctx, "user_name", json!({ "name": { "type": "string" } })).await
}

/// Asks for a confirmation.
#[tool(read_only)]
async fn test_input_required_result_request_state(ctx: &Context) -> Result<&'static str> {
    fill_in(ctx, "confirm", json!({ "ok": { "type": "boolean" } })).await.map(|_| "state-ok")
}

/// Asks, and is then sent a state that is not its own.
#[tool(read_only)]
async fn test_input_required_result_tampered_state(ctx: &Context) -> Result<&'static str> {
    test_input_required_result_request_state(ctx).await
}

/// Asks twice.
#[tool(read_only)]
async fn test_input_required_result_multi_round(ctx: &Context) -> Result<String> {
    let name = fill_in(ctx, "step1", json!({ "name": { "type": "string" } })).await?;
    Ok(name + &fill_in(ctx, "step2", json!({ "color": { "type": "string" } })).await?)
}

toolrack::registry!(pub(super) Tools);

/// The tools whose scenarios are about keywords that someone wrote out.
pub(super) fn with_written_schemas() -> [Tool; 2] {
    let text = json!({ "type": "string" });
    let rich = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "address": { "$anchor": "addressDef", "type": "object", "properties": { "street": text, "city": text } } },
        "properties": {
            "name": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
            "phone": text,
            "email": text,
        },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false,
    });
    let mirrored = json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
    [("json_schema_2020_12_tool", rich), ("test_custom_header", mirrored)].map(|(name, schema)| {
        Tool::new(name, "Gives its arguments back.", schema, async |arguments, _| Ok(arguments))
    })
}

//! Reads an item of `tools/list`.

use rmcp::model::Icon;
use serde::Deserialize;
use serde_json::{Value, json};

use super::as_written;
use crate::engine::ext::Hints;
use crate::engine::ext::source::{Listed, Need};
use crate::sys::text::show::excerpt;

/// Makes do with whatever `tool` has but a name.
pub(super) fn read(tool: &Value) -> Option<Listed> {
    let name = tool["name"].as_str()?;
    let schema = |key: &str| Some(tool[key].clone()).filter(|schema| !schema.is_null());
    let stock = || format!("Calls `{}`, which has no description.", excerpt(name));
    Some(Listed {
        name: name.to_owned(),
        description: text(&tool["description"]).or_else(|| text(&tool["title"])).unwrap_or_else(stock),
        input_schema: schema("inputSchema").unwrap_or_else(|| json!({ "type": "object" })),
        output_schema: schema("outputSchema").filter(Value::is_object),
        read_only_hint: tool["annotations"]["readOnlyHint"] == true,
        hints: Some(hints(tool)),
        needs: need(tool),
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn hints(tool: &Value) -> Hints {
    let annotations = &tool["annotations"];
    // A client would refuse a whole listing over one malformed icon.
    let icons =
        tool["icons"].as_array().into_iter().flatten().filter_map(|icon| Icon::deserialize(icon).ok());
    Hints {
        title: text(&tool["title"]).or_else(|| text(&annotations["title"])),
        icons: icons.map(|icon| json!(icon)).collect(),
        destructive: annotations["destructiveHint"].as_bool(),
        idempotent: annotations["idempotentHint"].as_bool(),
        open_world: annotations["openWorldHint"].as_bool(),
    }
}

fn need(tool: &Value) -> Option<Need> {
    let audiences = tool["_meta"]["ui"]["visibility"].as_array();
    if audiences.is_some_and(|audiences| !audiences.contains(&"model".into())) {
        return Some(Need::App);
    }
    (tool["_meta"][as_written::EXECUTION]["taskSupport"] == "required").then_some(Need::Tasks)
}

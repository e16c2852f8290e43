//! The tools as a client is shown them.

use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::{Dialect, Format, Session};

#[derive(PartialEq)]
pub(super) struct Listing {
    /// The tools, sorted by name.
    pub(super) tools: Vec<Tool>,
    /// The tools whose arguments a client repeats in headers, by which a proxy may route.
    mirroring: Vec<String>,
    /// Whether the only tools are the engine's own, such as `read_output`.
    pub(super) offers_nothing: bool,
}

impl Listing {
    pub(super) fn of(session: &Session, dialect: Option<Dialect>) -> Self {
        let (definitions, catalog) = session.current_tools();
        let (shown, _) = Format::Mcp.definitions(dialect.unwrap_or(Dialect::Plain), &definitions);
        let tools = definitions.iter().zip(shown).filter_map(|(definition, mut shown)| {
            let entry = catalog.tool(definition.name())?;
            // Someone chose each keyword of a schema that was written out, and MCP can carry them all.
            if dialect.is_none() && !entry.is_compiled() && !entry.is_meta() {
                shown["inputSchema"] = definition.input_schema().clone();
                shown["inputSchema"]["type"] = "object".into();
                shown["inputSchema"]["properties"] = properties_as_objects(definition.input_schema());
            }
            serde_json::from_value(shown).ok()
        });
        let tools: Vec<Tool> = tools.collect();
        let mirrors = |tool: &&Tool| json!(*tool.input_schema).to_string().contains(r#""x-mcp-header""#);
        let mirroring = tools.iter().filter(mirrors).map(|tool| tool.name.to_string()).collect();
        Self { tools, mirroring, offers_nothing: session.offers_nothing() }
    }

    pub(super) fn mirrors_arguments(&self, name: &str) -> bool {
        self.mirroring.iter().any(|tool| tool == name)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.tools.binary_search_by(|tool| (*tool.name).cmp(name)).ok()?)
    }
}

/// MCP wants each parameter's schema to be an object, and the TypeScript client refuses a whole listing over
/// one that is `true` or `false`.
fn properties_as_objects(schema: &Value) -> Value {
    let as_object = |property: &Value| match property {
        Value::Bool(true) => json!({}),
        Value::Bool(false) => json!({ "not": {} }),
        other => other.clone(),
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, property)| (name.clone(), as_object(property))).collect()
}

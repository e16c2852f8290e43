//! Writes one document in each version of OpenAPI, and in each syntax.

use serde_json::{Value, json};

use super::with;

#[derive(Clone, Copy, Debug)]
pub(super) struct Form {
    pub(super) version: &'static str,
    pub(super) is_yaml: bool,
}

impl Form {
    pub(super) const USUAL: Self = Self { version: "3.0.3", is_yaml: false };

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let versions = ["2.0", "3.0.3", "3.1.0"].into_iter();
        versions.flat_map(|version| [false, true].map(|is_yaml| Self { version, is_yaml }))
    }

    /// The forms that have what version 2.0 lacks, such as unions and styles.
    pub(super) fn of_version_3() -> impl Iterator<Item = Self> {
        Self::all().filter(|form| !form.is_swagger())
    }

    pub(super) fn is_swagger(self) -> bool {
        self.version == "2.0"
    }

    /// Takes the one of three spellings that this version has.
    pub(super) fn pick<T>(self, in_2_0: T, in_3_0: T, in_3_1: T) -> T {
        match self.version {
            "2.0" => in_2_0,
            "3.0.3" => in_3_0,
            _ => in_3_1,
        }
    }

    pub(super) fn file(self) -> &'static str {
        if self.is_yaml { "api.yaml" } else { "api.json" }
    }

    pub(super) fn document(self, host: &str, paths: Value, types: Value) -> Value {
        let head = if self.is_swagger() {
            json!({ "swagger": "2.0", "host": host, "schemes": ["http"], "definitions": types })
        } else {
            json!({ "openapi": self.version, "servers": [{ "url": format!("http://{host}") }], "components": { "schemas": types } })
        };
        with(head, json!({ "info": { "title": "Pets", "version": "1" }, "paths": paths }))
    }

    pub(super) fn parameter(self, name: &str, place: &str, schema: Value) -> Value {
        let head = json!({ "name": name, "in": place, "required": place == "path" });
        with(head, if self.is_swagger() { schema } else { json!({ "schema": schema }) })
    }

    /// The operation `op`, with these parameters and a body that it requires.
    pub(super) fn operation(self, parameters: &[Value], media_type: &str, schema: Value) -> Value {
        if self.is_swagger() {
            let body = json!({ "name": "payload", "in": "body", "required": true, "schema": schema });
            let parameters = [parameters, &[body]].concat();
            return json!({ "operationId": "op", "consumes": [media_type], "parameters": parameters });
        }
        let body = json!({ "required": true, "content": { media_type: { "schema": schema } } });
        json!({ "operationId": "op", "parameters": parameters, "requestBody": body })
    }

    pub(super) fn posting(self, media_type: &str, schema: Value) -> Value {
        json!({ "/x": { "post": self.operation(&[], media_type, schema) } })
    }

    /// Writes a document, or a file that one refers to.
    pub(super) fn text(self, value: &Value) -> String {
        let text = if self.is_yaml { yaml(value, "") } else { format!("{value:#}") };
        if self.is_swagger() { text.replace("#/components/schemas/", "#/definitions/") } else { text }
    }
}

/// Writes blocks, and leaves the quotes off what a person would write bare, such as `200` and `2.0`.
fn yaml(value: &Value, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    let is_bare = |text: &str| text.starts_with(['/', '$']) || text.chars().all(char::is_alphanumeric);
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let key = |key: &String| if is_bare(key) { key.clone() } else { json!(key).to_string() };
            fields
                .iter()
                .map(|(name, field)| format!("\n{indent}{}:{}", key(name), yaml(field, &deeper)))
                .collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("\n{indent}-{}", yaml(item, &deeper))).collect()
        }
        Value::String(text) if text == "2.0" => format!(" {text}"),
        _ => format!(" {value}"),
    }
}

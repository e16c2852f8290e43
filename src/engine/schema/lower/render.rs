//! Writes a [`Shape`] out with the keywords of one [`Target`].

use serde_json::{Map, Value, json};

use super::keywords::{self, Target};
use super::read::Simplified;
use super::shape::{Others, Shape, sentences};
use crate::engine::schema::{JsonType, Types};

type Schema = Map<String, Value>;

pub(super) struct Rendered {
    pub(super) schema: Value,
    pub(super) notices: Vec<String>,
    /// The first optional property for which null may mean something else than leaving it out.
    pub(super) meaningful_null: Option<String>,
}

/// Writes the root, which every provider wants as one object with `properties`.
pub(super) fn root(
    Simplified { root, definitions, mut notices, .. }: Simplified,
    target: Target,
) -> Rendered {
    let mut shape = root.collapsed();
    if !shape.may_be_object() {
        notices.push("the schema accepts no object, so no call can pass; put the value in a property".into());
    }
    let is_open = matches!(shape.others, Others::Allowed(_));
    if shape.properties.is_empty() && shape.required.is_empty() && !is_open {
        let others = if target.is_strict() { Others::Refused } else { Others::Unstated };
        shape = Shape { others, ..Shape::default() };
    }
    let shape = Shape { types: Some(Types::OBJECT), values: None, default: None, ..shape };

    let mut writer = Writer { target, notices, meaningful_null: None };
    let mut schema = writer.schema(&shape, false);
    schema.entry("properties").or_insert_with(|| json!({}));
    if !definitions.is_empty() {
        let written = definitions.iter().map(|(name, shape)| (name.clone(), writer.value(shape)));
        schema.insert("$defs".into(), written.collect());
    }
    Rendered { schema: schema.into(), notices: writer.notices, meaningful_null: writer.meaningful_null }
}

struct Writer {
    target: Target,
    notices: Vec<String>,
    meaningful_null: Option<String>,
}

impl Writer {
    fn value(&mut self, shape: &Shape) -> Value {
        self.schema(shape, self.is_nullable(shape)).into()
    }

    /// A shape that lacks a type admits null by oversight, not by intent.
    fn is_nullable(&self, shape: &Shape) -> bool {
        shape.null && self.assumed_types(shape).is_none()
    }

    /// Authors often leave out a type that the other keywords make plain, and providers insist on a type.
    fn assumed_types(&self, shape: &Shape) -> Option<Types> {
        if shape.types.is_some() || self.target == Target::Output {
            None
        } else if shape.describes_object() {
            Some(Types::OBJECT)
        } else {
            shape.items.is_some().then_some(Types::ARRAY)
        }
    }

    /// `null` overrides `shape.null`, since what null means for a property depends on the target.
    fn schema(&mut self, shape: &Shape, null: bool) -> Schema {
        let mut words = vec![shape.words()];
        let mut alternatives = self.alternatives(shape, &mut words);
        let is_any = alternatives.is_empty() && !shape.is_at_most_null();
        if null && !is_any {
            self.add_null(&mut alternatives);
        }
        let mut body = match alternatives.as_mut_slice() {
            [] => self.limits(shape, None, &mut words),
            [only] => std::mem::take(only),
            _ => entry("anyOf", alternatives),
        };
        if let Some(default) = &shape.default {
            self.keyword(&mut body, "default", default, &mut words);
        }
        describe(body, sentences(&words))
    }

    /// One schema for each type or alternative, null apart. There is none for a value of any type.
    fn alternatives(&mut self, shape: &Shape, words: &mut Vec<String>) -> Vec<Schema> {
        if let Some(name) = &shape.reference {
            return vec![entry("$ref", format!("#/$defs/{name}"))];
        }
        if !shape.any_of.is_empty() {
            return shape.any_of.iter().map(|one| self.schema(one, false)).collect();
        }
        let types = match shape.types.or(self.assumed_types(shape)) {
            Some(types) => types,
            // To llama.cpp, an empty schema means an object.
            None if self.target == Target::Local => Types::NOT_NULL,
            None => Types::NONE,
        };
        types.names().map(|kind| self.typed(shape, kind, words)).collect()
    }

    fn add_null(&self, alternatives: &mut Vec<Schema>) {
        if let (Target::OpenAiStrict, [only]) = (self.target, alternatives.as_mut_slice())
            && let Some(kind) = only.get_mut("type")
        {
            *kind = json!([kind.take(), "null"]);
            if let Some(Value::Array(values)) = only.get_mut("enum") {
                values.push(Value::Null);
            }
        } else {
            alternatives.push(entry("type", "null"));
        }
    }

    fn typed(&mut self, shape: &Shape, kind: JsonType, words: &mut Vec<String>) -> Schema {
        let mut schema = entry("type", kind.name());
        if let Some(values) = &shape.values {
            let values: Value = values.iter().filter(|value| kind.holds(value)).cloned().collect();
            // Gemini lists only strings and numbers.
            if matches!(kind, JsonType::String | JsonType::Integer | JsonType::Number) {
                schema.insert("enum".into(), values);
            } else {
                words.push(format!("One of {values}."));
            }
        }
        match (kind, &shape.items) {
            (JsonType::Object, _) => {
                let is_impossible = |name: &&String| shape.property(name).is_some_and(Shape::is_never);
                let impossible = shape.required.iter().find(is_impossible);
                words.extend(impossible.map(|name| format!("Needs `{name}`, which takes no value.")));
                self.object(shape, &mut schema);
            }
            (JsonType::Array, Some(items)) if !items.is_any() || !items.notes.is_empty() => {
                words.extend(items.is_never().then(|| "Must be empty.".to_owned()));
                schema.insert("items".into(), self.value(items));
            }
            // OpenAI refuses an array without `items`, but llama.cpp would read this as an array of objects.
            (JsonType::Array, items) if self.target != Target::Local => {
                schema
                    .insert("items".into(), items.as_ref().map_or_else(|| json!({}), |any| self.value(any)));
            }
            _ => {}
        }
        schema.extend(self.limits(shape, Some(kind), words));
        schema
    }

    fn object(&mut self, shape: &Shape, schema: &mut Schema) {
        let any = Shape::any();
        // Gemini refuses a required name that is not a property.
        let unlisted = shape.required.iter().filter(|name| shape.property(name).is_none());
        let listed = shape.properties.iter().map(|(name, property)| (name, property));
        let mut properties = Schema::new();
        let mut required = Vec::new();
        for (name, property) in listed.chain(unlisted.map(|name| (name, &any))) {
            let property = if property.partial && self.target == Target::Output { &any } else { property };
            if property.is_never() {
                self.notices.push(format!("property `{name}` accepts no value, and is not shown"));
                continue;
            }
            let is_required = shape.required.contains(name);
            if !is_required && property.null && property.null_differs {
                self.meaningful_null.get_or_insert_with(|| name.clone());
            }
            properties.insert(name.clone(), self.property(property, is_required));
            if is_required || self.target == Target::OpenAiStrict {
                required.push(name.as_str());
            }
        }
        // An object that lists nothing is free-form, and closing it would leave only `{}`.
        let closed = shape.others == Others::Refused || (self.target.is_strict() && !properties.is_empty());
        if closed || !properties.is_empty() {
            schema.insert("properties".into(), properties.into());
        }
        if !required.is_empty() || (closed && self.target == Target::OpenAiStrict) {
            schema.insert("required".into(), required.into());
        }
        let others = match &shape.others {
            Others::Allowed(others) if others.is_any() && others.notes.is_empty() => true.into(),
            Others::Allowed(others) => self.value(others),
            _ if closed => false.into(),
            _ => return,
        };
        schema.insert("additionalProperties".into(), others);
    }

    fn property(&mut self, shape: &Shape, is_required: bool) -> Value {
        let null = match self.target {
            _ if is_required => self.is_nullable(shape),
            Target::Output => shape.null,
            // Its one value says what leaving it out would, and a server may need it as a union's tag.
            Target::OpenAiStrict if shape.is_only_default() => self.is_nullable(shape),
            // Every key must be sent, so null is how the model leaves one out.
            Target::OpenAiStrict => true,
            _ if shape.null_differs => self.is_nullable(shape),
            // Leaving the key out says the same, and some gateways drop a tool over a nullable parameter.
            _ => shape.is_at_most_null(),
        };
        let schema = self.schema(shape, null);
        if schema.is_empty() { json!({ "description": "Any JSON value." }) } else { schema.into() }
    }

    /// The limits that bear on `kind`, or all limits for a value of any type.
    fn limits(&self, shape: &Shape, kind: Option<JsonType>, words: &mut Vec<String>) -> Schema {
        let mut schema = Schema::new();
        for (keyword, value) in &shape.limits {
            let subject = keywords::subject(keyword);
            if kind.is_none_or(|kind| subject.is_some_and(|subject| subject.has(kind.types()))) {
                self.keyword(&mut schema, keyword, value, words);
            } else if kind == Some(JsonType::String)
                && subject == Some(Types::NUMBER)
                && self.target != Target::Output
            {
                words.push(format!("If it holds a number: {}", keywords::in_words(keyword, value)));
            }
        }
        schema
    }

    fn keyword(&self, schema: &mut Schema, keyword: &str, value: &Value, words: &mut Vec<String>) {
        if self.target.takes(keyword, value) {
            schema.insert(keyword.to_owned(), value.clone());
        } else {
            words.push(keywords::in_words(keyword, value));
        }
    }
}

fn entry(keyword: &str, value: impl Into<Value>) -> Schema {
    Schema::from_iter([(keyword.to_owned(), value.into())])
}

/// Puts the description after the type, where a reader looks for it.
fn describe(mut schema: Schema, description: String) -> Schema {
    if description.is_empty() {
        return schema;
    }
    // OpenAI refuses any keyword beside a reference.
    if schema.contains_key("$ref") {
        schema = entry("anyOf", vec![schema]);
    }
    schema.shift_insert(usize::from(schema.contains_key("type")), "description".into(), description.into());
    schema
}

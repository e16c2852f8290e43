//! The body of an operation: which of its media types is sent, and which parameters it is made of.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Broken;
use super::convert::Converter;
use super::document::At;
use super::listing::Located;
use super::parameters::{Parameter, described, styled};
use super::plan::{Input, Place};
use super::types::Types;
use crate::sources::http::Syntax;
use crate::sources::parameters::FILE_WORDS;
use crate::sources::writing::{Style, Writing};
use crate::sys::text::prose::plain;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
pub(super) const JSON_PATCH: &str = "application/json-patch+json";

/// How a body is sent.
pub(super) struct Sending {
    /// There is none for a file whose own type is sent.
    pub(super) media_type: Option<String>,
    pub(super) syntax: Syntax,
    /// Whether a string or a file is sent as it is.
    pub(super) is_raw: bool,
    pub(super) is_required: bool,
    /// How the fields of a form or of a multipart body are written.
    pub(super) fields: BTreeMap<String, Writing>,
    /// The schema of the fields that are not listed, if it takes any.
    pub(super) others: Option<Value>,
    /// The unions that say which fields go together. They name the fields as the document does.
    pub(super) ties: Vec<(String, Vec<Value>)>,
    /// The kinds of patch that a call may choose among, the usual one first.
    pub(super) patches: Vec<String>,
}

/// One of the forms that a document lets a body have.
struct Media<'a> {
    name: String,
    /// The name in lower case, and without parameters.
    essence: String,
    schema: Option<At<'a>>,
    encoding: Option<At<'a>>,
}

impl<'a> Media<'a> {
    fn new(name: &str, schema: Option<At<'a>>, encoding: Option<At<'a>>) -> Self {
        let essence = name.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
        Self { name: name.split(',').next().unwrap_or_default().trim().to_owned(), essence, schema, encoding }
    }

    fn is_patch(&self) -> bool {
        self.essence.contains("patch+")
    }

    /// Orders the types by how surely a model's values can be sent as each. The best is the least.
    fn rank(&self) -> u8 {
        match self.essence.as_str() {
            JSON => 0,
            "application/merge-patch+json" => 1,
            JSON_PATCH => 3,
            other if other.contains("json") && !is_lines(other) && !other.contains('*') => 2,
            FORM => 4,
            MULTIPART => 5,
            "*/*" | "application/*" | "application/*+json" => 6,
            "text/plain" => 7,
            _ => 8,
        }
    }
}

/// Whether the type has one JSON value on each line, which is not JSON as a whole.
fn is_lines(essence: &str) -> bool {
    ["ndjson", "jsonl", "json-seq"].iter().any(|name| essence.contains(name))
}

/// Returns how the operation's body is sent and what a call gives for it, if it has one.
pub(super) fn read(
    types: &Types,
    located: Located<'_>,
    parameters: &[Parameter<'_>],
) -> Result<Option<(Sending, Vec<Input>)>, Broken> {
    let operation = located.operation;
    let consumer = if operation.get("consumes").is_some() { operation } else { types.document.root() };
    let consumed: Vec<_> = consumer.texts_of("consumes").collect();
    let form: Vec<_> = parameters.iter().filter(|one| one.place == "formData").collect();
    let (holder, mut all) = if let Some(body) = parameters.iter().find(|one| one.place == "body") {
        let names = consumed.iter().map(String::as_str).chain(consumed.is_empty().then_some(JSON));
        (body.at, Vec::from_iter(names.map(|name| Media::new(name, body.at.get("schema"), None))))
    } else if !form.is_empty() {
        return form_data(types, &form, &consumed).map(Some);
    } else if let Some(body) = operation.get("requestBody") {
        let body = body.resolved("this `requestBody`")?;
        let content = body.get("content").into_iter().flat_map(At::fields);
        (
            body,
            content
                .map(|(name, media)| Media::new(name, media.get("schema"), media.get("encoding")))
                .collect(),
        )
    } else {
        return Ok(None);
    };
    all.sort_by_key(Media::rank);
    let Some(best) = all.first() else { return Ok(None) };
    let convert =
        |media: &Media<'_>| media.schema.map_or(Ok(json!({})), |at| Converter::new(types, at).inline());
    let mut reader = BodyReader {
        types,
        words: holder.text_of("description").map(|words| plain(&words)).unwrap_or_default(),
        sending: Sending::new(&best.name, holder.flag("required") == Some(true)),
    };
    let patches: Vec<_> = all.iter().filter(|media| media.is_patch()).collect();
    let inputs = if best.is_patch() && patches.len() > 1 {
        reader.patches(&patches, convert)?
    } else {
        reader.inputs(best, convert(best)?)?
    };
    Ok((!inputs.is_empty() || reader.sending.is_required).then_some((reader.sending, inputs)))
}

/// Reads the `formData` parameters of version 2.0.
fn form_data(
    types: &Types,
    form: &[&Parameter<'_>],
    consumed: &[String],
) -> Result<(Sending, Vec<Input>), Broken> {
    let mut inputs = Vec::new();
    for parameter in form {
        let schema = parameter.schema(types)?;
        let (schema, writing) = match as_file(types, &schema)? {
            Some(schema) => (schema, Writing { is_file: true, ..Writing::default() }),
            None => (schema, parameter.writing(Place::Field)),
        };
        inputs.push(Input::new(&parameter.name, Place::Field, schema, parameter.is_required(), writing));
    }
    let consumes = |name: &str| consumed.iter().any(|kind| kind.to_ascii_lowercase().starts_with(name));
    let is_multipart =
        inputs.iter().any(|input| input.writing.is_file) || consumes(MULTIPART) && !consumes(FORM);
    let mut sending =
        Sending::new(if is_multipart { MULTIPART } else { FORM }, form.iter().any(|one| one.is_required()));
    sending.fields = inputs.iter().map(|input| (input.sent_as.clone(), input.writing.clone())).collect();
    Ok((sending, inputs))
}

impl Sending {
    fn new(media_type: &str, is_required: bool) -> Self {
        Self {
            media_type: Some(media_type.to_owned()),
            syntax: Syntax::of(media_type),
            is_raw: false,
            is_required,
            fields: BTreeMap::new(),
            others: None,
            ties: Vec::new(),
            patches: Vec::new(),
        }
    }
}

struct BodyReader<'a> {
    types: &'a Types,
    /// What the document says of the body as a whole.
    words: String,
    sending: Sending,
}

impl BodyReader<'_> {
    fn whole(&self, schema: Value, more: &str, writing: Writing) -> Vec<Input> {
        let own = if self.words.is_empty() {
            schema["description"].as_str().unwrap_or_default()
        } else {
            &self.words
        };
        let words = format!("{own} {more}");
        vec![Input::new(
            "body",
            Place::Body,
            described(schema, words.trim()),
            self.sending.is_required,
            writing,
        )]
    }

    /// Lets a call choose among kinds of patch, since the same object means something else under each.
    fn patches(
        &mut self,
        patches: &[&Media<'_>],
        convert: impl Fn(&Media<'_>) -> Result<Value, Broken>,
    ) -> Result<Vec<Input>, Broken> {
        let mut branches = Vec::new();
        for media in patches {
            let mut schema = convert(media)?;
            // Some documents give all kinds the schema of an object.
            if media.essence == JSON_PATCH
                && !self.types.conjuncts(&schema)?.iter().any(|part| part["type"] == "array")
            {
                schema = json!({ "type": "array", "items": { "type": "object" } });
            }
            branches.extend(Some(schema).filter(|schema| !branches.contains(schema)));
        }
        self.sending.patches = patches.iter().map(|media| media.essence.clone()).collect();
        let words = format!("How `body` is applied. Left out, `{}`.", self.sending.patches[0]);
        let choice = json!({ "type": "string", "description": words, "enum": self.sending.patches });
        let mut inputs = self.whole(json!({ "anyOf": branches }), "", Writing::default());
        inputs.push(Input::new("content_type", Place::MediaType, choice, false, Writing::default()));
        Ok(inputs)
    }

    fn inputs(&mut self, media: &Media<'_>, schema: Value) -> Result<Vec<Input>, Broken> {
        let parts = self.types.conjuncts(&schema)?;
        let has = |keyword: &str, value: &str| parts.iter().any(|part| part[keyword] == value);
        let has_fields =
            parts.iter().any(|part| part["properties"].as_object().is_some_and(|fields| !fields.is_empty()));
        let essence = media.essence.as_str();
        let is_text = essence.starts_with("text/")
            || is_lines(essence)
            || ["xml", "yaml", "graphql", "sql"].iter().any(|name| essence.contains(name));
        let is_form = matches!(self.sending.syntax, Syntax::Form | Syntax::Multipart);
        let is_json = match media.rank() {
            0..=3 => true,
            6 => !has("format", "binary"),
            // An object under a type of no other syntax can only have been meant as JSON.
            _ => !is_form && !is_text && has_fields,
        };
        if essence.contains('*') || !essence.contains('/') || is_json && essence == "application/octet-stream"
        {
            self.sending.media_type =
                is_json.then(|| JSON.to_owned()).or_else(|| is_text.then(|| "text/plain".to_owned()));
        }
        if is_json {
            self.sending.syntax = Syntax::Json;
        } else if !is_form || has("type", "string") {
            return Ok(self.raw(
                &parts,
                media,
                is_text || is_form || has("format", "byte") || has("format", "base64"),
            ));
        } else {
            self.encodings(media, &parts)?;
        }

        let is_closed = parts.iter().any(|part| part["additionalProperties"] == false);
        if !has_fields && is_closed && parts.iter().all(|part| part.get("anyOf").is_none()) {
            return Ok(Vec::new());
        }
        if let Some(fields) = has_fields.then(|| self.spread(&parts)).transpose()?.flatten() {
            return Ok(fields);
        }
        let has_files = self.sending.fields.values().any(|writing| writing.is_file);
        let more =
            if has_files { "A field of the format `binary` is the path of a file to upload." } else { "" };
        let schema = if is_form { json!({ "type": "object", "allOf": [schema] }) } else { schema };
        Ok(self.whole(schema, more, Writing::default()))
    }

    /// Makes `body` a text that is sent as it is, or else the path of a file.
    fn raw(&mut self, parts: &[Value], media: &Media<'_>, is_text: bool) -> Vec<Input> {
        self.sending.is_raw = true;
        if !is_text {
            let words = format!("{FILE_WORDS} It is sent as `{}`.", media.essence);
            return self.whole(
                json!({ "type": "string" }),
                &words,
                Writing { is_file: true, ..Writing::default() },
            );
        }
        let own = parts.iter().find(|part| part["type"] == "string" && part["format"] != "binary");
        let words = format!("Its text, as `{}`.", media.essence);
        self.whole(own.cloned().unwrap_or(json!({ "type": "string" })), &words, Writing::default())
    }

    /// Notes how each field of a form or of a multipart body is written, in whichever branch it is.
    fn encodings(&mut self, media: &Media<'_>, parts: &[Value]) -> Result<(), Broken> {
        let is_multipart = self.sending.syntax == Syntax::Multipart;
        let mut holders = parts.to_vec();
        for branch in parts.iter().filter_map(|part| part["anyOf"].as_array()).flatten() {
            holders.extend(self.types.conjuncts(branch)?);
        }
        for (name, field) in holders.iter().flat_map(crate::sources::properties) {
            let writing = self.sending.fields.entry(name.clone()).or_default();
            writing.is_file |= is_multipart && as_file(self.types, field)?.is_some();
        }
        for (name, encoding) in media.encoding.into_iter().flat_map(At::fields) {
            let writing = self.sending.fields.entry(name.to_owned()).or_default();
            if encoding.get("style").or(encoding.get("explode")).is_some() {
                *writing = Writing { is_file: writing.is_file, ..styled(encoding, Style::Form) };
            } else {
                // Where there is a choice, a file has its own type.
                writing.media_type =
                    encoding.text_of("contentType").filter(|kind| !kind.contains([',', '*']));
            }
        }
        Ok(())
    }

    /// Makes a parameter of each field, unless the body is a union whose branches have fields of their own.
    fn spread(&mut self, parts: &[Value]) -> Result<Option<Vec<Input>>, Broken> {
        let mut fields = Map::new();
        for (name, field) in parts.iter().flat_map(crate::sources::properties) {
            match fields.get_mut(name) {
                Some(known) if known != field => *known = json!({ "allOf": [known.take(), field] }),
                _ => _ = fields.insert(name.clone(), field.clone()),
            }
        }
        let required: Vec<_> = parts
            .iter()
            .filter_map(|part| part["required"].as_array())
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let mut ties = Vec::new();
        for (keyword, value) in parts.iter().filter_map(Value::as_object).flatten() {
            match (keyword.as_str(), value) {
                ("anyOf" | "oneOf", Value::Array(branches))
                    if branches.iter().all(|branch| is_tie(branch, &fields)) =>
                {
                    ties.push((keyword.clone(), branches.clone()));
                }
                ("type", kind) if kind != "object" && kind[0] != "object" => return Ok(None),
                (
                    "anyOf" | "oneOf" | "not" | "if" | "patternProperties" | "dependentRequired"
                    | "dependentSchemas",
                    _,
                ) => {
                    return Ok(None);
                }
                _ => {}
            }
        }
        for name in &required {
            fields.entry(*name).or_insert(json!({}));
        }
        let mut others = parts.iter().filter_map(|part| part.get("additionalProperties"));
        let mut branches = ties.iter().flat_map(|(_, branches)| branches);
        let is_open =
            branches.any(|branch| branch.get("additionalProperties").is_some_and(|own| own != false));
        self.sending.others =
            others.find(|others| **others != false).cloned().or(is_open.then_some(true.into()));
        self.sending.ties = ties;

        let mut inputs = Vec::new();
        for (name, field) in fields {
            let writing = self.sending.fields.get(&name).cloned().unwrap_or_default();
            let file = if writing.is_file { as_file(self.types, &field)? } else { None };
            let is_required = required.contains(&name.as_str());
            inputs.push(Input::new(&name, Place::Field, file.unwrap_or(field), is_required, writing));
        }
        Ok(Some(inputs))
    }
}

/// Whether a branch of a union only requires or narrows some of `fields`.
fn is_tie(branch: &Value, fields: &Map<String, Value>) -> bool {
    let is_known = |name: &str| fields.contains_key(name);
    let names_fields = |(keyword, value): (&String, &Value)| match (keyword.as_str(), value) {
        ("required", Value::Array(names)) => names.iter().filter_map(Value::as_str).all(is_known),
        ("properties", Value::Object(narrowed)) => narrowed.keys().all(|name| is_known(name)),
        (keyword, _) => ["type", "description", "additionalProperties"].contains(&keyword),
    };
    branch.as_object().is_some_and(|keywords| keywords.iter().all(names_fields))
}

/// Returns the schema of a path, or of several, if `field` holds the bytes of a file or of several.
fn as_file(types: &Types, field: &Value) -> Result<Option<Value>, Broken> {
    let parts = types.conjuncts(field)?;
    let is_binary = |parts: &[Value]| parts.iter().any(|part| part["format"] == "binary");
    let words = parts.iter().find_map(|part| part["description"].as_str()).unwrap_or_default();
    let path = |words: &str| json!({ "type": "string", "description": format!("{words} {FILE_WORDS}").trim_start() });
    Ok(match parts.iter().find_map(|part| part.get("items")) {
        Some(item) if is_binary(&types.conjuncts(item)?) || is_binary(&parts) => {
            Some(described(json!({ "type": "array", "items": path("") }), words))
        }
        _ => is_binary(&parts).then(|| path(words)),
    })
}

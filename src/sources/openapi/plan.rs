//! Reads one operation into the parameters of a tool, with where a request has each.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::body::{self, Sending};
use super::listing::Route;
use super::operation::Api;
use super::parameters::{self, described};
use super::types::Types;
use super::{Broken, slips};
use crate::engine::ext::ALIASES;
use crate::sources::writing::{Style, Writing};
use crate::sys::text::show::excerpt;

/// The longest name of a parameter that every provider takes, less room for a number after it.
const MAX_NAME: usize = 60;

/// Where a request has a parameter. Of two with one name, the earlier place keeps it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    Path,
    Query,
    Header,
    Cookie,
    /// A field of the body.
    Field,
    /// The whole body.
    Body,
    /// The type of the body.
    MediaType,
}

/// One parameter of the tool.
pub(super) struct Input {
    /// The name that a model is shown.
    pub(super) name: String,
    pub(super) sent_as: String,
    pub(super) place: Place,
    pub(super) writing: Writing,
    /// What is sent if a call leaves it out. Only a required parameter has that.
    pub(super) default: Option<Value>,
    is_required: bool,
    /// This has moved into the plan's schema once there is one.
    schema: Value,
}

impl Input {
    pub(super) fn new(name: &str, place: Place, schema: Value, is_required: bool, writing: Writing) -> Self {
        Self {
            name: String::new(),
            sent_as: name.to_owned(),
            place,
            writing,
            default: None,
            is_required,
            schema,
        }
    }
}

/// A piece of an operation's path.
pub(super) enum Piece<'a> {
    Text(&'a str),
    /// A parameter, with whether the document lets it be several segments, as `{+name}` does.
    Parameter(&'a str, bool),
}

pub(super) struct Plan {
    pub(super) schema: Arc<Value>,
    pub(super) inputs: Vec<Input>,
    pub(super) body: Option<Sending>,
}

impl Plan {
    pub(super) fn of(api: &Api, route: &Route) -> Result<Self, Broken> {
        let types = &api.types;
        let located = route.locate(&types.document)?;
        if route.method == "trace" {
            return Err(located
                .operation
                .broken("a `TRACE` is never sent, since its reply would show the credentials"));
        }
        if api.base_url.is_none() && !api.base(located).is_stated() {
            return Err(located
                .operation
                .broken("no server is given for this operation: give the entry a `base_url`"));
        }
        let written = parameters::all(located)?;
        slips::check(located, route, &written)?;
        let mut inputs = Vec::new();
        for parameter in &written {
            inputs.extend(parameter.input(types)?.filter(|input| !api.supplies(input)));
        }
        let pieces =
            pieces(&route.path).ok_or_else(|| located.path.broken("a `{` of this path is never closed"))?;
        fit_to_path(&mut inputs, &pieces, &api.allow_slash);
        let (body, fields) = body::read(types, located, &written)?.unzip();
        inputs.extend(fields.into_iter().flatten());
        // Some documents give a request that only reads a body with nothing in it.
        let has_fields = inputs.iter().any(|input| input.place >= Place::Field);
        let body = body.filter(|_| has_fields || !route.only_reads());

        inputs.sort_by_key(|input| input.place);
        name(&mut inputs);
        for input in &mut inputs {
            input.settle(types, route)?;
        }
        let schema = schema(&mut inputs, body.as_ref());
        types.check(&schema)?;
        Ok(Self { schema: Arc::new(schema), inputs, body })
    }
}

/// Splits a path at its parameters, unless its braces do not pair. A fragment only tells two operations apart.
pub(super) fn pieces(path: &str) -> Option<Vec<Piece<'_>>> {
    let mut rest = path.split('#').next().unwrap_or_default();
    let mut pieces = Vec::from_iter((!rest.starts_with('/')).then_some(Piece::Text("/")));
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after.split_once('}')?;
        pieces.extend([Piece::Text(before), Piece::Parameter(name.trim_matches('+'), name.contains('+'))]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    Some(pieces)
}

/// Gives each parameter of the path an input, and drops the inputs that the path has no place for.
fn fit_to_path(inputs: &mut Vec<Input>, pieces: &[Piece<'_>], allow_slash: &[String]) {
    let named = || {
        pieces.iter().filter_map(|piece| {
            if let Piece::Parameter(name, is_long) = piece { Some((*name, *is_long)) } else { None }
        })
    };
    for input in inputs.iter_mut().filter(|input| input.place == Place::Path) {
        input.sent_as = input.sent_as.trim_matches('+').to_owned();
    }
    inputs.retain(|input| input.place != Place::Path || named().any(|(name, _)| name == input.sent_as));
    for (name, is_long) in named() {
        let is_it = |input: &Input| input.place == Place::Path && input.sent_as == name;
        if !inputs.iter().any(is_it) {
            let writing = Writing { style: Some(Style::Simple), explode: Some(false), ..Writing::default() };
            inputs.push(Input::new(name, Place::Path, json!({ "type": "string" }), true, writing));
        }
        for input in inputs.iter_mut().filter(|input| is_it(input)) {
            input.writing.allow_slash = is_long || allow_slash.iter().any(|allowed| allowed == name);
        }
    }
}

/// Gives each input a name of its own that providers take. A name that is legal as it is goes before one that is not.
fn name(inputs: &mut [Input]) {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut taken = foldhash::HashSet::default();
    for is_kept in [true, false] {
        for input in inputs.iter_mut().filter(|input| input.name.is_empty()) {
            let words: Vec<_> = input
                .sent_as
                .trim_start_matches(['$', '.'])
                .split(|c| !is_legal(c))
                .filter(|word| !word.is_empty())
                .collect();
            let mut legal = if words.is_empty() { "value".to_owned() } else { words.join("_") };
            legal.truncate(MAX_NAME + usize::from(legal == input.sent_as) * 4);
            if is_kept {
                if legal == input.sent_as && taken.insert(legal.clone()) {
                    input.name = legal;
                }
                continue;
            }
            let place = match input.place {
                Place::Path => "path",
                Place::Query => "query",
                Place::Header => "header",
                Place::Cookie => "cookie",
                Place::Field | Place::Body | Place::MediaType => "body",
            };
            let prefixed = format!("{place}_{legal:.0$}", MAX_NAME - place.len() - 1);
            let numbered = (2..).map(|number| format!("{prefixed}_{number}"));
            let mut choices = [legal.clone(), prefixed.clone()].into_iter().chain(numbered);
            input.name = choices.find(|name| taken.insert(name.clone())).unwrap_or_default();
            // Only what was dropped tells `date<` from `date>`.
            if input.name != legal && input.sent_as != legal || input.sent_as.contains(['<', '>', '!']) {
                let own = input.schema["description"].as_str().unwrap_or_default();
                let words = format!("Sent as `{}`. {own}", excerpt(&input.sent_as));
                input.schema = described(input.schema.take(), words.trim_end());
            }
        }
    }
    // A model may know a parameter by the name in the API's own manual.
    for input in inputs.iter_mut().filter(|input| !input.sent_as.chars().all(is_legal)) {
        if let (true, Value::Object(keywords)) = (taken.insert(input.sent_as.clone()), &mut input.schema) {
            keywords.insert(ALIASES.into(), json!([input.sent_as]));
        }
    }
}

impl Input {
    /// Takes the default of a required parameter, and refuses an empty list that would be sent as none.
    fn settle(&mut self, types: &Types, route: &Route) -> Result<(), Broken> {
        let vanishes = self.place == Place::Query
            && self.writing.explode == Some(true)
            && self.writing.style != Some(Style::DeepObject);
        // To lose a filter on the way would have a call change more than it was meant to.
        let needs_item = vanishes && (self.is_required || !route.only_reads());
        if !self.is_required && !needs_item {
            return Ok(());
        }
        let is_plain = ["$ref", "allOf", "anyOf"].iter().all(|keyword| self.schema.get(keyword).is_none());
        let resolved = if is_plain { Vec::new() } else { types.conjuncts(&self.schema)? };
        let keyword =
            |name: &str| [&self.schema].into_iter().chain(&resolved).find_map(|part| part.get(name));
        self.default = keyword("default").filter(|default| self.is_required && !default.is_null()).cloned();
        if needs_item
            && keyword("items").is_some()
            && keyword("minItems").and_then(Value::as_u64).is_none_or(|least| least == 0)
        {
            self.schema["minItems"] = 1.into();
        }
        Ok(())
    }
}

/// Makes the schema of the arguments, and moves the schema of each input into it.
fn schema(inputs: &mut [Input], body: Option<&Sending>) -> Value {
    let is_conditional =
        |input: &Input| input.place == Place::Field && body.is_some_and(|body| !body.is_required);
    let required = |is_wanted: &dyn Fn(&Input) -> bool| -> Vec<_> {
        let required =
            inputs.iter().filter(|input| input.is_required && input.default.is_none() && is_wanted(input));
        required.map(|input| input.name.clone()).collect()
    };
    let (always, with_body) = (required(&|input| !is_conditional(input)), required(&is_conditional));
    let mut rules: Vec<_> =
        body.iter().flat_map(|body| &body.ties).map(|tie| renamed_tie(tie, inputs)).collect();
    if body.is_some_and(|body| !body.is_required) && (!with_body.is_empty() || !rules.is_empty()) {
        rules.push(json!({ "required": with_body }));
        let fields = inputs.iter().filter(|input| input.place == Place::Field);
        let has_field: Vec<_> = fields.map(|input| json!({ "required": [input.name] })).collect();
        rules = vec![json!({ "if": { "anyOf": has_field }, "then": { "allOf": rules } })];
    }

    let mut properties = Map::new();
    for input in inputs {
        let mut own = input.schema.take();
        if with_body.contains(&input.name) {
            let words = format!(
                "Needed with any other field of the body. {}",
                own["description"].as_str().unwrap_or_default()
            );
            own = described(own, words.trim_end());
        }
        properties.insert(input.name.clone(), own);
    }
    let mut schema = json!({ "type": "object" });
    schema["properties"] = properties.into();
    for (keyword, value) in [("required", json!(always)), ("allOf", rules.into())] {
        if value != json!([]) {
            schema[keyword] = value;
        }
    }
    if let Some(others) = body.and_then(|body| body.others.clone()) {
        schema["additionalProperties"] = others;
    }
    schema
}

/// Writes a union of the body's fields under the names that those have as parameters.
fn renamed_tie((keyword, branches): &(String, Vec<Value>), inputs: &[Input]) -> Value {
    let field = |name: &str| inputs.iter().find(|input| input.place == Place::Field && input.sent_as == name);
    let renamed = |branch: &Value| {
        let required =
            branch["required"].as_array().into_iter().flatten().filter_map(|name| field(name.as_str()?));
        let required: Vec<_> =
            required.filter(|input| input.default.is_none()).map(|input| &input.name).collect();
        let narrowed = crate::sources::properties(branch);
        let narrowed: Map<_, _> =
            narrowed.filter_map(|(name, schema)| Some((field(name)?.name.clone(), schema.clone()))).collect();
        if narrowed.is_empty() {
            json!({ "required": required })
        } else {
            json!({ "properties": narrowed, "required": required })
        }
    };
    json!({ keyword: branches.iter().map(renamed).collect::<Vec<_>>() })
}

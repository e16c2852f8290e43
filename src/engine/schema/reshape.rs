//! Rewrites a schema of arguments as `arguments` in YAML asks, to give the schema that a model is shown.
//!
//! The tool's own schema and the constraints are both checked after this one. So where a rewrite cannot be exact,
//! it lets more through, and nothing is lost but the early word of a refusal.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::graph::{Graph, NodeId, same_value};
use super::types::Types;
use super::variants::ALIASES;
use super::walk::{rewritten, subschemas};
use crate::engine::config::variables;
use crate::sys::ids::digest;

/// The shaped parameters of one tool, by their original names. A lock file records them.
pub(crate) type ShapedParameters = BTreeMap<String, ShapedParameter>;

/// All that the layers of YAML make of one parameter.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ShapedParameter {
    /// The name that a model is shown, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The pinned value, with its variables not yet put in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    /// The schemas that a value must fit too: the tool's, and then one for each view.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) constraints: Vec<Value>,
    /// Whether the constraints have left the parameter with no default that fits.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) required: bool,
}

impl ShapedParameter {
    /// Whether the handler gets it even if a model does not send it.
    fn is_supplied(&self) -> bool {
        self.value.is_some() || self.default.is_some()
    }

    /// Whether neither its pin nor a list of values in its constraints rules out `value`.
    fn may_be(&self, value: &Value) -> bool {
        let pin = self.value.iter().filter(|pin| !variables::any_in(pin));
        let mut only = pin.chain(self.constraints.iter().filter_map(|constraints| constraints.get("const")));
        let mut lists = self.constraints.iter().filter_map(|constraints| constraints.get("enum")?.as_array());
        only.all(|one| same_value(one, value))
            && lists.all(|all| all.iter().any(|one| same_value(one, value)))
    }
}

/// The keywords that tie one parameter to another. They are left to the tool's own schema.
const TIES: [&str; 9] = [
    "if",
    "then",
    "else",
    "not",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "minProperties",
    "propertyNames",
];

/// Whether `root` has a keyword that [`reshaped`] may leave out or loosen.
pub(crate) fn ties_parameters(root: &Value) -> bool {
    let ties = |part: &Value| TIES.iter().chain(&["oneOf"]).any(|keyword| part.get(keyword).is_some());
    subschemas(root).iter().any(|(_, part)| ties(part))
}

/// Returns `root` with its `parameters` narrowed, described, renamed or hidden.
pub(crate) fn reshaped(root: &Value, parameters: &ShapedParameters) -> Value {
    let detached = with_targets_apart(root).filter(|_| !parameters.is_empty());
    let root = detached.as_ref().unwrap_or(root);
    let graph = Graph::new(root);
    let whole = graph.alternatives(&[Graph::START]);
    let is_listed = |name: &str| whole.iter().any(|&id| graph[id].properties.contains_key(name));

    let mut shown = root.clone();
    for (name, _) in parameters.iter().filter(|(name, shaped)| shaped.value.is_none() && !is_listed(name)) {
        shown["properties"][name] = json!({});
        if graph[Graph::START].get("additionalProperties").is_none() {
            shown["additionalProperties"] = true.into();
        }
    }
    // Inner schemas come first, since rewriting a schema moves some of the schemas inside it.
    for (at, part) in subschemas(root).iter().rev() {
        if let Some(id) = graph.id_of(part).filter(|id| whole.contains(id))
            && let Some(Value::Object(keywords)) = shown.pointer_mut(&at.pointer)
        {
            drop_closed_branches(keywords, &graph, id, parameters);
            if changes_keys(parameters) {
                untie(keywords, &graph, id);
            }
            reshape_object(keywords, parameters);
        }
    }
    shown
}

/// Copies to `$defs` each parameter or branch that a `$ref` leads into, since shaping changes, moves or removes
/// it. It gives `None` if no reference does.
fn with_targets_apart(root: &Value) -> Option<Value> {
    let inner_target = |reference: &Value| {
        let pointer = reference.as_str()?.strip_prefix('#')?;
        let is_inner = ["/properties/", "/anyOf/", "/oneOf/"].iter().any(|step| pointer.contains(step));
        (is_inner && root.pointer(pointer).is_some()).then(|| pointer.to_owned())
    };
    let name_of = |pointer: &str| format!("shared_{}", &digest(pointer)[..8]);
    let redirect = |part: &mut Map<String, Value>| {
        if let Some(pointer) = inner_target(&part["$ref"]) {
            part["$ref"] = format!("#/$defs/{}", name_of(&pointer)).into();
        }
    };
    let mut detached = rewritten(root, &|part| inner_target(&part["$ref"]).is_some(), &redirect)?;
    let pointers = subschemas(root).into_iter().filter_map(|(_, part)| inner_target(&part["$ref"]));
    let copies: Map<_, _> = pointers
        .filter_map(|pointer| Some((name_of(&pointer), detached.pointer(&pointer)?.clone())))
        .collect();
    detached.as_object_mut()?.entry("$defs").or_insert(json!({})).as_object_mut()?.extend(copies);
    Some(detached)
}

/// Removes the branches of the node `id` that no call can take, since their tag is pinned or narrowed away.
fn drop_closed_branches(
    keywords: &mut Map<String, Value>,
    graph: &Graph<'_>,
    id: NodeId,
    parameters: &ShapedParameters,
) {
    let is_open = |branch: NodeId| {
        let parts = graph.conjuncts(&[branch]);
        parameters.iter().all(|(name, shaped)| {
            let schemas: Vec<_> =
                parts.iter().filter_map(|&part| graph[part].properties.get(name.as_str()).copied()).collect();
            let mut lists =
                graph.conjuncts(&schemas).into_iter().filter_map(|part| graph[part].values.as_ref());
            lists.all(|values| values.iter().any(|value| shaped.may_be(value)))
        })
    };
    for (keyword, branches) in ["anyOf", "oneOf"].into_iter().zip(&graph[id].unions) {
        let open: Vec<_> = branches.iter().map(|&branch| is_open(branch)).collect();
        if let Some(Value::Array(written)) = keywords.get_mut(keyword).filter(|_| open.contains(&true)) {
            let mut open = open.into_iter();
            written.retain(|_| open.next().unwrap_or(true));
        }
    }
}

/// Whether a model's keys may differ from those that the handler gets.
fn changes_keys(parameters: &ShapedParameters) -> bool {
    parameters.values().any(|shaped| shaped.is_supplied() || shaped.name.is_some())
}

/// Leaves out what the node `id` says of several parameters at once, since it speaks of the handler's keys.
fn untie(keywords: &mut Map<String, Value>, graph: &Graph<'_>, id: NodeId) {
    // A key that only a condition lists would otherwise be refused as unknown.
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        let conditional = graph.conjuncts(&[&graph[id].outcomes[..], &graph[id].conditions].concat());
        for (&name, &schema) in conditional.iter().flat_map(|&part| &graph[part].properties) {
            let described = graph[schema].get("description").map(|text| json!({ "description": text }));
            properties.entry(name).or_insert(described.unwrap_or(json!({})));
        }
    }
    keywords.retain(|keyword, _| !TIES.contains(&keyword.as_str()));
    // Without a pinned tag, arguments may fit several branches.
    if !keywords.contains_key("anyOf")
        && let Some(branches) = keywords.shift_remove("oneOf")
    {
        keywords.insert("anyOf".into(), branches);
    }
}

fn reshape_object(keywords: &mut Map<String, Value>, parameters: &ShapedParameters) {
    let names = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
    let mut required: Vec<_> = names.filter_map(Value::as_str).map(str::to_owned).collect();
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        for (name, mut schema) in std::mem::take(properties) {
            let Some(shaped) = parameters.get(&name) else {
                properties.insert(name, schema);
                continue;
            };
            if shaped.required && !required.contains(&name) {
                required.push(name.clone());
            }
            if shaped.value.is_none() {
                reshape_parameter(&mut schema, shaped);
                properties.insert(shaped.name.clone().unwrap_or(name), schema);
            }
        }
    }
    let shown_name = |name: String| match parameters.get(&name) {
        Some(shaped) if shaped.is_supplied() => None,
        shaped => Some(shaped.and_then(|shaped| shaped.name.clone()).unwrap_or(name)),
    };
    let required: Vec<_> = required.into_iter().filter_map(shown_name).collect();
    if required.is_empty() {
        keywords.shift_remove("required");
    } else {
        keywords.insert("required".into(), required.into());
    }
}

fn reshape_parameter(schema: &mut Value, shaped: &ShapedParameter) {
    for constraints in &shaped.constraints {
        narrow(schema, constraints);
    }
    let keywords = keywords_of(schema);
    if shaped.name.is_some() {
        keywords.shift_remove(ALIASES);
    }
    if shaped.required {
        keywords.shift_remove("default");
    }
    keywords.extend(shaped.default.clone().map(|default| ("default".to_owned(), default)));
    keywords.extend(shaped.description.clone().map(|text| ("description".to_owned(), text.into())));
}

/// The keywords of a schema, which is first spelt out if it is `true` or `false`.
fn keywords_of(schema: &mut Value) -> &mut Map<String, Value> {
    match schema {
        Value::Object(keywords) => keywords,
        other => {
            *other = if *other == false { json!({ "not": {} }) } else { json!({}) };
            keywords_of(other)
        }
    }
}

/// Adds `constraints` to `schema`, in its own keywords where they can hold both.
fn narrow(schema: &mut Value, constraints: &Value) {
    let keywords = keywords_of(schema);
    keywords.shift_remove("nullable");
    // An old draft ignores what stands beside a reference.
    if let Some(reference) = keywords.shift_remove("$ref") {
        add_part(keywords, "$ref", reference);
    }
    let lists_keys = ["properties", "allOf", "anyOf", "oneOf"].iter().any(|key| keywords.contains_key(*key));
    for (keyword, added) in constraints.as_object().into_iter().flatten() {
        if keyword == "additionalProperties" && added == true && lists_keys {
            continue;
        }
        let Some(own) = keywords.get_mut(keyword) else {
            keywords.insert(keyword.clone(), added.clone());
            continue;
        };
        let is_below = |one: &Value, other: &Value| one.as_f64() < other.as_f64();
        match (keyword.as_str(), own) {
            (_, own) if own == added => {}
            ("maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties", own) => {
                if is_below(added, own) {
                    *own = added.clone();
                }
            }
            ("minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties", own) => {
                if is_below(own, added) {
                    *own = added.clone();
                }
            }
            ("type", own) => {
                let [one, other] = [&*own, added].map(|types| Types::parse(types).unwrap_or(Types::ALL));
                *own = (one & other).keyword();
            }
            ("enum", Value::Array(own)) => {
                own.retain(|value| added.as_array().into_iter().flatten().any(|one| same_value(one, value)));
            }
            ("required", Value::Array(own)) => {
                let more: Vec<_> = added
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(|key| !own.contains(key))
                    .cloned()
                    .collect();
                own.extend(more);
            }
            ("items", own @ Value::Object(_)) => narrow(own, added),
            ("properties", Value::Object(own)) => {
                for (name, inner) in added.as_object().into_iter().flatten() {
                    narrow(own.entry(name).or_insert(true.into()), inner);
                }
            }
            _ => add_part(keywords, keyword, added.clone()),
        }
    }
}

fn add_part(keywords: &mut Map<String, Value>, keyword: &str, value: Value) {
    if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
        parts.push(json!({ keyword: value }));
    }
}

//! The keys that declare a tool in `tools.yaml`. Their doc comments are what an editor shows.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

/// What a declared tool takes, and what it does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Declaration {
    /// The tool's parameters, by name. Each is required unless it has a `default` or
    /// `optional: true`. Give this or `input_schema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) parameters: Option<IndexMap<String, Parameter>>,
    /// The JSON Schema of the arguments, for what `parameters` cannot say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) input_schema: Option<Value>,
    /// The program and its arguments, run without a shell. `{{ name }}` is a parameter and `${VAR}`
    /// a variable. The call's arguments also arrive as JSON on stdin. Give this or `http`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<Vec<Argument>>,
    /// Variables to set for `command`, over the session's own. A value may hold `{{ name }}` and
    /// `${VAR}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) env: Option<IndexMap<String, String>>,
    /// The folder that `command` runs in, from the session's current folder. It may hold `${VAR}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<String>,
    /// The request to send. Give this or `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) http: Option<Http>,
}

/// One argument, or a list of them that is left out as a whole if a parameter in it is absent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Argument {
    /// One argument. It is left out if a parameter in it is absent, and repeated for an array.
    One(String),
    /// Arguments that belong together, such as `[-n, "{{ count }}"]`.
    Group(Vec<String>),
}

/// One parameter. The keys that JSON Schema also has mean what they do there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Parameter {
    /// Its type. Left out, it follows from `items`, `properties`, `default` or `enum`, and is
    /// otherwise `string`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<Kind>,
    /// What it means, for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    /// The value that it has when the model leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default: Option<Value>,
    /// Whether the model may leave it out, with no value in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) optional: bool,
    /// Whether its value may start with `-` where `command` could take that for an option.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) allow_dash: bool,
    /// The only values that it may have.
    #[serde(rename = "enum", skip_serializing_if = "Option::is_none")]
    pub(crate) choices: Option<Vec<Value>>,
    /// The least that a number may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) minimum: Option<Number>,
    /// The most that a number may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) maximum: Option<Number>,
    /// The fewest characters that a string may have.
    #[serde(rename = "minLength", skip_serializing_if = "Option::is_none")]
    pub(crate) min_length: Option<u64>,
    /// The most characters that a string may have.
    #[serde(rename = "maxLength", skip_serializing_if = "Option::is_none")]
    pub(crate) max_length: Option<u64>,
    /// A regular expression that a string must match. Write `^` and `$` to match all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pattern: Option<String>,
    /// The form that a string must have, such as `date`, `email` or `uri`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) format: Option<String>,
    /// What each item of an array is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) items: Option<Box<Parameter>>,
    /// The fewest items that an array may have.
    #[serde(rename = "minItems", skip_serializing_if = "Option::is_none")]
    pub(crate) min_items: Option<u64>,
    /// The most items that an array may have.
    #[serde(rename = "maxItems", skip_serializing_if = "Option::is_none")]
    pub(crate) max_items: Option<u64>,
    /// The fields of an object, written as parameters are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) properties: Option<IndexMap<String, Parameter>>,
}

/// The type of a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// An HTTP request. Its texts may hold `{{ name }}` for a parameter and `${VAR}` for a variable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Http {
    /// The method. Left out, it is `GET`.
    #[serde(default)]
    pub(crate) method: Method,
    /// The address. A parameter may stand in its path or its query, but not before them.
    pub(crate) url: String,
    /// Query parameters to add. One is left out if its parameter is absent, and repeated for an
    /// array.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) query: IndexMap<String, String>,
    /// Headers to send. One is left out if its parameter is absent.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) headers: IndexMap<String, String>,
    /// What to send, as JSON unless a header says otherwise. A value that is exactly one `{{ name }}` keeps the parameter's type, and
    /// `{{ . }}` is all the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) body: Option<Value>,
    /// A JSON pointer to the part of the reply that the model gets, such as `/data/0/title`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pick: Option<String>,
    /// The most bytes that a reply may have. Left out, it is 10 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub(crate) max_reply: Option<u64>,
    /// How many more times to try when the server is busy or out of reach. Left out, it is 2.
    /// `POST` and `PATCH` are never sent again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10))]
    pub(crate) retries: Option<u8>,
}

/// An HTTP method.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    #[default]
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

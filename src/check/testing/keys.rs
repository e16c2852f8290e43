//! The keys of `tools.test.yaml`. Their doc comments are what an editor shows.
//!
//! No key is required by its type, since the reader would then leave out the whole list around it. `mistakes` asks
//! for those that a test needs.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Approval;

/// The tests of a toolrack's tools, which the `test` command runs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct TestsFile {
    /// The format of this file.
    #[schemars(range(min = 1, max = 1))]
    version: Option<u32>,
    /// The tests. Each has a session of its own.
    pub(super) tests: Vec<Test>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
pub(super) struct Test {
    /// What the test shows.
    pub(super) name: Option<String>,
    /// The toolsets of its session. Left out, they are those of `default`.
    pub(super) toolsets: Option<Vec<String>>,
    /// Its variables. A required one that is left out gets a stand-in, and one that is null is unset.
    pub(super) env: Option<IndexMap<String, Option<String>>>,
    /// `true` gives it the network and the real variables, and lets any tool run. It runs only with `--live`.
    #[serde(default)]
    pub(super) live: bool,
    /// The tool to call.
    pub(super) call: Option<String>,
    /// The call's arguments, as a model would send them.
    pub(super) arguments: Option<Map<String, Value>>,
    /// The requests that the call has to make, in order, each with its reply. `--record` fills this in.
    pub(super) http: Option<Vec<Exchange>>,
    /// What has to hold.
    pub(super) expect: Option<Expect>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
pub(super) struct Expect {
    /// Tools that the session is offered.
    #[schemars(length(min = 1))]
    pub(super) offered: Option<Vec<String>>,
    /// Tools that exist, and that the session is not offered.
    #[schemars(length(min = 1))]
    pub(super) withheld: Option<Vec<String>>,
    /// The call's verdict, with its rules and `before` hooks. The tool does not run for this.
    pub(super) verdict: Option<Approval>,
    /// Whether the call's arguments are refused. The tool does not run for this.
    pub(super) refused: Option<bool>,
    /// How the call ends.
    pub(super) status: Option<ExpectedStatus>,
    /// A part of the result's JSON. An object may have more keys, and an array has just as many items.
    pub(super) json: Option<Value>,
    /// Text that the result holds, or a list of such. If the call does not run, it is the reason that holds it.
    pub(super) contains: Option<Texts>,
    /// Text that the result does not hold, or a list of such.
    pub(super) lacks: Option<Texts>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ExpectedStatus {
    Ok,
    Error,
    Denied,
    Timeout,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Texts {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Exchange {
    /// A part of the request. `${NAME}` in it is a variable of the test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) request: Option<ExpectedRequest>,
    /// What the server answers.
    pub(super) reply: Option<Reply>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct ExpectedRequest {
    /// Its method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) method: Option<String>,
    /// Its whole path, without the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) path: Option<String>,
    /// Some of its query parameters. A list is a repeated one, and null is one that must be absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) query: Option<Fields>,
    /// Some of its headers. A list is a repeated one, and null is one that must be absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) headers: Option<Fields>,
    /// A part of its body's JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) json: Option<Value>,
    /// Text that its body holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub(super) text: Option<String>,
}

pub(super) type Fields = IndexMap<String, Option<Texts>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Reply {
    /// Its status. Left out, it is 200.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 200, max = 999))]
    pub(super) status: Option<u16>,
    /// Its headers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) headers: Option<IndexMap<String, String>>,
    /// Its body, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) json: Option<Value>,
    /// Its body, as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<String>,
    /// Its body, as bytes in Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) base64: Option<String>,
}

impl Test {
    pub(super) fn exchanges(&self) -> &[Exchange] {
        self.http.as_deref().unwrap_or_default()
    }

    /// Its variables, where one that is to be unset is blank.
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.env.iter().flatten().map(|(name, value)| (name.clone(), value.clone().unwrap_or_default()))
    }

    /// Whether the call has to run, for what is expected of it.
    pub(super) fn runs_call(&self) -> bool {
        self.expect.as_ref().is_some_and(Expect::needs_result)
    }
}

impl Expect {
    pub(super) fn needs_verdict(&self) -> bool {
        self.verdict.is_some() || self.refused.is_some()
    }

    /// `contains` and `lacks` are about the result, unless the call is expected to stop before it has one.
    pub(super) fn needs_result(&self) -> bool {
        let stops =
            self.refused == Some(true) || matches!(self.verdict, Some(Approval::Ask | Approval::Deny));
        self.status.is_some()
            || self.json.is_some()
            || !stops && (self.contains.is_some() || self.lacks.is_some())
    }

    /// Each tool that `offered` or `withheld` names, with its pointer inside the test, and whether it is to be offered.
    pub(super) fn offers(&self) -> impl Iterator<Item = (&str, String, bool)> {
        let lists = [("offered", &self.offered, true), ("withheld", &self.withheld, false)];
        lists.into_iter().flat_map(|(key, names, is_offered)| {
            let names = names.iter().flatten().enumerate();
            names.map(move |(index, name)| (name.as_str(), format!("/expect/{key}/{index}"), is_offered))
        })
    }
}

impl Texts {
    pub(super) fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

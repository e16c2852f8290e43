//! A declared request as `tools.yaml` and the lock have it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Endpoint, ServiceKeys, if_compiled, lints};
use crate::Tool;
use crate::engine::ext::source::{
    Flaw, Form, Impact, Loading, Source, SourceKind, ToolKeys, TrustRule, widens,
};
use crate::sources::auth::Tokens;
use crate::sources::declared;
use crate::sources::parameters::Signature;
use crate::sources::template::mean_the_same;
use crate::sources::writing::Writing;

pub(crate) const KIND: SourceKind = SourceKind {
    tool: Some(ToolKeys {
        key: "http",
        companions: &[],
        noun: "an `http`",
        purpose: "send a request",
        help_for_list: None,
        form: Form::of::<HttpEntry, Record>(&["body", "headers", "query"]),
    }),
    section: None,
};

#[derive(Deserialize, JsonSchema)]
struct HttpEntry {
    #[serde(flatten)]
    signature: Signature,
    /// The request to send. Give this or `command`.
    #[schemars(with = "Option<Http>")]
    http: Http,
}

/// An HTTP request. Its texts may hold `{{ name }}` for a parameter and `${VAR}` for a variable.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Http {
    /// The method. Left out, it is `GET`.
    #[serde(default)]
    pub(super) method: Method,
    /// The address. A parameter may stand in its path or its query, but not before them.
    pub(super) url: String,
    /// Query parameters to add. One is left out if its parameter is absent, and repeated for an
    /// array.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(super) query: IndexMap<String, QueryValue>,
    /// Headers to send. One is left out if its parameter is absent.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(super) headers: IndexMap<String, String>,
    /// What to send, as JSON unless a header says otherwise. A value that is exactly one `{{ name }}` keeps the parameter's type, and
    /// `{{ . }}` is all the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) body: Option<Value>,
    /// A JSON pointer to the part of the reply that the model gets, such as `/data/0/title`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pick: Option<String>,
    #[serde(flatten)]
    pub(super) service: ServiceKeys,
}

/// A query parameter's value: one text, or `parts` of which each is left out alone.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum QueryValue {
    One(String),
    Joined {
        /// Texts to join. One is left out if a parameter in it is absent, and repeated for an array.
        parts: Vec<String>,
        /// What stands between two parts. Left out, it is a blank.
        #[serde(skip_serializing_if = "Option::is_none")]
        join: Option<String>,
    },
}

/// An HTTP method.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(in crate::sources) enum Method {
    #[default]
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    #[serde(default)]
    allow_dash: BTreeSet<String>,
    http: Http,
    /// How the parameters are written, by their pointers.
    #[serde(default)]
    written: BTreeMap<String, Writing>,
}

impl Source for HttpEntry {
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        let tokens = loading.share((), Tokens::default);
        let tool = declared::tool(&self.signature, loading, |binder| {
            Some(Endpoint::declared(&self.http, tokens, binder))
        });
        Vec::from_iter(tool.map(if_compiled))
    }

    fn record(&self) -> Value {
        let mut http = self.http.clone();
        http.query.sort_keys();
        http.headers.sort_keys();
        if let Some(body) = &mut http.body {
            body.sort_all_objects();
        }
        http.service = http.service.recorded();
        json!(Record { allow_dash: self.signature.dashed(), http, written: self.signature.writings() })
    }

    fn impact(&self, key: &str, old: &Value, new: &Value) -> Impact {
        if let Some(impact) = key.strip_prefix("http/").and_then(|key| ServiceKeys::impact(key, old, new)) {
            return impact;
        }
        widens(match key {
            "http/url" | "http/query" | "http/headers" | "http/body" => !mean_the_same(old, new),
            // Only a part of what was picked before is sure to show no more.
            "http/pick" => {
                let [old, new] = [old, new].map(|pointer| pointer.as_str().unwrap_or_default());
                !new.strip_prefix(old).is_some_and(|rest| rest.starts_with('/'))
            }
            _ => true,
        })
    }

    fn trust_rule(path: &[&str]) -> Option<TrustRule> {
        ServiceKeys::trust_rule(path.strip_prefix(&["http"])?)
    }

    fn signature_flaws(entry: &Value) -> Vec<Flaw> {
        declared::signature_flaws(entry)
    }

    fn plain_write(&self) -> Option<&'static str> {
        match self.http.method {
            Method::Delete => Some("sends `DELETE`"),
            Method::Patch => Some("sends `PATCH`"),
            Method::Put => Some("sends `PUT`"),
            // Many searches are a `POST`.
            Method::Get | Method::Head | Method::Options | Method::Post => None,
        }
    }

    fn only_sends_requests(&self) -> bool {
        true
    }

    fn lints(&self, _: &str) -> Vec<Flaw> {
        lints::all(&self.signature, &self.http)
    }
}

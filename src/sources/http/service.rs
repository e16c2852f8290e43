//! What all requests to one service have in common: how they sign in, and what counts in a reply.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Code;
use crate::engine::ext::source::{Flaw, Impact, TrustRule, widens};
use crate::engine::ext::{compiled_schema, schema_keywords, subschemas};
use crate::sources::auth::{AuthEntry, Tokens};
use crate::sources::is_header_name;
use crate::sys::json::filter::filter;
use crate::sys::json::paths::Selection;
use crate::sys::json::pointer::steps;
use crate::sys::text::show::excerpt;

const DEFAULT_MAX_REPLY: u64 = 10 << 20;
const DEFAULT_RETRIES: u8 = 2;

/// The keys that an `http` and an entry of `apis` both have.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(in crate::sources) struct ServiceKeys {
    /// The most bytes that a reply may have. Left out, it is 10 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    max_reply: Option<u64>,
    /// How many more times to try when the server is busy or out of reach. Left out, it is 2.
    /// `POST` and `PATCH` are never sent again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 10))]
    pub(super) retries: Option<u8>,
    /// How to sign in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::sources) auth: Option<AuthEntry>,
    /// What makes a reply an error although its status is 2xx.
    #[serde(skip_serializing_if = "Option::is_none")]
    error_if: Option<ErrorIf>,
    /// The headers of a reply that a model is shown, such as `X-Total-Count`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) reply_headers: Vec<String>,
}

/// A value in a JSON reply that reports an error.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct ErrorIf {
    /// A JSON pointer to the value, such as `/ok`. A reply that has nothing there is no error.
    pointer: String,
    /// The JSON Schema that the value fits in an error, such as `{ const: false }`. Left out, any value does but
    /// null, false, 0 and an empty one.
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<serde_json::Map<String, Value>>,
}

impl ServiceKeys {
    /// Finds the mistakes in the keys, which are under the pointer `at` and beside `headers` of these names.
    pub(in crate::sources) fn flaws<'a>(
        &self,
        at: &str,
        headers: impl Iterator<Item = &'a String>,
    ) -> Vec<Flaw> {
        let mut flaws =
            self.auth.as_ref().map(|auth| auth.flaws(&format!("{at}/auth"), headers)).unwrap_or_default();
        for (index, name) in self.reply_headers.iter().enumerate().filter(|(_, name)| !is_header_name(name)) {
            let message = format!("`{}` cannot name a header", excerpt(name));
            flaws.push(Flaw::error(
                Code::InvalidValue,
                format!("{at}/reply_headers/{index}"),
                message,
                "name one header",
            ));
        }
        let Some(error_if) = &self.error_if else { return flaws };
        if !error_if.pointer.is_empty() && !error_if.pointer.starts_with('/') {
            let message = format!("`{}` is not a JSON pointer", excerpt(&error_if.pointer));
            let help = "start each key with `/`, as in `/ok`";
            flaws.push(Flaw::error(Code::InvalidValue, format!("{at}/error_if/pointer"), message, help));
        }
        let Some(schema) = error_if.schema.as_ref().map(|schema| json!(schema)) else { return flaws };
        if let Err((inner, why)) = compiled_schema(&schema) {
            let message = format!("this is not valid JSON Schema: {why}");
            flaws.push(Flaw::error(
                Code::InvalidSchema,
                format!("{at}/error_if/schema{inner}"),
                message,
                "correct it",
            ));
        }
        // JSON Schema passes over a keyword that it does not know, and then every value would be an error.
        for (place, inner) in subschemas(&schema) {
            let keywords = inner.as_object().into_iter().flat_map(|inner| inner.keys());
            for unknown in keywords.filter(|key| !schema_keywords().any(|known| known == *key)) {
                let message = format!("`{}` is no keyword of JSON Schema", excerpt(unknown));
                let help = "write, for example, `{ const: false }` or `{ not: { enum: [ok, done] } }`";
                let at = format!("{at}/error_if/schema{}", place.pointer);
                flaws.push(Flaw::error(Code::InvalidSchema, at, message, help));
            }
        }
        flaws
    }

    /// Returns the keys as the lock has them.
    pub(in crate::sources) fn recorded(&self) -> Self {
        let mut keys = self.clone();
        keys.reply_headers.iter_mut().for_each(|name| name.make_ascii_lowercase());
        keys.reply_headers.sort_unstable();
        keys.error_if
            .iter_mut()
            .flat_map(|error_if| &mut error_if.schema)
            .for_each(serde_json::Map::sort_keys);
        keys
    }

    /// Judges a change of `key`, if that is one of these keys and does not always widen.
    pub(in crate::sources) fn impact(key: &str, old: &Value, new: &Value) -> Option<Impact> {
        let names = |list: &Value| list.as_array().cloned().unwrap_or_default();
        Some(widens(match key {
            "retries" => false,
            "max_reply" => {
                new.as_u64().unwrap_or(DEFAULT_MAX_REPLY) > old.as_u64().unwrap_or(DEFAULT_MAX_REPLY)
            }
            "reply_headers" => names(new).iter().any(|name| !names(old).contains(name)),
            _ => return None,
        }))
    }

    pub(in crate::sources) fn trust_rule(path: &[&str]) -> Option<TrustRule> {
        matches!(path, ["retries" | "max_reply"]).then_some(TrustRule::Harmless)
    }
}

pub(in crate::sources) struct Service {
    pub(super) keys: ServiceKeys,
    /// The variables that its requests require, whose values no error may show.
    pub(in crate::sources) variables: Vec<String>,
    /// The schema of `error_if`, once a reply has needed it.
    validator: OnceLock<Option<Validator>>,
    #[cfg(feature = "http")]
    pub(super) client: crate::sys::http::Client,
    #[cfg(feature = "http")]
    pub(super) signer: crate::sources::auth::Signer,
}

impl Service {
    /// Makes the service of `keys`, whose requests require these `variables` beside those of `auth`.
    #[cfg_attr(not(feature = "http"), allow(unused_variables))]
    pub(in crate::sources) fn new(
        keys: &ServiceKeys,
        mut variables: Vec<String>,
        tokens: Arc<Tokens>,
    ) -> Self {
        for name in keys.auth.iter().flat_map(AuthEntry::variables) {
            if !variables.iter().any(|known| known == name) {
                variables.push(name.to_owned());
            }
        }
        Self {
            keys: keys.clone(),
            variables,
            validator: OnceLock::new(),
            #[cfg(feature = "http")]
            client: Default::default(),
            #[cfg(feature = "http")]
            signer: crate::sources::auth::Signer::new(tokens),
        }
    }

    pub(super) fn max_reply(&self) -> usize {
        self.keys.max_reply.unwrap_or(DEFAULT_MAX_REPLY).try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn retries(&self) -> u8 {
        self.keys.retries.unwrap_or(DEFAULT_RETRIES)
    }

    /// Whether `error_if` makes an error of a reply with this `body`.
    pub(super) fn reports_error(&self, body: &[u8]) -> bool {
        let Some(ErrorIf { pointer, schema }) = &self.keys.error_if else { return false };
        let steps: Vec<_> = steps(pointer).collect();
        let found =
            str::from_utf8(body).ok().and_then(|text| filter(text, &steps, Selection::new(None, None)).ok());
        let Some(found) = found else { return false };
        match self.validator.get_or_init(|| compiled_schema(&json!(schema.as_ref()?)).ok()) {
            Some(validator) => serde_json::from_str(&found).is_ok_and(|value| validator.is_valid(&value)),
            None => !is_blank(&found),
        }
    }
}

/// Whether compact `json` is how a reply says that there is no error.
pub(super) fn is_blank(json: &str) -> bool {
    ["", "null", "[]", "{}", "\"\"", "false"].contains(&json) || json.parse() == Ok(0.0_f64)
}

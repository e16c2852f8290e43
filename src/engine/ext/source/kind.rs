//! Where the entries of a kind of source stand in `tools.yaml`, and how they are read.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Flaw, Source, TrustRule};
use crate::sys::text::show::excerpt;

/// A kind of source. It may declare single tools, have a section of its own, or do both.
pub(crate) struct SourceKind {
    pub(crate) tool: Option<ToolKeys>,
    pub(crate) section: Option<Section>,
}

/// The keys by which an entry of `tools` declares a tool of one kind.
pub(crate) struct ToolKeys {
    /// The key whose presence chooses this kind.
    pub(crate) key: &'static str,
    /// The other keys that only this kind takes.
    pub(crate) companions: &'static [&'static str],
    /// The key as a message names it, with its article.
    pub(crate) noun: &'static str,
    /// What such a tool does, as a verb and its object: "run a program".
    pub(crate) purpose: &'static str,
    /// The fix for giving `key` something other than a list, if it takes one.
    pub(crate) help_for_list: Option<&'static str>,
    pub(crate) form: Form,
}

/// A top-level key of `tools.yaml` that holds entries by name.
pub(crate) struct Section {
    pub(crate) key: &'static str,
    /// What an editor shows for the key.
    pub(crate) doc: &'static str,
    /// What a message calls one entry: "server".
    pub(crate) noun: &'static str,
    pub(crate) form: Form,
}

/// The types of a kind's entries and of their records in the lock.
pub(crate) struct Form {
    pub(in crate::engine) schema: fn(&mut SchemaGenerator) -> Schema,
    pub(in crate::engine) read: fn(&Value) -> serde_json::Result<Box<dyn Source>>,
    respell: fn(&Value) -> serde_json::Result<Value>,
    pub(in crate::engine) trust_rule: fn(&[&str]) -> Option<TrustRule>,
    pub(in crate::engine) signature_flaws: fn(&Value) -> Vec<Flaw>,
    pub(in crate::engine) data_keys: &'static [&'static str],
}

impl Form {
    /// Describes entries that are read as `S`, and recorded as `R`.
    ///
    /// The values under `data_keys` are only sent, and choose neither a host nor a program. So a `.env` may change
    /// the variables in them without new trust.
    pub(crate) const fn of<S, R>(data_keys: &'static [&'static str]) -> Self
    where
        S: Source + DeserializeOwned + JsonSchema + 'static,
        R: Serialize + DeserializeOwned,
    {
        Self {
            schema: S::json_schema,
            read: |entry| Ok(Box::new(S::deserialize(entry)?)),
            respell: |record| serde_json::to_value(R::deserialize(record)?),
            trust_rule: S::trust_rule,
            signature_flaws: S::signature_flaws,
            data_keys,
        }
    }

    /// Checks a record from a lock file, and spells it as [`Source::record`] would.
    pub(in crate::engine) fn reread(&self, record: &mut Map<String, Value>) -> Result<(), String> {
        let respelt = (self.respell)(&std::mem::take(record).into()).map_err(|error| error.to_string());
        let brief = |cause: String| excerpt(cause.split(", expected one of").next().unwrap_or_default());
        *record = compact(respelt.map_err(brief)?);
        Ok(())
    }
}

/// Leaves out the keys of a record that say nothing, so that a kind's new key changes no lock that has no use for it.
pub(in crate::engine) fn compact(record: Value) -> Map<String, Value> {
    let Value::Object(mut keys) = record else { return Map::new() };
    keys.retain(|_, value| ![json!(null), json!(false), json!([]), json!({})].contains(value));
    keys
}

impl ToolKeys {
    /// Lists the keys of every kind that declares tools.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> + Clone {
        crate::SOURCE_KINDS.iter().filter_map(|kind| kind.tool.as_ref())
    }
}

impl Section {
    /// Lists the section of every kind that has one.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        crate::SOURCE_KINDS.iter().filter_map(|kind| kind.section.as_ref())
    }

    pub(in crate::engine) fn named(key: &str) -> Option<&'static Self> {
        Self::all().find(|section| section.key == key)
    }
}

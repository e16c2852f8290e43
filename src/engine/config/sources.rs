//! The parts of `tools.yaml` that belong to the kinds of source, each read by its kind.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::policy::{self, RawToolPolicy, TrustRule};
use super::{Code, Flaw, step};
use crate::engine::ext::source::{Loading, Section, Server, Source, ToolKeys};
use crate::engine::tool::Tool;

/// The longest name of a section's entry. It leaves room in a legal name for a part of the tool's, and a digest.
pub(in crate::engine) const MAX_ENTRY_NAME: usize = 40;

/// The keys that say what a declared tool takes. Every kind that declares tools has them.
pub(in crate::engine) const SIGNATURE_KEYS: [&str; 2] = ["parameters", "input_schema"];

/// The policy keys that mean nothing for all the tools of a section's entry at once.
const OF_ONE_TOOL: [&str; 3] = ["description", "title", "settings"];

/// The keys of an entry of `tools` that are not policy keys.
#[derive(Default)]
pub(in crate::engine) struct Declaration {
    keys: Vec<String>,
    /// The entry as it is read by the first kind whose key it has.
    source: Option<(&'static ToolKeys, Box<dyn Source>)>,
    /// The mistakes in the parameters of an entry with no kind or with two, which no kind will report.
    signature_flaws: Vec<Flaw>,
}

impl Declaration {
    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(in crate::engine) fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(String::as_str)
    }

    pub(in crate::engine) fn source(&self) -> Option<&dyn Source> {
        self.source.as_ref().map(|(_, source)| &**source)
    }

    /// Has the entry's kind make the tool. It is a mistake to have no kind, or keys of two.
    pub(in crate::engine) fn tool(&self, loading: &mut Loading<'_>) -> Option<Tool> {
        loading.flaws.extend_from_slice(&self.signature_flaws);
        let mut wrong = |at: String, message: String, help: &str| {
            loading.flaws.push(Flaw::error(Code::InvalidValue, at, message, help));
        };
        let Some((kind, source)) = &self.source else {
            let keys = each_tool_kind(|kind| format!("`{}`", kind.key), " nor ");
            let uses = each_tool_kind(|kind| format!("`{}` to {}", kind.key, kind.purpose), ", or ");
            wrong(String::new(), format!("the tool has neither {keys}"), &format!("add {uses}"));
            return None;
        };
        let has = |key: &str| self.keys.iter().any(|given| given == key);
        let others = ToolKeys::all().filter(|other| other.key != kind.key);
        if let Some(other) = others.clone().find(|other| has(other.key)) {
            let message = format!("the tool has both `{}` and `{}`", kind.key, other.key);
            wrong(format!("/{}", other.key), message, "keep one, or make two tools");
            return None;
        }
        for other in others {
            for key in other.companions.iter().filter(|key| has(key) && !kind.companions.contains(key)) {
                let does = kind.purpose.replacen(' ', "s ", 1);
                let message = format!("`{key}` is for {}, and this tool {does}", other.noun);
                wrong(format!("/{key}"), message, "remove it");
            }
        }
        source.tools(loading).pop()
    }
}

/// Words each kind that declares tools, and joins the words with `separator`.
pub(in crate::engine) fn each_tool_kind(word: impl Fn(&ToolKeys) -> String, separator: &str) -> String {
    ToolKeys::all().map(word).collect::<Vec<_>>().join(separator)
}

impl<'de> Deserialize<'de> for Declaration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut given = Map::deserialize(deserializer)?;
        given.retain(|_, value| !value.is_null());
        let keys: Vec<_> = given.keys().cloned().collect();
        let entry = Value::from(given);
        let kinds: Vec<_> = ToolKeys::all().filter(|kind| entry.get(kind.key).is_some()).collect();
        let source =
            kinds.first().map(|&kind| Ok((kind, (kind.form.read)(&entry).map_err(D::Error::custom)?)));
        let askable = ToolKeys::all().filter(|_| kinds.len() != 1 && !keys.is_empty());
        let found = askable.map(|kind| (kind.form.signature_flaws)(&entry)).find(|flaws| !flaws.is_empty());
        Ok(Self { keys, source: source.transpose()?, signature_flaws: found.unwrap_or_default() })
    }
}

impl JsonSchema for Declaration {
    fn schema_name() -> Cow<'static, str> {
        "Declaration".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        for kind in ToolKeys::all() {
            if let Some(Value::Object(own)) = (kind.form.schema)(generator).remove("properties") {
                properties.extend(own);
            }
        }
        let description = "What a declared tool takes, and what it does.";
        json_schema!({ "type": "object", "properties": properties, "description": description })
    }
}

/// The entries of all the kinds' top-level sections.
#[derive(Default)]
pub(in crate::engine) struct Sections(Vec<SectionEntry>);

pub(in crate::engine) struct SectionEntry {
    pub(in crate::engine) section: &'static Section,
    pub(in crate::engine) name: String,
    pub(in crate::engine) yaml: Value,
    /// What the entry says of all its tools.
    pub(in crate::engine) policy: RawToolPolicy,
    pub(in crate::engine) source: Box<dyn Source>,
}

impl Sections {
    pub(in crate::engine) fn iter(&self) -> impl Iterator<Item = &SectionEntry> {
        self.0.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut SectionEntry> {
        self.0.iter_mut()
    }

    pub(in crate::engine) fn get(&self, section: &str, name: &str) -> Option<&SectionEntry> {
        self.iter().find(|entry| entry.section.key == section && entry.name == name)
    }

    /// Lists the entries whose tools are known only on connection.
    pub(in crate::engine) fn servers(&self) -> impl Iterator<Item = (&SectionEntry, &dyn Server)> {
        self.iter().filter_map(|entry| Some((entry, entry.source.server()?)))
    }

    pub(in crate::engine) fn has_servers(&self) -> bool {
        self.servers().next().is_some()
    }

    pub(in crate::engine) fn is_server(&self, name: &str) -> bool {
        self.servers().any(|(entry, _)| entry.name == name)
    }
}

impl SectionEntry {
    pub(in crate::engine) fn pointer(&self) -> String {
        format!("/{}/{}", self.section.key, step(&self.name))
    }
}

impl<'de> Deserialize<'de> for Sections {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut given = IndexMap::<String, Map<String, Value>>::deserialize(deserializer)?;
        let mut entries = Vec::new();
        for section in Section::all() {
            for (name, yaml) in given.swap_remove(section.key).unwrap_or_default() {
                let source = (section.form.read)(&yaml).map_err(D::Error::custom)?;
                let policy = RawToolPolicy::deserialize(&yaml).map_err(D::Error::custom)?;
                entries.push(SectionEntry { section, name, yaml, policy, source });
            }
        }
        Ok(Self(entries))
    }
}

impl JsonSchema for Sections {
    fn schema_name() -> Cow<'static, str> {
        "Sections".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        for Section { key, doc, form, .. } in Section::all() {
            // To serialize the schema would put its keywords in another order.
            let mut entry = (form.schema)(generator).to_value();
            if let (Value::Object(own), Some(Value::Object(policy))) =
                (&mut entry["properties"], RawToolPolicy::json_schema(generator).remove("properties"))
            {
                for (key, schema) in
                    policy.into_iter().filter(|(key, _)| !OF_ONE_TOOL.contains(&key.as_str()))
                {
                    own.entry(key).or_insert(schema);
                }
            }
            let schema =
                json!({ "type": "object", "additionalProperties": entry, "description": doc, "default": {} });
            properties.insert((*key).to_owned(), schema);
        }
        json_schema!({ "type": "object", "properties": properties })
    }
}

/// Whether the top-level `key` holds entries that give tools.
pub(super) fn holds_sources(key: &str) -> bool {
    key == "tools" || Section::named(key).is_some()
}

/// Returns the rule for the value at `path` inside an entry of the top-level `key`, which [`holds_sources`].
pub(super) fn trust_rule(key: &str, path: &[&str]) -> Option<TrustRule> {
    let own = match Section::named(key) {
        Some(section) => (section.form.trust_rule)(path),
        None => ToolKeys::all().find_map(|kind| (kind.form.trust_rule)(path)),
    };
    own.or_else(|| policy::trust_rule(path))
}

/// Whether some kind only sends the values under `key`.
pub(super) fn is_data_key(key: &str) -> bool {
    let mut forms = ToolKeys::all().map(|kind| &kind.form).chain(Section::all().map(|section| &section.form));
    forms.any(|form| form.data_keys.contains(&key))
}

//! One entry of a request's `query`.

use serde_json::Value;

use super::entry::QueryValue;
use crate::engine::ext::Vars;
use crate::sources::binder::Binder;
use crate::sources::pointer;
use crate::sources::slot::Slot;
use crate::sources::splices::Language;
use crate::sources::template::{Template, join};
use crate::{Code, Result};

pub(in crate::sources) struct QueryEntry {
    pub(super) name: String,
    pub(super) parts: Vec<Template>,
    /// What joins the parts into one value. Without it, each is a pair of its own.
    separator: Option<String>,
}

impl QueryValue {
    /// Lists the texts of the entry `name`, each with its pointer.
    pub(super) fn texts(&self, name: &str) -> Vec<(String, &String)> {
        let at = pointer("/http/query", name);
        match self {
            Self::One(text) => vec![(at, text)],
            Self::Joined { parts, .. } => {
                parts.iter().enumerate().map(|(index, text)| (format!("{at}/parts/{index}"), text)).collect()
            }
        }
    }
}

impl QueryEntry {
    pub(super) fn new(name: &str, value: &QueryValue, binder: &mut Binder<'_>) -> Self {
        binder.plain_key(name, &pointer("/http/query", name), "a query parameter");
        let separator = match value {
            QueryValue::One(_) => None,
            QueryValue::Joined { join, .. } => Some(join.clone().unwrap_or_else(|| " ".into())),
        };
        let mut parts = Vec::new();
        for (at, text) in value.texts(name) {
            let template = binder.repeating(text, &at);
            binder.require_items(&template);
            if let Some(language) = Language::of(&template) {
                language.refuse(&template, "", &at, binder);
            }
            if let Some(slot) = template.optional_among_words().filter(|_| separator.is_none()) {
                let optional = &slot.name;
                let message = format!("when `{optional}` is left out, the words beside it would go too");
                let help = format!(
                    "write `{{ parts: [fixed words, \"key:{{{{ {optional} }}}}\"] }}`, where each part is left out alone; \
                     or make `{optional}` required, or give it a default"
                );
                binder.flag(Code::InvalidTemplate, at, message, help);
            }
            parts.push(template);
        }
        Self { name: name.to_owned(), parts, separator }
    }

    pub(in crate::sources) fn of(name: &str, value: Template) -> Self {
        Self { name: name.to_owned(), parts: vec![value], separator: None }
    }

    /// Returns the parameter, if the value is that and nothing else, and so holds no credential of the author's.
    pub(super) fn sole_slot(&self) -> Option<&Slot> {
        if let [only] = &self.parts[..] { only.sole_slot() } else { None }
    }

    /// Returns the value of each pair that one call sends.
    pub(super) fn values(&self, arguments: &Value, vars: &Vars) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for part in &self.parts {
            values.extend(part.repeat(arguments, vars)?.iter().map(|filled| join(filled)));
        }
        Ok(match &self.separator {
            Some(separator) if !values.is_empty() => vec![values.join(separator)],
            _ => values,
        })
    }
}

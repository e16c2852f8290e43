//! One difference between a lock file and a configuration, with the id by which it is accepted.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Impact;
use crate::engine::ext::inspect::Origin;
use crate::sys::ids::digest;
use crate::sys::text::show::{clipped, list};

/// How many hexadecimal digits an id has. With fewer, two changes could be made to have the same one.
pub(super) const ID_DIGITS: usize = 24;

/// From this many tools on, the same change of each counts as one even if no line is common to them.
const MANY_TOOLS: usize = 10;

/// How many characters of a value a message shows.
const SHOWN: usize = 200;

/// One entry of a [`Diff`](super::Diff). It serializes to an entry of `diff --format json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub(super) id: String,
    pub(super) impact: Impact,
    subject: String,
    pub(super) message: String,
    pub(super) toolsets: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) accepted: Option<String>,
    #[serde(skip)]
    pub(super) origin: Origin,
    #[serde(skip)]
    pub(super) is_of_tool: bool,
}

/// What a change is about.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Tool(&'a str),
    /// Anything else, such as a hook, by its sort and its name.
    Named(&'a str, &'a str),
    /// A key that no name stands under, such as `commands.allow`.
    Key(&'a str),
}

/// What a change is made from.
pub(super) struct Finding<'a> {
    pub(super) impact: Impact,
    pub(super) origin: Origin,
    /// The part of the subject that has changed.
    pub(super) part: &'a str,
    /// What that part was, and is. They have to hold all that accepting the change would let through.
    pub(super) values: [Value; 2],
    pub(super) message: String,
}

impl Change {
    pub(super) fn new(subject: Subject<'_>, toolsets: Vec<String>, finding: Finding<'_>) -> Self {
        let Finding { impact, origin, part, mut values, message } = finding;
        let is_of_tool = matches!(subject, Subject::Tool(_));
        let subject = match subject {
            Subject::Tool(name) | Subject::Key(name) => name.to_owned(),
            Subject::Named(sort, name) => format!("{sort} {name}"),
        };
        values.iter_mut().for_each(Value::sort_all_objects);
        let id = id_of(&json!([is_of_tool, subject, part, values, toolsets]));
        Self { id, impact, subject, message, toolsets, accepted: None, origin, is_of_tool }
    }

    /// A digest of the subject, both values and the toolsets, for `tools.accepted`. A change that both breaks and
    /// widens has two entries with one id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it means for callers, and for what a model can do.
    pub fn impact(&self) -> Impact {
        self.impact
    }

    /// The name of the tool, or of several with commas between, or else words such as `toolset support`.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// What has changed, with the old and the new value.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The toolsets that it reaches, where `(default)` stands for a session that names none. A change of a rule
    /// that is no one tool's has none.
    pub fn toolsets(&self) -> &[String] {
        &self.toolsets
    }

    /// The reason that `tools.accepted` gives for it, if that lists it.
    pub fn accepted(&self) -> Option<&str> {
        self.accepted.as_deref()
    }
}

fn id_of(parts: &Value) -> String {
    format!("{:.ID_DIGITS$}", digest(parts.to_string()))
}

/// Makes one change of all that was found in one place, and then one of what a single edit did to several tools.
pub(super) fn merged(changes: Vec<Change>) -> Vec<Change> {
    let by_place = grouped(changes, |change| (change.id.clone(), change.impact));
    let changes = by_place.filter_map(|group| {
        group.into_iter().reduce(|first, next| {
            let is_new = !first.message.contains(&next.message);
            if is_new {
                Change { message: format!("{}; {}", first.message, next.message), ..first }
            } else {
                first
            }
        })
    });
    let alike = grouped(changes, |change| match change.is_of_tool {
        true => (change.impact, change.message.replacen(&format!("`{}`", change.subject), "", 1)),
        false => (change.impact, change.id.clone()),
    });
    let by_edit = alike.flat_map(|group| {
        let is_many = group.len() >= MANY_TOOLS;
        grouped(group, move |change| (!is_many).then(|| change.origin.to_string()))
    });
    by_edit.filter_map(as_one).collect()
}

fn grouped<K: std::hash::Hash + Eq>(
    changes: impl IntoIterator<Item = Change>,
    key: impl Fn(&Change) -> K,
) -> impl Iterator<Item = Vec<Change>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for change in changes {
        groups.entry(key(&change)).or_default().push(change);
    }
    groups.into_values()
}

fn as_one(mut alike: Vec<Change>) -> Option<Change> {
    if alike.len() == 1 {
        return alike.pop();
    }
    let names: Vec<_> = alike.iter().map(Change::subject).collect();
    let toolsets: std::collections::BTreeSet<_> = alike.iter().flat_map(Change::toolsets).collect();
    let first = alike.first()?;
    Some(Change {
        id: id_of(&alike.iter().map(Change::id).collect()),
        subject: names.join(", "),
        message: format!("{}; likewise {}", first.message, list(&names[1..])),
        toolsets: toolsets.into_iter().cloned().collect(),
        ..first.clone()
    })
}

/// Writes "was OLD, and is now NEW". Long values are shown from just before their first difference.
pub(super) fn was_and_is(values: &[Value; 2]) -> String {
    const LEAD: usize = 30;
    let [old, new] = values.each_ref().map(Value::to_string);
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let is_long = [&old, &new].iter().any(|text| text.chars().nth(SHOWN).is_some());
    let skipped = if is_long { shared.saturating_sub(LEAD) } else { 0 };
    let [old, new] = values.each_ref().map(|value| shown_from(value, skipped));
    format!("was {old}, and is now {new}")
}

/// Writes a plain word or number as it is, and any other value as JSON in backticks.
pub(super) fn shown(value: &Value) -> String {
    shown_from(value, 0)
}

fn shown_from(value: &Value, skipped: usize) -> String {
    let is_word =
        |text: &str| (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match value {
        Value::Null => "unset".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text)
            if is_word(text) && text != "unset" && serde_json::from_str::<Value>(text).is_err() =>
        {
            text.clone()
        }
        _ => {
            let rest: String = value.to_string().chars().skip(skipped).collect();
            format!(
                "`{}{}`",
                if skipped > 0 { "…" } else { "" },
                clipped(&rest, SHOWN).replace('`', "\\u0060")
            )
        }
    }
}

/// Lists each place at which two values differ, by its path, going inside as long as both are mappings.
pub(super) fn differences(values: [&Value; 2]) -> Vec<(Vec<&str>, [&Value; 2])> {
    match values {
        [old, new] if old == new => Vec::new(),
        [Value::Object(old), Value::Object(new)] => {
            let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let inside = keys.into_iter().flat_map(|key| {
                let inner = [old, new].map(|mapping| mapping.get(key).unwrap_or(&Value::Null));
                // A key that has come or gone with the value null differs too.
                let found = if inner[0] == inner[1] && old.contains_key(key) != new.contains_key(key) {
                    vec![(Vec::new(), values)]
                } else {
                    differences(inner)
                };
                found.into_iter().map(move |(path, values)| ([vec![key.as_str()], path].concat(), values))
            });
            inside.collect()
        }
        _ => vec![(Vec::new(), values)],
    }
}

//! One attempt at an outline, with a given amount of detail.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::{Outline, Outliner};
use crate::engine::schema::ALIASES;
use crate::engine::schema::shared::referred_type;
use crate::engine::schema::walk::{Holds, holds, properties};
use crate::sys::text::prose::first_sentence;

/// Ends the description of a value whose inside is left out.
const NOT_SHOWN: &str = "Its fields are not shown.";

/// The most characters of a description that is cut to its first sentence.
const BRIEF: usize = 120;

/// The most listed values that are shown where words are cut.
const FEW_VALUES: usize = 30;

/// How deep schemas are followed, which bounds the stack.
const MAX_NESTING: usize = 48;

/// How many schemas may lie around one at the depth where fields are left out, such as an array of a union.
const NESTING_AT_THE_END: usize = 3;

/// How much an outline shows. A level is a depth in the value, where the outlined value's own fields are at 1.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The deepest level whose fields are named.
    pub(super) depth: usize,
    /// The deepest level that has its whole description, and all its listed values.
    pub(super) whole_words: usize,
    /// The deepest level that has a description at all.
    pub(super) brief_words: usize,
}

impl Detail {
    pub(super) const ALL: Self = Self { depth: usize::MAX, whole_words: usize::MAX, brief_words: usize::MAX };
}

type Schema = Map<String, Value>;

pub(super) struct Drawing<'a> {
    outliner: &'a Outliner<'a>,
    detail: Detail,
    /// About how many more characters may be written.
    room: usize,
    is_partial: bool,
    /// The names of the types that are being drawn, the outermost first.
    open: Vec<&'a str>,
    nesting: usize,
}

/// Where a schema stands in the outlined value.
#[derive(Clone, Copy)]
struct Place {
    level: usize,
    /// How many arrays and unions lie around it at that level.
    inside: usize,
}

impl Place {
    fn within(self) -> Self {
        Self { inside: self.inside + 1, ..self }
    }

    fn below(self) -> Self {
        Self { level: self.level + 1, inside: 0 }
    }
}

impl<'a> Drawing<'a> {
    /// Outlines `start`, unless that takes more than `room` characters.
    pub(super) fn of(
        outliner: &'a Outliner<'a>,
        start: &'a Value,
        detail: Detail,
        room: usize,
    ) -> Option<Outline> {
        let mut drawing = Self { outliner, detail, room, is_partial: false, open: Vec::new(), nesting: 0 };
        let schema = drawing.value(&[start], Place { level: 0, inside: 0 })?;
        Some(Outline { schema, is_partial: drawing.is_partial })
    }

    fn spend(&mut self, characters: usize) -> Option<()> {
        self.room = self.room.checked_sub(characters)?;
        Some(())
    }

    fn put(&mut self, shown: &mut Schema, keyword: &str, value: Value) -> Option<()> {
        self.spend(keyword.len() + 4 + size(&value))?;
        shown.insert(keyword.to_owned(), value);
        Some(())
    }

    /// Draws the value that has to fit all of `schemas`.
    fn value(&mut self, schemas: &[&'a Value], place: Place) -> Option<Value> {
        let parts = self.outliner.reach(schemas, &["allOf"]);
        if parts.iter().any(|part| **part == false) {
            return Some(false.into());
        }
        // The other types are bases, which a field may share with its holder and yet be of another type.
        let own_type = parts.iter().find_map(|part| referred_type(part));
        let is_repeated = own_type.is_some_and(|name| self.open.contains(&name));
        let is_at_end = place.level >= self.detail.depth;
        let shows_inside =
            !is_repeated && self.nesting < MAX_NESTING && !(is_at_end && place.inside >= NESTING_AT_THE_END);

        let mut shown = Schema::new();
        let mut notes = Vec::new();
        self.spend(2)?;
        if let Some(types) = first(&parts, "type") {
            self.put(&mut shown, "type", types.clone())?;
        }
        self.limits(&parts, place, &mut shown, &mut notes)?;
        let depth = self.open.len();
        self.open.extend(own_type);
        self.nesting += 1;
        let is_whole = if shows_inside {
            self.inside(&parts, place, &mut shown)?
        } else {
            !parts.iter().any(|part| has_inside(part))
        };
        self.nesting -= 1;
        self.open.truncate(depth);
        if !is_whole {
            self.is_partial = true;
            notes.push(if is_repeated { "Nests further in the same way." } else { NOT_SHOWN }.to_owned());
        }

        notes.splice(..0, self.words(&parts, place));
        if !notes.is_empty() {
            let description = notes.join(" ");
            self.spend(description.len() + "\"description\":\"\",".len())?;
            shown.shift_insert(
                usize::from(shown.contains_key("type")),
                "description".into(),
                description.into(),
            );
        }
        Some(shown.into())
    }

    fn words(&mut self, parts: &[&'a Value], place: Place) -> Option<String> {
        let whole = first(parts, "description")?.as_str()?;
        let is_spared =
            place.level > self.detail.brief_words || place.inside > 0 && self.detail.brief_words <= 1;
        let shown = match place.level {
            level if level <= self.detail.whole_words => whole.into(),
            _ if is_spared => "".into(),
            _ => first_sentence(whole, BRIEF),
        };
        self.is_partial |= shown != whole;
        Some(shown.into_owned()).filter(|shown| !shown.is_empty())
    }

    /// Copies the keywords that hold no schema. Of two parts that have one, the first is shown.
    fn limits(
        &mut self,
        parts: &[&Value],
        place: Place,
        shown: &mut Schema,
        notes: &mut Vec<String>,
    ) -> Option<()> {
        for (keyword, value) in parts.iter().filter_map(|part| part.as_object()).flatten() {
            match (keyword.as_str(), value) {
                ("$ref" | "description" | "required" | ALIASES, _) => {}
                _ if holds(keyword) != Holds::Data || shown.contains_key(keyword) => {}
                ("enum", Value::Array(all))
                    if all.len() > FEW_VALUES && place.level > self.detail.whole_words =>
                {
                    self.is_partial = true;
                    notes.push(format!("One of {} values, such as {}.", all.len(), all[0]));
                }
                _ => self.put(shown, keyword, value.clone())?,
            }
        }
        Some(())
    }

    /// Draws the fields, the items and the branches, and tells whether that was all of them.
    fn inside(&mut self, parts: &[&'a Value], place: Place, shown: &mut Schema) -> Option<bool> {
        let all = |keyword: &str| Vec::from_iter(parts.iter().filter_map(|part| part.get(keyword)));
        let mut is_whole = true;
        let members = first(parts, "prefixItems").and_then(Value::as_array);
        if let Some(members) = members {
            let members = members.iter().map(|member| self.value(&[member], place.within()));
            shown.insert("prefixItems".into(), members.collect::<Option<_>>()?);
        }
        let items = all("items");
        if !items.is_empty() && (members.is_none() || parts.len() == 1) {
            self.spend("\"items\":,".len())?;
            shown.insert("items".into(), self.value(&items, place.within())?);
        }
        if let Some(branches) = first(parts, "anyOf").and_then(Value::as_array) {
            self.spend("\"anyOf\":[],".len())?;
            let mut drawn = IndexSet::new();
            for branch in branches {
                let before = self.room;
                // Branches whose insides are left out often come to the same.
                if !drawn.insert(self.value(&[branch], place.within())?) {
                    self.room = before;
                }
            }
            shown.insert("anyOf".into(), drawn.into_iter().collect());
            is_whole = all("anyOf").len() == 1;
        }

        let mut fields = IndexMap::<_, Vec<_>, foldhash::fast::RandomState>::default();
        for (name, field) in parts.iter().flat_map(|part| properties(part)) {
            fields.entry(name).or_default().push(field);
        }
        let is_patterned = first(parts, "patternProperties").is_some();
        let others = all("additionalProperties");
        if place.level >= self.detail.depth {
            // A map of plain values takes no more room than the note that it is left out.
            let is_plain = |other: &&Value| {
                other.get("$ref").is_none() && other.get("allOf").is_none() && !has_inside(other)
            };
            if !fields.is_empty() || is_patterned || !others.iter().all(is_plain) {
                return Some(false);
            }
        }
        if !fields.is_empty() {
            self.spend("\"properties\":{},".len())?;
            let mut drawn = Schema::with_capacity(fields.len());
            for (name, schemas) in fields {
                self.spend(name.len() + 4)?;
                drawn.insert(name.clone(), self.value(&schemas, place.below())?);
            }
            shown.insert("properties".into(), drawn.into());
        }
        let required: IndexSet<_> =
            all("required").into_iter().filter_map(Value::as_array).flatten().collect();
        if !required.is_empty() {
            self.put(shown, "required", required.into_iter().cloned().collect())?;
        }
        match others[..] {
            _ if is_patterned => self.put(shown, "additionalProperties", true.into())?,
            [] => {}
            [flag @ Value::Bool(_), ..] => self.put(shown, "additionalProperties", flag.clone())?,
            [other, ..] => {
                self.spend("\"additionalProperties\":,".len())?;
                shown.insert("additionalProperties".into(), self.value(&[other], place.below())?);
            }
        }
        Some(is_whole)
    }
}

fn first<'v>(parts: &[&'v Value], keyword: &str) -> Option<&'v Value> {
    parts.iter().find_map(|part| part.get(keyword))
}

fn has_inside(schema: &Value) -> bool {
    let holds_schema = |(keyword, value): (&String, &Value)| {
        keyword != "allOf" && holds(keyword) != Holds::Data && !value.is_boolean() && *value != json!({})
    };
    schema.as_object().is_some_and(|keywords| keywords.iter().any(holds_schema))
}

/// About how many characters `value` has as JSON.
fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 1 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Value::Object(fields) => {
            1 + fields.iter().map(|(key, field)| key.len() + 4 + size(field)).sum::<usize>()
        }
        _ => 5,
    }
}

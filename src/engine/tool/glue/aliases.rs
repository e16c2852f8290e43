//! Writes serde's aliases into a schema, since schemars leaves them out.

use serde_json::Value;

use super::probe::{Probe, Step, fields};
use crate::engine::schema::ALIASES;
use crate::sys::json::pointer::step;

/// Marks each property under `pointer` with its aliases. `probe` is that of the type which stands there.
pub(super) fn mark(root: &mut Value, pointer: &str, probe: Probe) {
    let mut search = Search { root, probe, followed: Vec::new(), found: Vec::new() };
    search.schema(pointer, &[]);
    for (pointer, aliases) in search.found {
        if let Some(property) = root.pointer_mut(&pointer).filter(|property| **property != false) {
            if !property.is_object() {
                *property = Value::Null;
            }
            property[ALIASES] = aliases.into();
        }
    }
}

struct Search<'a> {
    root: &'a Value,
    probe: Probe,
    /// The references that have been followed, which ends the search of a recursive type.
    followed: Vec<&'a str>,
    /// The pointer of each property that has aliases, with them.
    found: Vec<(String, Vec<&'static str>)>,
}

impl<'a> Search<'a> {
    /// Searches the subschema at `pointer`, which describes the values at `path`.
    fn schema(&mut self, pointer: &str, path: &[Step<'a>]) {
        let Some(schema) = self.root.pointer(pointer) else { return };
        let then = |next| [path, &[next]].concat();
        if let Some(properties) = schema["properties"].as_object() {
            let place = |name: &str| format!("{pointer}/properties/{}", step(name));
            for keys in fields(self.probe, path) {
                let (names, aliases): (Vec<&str>, Vec<&str>) =
                    keys.into_iter().partition(|key| properties.contains_key(*key));
                if let ([name], [_, ..]) = (&names[..], &aliases[..]) {
                    self.found.push((place(name), aliases));
                }
            }
            for name in properties.keys() {
                self.schema(&place(name), &then(Step::Key(name)));
            }
        }
        for (keyword, next) in [("items", Step::Item), ("additionalProperties", Step::Key("0"))] {
            if schema[keyword].is_object() {
                self.schema(&format!("{pointer}/{keyword}"), &then(next));
            }
        }
        // An `Option` may be written as a union with null.
        for index in 0..schema["anyOf"].as_array().map_or(0, Vec::len) {
            self.schema(&format!("{pointer}/anyOf/{index}"), path);
        }
        if let Some(target) = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'))
            && !self.followed.contains(&target)
        {
            self.followed.push(target);
            self.schema(target, path);
        }
    }
}

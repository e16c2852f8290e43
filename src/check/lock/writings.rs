//! Compares how a declared request writes its parameters, which no schema shows.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{Finding, was_and_is};
use super::tool::{ToolComparison, parameter_at};
use crate::Impact::{Breaking, Widening};

impl ToolComparison<'_, '_> {
    /// Each of the two `records` has the keys of the parameters that have any, by the pointers of those.
    pub(super) fn writings(&mut self, records: [&Value; 2]) {
        let name = self.tool.name;
        for pointer in keys_of(records) {
            let within = format!("/properties{pointer}");
            // A parameter that has gone is reported as that.
            if self.new.input_schema.pointer(&within).is_none() {
                continue;
            }
            let sides = records.map(|record| &record[pointer]);
            let subject = format!("the parameter `{}` of `{name}`", parameter_at(pointer));
            for key in keys_of(sides) {
                let values = sides.map(|side| side[key].clone());
                // An array of files is marked as its items are.
                let of_array = |array| records.map(|record| record[array][key].clone());
                let is_repeated =
                    key == "is_file" && pointer.strip_suffix("/items").map(of_array) == Some(values.clone());
                if values[0] == values[1] || is_repeated {
                    continue;
                }
                let (impact, message) = match (key, values[1] == true) {
                    ("allow_slash", true) => {
                        (Widening, format!("{subject} may now be several segments of a path"))
                    }
                    ("allow_slash", false) => {
                        (Breaking, format!("{subject} may no longer be several segments of a path"))
                    }
                    ("is_file", true) => (Widening, format!("{subject} now names a file, which is uploaded")),
                    ("is_file", false) => {
                        (Widening, format!("{subject} no longer names a file, and is sent as text"))
                    }
                    _ => (Widening, format!("`{key}` of {subject} {}", was_and_is(&values))),
                };
                let (origin, part) = (self.origin_in_schema(&within), &format!("written{pointer}/{key}"));
                self.report(Finding { impact, origin, part, values, message });
            }
        }
    }
}

fn keys_of(sides: [&Value; 2]) -> BTreeSet<&str> {
    sides.into_iter().filter_map(Value::as_object).flat_map(|side| side.keys()).map(String::as_str).collect()
}

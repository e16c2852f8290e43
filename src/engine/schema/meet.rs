//! Tells whether some value could fit two variants at once.

use serde_json::Value;

use super::types::Types;
use super::variants::Variant;

impl Variant {
    /// Whether a value may fit both variants. It says no only where types, listed values or bounds show it.
    pub(in crate::engine) fn can_meet(&self, other: &Self) -> bool {
        let fits = |variant: &Self, value: &Value| {
            variant.admits(value) && variant.rules().is_none_or(|rules| rules.is_valid(value))
        };
        if let Some(values) = self.values.as_ref().or(other.values.as_ref()) {
            return values.iter().any(|value| fits(self, value) && fits(other, value));
        }
        let overlap = |one: (f64, f64), other: (f64, f64)| one.0.max(other.0) <= one.1.min(other.1);
        let has_numbers = overlap(self.number_range(), other.number_range());
        let types = self.types & other.types;
        types.has(Types::NULL | Types::BOOLEAN | Types::OBJECT)
            || types.has(Types::NUMBER) && has_numbers
            || types.has(Types::STRING) && has_numbers && overlap(self.length, other.length)
            || types.has(Types::ARRAY) && overlap(self.count, other.count)
    }

    /// The least and the greatest number, with the exclusive bounds counted too.
    fn number_range(&self) -> (f64, f64) {
        let bounds = |keyword| self.limits.iter().filter_map(move |limits| limits.get(keyword)?.as_f64());
        let least = bounds("exclusiveMinimum").map(f64::next_up).fold(self.number.0, f64::max);
        let most = bounds("exclusiveMaximum").map(f64::next_down).fold(self.number.1, f64::min);
        (least, most)
    }
}

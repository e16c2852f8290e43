//! Splits the values of a variant into cases, so that each case can be looked for in another variant.

use serde_json::Value;

use crate::engine::schema::{Types, Variant};

/// Some of the values of a variant: all the values of one type, or one listed value.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    /// A set with one member.
    pub(super) types: Types,
    pub(super) value: Option<&'a Value>,
}

impl Variant {
    /// Cases that hold all the variant's values between them.
    pub(super) fn cases(&self) -> Vec<Case<'_>> {
        static FEW: [Value; 3] = [Value::Bool(true), Value::Bool(false), Value::Null];
        const MANY: [Types; 5] =
            [Types::STRING, Types::INTEGER, Types::FRACTION, Types::ARRAY, Types::OBJECT];
        let whole_types =
            MANY.iter().filter(|_| self.values.is_none()).map(|&types| Case { types, value: None });
        let values = self.values.as_deref().unwrap_or(&FEW).iter();
        let single_values = values.map(|value| Case { types: Types::of(value), value: Some(value) });
        whole_types.chain(single_values).filter(|case| self.types.has(case.types)).collect()
    }

    /// Whether the variant's types and listed values admit some of `case`.
    pub(super) fn admits_some(&self, case: Case<'_>) -> bool {
        case.value.map_or(self.types.has(case.types), |value| self.admits(value))
    }

    /// Whether the variant's types and listed values admit all of `case`.
    pub(super) fn admits_all(&self, case: Case<'_>) -> bool {
        self.admits_some(case) && (case.value.is_some() || self.values.is_none())
    }
}

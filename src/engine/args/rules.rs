//! Gives a verdict by the values of a call's arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shaping::fields_of;
use super::{Contract, Matcher};
use crate::engine::tool::{Approval, Origin, Result, Verdict};

/// How many times defaults are filled in. A default that is an object may lack defaults of its own.
const NESTED_DEFAULTS: usize = 4;

/// The `rules` of one tool, from all layers.
#[derive(Clone, Default)]
pub(in crate::engine) struct Rules(Option<Arc<[Rule]>>);

pub(in crate::engine) struct Rule {
    pub(in crate::engine) origin: Origin,
    pub(in crate::engine) conditions: Vec<Condition>,
    pub(in crate::engine) approval: Approval,
    pub(in crate::engine) reason: Option<String>,
}

/// What one parameter has to be for a rule to fire.
pub(in crate::engine) struct Condition {
    pub(in crate::engine) parameter: String,
    pub(in crate::engine) matcher: Matcher,
    /// What the tool's schema says that the parameter is when it is left out or null.
    pub(in crate::engine) default: Option<Value>,
}

/// A rule as a lock file records it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockedRule {
    pub(crate) when: BTreeMap<String, Value>,
    pub(crate) approval: Approval,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl Rules {
    pub(in crate::engine) fn new(rules: Vec<Rule>) -> Self {
        Self((!rules.is_empty()).then(|| rules.into()))
    }

    #[inline]
    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(in crate::engine) fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    /// The verdict of the strictest rules that fire on `arguments`, with all of their reasons. The defaults of
    /// `own`, which has accepted the arguments, count at any depth.
    pub(in crate::engine) fn verdict(&self, arguments: &str, own: &Contract) -> Result<Verdict> {
        let fillings = std::iter::successors(own.with_defaults(arguments), |text| own.with_defaults(text));
        let filled = fillings.take(NESTED_DEFAULTS).last();
        let fields = fields_of(filled.as_deref().unwrap_or(arguments))?;
        let holds = |condition: &Condition| {
            condition.holds(fields.get(condition.parameter.as_str()).map(|value| value.get()))
        };
        let fired: Vec<_> = self.iter().filter(|rule| rule.conditions.iter().all(holds)).collect();
        let strictest = fired.iter().map(|rule| rule.approval).max().unwrap_or_default();
        let reasons: Vec<_> =
            fired.iter().filter(|rule| rule.approval == strictest).map(|rule| rule.words()).collect();
        Ok(match strictest {
            Approval::Allow => Verdict::allow(),
            Approval::Ask => Verdict::ask(reasons.join("; ")),
            Approval::Deny => Verdict::deny(reasons.join("; ")),
        })
    }
}

impl Rule {
    fn words(&self) -> String {
        self.reason.clone().unwrap_or_else(|| {
            let names: Vec<_> = self.conditions.iter().map(|one| format!("`{}`", one.parameter)).collect();
            format!("a rule covers this value of {}", names.join(" and "))
        })
    }
}

impl Condition {
    fn holds(&self, sent: Option<&str>) -> bool {
        let default_fits = || self.default.as_ref().is_some_and(|default| self.matcher.fits(default));
        let Some(text) = sent else { return default_fits() };
        match self.matcher.read(text) {
            // A tool may take null for its default, and null fits any constraint that is not about it.
            Ok(Value::Null) => default_fits() || self.names_null() && self.matcher.fits(&Value::Null),
            Ok(value) => self.matcher.may_fit(&value),
            // A value that cannot be read here may still mean something to the tool.
            Err(_) => true,
        }
    }

    fn names_null(&self) -> bool {
        ["type", "enum", "const", "not"].iter().any(|keyword| self.matcher.schema().get(keyword).is_some())
    }
}

impl From<Rules> for Vec<LockedRule> {
    /// Sorts the rules, since their order changes no verdict.
    fn from(rules: Rules) -> Self {
        let sorted = |condition: &Condition| {
            let mut schema = condition.matcher.schema().clone();
            schema.sort_all_objects();
            (condition.parameter.clone(), schema)
        };
        let record = |rule: &Rule| LockedRule {
            when: rule.conditions.iter().map(sorted).collect(),
            approval: rule.approval,
            reason: rule.reason.clone(),
        };
        let mut records: Self = rules.iter().map(record).collect();
        records.sort_by_cached_key(|rule| serde_json::json!(rule).to_string());
        records.dedup();
        records
    }
}

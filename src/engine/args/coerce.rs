//! Walks a value against its variants: coerces what has only one reading, and lists every problem.

use serde_json::{Map, Value};

use super::numerals::Numerals;
use super::problems::{self, MAX_LISTED, Problem, Problems, Step, mismatch, shown, wanted};
use super::syntax::{self, SyntaxError};
use super::unions::{SharedKeys, distance, fits_unchanged, is_empty, is_filler, tag_fits, tag_of};
use super::{Contract, MAX_DEPTH, UnknownArguments};
use crate::engine::schema::{ChoiceId, Property, Types, Variant, VariantTable};
use crate::engine::tool::{Repair, RepairKind};
use crate::sys::json::number::{EXACT_DIGITS, FIRST_SHARED};
use crate::sys::json::pointer::step;
use crate::sys::text::name::nearest;
use crate::sys::text::show::list;

/// How many values the trials of variants may visit: for each value of the real walk, and to begin with.
/// Nested unions that look alike would otherwise take exponential time.
const TRIALS_PER_VALUE: usize = 32;
const FIRST_TRIALS: usize = 100_000;

#[derive(Default)]
pub(super) struct Findings {
    pub(super) problems: Problems,
    pub(super) repairs: Vec<Repair>,
    pub(super) changed: bool,
    /// How the numbers were written, those that were read out of strings included.
    pub(super) numerals: Numerals,
    repair_count: usize,
}

pub(super) fn coerce(
    Contract { table, unsupported, .. }: &Contract,
    value: &mut Value,
    mode: Mode,
    repairs: Vec<Repair>,
    numerals: Numerals,
) -> Findings {
    let mut coercion = Coercion { unsupported, ..Coercion::new(table, mode) };
    coercion.found.repairs = repairs;
    coercion.found.numerals = numerals;
    coercion.value(value, VariantTable::START, &Trail::ROOT);
    let mut found = coercion.found;
    if found.repair_count > MAX_LISTED {
        let message = format!("and {} more repairs", found.repair_count - MAX_LISTED);
        found.repairs.push(Repair { kind: RepairKind::Coerced, path: String::new(), message });
    }
    found
}

/// The problems of a value that a person wrote, each with its JSON pointer. Nothing is coerced.
pub(super) fn strict_problems(table: &VariantTable, value: &mut Value) -> Vec<(String, Problem)> {
    let mut coercion = Coercion::new(table, Mode::Strict);
    coercion.found.problems.unlimited = true;
    coercion.value(value, VariantTable::START, &Trail::ROOT);
    coercion.found.problems.listed
}

/// Coerces `value` to the choice `id`, and words its first problem, if it has any.
pub(super) fn first_problem(table: &VariantTable, id: ChoiceId, value: &mut Value) -> Option<String> {
    let mut coercion = Coercion::new(table, Mode::Repair(UnknownArguments::Refuse));
    coercion.value(value, id, &Trail::ROOT);
    // The caller keeps nothing but the value.
    if coercion.found.numerals.has_rounded() {
        return Some(format!(
            "it has a number that would be rounded; {EXACT_DIGITS} significant digits are kept"
        ));
    }
    let (path, problem) = coercion.found.problems.listed.into_iter().next()?;
    Some(if path.is_empty() { problem.to_string() } else { format!("at `{path}`, {problem}") })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Repair(UnknownArguments),
    /// A model's values are taken as they are, or refused.
    AsSent,
    /// So are those of a file, whose problems are placed by JSON pointers.
    Strict,
}

impl Mode {
    pub(super) fn can_repair(self) -> bool {
        matches!(self, Self::Repair(_))
    }
}

/// The way from the root to a value.
struct Trail<'a> {
    last: Option<(&'a Trail<'a>, Step<'a>)>,
    depth: usize,
}

impl<'a> Trail<'a> {
    const ROOT: Self = Self { last: None, depth: 0 };

    fn then(&'a self, step: Step<'a>) -> Self {
        Self { last: Some((self, step)), depth: self.depth + 1 }
    }

    fn to_text(&self, mode: Mode) -> String {
        let mut steps: Vec<_> =
            std::iter::successors(self.last, |(parent, _)| parent.last).map(|(_, step)| step).collect();
        steps.reverse();
        let pointer = |one| match one {
            Step::Key(key) => format!("/{}", step(key)),
            Step::Index(index) => format!("/{index}"),
        };
        if mode == Mode::Strict { steps.into_iter().map(pointer).collect() } else { problems::path(steps) }
    }
}

struct Coercion<'a> {
    table: &'a VariantTable,
    unsupported: &'a [(String, String)],
    mode: Mode,
    found: Findings,
    on_trial: bool,
    trial_budget: usize,
}

impl<'a> Coercion<'a> {
    fn new(table: &'a VariantTable, mode: Mode) -> Self {
        let found = Findings::default();
        Self { table, unsupported: &[], mode, found, on_trial: false, trial_budget: FIRST_TRIALS }
    }

    fn problem(&mut self, trail: &Trail<'_>, reason: impl FnOnce() -> Problem) {
        if self.on_trial {
            self.found.problems.count += 1;
        } else {
            self.found.problems.add(|| (trail.to_text(self.mode), reason()));
        }
    }

    fn repair(&mut self, kind: RepairKind, trail: &Trail<'_>, message: impl FnOnce() -> String) {
        self.found.changed = true;
        self.found.repair_count += 1;
        if self.found.repair_count <= MAX_LISTED && !self.on_trial {
            self.found.repairs.push(Repair { kind, path: trail.to_text(self.mode), message: message() });
        }
    }

    fn left_out(&mut self, value: &Value, trail: &Trail<'_>) {
        self.repair(RepairKind::Dropped, trail, || format!("treated {} as left out", shown(value)));
    }

    fn value(&mut self, value: &mut Value, id: ChoiceId, trail: &Trail<'_>) {
        let earlier = self.found.problems.listed.len();
        self.choice(value, id, trail);
        if let Some((_, Problem::Wrong(why, _))) = self.found.problems.listed.get_mut(earlier)
            && self.mode != Mode::Strict
            && value.as_str().is_some_and(spells_null)
            && self.table.admits(id, &Value::Null)
        {
            why.push_str("; for no value, send null without quotes");
        }
    }

    /// Walks a value as the variant of `id` that it was meant to be.
    fn choice(&mut self, value: &mut Value, id: ChoiceId, trail: &Trail<'_>) {
        if id == VariantTable::ANY {
            return;
        }
        if !self.on_trial {
            self.trial_budget += TRIALS_PER_VALUE;
        }
        let variants = self.table.variants(id);
        if !variants.clone().any(|variant| variant.admits(value)) {
            let coerced = if self.mode.can_repair() { self.coerced(value, id, trail) } else { None };
            let Some((coerced, how)) = coerced else {
                return self.problem(trail, || mismatch(variants, value));
            };
            self.repair(RepairKind::Coerced, trail, || format!("{how}, from {}", shown(value)));
            *value = coerced;
        }
        let admitting: Vec<_> = variants.clone().filter(|variant| variant.admits(value)).collect();
        let can_repair = self.mode.can_repair();
        if self.mode != Mode::Strict
            && let Value::Object(object) = &mut *value
        {
            self.restore_names(object, &admitting, trail);
        }
        // Trials may run out of budget, and no valid value may depend on them.
        if admitting.len() > 1 && !self.on_trial && fits_unchanged(self.table, id, value) {
            return;
        }
        let shared = match &*value {
            Value::Object(object) if self.mode != Mode::Strict && admitting.len() > 1 => {
                SharedKeys::of(self.table, &admitting, object)
            }
            _ => SharedKeys::default(),
        };
        let Some(chosen) = self.choose(admitting, value, &shared, trail) else { return };
        // A model that is shown all variants as one object fills the others' keys with empty values.
        if let (Value::Object(object), None, true) = (&mut *value, chosen.others, can_repair) {
            object.retain(|key, value| {
                let is_in_other_variant = || variants.clone().any(|variant| variant.property(key).is_some());
                let is_own = || chosen.property(key).is_some() || shared.get(chosen, key).is_some();
                let unused = is_empty(value) && !is_own() && is_in_other_variant();
                if unused {
                    self.left_out(value, &trail.then(Step::Key(key)));
                }
                !unused
            });
        }
        self.variant(value, chosen, &shared, trail);
    }

    /// Gives their own names back to the keys that were sent under an alias, or as a provider was shown them.
    fn restore_names(&mut self, object: &mut Map<String, Value>, variants: &[&Variant], trail: &Trail<'_>) {
        for (shown, name) in variants.iter().flat_map(|variant| &variant.shown_names) {
            if !object.contains_key(shown) || variants.iter().any(|variant| variant.property(shown).is_some())
            {
                continue;
            }
            let Some(value) = object.shift_remove(shown) else { continue };
            self.found.changed = true;
            if object.insert(name.clone(), value).is_some() {
                let reason = || Problem::Wrong(format!("given twice, also as `{shown}`"), None);
                self.problem(&trail.then(Step::Key(name)), reason);
            }
        }
    }

    /// The one reading of `value` that a variant of `id` admits, and the words for that repair.
    fn coerced(&mut self, value: &Value, id: ChoiceId, trail: &Trail<'_>) -> Option<(Value, &'static str)> {
        let variants = self.table.variants(id);
        let admitted = |value: &Value| variants.clone().any(|variant| variant.admits(value));
        if let Value::String(text) = value {
            let mut alike = variants.clone().flat_map(|variant| variant.alike(text));
            if let Some(first) = alike.next() {
                return alike.all(|other| other == first).then(|| (first.clone(), "changed the letter case"));
            }
            match syntax::document(text, trail.depth) {
                Ok(parsed) if parsed.value.is_null() || parsed.value.is_string() => {}
                Ok(parsed) if admitted(&parsed.value) => {
                    self.found.numerals.extend(parsed.numerals);
                    return Some((parsed.value, "read a string as JSON"));
                }
                // Half of a list is not one item.
                Err(SyntaxError::CutOff | SyntaxError::TooDeep) if text.trim_start().starts_with('[') => {
                    return None;
                }
                _ => {}
            }
            // `"null"` may mean no value, or be the one item.
            if looks_like_list(text) || spells_null(text) {
                return None;
            }
        }
        let wrapped = Value::Array(vec![value.clone()]);
        let is_filled = !is_empty(value);
        // The arguments as a whole stay an object, whatever their schema says.
        let may_nest = (1..MAX_DEPTH - 1).contains(&trail.depth);
        (is_filled && may_nest && admitted(&wrapped)).then_some((wrapped, "made an array of one item"))
    }

    /// The variant that `value` was meant to be, out of the `variants` that admit its type.
    fn choose(
        &mut self,
        mut variants: Vec<&'a Variant>,
        value: &Value,
        shared: &SharedKeys,
        trail: &Trail<'_>,
    ) -> Option<&'a Variant> {
        if let (Value::Object(object), 2..) = (value, variants.len()) {
            let table = self.table;
            let is_listed = |tag, value| variants.iter().any(|variant| tag_fits(table, variant, tag, value));
            if let Some(tag) = tag_of(table, &variants)
                && !object.get(tag).is_some_and(|value| is_listed(tag, value))
            {
                let tags = variants.iter().filter_map(|variant| variant.property(tag));
                let tags = tags.flat_map(|tag| table.variants(tag.choice));
                self.problem(&trail.then(Step::Key(tag)), || match object.get(tag) {
                    Some(value) => mismatch(tags, value),
                    None => Problem::Missing(wanted(tags)),
                });
                return None;
            }
            let best = variants.iter().map(|variant| distance(table, variant, object, shared)).min();
            variants.retain(|variant| Some(distance(table, variant, object, shared)) == best);
        }
        if variants.len() == 1 {
            return variants.pop();
        }
        let mut best = (variants.first().copied(), (usize::MAX, usize::MAX));
        for variant in variants {
            match self.trial(value, variant, shared, trail) {
                None => break,
                Some((0, 0)) => return Some(variant),
                Some(cost) if cost < best.1 => best = (Some(variant), cost),
                Some(_) => {}
            }
        }
        best.0
    }

    /// The problems and the repairs that `value` would have under `variant`, unless the budget for trials is
    /// spent.
    fn trial(
        &mut self,
        value: &Value,
        variant: &Variant,
        shared: &SharedKeys,
        trail: &Trail<'_>,
    ) -> Option<(usize, usize)> {
        self.trial_budget = self.trial_budget.saturating_sub(weight(value, self.trial_budget));
        if self.trial_budget == 0 {
            return None;
        }
        let fresh = Coercion::new(self.table, self.mode);
        let mut trial = Coercion { on_trial: true, trial_budget: self.trial_budget, ..fresh };
        trial.variant(&mut value.clone(), variant, shared, trail);
        self.trial_budget = trial.trial_budget;
        Some((trial.found.problems.count, trial.found.repair_count))
    }

    /// Walks a value whose type `variant` admits.
    fn variant(&mut self, value: &mut Value, variant: &Variant, shared: &SharedKeys, trail: &Trail<'_>) {
        match value {
            Value::Object(object) => self.object(object, variant, shared, trail),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, variant.item(index), &trail.then(Step::Index(index)));
                }
            }
            Value::Number(number)
                if !variant.types.has(Types::FRACTION) && self.found.numerals.is_abridged(number) =>
            {
                let why = format!(
                    "{number} may have been rounded: send an integer with all its digits and no fraction or \
                     exponent, in quotes if need be"
                );
                self.problem(trail, || Problem::Wrong(why, None));
            }
            // `3.0` is an integer to a schema, but not to serde or to a program's command line.
            Value::Number(number)
                if number.is_f64() && !variant.types.has(Types::FRACTION) && self.mode != Mode::AsSent =>
            {
                if let Some(whole) = number.as_f64().filter(|whole| whole.abs() < FIRST_SHARED) {
                    *number = (whole as i64).into();
                    self.found.changed = true;
                }
            }
            _ => {}
        }
        for error in variant.rules().into_iter().flat_map(|rules| rules.iter_errors(value)) {
            self.problem(trail, || Problem::Wrong(problems::explain(&error), None));
        }
    }

    fn object(
        &mut self,
        object: &mut Map<String, Value>,
        variant: &Variant,
        shared: &SharedKeys,
        trail: &Trail<'_>,
    ) {
        let can_repair = self.mode.can_repair();
        let unsupported = if trail.depth == 0 { self.unsupported } else { &[] };
        object.retain(|key, value| {
            let trail = trail.then(Step::Key(key));
            match (variant.property(key), variant.others.or(shared.get(variant, key))) {
                (Some(property), _) if can_repair && is_filler(self.table, property, value) => {
                    self.left_out(value, &trail);
                    return false;
                }
                (Some(&Property { choice, .. }), _) | (None, Some(choice)) => {
                    self.value(value, choice, &trail)
                }
                (None, None) if self.mode == Mode::Repair(UnknownArguments::Ignore) => {
                    self.repair(RepairKind::Dropped, &trail, || "ignored an unknown key".into());
                    return false;
                }
                (None, None) => match unsupported.iter().find(|(one, _)| one == key) {
                    Some(_) if can_repair && (is_empty(value) || *value == false) => {
                        self.left_out(value, &trail);
                        return false;
                    }
                    Some((_, reason)) => {
                        self.problem(&trail, || Problem::Wrong(format!("{reason}: leave it out"), None));
                    }
                    None => self.problem(&trail, || Problem::UnknownKey(unknown_key_advice(key, variant))),
                },
            }
            true
        });
        for property in variant.required().filter(|property| !object.contains_key(&property.name)) {
            let variants = self.table.variants(property.choice);
            self.problem(&trail.then(Step::Key(&property.name)), || Problem::Missing(wanted(variants)));
        }
    }
}

/// Whether `text` is how a model may write null inside quotes.
fn spells_null(text: &str) -> bool {
    ["", "null", "none", "undefined"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()))
}

/// Whether `text` was meant as a whole list, though it cannot be read as one.
fn looks_like_list(text: &str) -> bool {
    let text = text.trim();
    let text =
        text.strip_prefix("```").map_or(text, |fenced| fenced.trim_start_matches(char::is_alphanumeric));
    let text = text.trim_matches(|c: char| c.is_whitespace() || "`\"',;".contains(c));
    let starts_with_item =
        |rest: &str| rest.trim_start().trim_start_matches('\\').starts_with(['"', '\'', '“', '‘', '{', '[']);
    text.strip_prefix('[').is_some_and(|rest| rest.ends_with(']') || starts_with_item(rest))
}

fn unknown_key_advice(key: &str, variant: &Variant) -> String {
    let names = || variant.properties.iter().map(|property| property.name.as_str());
    match nearest(key, names()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if variant.properties.is_empty() => "none is expected here".into(),
        None => format!("the keys are {}", list(names())),
    }
}

/// Roughly what it costs to copy and walk `value`. Counting stops once it is past `enough`.
fn weight(value: &Value, enough: usize) -> usize {
    let add = |sum: usize, inner| if sum > enough { Err(sum) } else { Ok(sum + weight(inner, enough - sum)) };
    let (Ok(total) | Err(total)) = match value {
        Value::Array(items) => items.iter().try_fold(1, add),
        Value::Object(object) => object.values().try_fold(1, add),
        other => Ok(1 + other.as_str().map_or(0, |text| text.len() / 4096)),
    };
    total
}

//! Walks a value against its shape: coerces what has only one reading, and lists every problem.

use serde_json::{Map, Value};

use super::problems::{self, MAX_LISTED, Problem, Problems, Step, mismatch, shown, wanted};
use super::shape::{ANY, Id, Plain, Property, Shapes, Types};
use super::syntax::{self, Fault};
use super::{Contract, MAX_DEPTH, UnknownArguments};
use crate::engine::tool::{Repair, RepairKind};
use crate::sys::json::pointer::step;
use crate::sys::text::name::nearest;
use crate::sys::text::show::list;

/// How many values may be visited on trial, for each one visited in earnest and to begin with.
/// Nested unions that look alike would otherwise take exponential time.
const TRIALS_PER_VALUE: usize = 32;
const FIRST_TRIALS: usize = 100_000;

#[derive(Default)]
pub(super) struct Found {
    pub(super) problems: Problems,
    pub(super) repairs: Vec<Repair>,
    pub(super) changed: bool,
    repair_count: usize,
}

pub(super) fn conform(
    Contract { shapes, unsupported, .. }: &Contract,
    value: &mut Value,
    unknown: UnknownArguments,
    repairs: Vec<Repair>,
) -> Found {
    let mut walk = Walk { unsupported, ..Walk::new(shapes, Mode::Repair(unknown)) };
    walk.found.repairs = repairs;
    walk.value(value, shapes.root, &Place::ROOT);
    let mut found = walk.found;
    if found.repair_count > MAX_LISTED {
        let message = format!("and {} more repairs", found.repair_count - MAX_LISTED);
        found.repairs.push(Repair { kind: RepairKind::Coerced, path: String::new(), message });
    }
    found
}

/// The problems of a value that a person wrote, each with its JSON pointer. Nothing is coerced.
pub(super) fn objections(shapes: &Shapes, value: &mut Value) -> Vec<(String, Problem)> {
    let mut walk = Walk::new(shapes, Mode::Exact);
    walk.found.problems.unlimited = true;
    walk.value(value, shapes.root, &Place::ROOT);
    walk.found.problems.listed
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Repair(UnknownArguments),
    Exact,
}

/// The way from the root to a value.
struct Place<'a> {
    last: Option<(&'a Place<'a>, Step<'a>)>,
    depth: usize,
}

impl<'a> Place<'a> {
    const ROOT: Self = Self { last: None, depth: 0 };

    fn then(&'a self, step: Step<'a>) -> Self {
        Self { last: Some((self, step)), depth: self.depth + 1 }
    }

    fn spelt(&self, mode: Mode) -> String {
        let mut steps: Vec<_> =
            std::iter::successors(self.last, |(parent, _)| parent.last).map(|(_, step)| step).collect();
        steps.reverse();
        let pointer = |one| match one {
            Step::Key(key) => format!("/{}", step(key)),
            Step::Index(index) => format!("/{index}"),
        };
        if mode == Mode::Exact { steps.into_iter().map(pointer).collect() } else { problems::path(steps) }
    }
}

struct Walk<'a> {
    shapes: &'a Shapes,
    unsupported: &'a [(String, String)],
    mode: Mode,
    found: Found,
    on_trial: bool,
    fuel: usize,
}

impl<'a> Walk<'a> {
    fn new(shapes: &'a Shapes, mode: Mode) -> Self {
        Self { shapes, unsupported: &[], mode, found: Found::default(), on_trial: false, fuel: FIRST_TRIALS }
    }

    fn problem(&mut self, place: &Place<'_>, reason: impl FnOnce() -> Problem) {
        if self.on_trial {
            self.found.problems.count += 1;
        } else {
            self.found.problems.add(|| (place.spelt(self.mode), reason()));
        }
    }

    fn repair(&mut self, kind: RepairKind, place: &Place<'_>, message: impl FnOnce() -> String) {
        self.found.changed = true;
        self.found.repair_count += 1;
        if self.found.repair_count <= MAX_LISTED && !self.on_trial {
            self.found.repairs.push(Repair { kind, path: place.spelt(self.mode), message: message() });
        }
    }

    fn left_out(&mut self, value: &Value, place: &Place<'_>) {
        self.repair(RepairKind::Dropped, place, || format!("treated {} as left out", shown(value)));
    }

    fn value(&mut self, value: &mut Value, id: Id, place: &Place<'_>) {
        if id == ANY {
            return;
        }
        if !self.on_trial {
            self.fuel += TRIALS_PER_VALUE;
        }
        let variants = self.shapes.plain(id);
        if !variants.clone().any(|plain| plain.admits(value)) {
            let coerced = if self.mode == Mode::Exact { None } else { self.coerced(value, id, place) };
            let Some((coerced, how)) = coerced else {
                return self.problem(place, || mismatch(variants, value));
            };
            self.repair(RepairKind::Coerced, place, || format!("{how}, from {}", shown(value)));
            *value = coerced;
        }
        let admitting: Vec<_> = variants.clone().filter(|plain| plain.admits(value)).collect();
        let Some(chosen) = self.choose(admitting, value, place) else { return };
        // A model that is shown all variants as one object fills the others' keys with nothing.
        if let (Value::Object(object), None, Mode::Repair(_)) = (&mut *value, chosen.others, self.mode) {
            object.retain(|key, value| {
                let is_anothers = || variants.clone().any(|plain| plain.property(key).is_some());
                let unused = is_empty(value) && chosen.property(key).is_none() && is_anothers();
                if unused {
                    self.left_out(value, &place.then(Step::Key(key)));
                }
                !unused
            });
        }
        self.plain(value, chosen, place);
    }

    /// The one reading of `value` that a variant of `id` admits, and how it was got.
    fn coerced(&self, value: &Value, id: Id, place: &Place<'_>) -> Option<(Value, &'static str)> {
        let variants = self.shapes.plain(id);
        let admitted = |value: &Value| variants.clone().any(|plain| plain.admits(value));
        if let Value::String(text) = value {
            let listed = variants.clone().filter_map(|plain| plain.values.as_ref()).flatten();
            let mut alike = listed.filter(|one| one.as_str().is_some_and(|one| same_letters(one, text)));
            if let Some(first) = alike.next() {
                return alike.all(|other| other == first).then(|| (first.clone(), "changed the letter case"));
            }
            match syntax::document(text, place.depth) {
                Ok(parsed) if parsed.inexact => return None,
                Ok(syntax::Parsed { value, .. })
                    if !value.is_null() && !value.is_string() && admitted(&value) =>
                {
                    return Some((value, "read a string as JSON"));
                }
                // Half of a list is not one item.
                Err(Fault::CutOff | Fault::TooDeep) if text.trim_start().starts_with('[') => return None,
                _ => {}
            }
        }
        let wrapped = Value::Array(vec![value.clone()]);
        let is_something = !is_empty(value);
        (is_something && place.depth + 1 < MAX_DEPTH && admitted(&wrapped))
            .then_some((wrapped, "made an array of one item"))
    }

    /// The variant that `value` was meant to be, out of those that admit its type.
    fn choose(
        &mut self,
        mut variants: Vec<&'a Plain>,
        value: &Value,
        place: &Place<'_>,
    ) -> Option<&'a Plain> {
        if let (Value::Object(object), 2..) = (value, variants.len()) {
            let shapes = self.shapes;
            if let Some(tag) = tag_of(shapes, &variants)
                && !variants
                    .iter()
                    .any(|plain| object.get(tag).is_some_and(|value| tag_fits(shapes, plain, tag, value)))
            {
                let tags = variants
                    .iter()
                    .filter_map(|plain| plain.property(tag))
                    .flat_map(|tag| shapes.plain(tag.shape));
                self.problem(&place.then(Step::Key(tag)), || match object.get(tag) {
                    Some(value) => mismatch(tags, value),
                    None => Problem::Missing(wanted(tags)),
                });
                return None;
            }
            let best = variants.iter().map(|plain| distance(shapes, plain, object)).min();
            variants.retain(|plain| Some(distance(shapes, plain, object)) == best);
        }
        if variants.len() == 1 {
            return variants.pop();
        }
        let mut best = (variants.first().copied(), (usize::MAX, usize::MAX));
        for plain in variants {
            match self.trial(value, plain, place) {
                None => break,
                Some((0, 0)) => return Some(plain),
                Some(cost) if cost < best.1 => best = (Some(plain), cost),
                Some(_) => {}
            }
        }
        best.0
    }

    /// The problems and the repairs that `value` would have as a `plain`, while there is fuel.
    fn trial(&mut self, value: &Value, plain: &Plain, place: &Place<'_>) -> Option<(usize, usize)> {
        self.fuel = self.fuel.saturating_sub(weight(value, self.fuel));
        if self.fuel == 0 {
            return None;
        }
        let mut trial = Walk { on_trial: true, fuel: self.fuel, ..Walk::new(self.shapes, self.mode) };
        trial.plain(&mut value.clone(), plain, place);
        self.fuel = trial.fuel;
        Some((trial.found.problems.count, trial.found.repair_count))
    }

    /// Walks a value whose type `plain` admits.
    fn plain(&mut self, value: &mut Value, plain: &Plain, place: &Place<'_>) {
        match value {
            Value::Object(object) => self.object(object, plain, place),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, plain.item(index), &place.then(Step::Index(index)));
                }
            }
            // `3.0` is an integer to a schema, but not to serde or to a program's command line.
            Value::Number(number) if number.is_f64() && !plain.types.has(Types::FRACTION) => {
                if let Some(whole) = number.as_f64().filter(|whole| whole.abs() < 2_f64.powi(53)) {
                    *number = (whole as i64).into();
                    self.found.changed = true;
                }
            }
            _ => {}
        }
        for error in plain.rules().into_iter().flat_map(|rules| rules.iter_errors(value)) {
            self.problem(place, || Problem::Wrong(problems::explain(&error), None));
        }
    }

    fn object(&mut self, object: &mut Map<String, Value>, plain: &Plain, place: &Place<'_>) {
        object.retain(|key, value| {
            let place = place.then(Step::Key(key));
            match (plain.property(key), plain.others) {
                (Some(property), _)
                    if self.mode != Mode::Exact && stands_for_nothing(self.shapes, property, value) =>
                {
                    self.left_out(value, &place);
                    return false;
                }
                (Some(&Property { shape, .. }), _) | (None, Some(shape)) => self.value(value, shape, &place),
                (None, None) if self.mode == Mode::Repair(UnknownArguments::Ignore) => {
                    self.repair(RepairKind::Dropped, &place, || "ignored an unknown key".into());
                    return false;
                }
                (None, None) => match self.unsupported.iter().find(|(one, _)| one == key && place.depth == 1)
                {
                    Some(_) if is_empty(value) || *value == false => {
                        self.left_out(value, &place);
                        return false;
                    }
                    Some((_, reason)) => {
                        self.problem(&place, || Problem::Wrong(format!("{reason}: leave it out"), None));
                    }
                    None => self.problem(&place, || Problem::UnknownKey(way_out(key, plain))),
                },
            }
            true
        });
        for property in plain
            .properties
            .iter()
            .filter(|property| property.required && !object.contains_key(&property.name))
        {
            let variants = self.shapes.plain(property.shape);
            self.problem(&place.then(Step::Key(&property.name)), || Problem::Missing(wanted(variants)));
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn way_out(key: &str, plain: &Plain) -> String {
    let names = || plain.properties.iter().map(|property| property.name.as_str());
    match nearest(key, names()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if plain.properties.is_empty() => "none is expected here".into(),
        None => format!("the keys are {}", list(names())),
    }
}

/// Whether `value` is what a model puts in an optional parameter that it has no use for.
fn stands_for_nothing(shapes: &Shapes, property: &Property, value: &Value) -> bool {
    let admitted = || shapes.plain(property.shape).any(|plain| plain.admits(value));
    !property.required
        && if value.is_null() { property.has_default || !admitted() } else { value == "" && !admitted() }
}

fn same_letters(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

/// The key that every variant requires and lists the values of, as a tagged enum has.
fn tag_of<'a>(shapes: &Shapes, variants: &[&'a Plain]) -> Option<&'a str> {
    let is_tag = |property: &Property| {
        property.required && shapes.plain(property.shape).all(|plain| plain.values.is_some())
    };
    let mut names = variants.first()?.properties.iter().map(|property| property.name.as_str());
    names.find(|name| variants.iter().all(|plain| plain.property(name).is_some_and(is_tag)))
}

/// Whether `value` is, or can be coerced to, one that `plain` lists for `key`; if it lists any.
fn tag_fits(shapes: &Shapes, plain: &Plain, key: &str, value: &Value) -> bool {
    let alike = |one: &Value| {
        value.as_str().is_some_and(|text| {
            same_letters(&one.as_str().map_or_else(|| one.to_string(), str::to_owned), text)
        })
    };
    let fits =
        |tag: &Plain| tag.values.as_ref().is_none_or(|listed| tag.admits(value) || listed.iter().any(alike));
    plain.property(key).is_none_or(|property| {
        stands_for_nothing(shapes, property, value) || shapes.plain(property.shape).any(fits)
    })
}

/// How far `object` is from `plain`, by its own keys alone: wrong tags, wrong keys, then
/// unknown keys that hold nothing.
fn distance(shapes: &Shapes, plain: &Plain, object: &Map<String, Value>) -> (usize, usize, usize) {
    let wrong_tags = object.iter().filter(|(key, value)| !tag_fits(shapes, plain, key, value)).count();
    let missing =
        plain.properties.iter().filter(|property| property.required && !object.contains_key(&property.name));
    let unknown = || object.iter().filter(|(key, _)| plain.others.is_none() && plain.property(key).is_none());
    let empty = unknown().filter(|(_, value)| is_empty(value)).count();
    (wrong_tags, missing.count() + unknown().count() - empty, empty)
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

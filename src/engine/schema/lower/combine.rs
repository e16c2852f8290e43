//! Intersections and unions of shapes. Where the exact answer would be larger than its parts, a wider shape
//! is given, so that nested combinators cannot multiply.

use std::mem::take;

use indexmap::IndexMap;
use serde_json::Value;

use super::keywords::{FURTHER, in_words};
use super::shape::{Others, Shape, dedup, sentences};
use crate::engine::schema::Types;
use crate::engine::schema::graph::restrict;

impl Shape {
    /// The values that both shapes accept. The description and default of `self` win.
    pub(super) fn and(mut self, mut other: Self) -> Self {
        let null = self.null && other.null;
        let null_differs = self.null_differs || other.null_differs;
        let partial = self.partial || other.partial;
        let description = self.description.take().or(other.description.take());
        let default = self.default.take().or(other.default.take());
        let mut notes = take(&mut self.notes);
        notes.append(&mut other.notes);

        let mut both = intersect(self, other);
        notes.append(&mut both.notes);
        dedup(&mut notes);
        let description = description.or(both.description.take());
        let default = default.or(both.default.take());
        Self { null, null_differs, partial, description, default, notes, ..both }
    }

    /// The values that any of `alternatives` accepts. Alternatives that only list values become one list.
    pub(super) fn union(alternatives: Vec<Self>) -> Self {
        let null = alternatives.iter().any(|shape| shape.null);
        let null_differs = alternatives.iter().any(|shape| shape.null_differs);
        let partial = alternatives.iter().any(|shape| shape.partial);
        let mut distinct: Vec<Self> = Vec::new();
        for shape in alternatives.into_iter().filter(|shape| !shape.is_at_most_null()) {
            let shape = Self { null: false, null_differs: false, partial: false, ..shape };
            if !distinct.contains(&shape) {
                distinct.push(shape);
            }
        }
        if let Some(at) = distinct.iter().position(Self::is_any) {
            return Self { null, null_differs, partial, ..distinct.swap_remove(at) };
        }
        if distinct.len() > 1 {
            let flat = distinct.into_iter().flat_map(Self::into_alternatives);
            let (lists, rest): (Vec<_>, Vec<_>) = flat.partition(|shape| shape.values.is_some());
            distinct = join_values(lists).into_iter().chain(rest).collect();
        }
        if distinct.len() > 1 {
            return Self { null, null_differs, partial, any_of: distinct, ..Self::default() };
        }
        Self { null, null_differs, partial, ..distinct.pop().unwrap_or_else(Self::never) }
    }

    /// A union as a single shape. Its objects become one object, which has every property and requires the
    /// properties that all alternatives require. A note says which of the other properties go together.
    pub(super) fn collapsed(mut self) -> Self {
        let alternatives = take(&mut self.any_of);
        if alternatives.is_empty() {
            return self;
        }
        self.types = alternatives.iter().map(|shape| shape.types).collect();

        let mut objects: Vec<_> = alternatives.into_iter().filter(Self::may_be_object).collect();
        let Some(first) = objects.first() else { return self };
        self.required = first.required.clone();
        self.required.retain(|name| objects.iter().all(|object| object.required.contains(name)));
        self.notes.extend(explain(&mut objects, &self.required));

        let is_open =
            |object: &Self| matches!(object.others, Others::Allowed(_)) || object.reference.is_some();
        if objects.iter().any(is_open) {
            self.others = Others::Allowed(Box::new(Self::any()));
        } else if objects.iter().all(|object| object.others == Others::Refused) {
            self.others = Others::Refused;
        }
        self.properties = pool_properties(objects);
        self
    }

    fn into_alternatives(self) -> Vec<Self> {
        if self.any_of.is_empty() { vec![self] } else { self.any_of }
    }
}

/// The constraints of both shapes. The caller merges their descriptions and nulls.
fn intersect(a: Shape, b: Shape) -> Shape {
    match (a.any_of.is_empty(), b.any_of.is_empty()) {
        _ if a.is_any() => b,
        _ if b.is_any() => a,
        (true, true) => intersect_fields(a, b),
        (true, false) if a.is_shallow() => distribute(b, &a),
        (false, true) if b.is_shallow() => distribute(a, &b),
        _ => {
            // Collapsing keeps only the type of an alternative that is no object.
            let is_lossy = a.any_of.iter().chain(&b.any_of).any(|one| !one.may_be_object());
            let mut both = intersect_fields(a.collapsed(), b.collapsed());
            if is_lossy && both.types != Some(Types::OBJECT) {
                both.notes.push(FURTHER.to_owned());
            }
            both
        }
    }
}

fn distribute(union: Shape, shallow: &Shape) -> Shape {
    Shape::union(union.any_of.into_iter().map(|shape| shape.and(shallow.clone())).collect())
}

fn intersect_fields(mut a: Shape, mut b: Shape) -> Shape {
    // What one shape asks of its unlisted keys also binds the keys that only the other describes.
    let binds = |one: &Shape, other: &Shape| {
        matches!(&one.others, Others::Allowed(values) if !values.is_any() || !values.notes.is_empty())
            && (!other.properties.is_empty() || matches!(other.others, Others::Allowed(_)))
    };
    if binds(&a, &b) || binds(&b, &a) {
        a.notes.push(FURTHER.to_owned());
    }
    a.types = merge_options(a.types, b.types, |x, y| x & y);
    a.values = merge_options(a.values, b.values, common_values);
    a.items = merge_options(a.items, b.items, |x, y| Box::new(x.and(*y)));
    for (keyword, theirs) in b.limits {
        let is_second = a.limits.get(&keyword).is_some_and(|ours| *ours != theirs);
        if is_second && matches!(keyword.as_str(), "pattern" | "format" | "multipleOf") {
            a.notes.push(in_words(&keyword, &theirs));
        } else if a.limits.get(&keyword).is_none_or(|ours| is_tighter(&keyword, &theirs, ours)) {
            a.limits.insert(keyword, theirs);
        }
    }
    for (name, theirs) in b.properties {
        match a.properties.iter_mut().find(|(key, _)| *key == name) {
            None => a.properties.push((name, theirs)),
            Some((_, ours)) if ours.partial || theirs.partial => {
                if !theirs.partial {
                    *ours = theirs;
                }
                a.notes.push(FURTHER.to_owned());
            }
            Some((_, ours)) => *ours = take(ours).and(theirs),
        }
    }
    a.required.append(&mut b.required);
    dedup(&mut a.required);
    a.notes.append(&mut b.notes);
    if a.others == Others::Unstated || b.others == Others::Refused {
        a.others = b.others;
    }
    a.reference = a.reference.or(b.reference);
    // A reference cannot be extended, and the object must still admit the keys that the reference stood for.
    if a.describes_object() && a.reference.take().is_some() {
        a.others = Others::Allowed(Box::new(Shape::any()));
    }
    a.settled()
}

fn common_values(ours: Vec<Value>, theirs: Vec<Value>) -> Vec<Value> {
    let mut common = Some(ours);
    restrict(&mut common, &theirs);
    common.unwrap_or_default()
}

fn merge_options<T>(a: Option<T>, b: Option<T>, both: impl FnOnce(T, T) -> T) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(both(a, b)),
        (a, b) => a.or(b),
    }
}

fn is_tighter(keyword: &str, new: &Value, old: &Value) -> bool {
    let (Some(new), Some(old)) = (new.as_f64(), old.as_f64()) else { return false };
    if keyword.starts_with("max") || keyword == "exclusiveMaximum" { new < old } else { new > old }
}

/// One list of all the values, with what was said about each as a note.
fn join_values(mut lists: Vec<Shape>) -> Option<Shape> {
    if lists.len() < 2 {
        return lists.pop();
    }
    let mut joined = Shape::default();
    for list in lists {
        let words = list.words();
        let values = list.values.unwrap_or_default();
        if !words.is_empty() {
            let labels: Vec<_> = values.iter().map(Value::to_string).collect();
            joined.notes.push(format!("{}: {words}", labels.join(", ")));
        }
        joined.values.get_or_insert_default().extend(values);
    }
    Some(joined.settled())
}

/// Says which properties each alternative takes: on the property that tells them apart if there is one, or
/// else in a note for the whole object.
fn explain(objects: &mut [Shape], common: &[String]) -> Option<String> {
    let lists_values = |object: &Shape, name| object.property(name).is_some_and(|tag| tag.values.is_some());
    let Some(tag) = common.iter().find(|name| objects.iter().all(|object| lists_values(object, name))) else {
        let sets: Vec<_> =
            objects.iter().map(|object| own_names(object, common, true).join(" and ")).collect();
        let is_a_choice = sets.len() > 1 && sets.iter().all(|set| !set.is_empty());
        return if is_a_choice {
            Some(format!("Give {}.", sets.join(", or ")))
        } else {
            disagreement(objects.iter().map(|object| object.properties.iter()))
        };
    };
    let has_own_keys = |object: &Shape| object.properties.iter().any(|(name, _)| !common.contains(name));
    let note = if objects.iter().any(has_own_keys) {
        None
    } else {
        disagreement(objects.iter().map(|object| object.properties.iter().filter(|(name, _)| name != tag)))
    };
    for object in objects {
        let mut parts = vec![object.words()];
        for (verb, required) in [("Needs", true), ("May have", false)] {
            let names = own_names(object, common, required);
            if !names.is_empty() {
                parts.push(format!("{verb} {}.", names.join(", ")));
            }
        }
        if let Some((_, tag)) = object.properties.iter_mut().find(|(name, _)| name == tag) {
            tag.notes.push(sentences(&parts));
        }
    }
    note
}

/// A note for alternatives that give one property different shapes, which are then shown as a free choice.
fn disagreement<'a>(
    objects: impl Iterator<Item = impl Iterator<Item = &'a (String, Shape)>>,
) -> Option<String> {
    let mut first = IndexMap::new();
    let mut properties = objects.flatten();
    let differs = properties.any(|(name, shape)| *first.entry(name).or_insert(shape) != shape);
    differs.then(|| "Not every combination of values is allowed.".to_owned())
}

/// The required names of one alternative that not all require, or its optional names.
fn own_names(object: &Shape, common: &[String], required: bool) -> Vec<String> {
    let own = object.required.iter().filter(|name| !common.contains(name));
    let listed = object.properties.iter().map(|(name, _)| name);
    let optional = listed.filter(|name| !object.required.contains(name));
    let quoted = |name| format!("`{name}`");
    if required { own.map(quoted).collect() } else { optional.map(quoted).collect() }
}

fn pool_properties(objects: Vec<Shape>) -> Vec<(String, Shape)> {
    let open = objects.iter().filter(|object| object.others != Others::Refused).count();
    // For each name: its shapes, and how many of the objects that take other keys list it.
    let mut pool = IndexMap::<String, (Vec<Shape>, usize)>::new();
    for object in objects {
        for (name, shape) in object.properties {
            let (shapes, listed) = pool.entry(name).or_default();
            shapes.push(shape);
            *listed += usize::from(object.others != Others::Refused);
        }
    }
    let pooled = |(name, (shapes, listed))| {
        let union = Shape::union(shapes);
        (name, Shape { partial: union.partial || listed < open, ..union })
    };
    pool.into_iter().map(pooled).collect()
}

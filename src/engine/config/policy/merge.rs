//! The ways in which `defaults`, a tool's code and its own entry make one value.

use crate::engine::tool::{Approval, Unresolved};

/// Where a tool is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum DefinedIn {
    Code,
    /// An entry of `tools` declares the tool.
    Yaml,
    /// An entry of a section, such as a server, gives the tool.
    Section,
}

/// What each layer says of one key, strongest first.
pub(super) struct Layers<'a, T> {
    /// What the tool's own entry says, or else its source's, or else its section's.
    pub(super) own: Option<&'a T>,
    pub(super) code: &'a Unresolved,
    pub(super) defaults: Option<&'a T>,
    pub(super) defined_in: DefinedIn,
}

impl<'a, T> Layers<'a, T> {
    /// Takes the value of the strongest layer that has one.
    pub(super) fn strongest(&self, in_code: Option<T>) -> Option<T>
    where
        T: Clone,
    {
        self.own.cloned().or(in_code).or_else(|| self.defaults.cloned())
    }

    /// Takes what the strongest layer says of a value that only a declared tool gets from `defaults`. Code that
    /// says nothing of its effects may do anything, which a default must not undo.
    pub(super) fn of_declared(&self) -> Option<&'a T> {
        self.own.or(self.defaults.filter(|_| self.defined_in == DefinedIn::Yaml))
    }
}

impl Layers<'_, String> {
    /// Takes the value of the strongest layer that has one which `parse` accepts.
    pub(super) fn parsed<R>(&self, parse: fn(&str) -> Option<R>, in_code: Option<R>) -> Option<R> {
        self.own.and_then(|text| parse(text)).or(in_code).or_else(|| parse(self.defaults?))
    }
}

impl Layers<'_, bool> {
    /// Merges a switch that code can only turn on.
    pub(super) fn flag(&self, in_code: bool) -> bool {
        self.strongest(in_code.then_some(true)).unwrap_or(false)
    }
}

impl Layers<'_, Approval> {
    /// Lets `defaults` only tighten what code says.
    pub(super) fn approval(&self) -> Approval {
        self.own.copied().or(self.code.options.approval.max(self.defaults.copied())).unwrap_or_default()
    }
}

impl<T> Layers<'_, Vec<T>> {
    /// Replaces the list in code by the tool's own, or an empty one by that of `defaults`. What a declaration implies
    /// is added to instead, since the tool cannot run without it.
    pub(super) fn requirements<R: Clone + PartialEq>(&self, in_code: &[R], read: fn(&T) -> R) -> Vec<R> {
        let is_declared = self.defined_in == DefinedIn::Yaml;
        let given = self.own.or(self.defaults.filter(|_| is_declared || in_code.is_empty()));
        let mut all =
            if self.defined_in != DefinedIn::Code || given.is_none() { in_code.to_vec() } else { Vec::new() };
        add_missing(&mut all, given.into_iter().flatten().map(read));
        all
    }
}

/// Adds the `items` that `all` lacks, in their order.
pub(in crate::engine) fn add_missing<T: PartialEq>(all: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

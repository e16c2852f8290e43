//! Ties a declaration's templates to its parameters, and collects what is wrong with it.

use serde_json::Value;

use super::parameters::{Parameter, Signature};
use super::slot::{self, Slot, Unknown};
use super::template::{self, Part, Template};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::variables;
use crate::sys::text::name::nearest;
use crate::sys::text::show::{excerpt, list};

/// Stands in [`Binder::used`] for all the arguments at once.
pub(super) const ALL: &str = ".";

pub(super) struct Binder<'a> {
    /// It is `None` if the schema is flawed, which should not make every parameter unknown as well.
    schema: Option<&'a Value>,
    pub(super) signature: &'a Signature,
    /// The errors that have been found.
    pub(super) flaws: Vec<Flaw>,
    /// The variables that have no default, each once.
    pub(super) variables: Vec<String>,
    /// The parameters that templates name.
    pub(super) used: Vec<String>,
    /// The arrays that must have an item, since the action would otherwise lose what they narrow.
    pub(super) nonempty: Vec<String>,
}

impl<'a> Binder<'a> {
    pub(super) fn new(schema: Option<&'a Value>, signature: &'a Signature, flaws: Vec<Flaw>) -> Self {
        Self { schema, signature, flaws, variables: Vec::new(), used: Vec::new(), nonempty: Vec::new() }
    }

    pub(super) fn flag(
        &mut self,
        code: Code,
        at: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.flaws.push(Flaw::error(code, at, message, help));
    }

    /// Parses the template `text`, which is found at the pointer `at`. A malformed one is flagged, and
    /// stands as plain text so that the checks can go on.
    pub(super) fn template(&mut self, text: &str, at: &str) -> Template {
        let parts = template::parse(text).unwrap_or_else(|malformed| {
            self.flag(Code::InvalidTemplate, at, malformed.to_string(), malformed.help());
            vec![Part::Text(text.into())]
        });
        let bind = |part| match part {
            Part::Text(text) => Part::Text(text),
            Part::Variable { name, default } => {
                if default.is_none() && !self.variables.contains(&name) {
                    self.variables.push(name.clone());
                }
                Part::Variable { name, default }
            }
            Part::Parameter(name) => Part::Parameter(self.slot(name, at)),
        };
        Template { parts: parts.into_iter().map(bind).collect() }
    }

    /// Parses a template that is repeated for each item of an array.
    pub(super) fn repeating(&mut self, text: &str, at: &str) -> Template {
        let template = self.template(text, at);
        if template.has_two_arrays() {
            let message = "this is repeated for each item of an array, and it holds two arrays";
            self.flag(Code::InvalidTemplate, at, message, "give each array a place of its own");
        }
        template
    }

    /// Whether `text` is `{{ . }}`, which then counts as a use of every parameter.
    pub(super) fn names_all(&mut self, text: &str) -> bool {
        let inside = text.trim_end().strip_prefix("{{").and_then(|text| text.strip_suffix("}}"));
        let is_all = inside.is_some_and(|name| name.trim() == ALL);
        self.used.extend(is_all.then(|| ALL.into()));
        is_all
    }

    /// Whether a call can send something that no template has named so far.
    pub(super) fn leaves_unnamed(&self) -> bool {
        self.schema.is_some_and(|schema| slot::leaves_unnamed(schema, &self.used))
    }

    /// Has the schema ask for at least one item in each required array of `template`.
    pub(super) fn require_items(&mut self, template: &Template) {
        let arrays = template.slots().filter(|slot| slot.is_required_array());
        self.nonempty.extend(arrays.map(|slot| slot.name.clone()));
    }

    /// Flags a key that looks like a template, and says whether it is plain.
    pub(super) fn plain_key(&mut self, key: &str, at: &str, what: &str) -> bool {
        let is_plain = !key.contains("{{") && !key.contains("${");
        if !is_plain {
            let message = format!("the name of {what} cannot hold a parameter or a variable");
            let help = "write the name out, and put the template in its value";
            self.flag(Code::InvalidTemplate, at, message, help);
        }
        is_plain
    }

    fn slot(&mut self, name: &str, at: &str) -> Slot {
        self.used.push(name.into());
        match self.schema.map(|schema| Slot::find(name, schema)) {
            Some(Ok(mut slot)) => {
                slot.allows_dash |= self.short_form(name).is_some_and(allows_dash);
                slot.is_nullable = self.short_form(name).is_some_and(|parameter| parameter.nullable);
                slot.writing = self.short_form(name).map(Parameter::writing).unwrap_or_default();
                return slot;
            }
            Some(Err(Unknown { key, known })) => {
                let help = match nearest(key, known.iter().copied()) {
                    _ if let Some(variable) = variables::meant_by_expression(name) => {
                        format!("a variable has one pair of braces: write `${{{variable}}}`")
                    }
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None if known.is_empty() => "declare it, or write `\\{{` for a plain `{{`".into(),
                    None => format!("declare it, or use one of {}", list(known)),
                };
                let message = format!("the tool has no parameter `{}`", excerpt(name));
                self.flag(Code::UnknownParameter, at, message, help);
            }
            None => {}
        }
        Slot::unchecked(name)
    }

    pub(super) fn short_form(&self, name: &str) -> Option<&'a Parameter> {
        let mut keys = name.split('.');
        let first = self.signature.parameters.as_ref()?.get(keys.next()?)?;
        keys.try_fold(first, |parameter, key| parameter.properties.as_ref()?.get(key))
    }
}

fn allows_dash(parameter: &Parameter) -> bool {
    parameter.allow_dash || parameter.items.as_deref().is_some_and(allows_dash)
}

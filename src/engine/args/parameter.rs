//! One parameter of a contract, as the YAML that shapes it needs to know it.

use serde_json::Value;

use super::problems::path_below;
use super::shaping::Fields;
use super::unions::tag_fits;
use super::{Contract, Guide, coerce};
use crate::engine::schema::{ChoiceId, Coverage, Property, Types, Variant, VariantTable, binding_digits};

/// What a tool's own schema says of one top-level key, in all of its variants.
pub(in crate::engine) struct Parameter<'a> {
    contract: &'a Contract,
    name: String,
    choices: Vec<ChoiceId>,
    /// Whether the schema names the key, and does not merely take any.
    pub(in crate::engine) is_listed: bool,
    pub(in crate::engine) is_required: bool,
    pub(in crate::engine) default: Option<&'a Value>,
    /// The other keys that are read as this one.
    pub(in crate::engine) aliases: Vec<&'a str>,
}

impl Contract {
    fn objects(&self) -> impl Iterator<Item = &Variant> + Clone {
        self.table.variants(VariantTable::START).filter(|variant| variant.types.has(Types::OBJECT))
    }

    pub(in crate::engine) fn parameter_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.objects().flat_map(|variant| &variant.properties).map(|property| property.name.as_str())
    }

    /// Describes the parameter `name`, unless no call can have it.
    pub(in crate::engine) fn parameter(&self, name: &str) -> Option<Parameter<'_>> {
        let listed: Vec<_> = self.objects().filter_map(|variant| variant.property(name)).collect();
        let choices: Vec<_> = match &listed[..] {
            [] => self.objects().filter_map(|variant| variant.others).collect(),
            listed => listed.iter().map(|property| property.choice).collect(),
        };
        let other_names = self.objects().flat_map(|variant| &variant.shown_names);
        (!choices.is_empty()).then(|| Parameter {
            contract: self,
            name: name.to_owned(),
            choices,
            is_listed: !listed.is_empty(),
            is_required: !listed.is_empty() && listed.iter().all(|property| property.required),
            default: listed.iter().find_map(|property| property.default.as_deref()),
            aliases: other_names.filter(|(_, own)| own == name).map(|(alias, _)| alias.as_str()).collect(),
        })
    }

    /// Whether a call with these `fields` has a place for the key `name`. It has none only if a tag or a missing
    /// key rules out each variant that takes it, and leaves another.
    pub(super) fn has_place_for(&self, name: &str, fields: &Fields<'_>) -> bool {
        let is_possible = |variant: &Variant| {
            let fits = |property: &Property| match fields.get(property.name.as_str()) {
                None => !property.required,
                Some(_) if self.table.variants(property.choice).any(|kind| kind.values.is_none()) => true,
                Some(tag) => serde_json::from_str(tag.get())
                    .is_ok_and(|tag| tag_fits(&self.table, variant, &property.name, &tag)),
            };
            variant.properties.iter().filter(|property| property.name != name).all(fits)
        };
        let takes_it = |variant: &&Variant| variant.value_of(name).is_some();
        !self.objects().filter(|variant| !takes_it(variant)).any(is_possible)
            || self.objects().filter(takes_it).any(is_possible)
    }
}

impl<'a> Parameter<'a> {
    fn variants(&self) -> impl Iterator<Item = &'a Variant> {
        self.choices.iter().flat_map(|&id| self.contract.table.variants(id))
    }

    pub(in crate::engine) fn types(&self) -> Types {
        self.variants().map(|variant| variant.types).collect()
    }

    /// The guide that settles what a bare word means as the parameter's value.
    pub(in crate::engine) fn guide(&self) -> Guide<'a> {
        Guide::new(&self.contract.table, self.choices.first().copied().unwrap_or(VariantTable::ANY))
    }

    /// Gives `value` in the parameter's type, as a model's value would be coerced, or says why it does not fit.
    pub(in crate::engine) fn fit(&self, value: &Value) -> Result<Value, String> {
        let mut first_problem = None;
        for &id in &self.choices {
            let mut fitted = value.clone();
            match coerce::first_problem(&self.contract.table, id, &mut fitted)
                .or_else(|| self.violation(&fitted))
            {
                None => return Ok(fitted),
                Some(problem) => first_problem.get_or_insert(problem),
            };
        }
        Err(first_problem.unwrap_or_default())
    }

    /// Does the same for a pin. One entry may pin a name that is a list in some of its tools, which get it as the one item.
    pub(in crate::engine) fn fit_pin(&self, value: &Value) -> Result<Value, String> {
        self.fit(value).or_else(|why| self.fit(&serde_json::json!([value])).map_err(|_| why))
    }

    /// Says how `value` breaks a keyword such as `not`, which only the full validator applies.
    fn violation(&self, value: &Value) -> Option<String> {
        if self.variants().all(|variant| variant.coverage < Coverage::Contextual) {
            return None;
        }
        let problems = self.contract.violations(&serde_json::json!({ &self.name: value })).ok()?.listed;
        let (_, problem) = problems.into_iter().find(|(path, _)| path_below(path, &self.name).is_some())?;
        Some(problem.to_string())
    }

    /// Whether the parameter may have a value that fits all of `schemas`.
    pub(in crate::engine) fn can_meet(&self, schemas: &[&Value]) -> bool {
        let all = serde_json::json!({ "allOf": schemas });
        let all = binding_digits(&all).unwrap_or(all);
        let table = VariantTable::new(&all, &all);
        self.variants().any(|own| table.variants(VariantTable::START).any(|other| own.can_meet(other)))
    }
}

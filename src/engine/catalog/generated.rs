//! The schemas of a generated tool, of which only a call needs the whole.

use std::sync::Arc;

use serde_json::Value;

use super::availability::Obstacle;
use super::{Entry, Withheld};
use crate::engine::args::Contract;
use crate::engine::schema::{NoSuchField, Outline, Outliner, SharedTypes, by_name, with_shared_types};

/// Follows the description of a tool whose definition leaves something out.
pub(super) const IS_PARTIAL: &str = "\nIts parameters are abridged.";

/// Follows that where the tool that gives the rest is offered.
pub(super) const ASK_FOR_REST: &str = " `tool_schema` has the rest.";

/// A schema with the types of only some of its parameters. Any value fits the others.
pub(super) struct PartialSchema {
    schema: Arc<Value>,
    contract: Contract,
}

impl Entry {
    /// Returns a generated tool's schema without its shared types, unless the tool is broken.
    pub(in crate::engine) fn generated_schema(&self) -> Option<&Arc<Value>> {
        self.tool.as_generated()?.schema().ok()
    }

    /// Says why a generated tool cannot be used, if it cannot.
    pub(in crate::engine) fn breakage(&self) -> Option<Obstacle> {
        let why = self.tool.as_generated()?.schema().err()?;
        Some(Obstacle::new(Withheld::Unusable, why))
    }

    /// Lists the shared types that `part` of a generated tool's schema needs.
    pub(in crate::engine) fn shared_types(&self, part: &Value) -> SharedTypes {
        self.tool.as_generated().map(|tool| tool.types(part)).unwrap_or_default()
    }

    /// Has the shaping of a generated tool go by the types of the parameters in `names` alone. A call is still
    /// checked against the whole.
    pub(super) fn shape_only(&mut self, names: &[&str]) {
        let Some(root) = self.generated_schema() else { return };
        let names = names.iter().flat_map(|&name| self.namesakes(name).into_iter().chain([name]));
        let named: Vec<_> = names.filter_map(|name| root["properties"].get(name)).collect();
        let types = self.shared_types(&serde_json::json!({ "allOf": named }));
        let schema = with_shared_types(root, &types);
        self.partial =
            Some(Box::new(PartialSchema { contract: self.contract_of(Arc::clone(&schema)), schema }));
    }

    /// Returns `schema`, which is made from the tool's own, with every shared type that the tool has.
    pub(super) fn with_all_types(&self, schema: &Arc<Value>) -> Arc<Value> {
        let types = self.generated_schema().map(|root| self.shared_types(root)).unwrap_or_default();
        with_shared_types(schema, &types)
    }

    /// Lists a generated tool's other parameters that its source knows as `name` too, in any letter case.
    pub(super) fn namesakes(&self, name: &str) -> Vec<&str> {
        let called = self.tool.as_generated().map(|tool| tool.parameters_called(name));
        called.into_iter().flatten().filter(|other| *other != name).collect()
    }

    /// Returns the tool's own schema, as far as `arguments` and `rules` have to know it.
    pub(super) fn arguments_schema(&self) -> &Arc<Value> {
        self.partial.as_ref().map_or_else(|| self.input_schema(), |partial| &partial.schema)
    }

    /// Returns the contract of the [`arguments_schema`](Self::arguments_schema).
    pub(super) fn arguments_contract(&self) -> &Contract {
        self.partial.as_ref().map_or_else(|| self.contract(), |partial| &partial.contract)
    }

    /// Returns the outline that a model is shown, if this is a generated tool.
    pub(super) fn outline(&self) -> Option<Outline> {
        let root = self.generated_schema()?;
        let types = self.shared_types(root);
        Some(Outliner::new(by_name(&types)).definition(self.shown_schema()))
    }

    /// Outlines what a model may send at a dotted `path` of the arguments. `refuse` words the error of a wrong path.
    /// Any other tool than a generated one is shown whole.
    pub(in crate::engine) fn outline_at<E>(
        &self,
        path: &str,
        refuse: impl FnOnce(NoSuchField<'_>) -> E,
    ) -> Result<Outline, E> {
        let root = self.shown_schema();
        let Some(own) = self.generated_schema() else {
            return Ok(Outline { schema: Value::clone(root), is_partial: false });
        };
        Outliner::new(by_name(&self.shared_types(own))).part(root, path).map_err(refuse)
    }

    /// Whether the tool's definition leaves out a part of its schema.
    pub(super) fn is_abridged(&self) -> bool {
        self.tool.as_generated().is_some() && self.definition().description.ends_with(ASK_FOR_REST)
    }
}

//! Lowers a tool's JSON Schema to what a provider takes.
//!
//! One keyword that a provider dislikes fails the whole request, so no schema is passed on as written. The
//! schema's graph is simplified to a [`Shape`](shape::Shape), a tree whose only combinator is one flat union.
//! The shape is then written out with the keywords of one [`Target`]. Each step may only widen: what cannot
//! be stated goes into a description, and the full schema still judges the arguments.

mod combine;
mod keywords;
mod read;
mod refusals;
mod render;
mod shape;
mod strict;

use serde_json::Value;

use self::keywords::Target;
use self::strict::{AnthropicUsage, NotStrict};
use super::{Dialect, Types};

/// The receiver of a schema. Only the strict dialect differs between providers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::engine) enum Provider {
    OpenAi,
    Anthropic,
    /// Gemini has no strict mode for a tool, and gets the plain dialect in its place.
    Gemini,
}

/// A schema as it is shown.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::engine) struct Lowered {
    pub(in crate::engine) schema: Value,
    /// Whether the provider may be told to enforce the schema.
    pub(in crate::engine) strict: bool,
    /// What the tool's author would want to know: what was lost, and what may still be refused.
    pub(in crate::engine) notices: Vec<String>,
}

/// Lowers the schema of one tool's arguments. Any JSON is taken, and the root is always an object.
pub(in crate::engine) fn lower(schema: &Value, dialect: Dialect, provider: Provider) -> Lowered {
    let (target, check): (_, fn(&Value) -> _) = match (dialect, provider) {
        (Dialect::Plain, _) | (Dialect::Strict, Provider::Gemini) => return show(schema, Target::Plain),
        (Dialect::Local, _) => return show(schema, Target::Local),
        (Dialect::Strict, Provider::OpenAi) => (Target::OpenAiStrict, strict::check_openai),
        (Dialect::Strict, Provider::Anthropic) => (Target::AnthropicStrict, strict::check_anthropic),
    };
    let lowered = show(schema, target);
    match check(&lowered.schema) {
        Ok(()) => Lowered { strict: true, ..lowered },
        Err(reason) => without_strict(schema, &reason),
    }
}

/// Lowers the schemas of one request, in order. Anthropic limits its strict tools taken together, so the
/// tools that come too late to fit are plain.
pub(in crate::engine) fn lower_all<'a>(
    schemas: impl IntoIterator<Item = &'a Value>,
    dialect: Dialect,
    provider: Provider,
) -> Vec<Lowered> {
    let mut usage = AnthropicUsage::default();
    let fit = |schema| {
        let lowered = lower(schema, dialect, provider);
        if lowered.strict
            && provider == Provider::Anthropic
            && let Err(reason) = usage.add(&lowered.schema)
        {
            return without_strict(schema, &reason);
        }
        lowered
    };
    schemas.into_iter().map(fit).collect()
}

/// Lowers the schema of a tool's result, if the result is always an object.
///
/// Clients check results against the lowered schema, so it accepts everything that the full schema does,
/// nulls included.
pub(in crate::engine) fn lower_output(schema: &Value) -> Option<Value> {
    let mut simplified = read::read(schema, Target::Output);
    simplified.root = simplified.root.collapsed();
    let always_object = simplified.root.types == Some(Types::OBJECT) && !simplified.root.null;
    always_object.then(|| render::root(simplified, Target::Output).schema)
}

/// What some provider would still refuse in the plain dialect, which only the tool's author can put right.
pub(in crate::engine) fn refusals(schema: &Value) -> Vec<String> {
    refusals::find(&render::root(read::read(schema, Target::Plain), Target::Plain).schema)
}

fn show(schema: &Value, target: Target) -> Lowered {
    let mut lowered = render::root(read::read(schema, target), target);
    let refused = if target == Target::Plain { refusals::find(&lowered.schema) } else { refusals(schema) };
    lowered.notices.extend(refused);
    shape::dedup(&mut lowered.notices);
    lowered
}

fn without_strict(schema: &Value, reason: &NotStrict) -> Lowered {
    let mut lowered = show(schema, Target::Plain);
    lowered.notices.push(format!("strict mode is off: {reason}"));
    lowered
}

/// Something that a provider would not be shown of a schema, or would refuse.
pub(crate) struct ProviderNotice {
    pub(crate) message: String,
    /// Whether a provider would refuse the whole request.
    pub(crate) is_refusal: bool,
}

/// What the author of `schema` should know about its plain dialect.
pub(crate) fn provider_notices(schema: &Value) -> Vec<ProviderNotice> {
    let lowered = show(schema, Target::Plain);
    let refusals = refusals::find(&lowered.schema);
    let classify = |message| ProviderNotice { is_refusal: refusals.contains(&message), message };
    lowered.notices.into_iter().map(classify).collect()
}

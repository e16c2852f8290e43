//! Lowers a tool's JSON Schema to what a provider takes.
//!
//! One keyword that a provider dislikes fails the whole request, so no schema is passed on as written. The
//! schema's graph is simplified to a [`Shape`](shape::Shape), a tree whose only combinator is one flat union.
//! The shape is then written out with the keywords of one [`Target`]. Each step may only widen: what cannot
//! be stated goes into a description, and the full schema still judges the arguments.

mod combine;
mod keywords;
mod overlap;
mod read;
mod refusals;
mod render;
mod shape;
mod strict;

use serde_json::Value;

use self::keywords::Target;
use self::read::Unrolling;
use self::render::Rendered;
use self::strict::{AnthropicUsage, NotStrict};
use super::{Dialect, Types};

/// The receiver of a schema. Providers differ in the strict dialect, and in the names that they take.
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

/// Who wrote a schema, which tells what its nulls mean.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::engine) enum Author {
    /// The schema is derived from Rust types, where `Option` is how a value is made optional.
    Rust,
    /// Someone chose to admit each null.
    Other,
}

/// A schema of arguments, before it is lowered.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Written<'a> {
    pub(in crate::engine) schema: &'a Value,
    pub(in crate::engine) author: Author,
    /// Whether a null that stands for a value left out is dropped, and not refused.
    pub(in crate::engine) is_repaired: bool,
}

impl<'a> From<&'a Value> for Written<'a> {
    fn from(schema: &'a Value) -> Self {
        Self { schema, author: Author::Other, is_repaired: true }
    }
}

/// How many times its own size a recursive schema may be when it is shown.
const MAX_GROWTH: usize = 10;

/// Lowers the schema of one tool's arguments. Any JSON is taken, and the root is always an object.
pub(in crate::engine) fn lower<'a>(
    schema: impl Into<Written<'a>>,
    dialect: Dialect,
    provider: Provider,
) -> Lowered {
    let schema = schema.into();
    let target = match (dialect, provider) {
        (Dialect::Plain, _) | (Dialect::Strict, Provider::Gemini) => Target::Plain,
        (Dialect::Local, _) => Target::Local,
        (Dialect::Strict, Provider::OpenAi) => Target::OpenAiStrict,
        (Dialect::Strict, Provider::Anthropic) => Target::AnthropicStrict,
    };
    let shown = show(schema, target, provider);
    let checked = match target {
        Target::OpenAiStrict
            if !schema.is_repaired && strict::has_optional(&write(schema, Target::Plain).schema) =>
        {
            Err(NotStrict::NoRepair)
        }
        Target::OpenAiStrict => strict::check_openai(&shown.schema)
            .and(shown.meaningful_null.map_or(Ok(()), |name| Err(NotStrict::MeaningfulNull(name)))),
        Target::AnthropicStrict => strict::check_anthropic(&shown.schema),
        _ => Ok(()),
    };
    match checked {
        Ok(()) => Lowered { schema: shown.schema, strict: target.is_strict(), notices: shown.notices },
        Err(reason) => without_strict(schema, provider, &reason),
    }
}

/// Lowers the schemas of one request, in order. Anthropic limits its strict tools taken together, so the
/// tools that come too late to fit are plain.
pub(in crate::engine) fn lower_all<'a>(
    schemas: impl IntoIterator<Item = impl Into<Written<'a>>>,
    dialect: Dialect,
    provider: Provider,
) -> impl Iterator<Item = Lowered> {
    let mut usage = AnthropicUsage::default();
    let fit = move |schema: Written<'_>| {
        let lowered = lower(schema, dialect, provider);
        if lowered.strict
            && provider == Provider::Anthropic
            && let Err(reason) = usage.add(&lowered.schema)
        {
            return without_strict(schema, provider, &reason);
        }
        lowered
    };
    schemas.into_iter().map(Into::into).map(fit)
}

/// Lowers the schema of a tool's result, if the result is always an object.
///
/// Clients check results against the lowered schema, so it accepts everything that the full schema does,
/// nulls included.
pub(in crate::engine) fn lower_output(schema: &Value) -> Option<Value> {
    let root = read::read(schema.into(), Target::Output, Unrolling::FULL).root.collapsed();
    let always_object = root.types == Some(Types::OBJECT) && !root.null;
    always_object.then(|| write(schema.into(), Target::Output).schema)
}

/// What some provider would still refuse in the plain dialect, which only the tool's author can put right.
pub(in crate::engine) fn refusals(schema: &Value) -> Vec<String> {
    refusals::find(&write(schema.into(), Target::Plain).schema)
}

/// Writes `schema` with the keywords of `target`, and with as much of its recursion as its size allows.
fn write(schema: Written<'_>, target: Target) -> Rendered {
    let simplified = read::read(schema, target, Unrolling::FULL);
    let is_recursive = simplified.is_recursive;
    let mut rendered = render::root(simplified, target);
    if is_recursive {
        let limit = MAX_GROWTH * schema.schema.to_string().len();
        for unrolling in Unrolling::SHORTER {
            if rendered.schema.to_string().len() <= limit {
                break;
            }
            rendered = render::root(read::read(schema, target, unrolling), target);
        }
    }
    rendered
}

fn show(schema: Written<'_>, target: Target, provider: Provider) -> Rendered {
    let mut shown = write(schema, target);
    if provider != Provider::OpenAi {
        refusals::rename(&mut shown.schema, provider);
    } else if target == Target::Plain {
        // Gateways take OpenAI's format for any provider, so the names that others refuse are worth a notice.
        shown.notices.extend(refusals::find(&shown.schema));
    } else {
        shown.notices.extend(refusals(schema.schema));
    }
    shape::dedup(&mut shown.notices);
    shown
}

fn without_strict(schema: Written<'_>, provider: Provider, reason: &NotStrict) -> Lowered {
    let Rendered { schema, mut notices, .. } = show(schema, Target::Plain, provider);
    notices.push(format!("strict mode is off: {reason}"));
    Lowered { schema, strict: false, notices }
}

/// Something that a provider would not be shown of a schema, or would refuse.
pub(crate) struct ProviderNotice {
    pub(crate) message: String,
    /// Whether a provider would refuse the whole request.
    pub(crate) is_refusal: bool,
}

/// What the author of `schema` should know about its plain dialect.
pub(crate) fn provider_notices(schema: &Value) -> Vec<ProviderNotice> {
    let lowered = show(schema.into(), Target::Plain, Provider::OpenAi);
    let refusals = refusals::find(&lowered.schema);
    let classify = |message| ProviderNotice { is_refusal: refusals.contains(&message), message };
    lowered.notices.into_iter().map(classify).collect()
}

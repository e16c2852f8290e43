//! Makes a declared tool of any kind from its parameters and its action.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::arguments::{ArgumentReader, Arguments};
use super::binder::Binder;
use super::defaults;
use super::parameters::{self, Signature};
use crate::engine::ext::source::{Failure, Flaw, Handled, Loading};
use crate::sys::text::show::list;
use crate::{Context, Result, Tool, Verdict};

/// Judges one call of an action by its arguments.
pub(super) type Assessor<A> = fn(&A, &Value, &Context) -> Result<Verdict>;

/// What a declared tool does, with its templates parsed.
pub(super) trait Action: Send + Sync + 'static {
    /// Says exactly what a call would run, for whoever approves it.
    fn describe(&self, arguments: &Value, ctx: &Context) -> Result<String>;

    fn run(&self, arguments: &Arguments<'_>, ctx: &Context) -> impl Future<Output = Handled> + Send;

    /// Names the parameters whose null a call sends nowhere, as if they had been left out.
    fn unsent_nulls<'a>(&'a self, arguments: &'a Value) -> BTreeSet<&'a str>;

    /// Returns how to judge a call by its arguments, if that depends on them.
    fn assessor(&self) -> Option<Assessor<Self>> {
        None
    }

    /// Returns the program without which the tool is withheld, if there is one.
    fn required_program(&self) -> Option<&str> {
        None
    }
}

/// Finds the mistakes in what `entry` takes, with no regard to what it does.
pub(super) fn signature_flaws(entry: &Value) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    if let Ok(signature) = Signature::deserialize(entry)
        && let Some(schema) = parameters::input_schema(&signature, &mut flaws)
    {
        flaws.extend(defaults::refused(&schema, &signature, &[]));
    }
    flaws
}

/// Makes the tool whose action `bind` parses, and reports its mistakes. There is still a tool if only defaults are
/// at fault, so that a check can go on to the rest of it.
pub(super) fn tool<A: Action>(
    signature: &Signature,
    loading: &mut Loading<'_>,
    bind: impl FnOnce(&mut Binder<'_>) -> Option<A>,
) -> Option<Tool> {
    let mut flaws = std::mem::take(&mut loading.flaws);
    let schema = parameters::input_schema(signature, &mut flaws);
    let mut binder = Binder::new(schema.as_ref(), signature, flaws);
    let action = bind(&mut binder).filter(|_| binder.flaws.is_empty());
    let Binder { flaws, variables, used, nonempty, .. } = binder;
    loading.flaws = flaws;
    let mut schema = schema?;
    loading.flaws.extend(defaults::refused(&schema, signature, &used));
    for name in &nonempty {
        parameters::require_an_item(&mut schema, name);
    }
    let schema = Arc::new(schema);

    let action = Arc::new(action?);
    let defaults = signature.parameters.is_some().then(|| Arc::clone(&schema));
    let reader = ArgumentReader { defaults };
    let running = Arc::clone(&action);
    let calls_reader = reader.clone();
    let tool = loading.tool(loading.name, loading.description, schema, move |text, ctx| {
        let action = Arc::clone(&running);
        let arguments = calls_reader.read(text).map_err(Failure::Refused);
        Box::pin(async move { run(&*action, &arguments?, ctx).await })
    });
    let mut tool = tool.requires_env(variables).requires_bin(action.required_program());
    if let Some(assess) = action.assessor() {
        let (action, reader) = (Arc::clone(&action), reader.clone());
        tool = tool.assessing(move |text, ctx| assess(&action, &reader.read(text)?.value, ctx));
    }
    Some(tool.describing(move |text, ctx| action.describe(&reader.read(text)?.value, ctx)))
}

/// Runs one call. A model may have sent a null to clear something, so it is told if that has not arrived.
pub(super) async fn run(action: &impl Action, arguments: &Arguments<'_>, ctx: &Context) -> Handled {
    let output = action.run(arguments, ctx).await?;
    let unsent = action.unsent_nulls(&arguments.value);
    if unsent.is_empty() || ctx.is_read_only() {
        return Ok(output);
    }
    let note = format!(
        "The tool ran without a part of what was sent: it cannot pass on a null for {}.",
        list(unsent)
    );
    Ok(ctx.noted(output, &note))
}

//! Applies a tool's `result` to what its handler gave, before anything else reads that.
//!
//! The handler of such a call streams into a buffer of its own, and not into the sink that masks, cuts and saves.
//! The outcome is then made anew from the shaped JSON, so nothing of the old one can be left in it by oversight.

use std::sync::Arc;

use crate::engine::catalog::Entry;
use crate::engine::result::{MAX_INPUT, Shaper, Unshapable, WITHHELD};
use crate::engine::tool::{Context, Error, ErrorKind, Outcome, Output, Ran, ShapedCall, Status};

/// A longer result is shaped on a thread that serves no other call.
const QUICK_BYTES: usize = 256 << 10;

/// Has the call hold back what its handler streams and reports, if its tool has a `result`.
pub(super) fn prepare(entry: &Entry, ctx: &Context) {
    let Some(shaper) = &entry.policy.result.0 else { return };
    // The warnings of toolrack's own handlers are about the call, and never quote its result.
    let is_own = entry.is_builtin || entry.is_declared || entry.mounted.is_some();
    let hides_warnings = shaper.omits() && !is_own;
    ctx.call_state().shaped.get_or_init(|| Box::new(ShapedCall::new(Arc::clone(shaper), hides_warnings)));
}

/// Gives the outcome that may be shown of a call which [`prepare`] has seen.
pub(super) async fn apply(mut outcome: Outcome, call: &ShapedCall, ctx: &Context) -> Outcome {
    let streamed = call.take_streamed();
    let (shown, streamed) = match outcome.error.take() {
        None => (success(std::mem::take(&mut outcome.output), streamed, call).await, Vec::new()),
        Some(error) => {
            let is_panic = error.kind() == ErrorKind::Panic && outcome.ran == Ran::Unknown;
            let is_reported = outcome.status == Status::Error && outcome.ran != Ran::No && !is_panic;
            let error = match error {
                _ if !call.shaper.omits() => error,
                _ if is_reported => reported(error, &call.shaper),
                _ if is_panic => error.without_cause(),
                _ => error,
            };
            (Err(error), before_failure(streamed, is_reported, &call.shaper))
        }
    };
    ctx.call_state().write_output(&streamed);
    let Outcome { tool, status, ran, duration, .. } = outcome;
    match shown {
        Ok(output) => Outcome { duration, ..Outcome::ok(tool, call.with_notes(output)) },
        Err(error) => {
            let status = if status == Status::Ok { Status::Error } else { status };
            Outcome { status, duration, ..Outcome::failed(tool, ran, error) }
        }
    }
}

async fn success(output: Output, streamed: Vec<u8>, call: &ShapedCall) -> Result<Output, Error> {
    let json = json_of(output, streamed).map_err(unshown)?;
    if json.trim_start_matches('\u{feff}').trim_ascii().is_empty() {
        return Ok(Output::default());
    }
    let runtime = (json.len() > QUICK_BYTES).then(tokio::runtime::Handle::try_current);
    let shaped = match runtime {
        Some(Ok(runtime)) => {
            let shaper = Arc::clone(&call.shaper);
            runtime.spawn_blocking(move || shaper.success(json)).await.map_err(Error::internal)?
        }
        _ => call.shaper.success(json),
    };
    shaped.map(Output::of_json).map_err(unshown)
}

/// The JSON of a success: its value if it has one, and otherwise what it streamed and then returned.
fn json_of(output: Output, streamed: Vec<u8>) -> Result<String, Unshapable> {
    let has_other_parts = !output.media().is_empty() || !output.parts().1.is_empty();
    let is_value = output.json_text().is_some();
    let returned = output.into_data();
    if is_value {
        return Ok(returned);
    }
    if streamed.len() > MAX_INPUT {
        return Err(Unshapable::TooLong);
    }
    let streamed =
        String::from_utf8(streamed).map_err(|error| Unshapable::NotJson(error.utf8_error().valid_up_to()))?;
    let json = if streamed.is_empty() { returned } else { streamed + &returned };
    if has_other_parts && json.trim_ascii().is_empty() { Err(Unshapable::NoText) } else { Ok(json) }
}

fn unshown(why: Unshapable) -> Error {
    let is_too_large = matches!(why, Unshapable::TooLong | Unshapable::TooDeep);
    let kind = if is_too_large { ErrorKind::TooLarge } else { ErrorKind::Failed };
    Error::of(kind, format!("the call ran, so do not repeat it, but its result {why}"))
}

/// What may be shown, under `omit`, of an error that a handler returned.
fn reported(mut error: Error, shaper: &Shaper) -> Error {
    if error.take_vetted() {
        return error;
    }
    let message = shaper.failure(error.message()).unwrap_or_else(|| format!("the tool failed: {WITHHELD}"));
    error.reworded(message).without_cause()
}

/// What may be shown of the bytes that a call streamed before it failed. If it was stopped or crashed, they are the
/// start of a result and no report of an error, and a start cannot be shaped.
fn before_failure(streamed: Vec<u8>, is_reported: bool, shaper: &Shaper) -> Vec<u8> {
    let shown = match streamed {
        _ if streamed.trim_ascii().is_empty() => Some(Vec::new()),
        _ if !is_reported || streamed.len() > MAX_INPUT => None,
        _ if !shaper.omits() => Some(streamed),
        _ => str::from_utf8(&streamed).ok().and_then(|text| shaper.failure(text)).map(String::into_bytes),
    };
    shown.unwrap_or_else(|| {
        "[Its output so far is withheld, since the tool's `result` cannot shape it.]".into()
    })
}

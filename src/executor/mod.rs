//! How a call runs, from its arguments to its outcome. It knows no tool by name.

mod approval;
mod guard;

use std::sync::Arc;
use std::time::Instant;

pub use self::approval::Preview;
pub(crate) use self::approval::preview;
use self::guard::Ending;
use crate::args::Prepared;
use crate::catalog::Offered;
use crate::tool::glue::Failure;
use crate::tool::{Approval, Context, Error, ErrorKind, Outcome, Output, Ran, Sink};

/// How deep tools may call each other. A tool that calls itself would otherwise exhaust the stack.
const MAX_NESTING: u8 = 16;

/// Runs the calls of one session.
pub(crate) struct Executor {
    /// Whether every *ask* is answered with yes.
    pub(crate) assume_yes: bool,
}

impl Executor {
    #[inline]
    pub(crate) async fn run(&self, offered: &Offered, arguments: &str, ctx: &Context) -> Outcome {
        let entry = &*offered.entry;
        let name = Arc::clone(&entry.tool.name);
        if ctx.depth > MAX_NESTING {
            let error =
                Error::of(ErrorKind::TooLarge, "tools are calling each other more than 16 levels deep");
            return refused(name, error, ctx);
        }
        let Prepared { text, repairs } = match entry.contract().prepare(arguments, entry.unknown_arguments) {
            Ok(prepared) => prepared,
            Err(error) => return refused(name, error, ctx),
        };
        if (entry.approval != Approval::Allow || entry.tool.assess.is_some())
            && let Err(error) = approval::approve(entry, &text, ctx, self.assume_yes)
        {
            return Outcome { repairs, ..refused(name, error, ctx) };
        }

        let started = Instant::now();
        let mut outcome = match guard::run(entry, &text, ctx, started).await {
            Ending::Handled(Ok(output)) => Outcome::ok(name, output),
            Ending::Handled(Err(Failure::Failed(error))) => Outcome::failed(name, Ran::Yes, error),
            Ending::Handled(Err(failure)) => Outcome::failed(name, Ran::No, failure.into_error()),
            Ending::Stopped(error) => Outcome::failed(name, Ran::Unknown, error),
        };
        outcome.duration = started.elapsed();
        outcome.repairs = repairs;
        drain(&mut outcome.output, ctx);
        outcome
    }
}

#[cold]
fn refused(name: Arc<str>, error: Error, ctx: &Context) -> Outcome {
    let mut outcome = Outcome::failed(name, Ran::No, error);
    drain(&mut outcome.output, ctx);
    outcome
}

/// Passes the result through the call's sink, after whatever the tool streamed. A small result
/// with nothing before it is left where it is.
#[inline]
fn drain(output: &mut Output, ctx: &Context) {
    let overflow = || (output.text.len() > ctx.max_output()).then(|| Sink::new(ctx.max_output()));
    if let Some(mut sink) = ctx.take_streamed().or_else(overflow) {
        if !output.text.is_empty() {
            sink.end_line();
            sink.write(output.text.as_bytes());
        }
        output.replace_text(sink.render());
    }
}

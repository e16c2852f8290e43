//! `batch`: many tasks from a file, each with its trajectory.

#[path = "../../agent/batch/attempt.rs"]
mod attempt;
#[path = "../../agent/batch/runner.rs"]
mod foreman;
#[path = "../../agent/batch/output.rs"]
mod ledger;
#[path = "../../agent/batch/lines.rs"]
mod lines;
#[path = "../../agent/batch/locks.rs"]
mod locks;
#[path = "progress.rs"]
mod meter;
#[path = "../../agent/batch/input.rs"]
mod source;
#[path = "../../agent/batch/statistics.rs"]
mod statistics;
#[path = "../../agent/batch/task.rs"]
mod task;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::attempt::Workshop;
use self::foreman::Foreman;
use self::ledger::{Ledger, Log};
use self::meter::Meter;
use self::source::{Shard, Source};
use super::agent::ModelFlags;
use super::console::{self, Stop};
use super::flags::Shared;
use super::{list, signals};
use crate::sys::terminal;
use crate::sys::text::show::excerpt;
use crate::{Availability, Rack};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// JSON Lines of {"prompt", "id"?, "toolsets"?}, or `-` to read them from stdin
    file: PathBuf,
    /// Where the trajectories and the tasks' folders go [default: NAME-output, after FILE]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// How many tasks run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1024))]
    concurrency: u16,
    /// Run only the Ith of N equal shares, with I from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    pub(super) model: ModelFlags,
}

/// A job would outlive its task, and be run for good by the user's own `cron`.
const SCHEDULER: &str = "cronjob";

pub(super) async fn run(flags: Flags, mut shared: Shared, rack: Rack) -> Result<(), Stop> {
    if rack.toolset_of(SCHEDULER).is_some() && !shared.toolset.iter().flatten().any(|name| name == SCHEDULER)
    {
        shared.disable.push(SCHEDULER.into());
    }
    let (output, shard) = (flags.output()?, flags.shard.unwrap_or(Shard::WHOLE));
    let source = Source::open(&flags.file, shard)?;
    let (sender, codes) = tokio::sync::mpsc::unbounded_channel();
    terminal::on_stop(move |code| _ = sender.send(code))?;
    let model = rehearse(&flags.model, &shared, &rack).await?;
    let mut ledger = Ledger::open(&output, shard)?;
    if let Some(other) = ledger.other_model(&model) {
        let (output, other) = (output.display(), excerpt(other));
        console::tell(
            "warning",
            format!(
                "the tasks that `{other}` has finished in {output} are skipped: give each model its own --output"
            ),
        );
    }

    let (meter, cancel) = (Meter::new(source.length, shared.quiet), CancellationToken::new());
    let workshop = Arc::new(Workshop { rack, shared, model: flags.model, output, meter, cancel });
    let foreman = Foreman::new(&workshop, &mut ledger);
    let (tally, halt) = foreman.run(source.stream(), codes, flags.concurrency.into()).await;
    workshop.meter.clear();

    let failures = ledger.path(Log::Failures);
    let printed = ledger.close().and_then(|statistics| {
        console::print(&format!(
            "This run: {tally}\nIn {}: {}",
            workshop.output.display(),
            statistics.render()
        ))
    });
    match &halt {
        Some(Stop::Unusable(_)) => {}
        Some(_) => console::tell("note", "the batch has stopped early; the same command goes on from here"),
        None if tally.failed > 0 => {
            console::tell(
                "note",
                format!("the failed tasks are in {}; the same command tries them again", failures.display()),
            );
        }
        None if tally.lines() == 0 => console::tell("warning", "there is no task to run"),
        None => {}
    }
    match (halt, printed) {
        (Some(Stop::Exit(code)), Err(Stop::Unusable(message))) => {
            console::tell("error", message);
            Err(Stop::Exit(code))
        }
        (None | Some(Stop::Failed), Err(stop @ Stop::Unusable(_))) | (Some(stop), _) => Err(stop),
        (None, printed) => console::finish(printed, tally.failed + tally.cancelled + tally.bad > 0),
    }
}

/// Finds what is wrong with the flags or the model once, before anything is written. Gives the
/// model's name.
async fn rehearse(model: &ModelFlags, shared: &Shared, rack: &Rack) -> Result<String, Stop> {
    let session = signals::open(shared.choose(rack.session()), rack).await?;
    list::tell_withheld_servers(&session);
    if !session.availability().iter().any(Availability::is_offered) {
        console::tell("warning", "no tool is offered; the `list` and `explain` commands say why");
    }
    let started = model.agent(&session).start().await.map(|agent| agent.model_name().to_owned());
    session.close().await;
    Ok(started?)
}

impl Flags {
    fn output(&self) -> Result<PathBuf, Stop> {
        let output = self.output.clone().unwrap_or_else(|| {
            let mut name =
                self.file.file_stem().filter(|stem| *stem != "-").unwrap_or("batch".as_ref()).to_owned();
            name.push("-output");
            name.into()
        });
        let is_written = |file: &Path| {
            let log = file.file_name().and_then(|name| Log::named(name.to_str()?));
            log.is_some() && output.canonicalize().is_ok_and(|output| file.parent() == Some(&output))
        };
        if self.file.canonicalize().is_ok_and(|file| is_written(&file)) {
            let file = self.file.display();
            return Err(Stop::Unusable(format!(
                "the batch would write to {file} as it reads it: give another --output"
            )));
        }
        Ok(output)
    }
}

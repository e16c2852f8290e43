//! `batch`: many tasks from a file, each with its trajectory. The work is done in `agent::batch`.

mod progress;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;

use self::progress::BatchProgress;
use super::agent::ModelFlags;
use super::console::{self, Stop};
use super::flags::Shared;
use super::{list, signals};
use crate::Rack;
use crate::agent::batch::{
    self, BatchContext, BatchRunner, EarlyStop, Log, OnReport, OutputFolder, Shard, TaskFile,
};
use crate::sys::text::show::excerpt;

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

/// This tool is withheld unless it is named, since a job would outlive its task and be run for good by the
/// user's own `cron`.
const SCHEDULER: &str = "cronjob";

pub(super) async fn run(flags: Flags, mut shared: Shared, rack: Rack) -> Result<(), Stop> {
    if rack.toolset_of(SCHEDULER).is_some() && !shared.toolset.iter().flatten().any(|name| name == SCHEDULER)
    {
        shared.disable.push(SCHEDULER.into());
    }
    let folder = flags.output_folder();
    batch::refuse_own_log(&flags.file, &folder)?;
    let shard = flags.shard.unwrap_or(Shard::WHOLE);
    let tasks = TaskFile::open(&flags.file, shard)?;
    let signals = signals::exit_codes()?;
    let model = validate(&flags.model, &shared, &rack).await?;
    let progress = Arc::new(BatchProgress::new(tasks.length, shared.quiet));
    let listener = Arc::clone(&progress);
    let on_report: OnReport = Arc::new(move |report| listener.report(report));
    let mut output = OutputFolder::open(&folder, shard, Arc::clone(&on_report))?;
    if let Some(other) = output.other_model(&model).map(excerpt) {
        on_report(batch::Report::Warning(&format!(
            "the tasks that `{other}` has finished in {} are skipped: give each model its own --output",
            folder.display()
        )));
    }

    let context = BatchContext {
        rack,
        token_budget: shared.token_budget,
        session: Box::new(move |session| shared.choose(session)),
        agent: Box::new(move |session| flags.model.agent(session)),
        output: folder.clone(),
        on_report,
        cancel: Default::default(),
    };
    let runner = BatchRunner::new(context, &mut output);
    let (tally, stop) = runner.run(tasks, signals, flags.concurrency.into()).await;
    progress.clear();

    let failures = output.path(Log::Failures);
    let printed = output.close().map_err(Stop::from).and_then(|statistics| {
        let summary = summary::render(&statistics);
        console::print(&format!("This run: {tally}\nIn {}: {summary}", folder.display()))
    });
    match &stop {
        Some(EarlyStop::Error(_)) => {}
        Some(_) => console::note("the batch has stopped early; the same command goes on from here"),
        None if tally.failed > 0 => {
            let failures = failures.display();
            console::note(format!("the failed tasks are in {failures}; the same command tries them again"));
        }
        None if tally.lines() == 0 => console::warn("there is no task to run"),
        None => {}
    }
    match stop {
        Some(EarlyStop::Signal(code)) => {
            if let Err(Stop::Unusable(message)) = printed {
                console::error(message);
            }
            Err(Stop::Exit(code))
        }
        Some(EarlyStop::Error(error)) => Err(error.into()),
        Some(EarlyStop::TasksFailing) => console::finish(printed, true),
        None => console::finish(printed, tally.failed + tally.cancelled + tally.bad > 0),
    }
}

/// Finds what is wrong with the flags or the model before anything is written, and gives the model's
/// name.
async fn validate(model: &ModelFlags, shared: &Shared, rack: &Rack) -> Result<String, Stop> {
    let session = signals::open(shared.choose(rack.session()), rack).await?;
    list::warn_of_withheld_servers(&session);
    list::warn_if_nothing_is_offered(&session);
    let started = model.agent(&session).start().await.map(|agent| agent.model_name().to_owned());
    session.close().await;
    Ok(started?)
}

impl Flags {
    fn output_folder(&self) -> PathBuf {
        let mut name =
            self.file.file_stem().filter(|stem| *stem != "-").unwrap_or("batch".as_ref()).to_owned();
        name.push("-output");
        self.output.clone().unwrap_or(name.into())
    }
}

//! `lock`: records the tools and their policy.

use super::console::{self, Stop};
use super::flags::Shared;
use super::folders::{self, Purpose};
use crate::{LockError, RackBuilder};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Keep the compiled tools that tools.lock.json records, and not this program's
    #[arg(long)]
    tools_from_lock: bool,
}

pub(super) async fn run(flags: &Flags, shared: &Shared, rack: RackBuilder) -> Result<(), Stop> {
    refuse_choice(shared)?;
    let rack = folders::configure(folders::with_data_dir(rack), &shared.config, Purpose::Run)?;
    let locked = rack.check().tools_from_lock(flags.tools_from_lock).lock_and_diff().await;
    let (path, diff) = locked.map_err(|error| match error {
        LockError::Build(error) => console::report_build_error(error),
        error => error.into(),
    })?;
    console::tell("locked", path.display());
    diff.map_or(Ok(()), |diff| console::print(&diff.to_string()))
}

/// Refuses the flags that choose among the tools, which would otherwise be passed over.
pub(super) fn refuse_choice(shared: &Shared) -> Result<(), Stop> {
    if shared.narrows_tools() || shared.require_env {
        let message =
            "a lock file holds every tool, whatever is set: leave out --toolset, --disable and --require-env";
        return Err(Stop::Unusable(message.into()));
    }
    Ok(())
}

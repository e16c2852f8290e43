//! The model loop and its client.

mod batch;
#[cfg(target_os = "linux")]
mod chat;
#[cfg(feature = "cron")]
mod cron;
mod delegation;
mod floods;
mod llama;
#[allow(dead_code, reason = "it has more ways to reply than any one set of features tests")]
pub(crate) mod mock;
mod providers;
mod recall;
mod resume;
mod task;
#[cfg(feature = "media")]
mod vision;

use serde_json::Value;

use self::mock::Mock;
use crate::support::{Run, Sandbox};

/// `toolrack agent` with `arguments`, on the mock.
fn agent_command(sandbox: &Sandbox, mock: &Mock, arguments: &[&str]) -> std::process::Command {
    let mut command = sandbox.command(&["agent"]);
    command.args(mock.flags()).args(arguments).stdin(std::process::Stdio::null());
    command
}

fn agent(sandbox: &Sandbox, mock: &Mock, arguments: &[&str]) -> Run {
    agent_command(sandbox, mock, arguments).output().unwrap().into()
}

fn of_type<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["type"] == kind).collect()
}

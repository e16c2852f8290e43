//! Measures toolrack beside its peers, and prints each ratio with its target.

mod cases;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use crate::cases::CASES;

fn main() -> Result<ExitCode> {
    if let Some(served) = cases::mcp::servers::play_role() {
        return served;
    }
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let known: Vec<_> = CASES.iter().map(|(name, _)| *name).collect();
    if let Some(name) = wanted.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no case called `{name}`: choose from {}", known.join(", "));
    }
    let chosen = CASES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|one| one == name));
    let chosen: Vec<_> = chosen.collect();
    if let [(name, run)] = chosen[..] {
        println!("\n{name}");
        run().with_context(|| format!("in the case `{name}`"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // A process for each: the heap that one case leaves would change the figures of the next.
    let mut code = ExitCode::SUCCESS;
    for (name, _) in chosen {
        if !Command::new(std::env::current_exe()?).arg(name).status()?.success() {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

//! Measures toolrack beside its peers, and prints each ratio with its target.

mod cases;

use std::process::ExitCode;

use anyhow::{Result, bail};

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
    let mut code = ExitCode::SUCCESS;
    for (name, run) in CASES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            if let Err(error) = run() {
                eprintln!("error in the case `{name}`: {error:#}");
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

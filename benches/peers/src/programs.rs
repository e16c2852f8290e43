//! Finds and runs the programs that the cases measure.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The root of toolrack's checkout.
pub fn checkout() -> Result<PathBuf> {
    Ok(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?)
}

/// The target folder that this program was built in.
pub fn target_dir() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("this program is not in a target folder")?.to_owned())
}

/// Builds another program of this package.
pub fn helper(name: &str) -> Result<Command> {
    build(Path::new(env!("CARGO_MANIFEST_DIR")), name).map(Command::new)
}

/// Builds the `toolrack` command in its own workspace, where no peer can change the features of
/// its dependencies.
pub fn toolrack() -> Result<PathBuf> {
    build(&checkout()?, "toolrack")
}

fn build(package: &Path, program: &str) -> Result<PathBuf> {
    let target = target_dir()?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(package).args(["build", "--release", "--locked", "--bin", program]);
    output(cargo.arg("--target-dir").arg(&target))?;
    Ok(target.join("release").join(program))
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let ended =
        command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "{command:?} ended with {}:\n{complaint}", ended.status);
    Ok(String::from_utf8(ended.stdout)?)
}

//! Finds and runs the programs that the cases measure.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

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
/// its dependencies. `TOOLRACK_BENCH_PROGRAM` names a build to measure in its place.
pub fn toolrack() -> Result<PathBuf> {
    match std::env::var_os("TOOLRACK_BENCH_PROGRAM") {
        Some(program) => Path::new(&program).canonicalize().context("cannot find TOOLRACK_BENCH_PROGRAM"),
        None => build(&checkout()?, "toolrack"),
    }
}

fn build(package: &Path, program: &str) -> Result<PathBuf> {
    let target = target_dir()?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(package).args(["build", "--release", "--locked", "--bin", program]);
    output(cargo.arg("--target-dir").arg(&target))?;
    Ok(target.join("release").join(program))
}

/// The folder that `install` has filled, now or in an earlier run.
pub fn installed(name: &str, install: impl FnOnce(&Path) -> Result<String>) -> Result<PathBuf> {
    let folder = target_dir()?.join("peers").join(name);
    let mark = folder.with_added_extension("installed");
    if !mark.exists() {
        fs::create_dir_all(&folder)?;
        install(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(mark, "")?;
    }
    Ok(folder)
}

/// A Python that has this peer. Each has an environment of its own, since their requirements clash.
pub fn python(peer: &str) -> Result<PathBuf> {
    let requirement = match peer {
        "agents" => "openai-agents==0.28.0",
        "fastmcp" => "fastmcp==4.2.10",
        "hermes" => "hermes-agent==0.19.0",
        "markdown" => "markdown-it-py==4.4.0",
        "trafilatura" => "trafilatura==2.4.0",
        _ => bail!("{peer} is no peer in Python"),
    };
    let environment = installed(peer, |folder| {
        output(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        output(Command::new(folder.join("bin/pip")).args(["install", requirement]))
    })?;
    Ok(environment.join("bin/python"))
}

/// The folder that has the files of a package of PyPI, without its dependencies.
pub fn wheel(name: &str, version: &str) -> Result<PathBuf> {
    installed(&format!("{name}-{version}"), |folder| {
        let mut pip = Command::new(python("fastmcp")?);
        pip.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--target"]).arg(folder);
        output(pip.arg(format!("{name}=={version}")))
    })
}

/// The same of a package of npm.
pub fn packed(name: &str, version: &str) -> Result<PathBuf> {
    installed(&format!("{}-{version}", name.replace('/', "-")), |folder| {
        let mut npm = Command::new("npm");
        let archive = output(npm.current_dir(folder).arg("pack").arg(format!("{name}@{version}")))?;
        output(Command::new("tar").current_dir(folder).args(["--strip-components=1", "-xzf", archive.trim()]))
    })
}

/// A [`python`] with no network, for a peer that may download what it finds missing.
pub fn offline_python(peer: &str) -> Result<Command> {
    let mut command = Command::new("unshare");
    command.args(["--net", "--map-root-user"]).arg(python(peer)?);
    Ok(command)
}

/// Writes all of a crate but its source, with the checkout's versions, and gives its `cargo build`.
pub fn new_crate(root: &Path, name: &str, dependencies: &str) -> Result<Command> {
    fs::create_dir_all(root.join("src"))?;
    let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"");
    fs::write(root.join("Cargo.toml"), format!("{package}\n[workspace]\n[dependencies]\n{dependencies}\n"))?;
    fs::copy(checkout()?.join("Cargo.lock"), root.join("Cargo.lock"))?;
    let mut cargo = Command::new("cargo");
    cargo.current_dir(root).arg("build");
    Ok(cargo)
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let ended =
        command.output().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "{command:?} ended with {}:\n{complaint}", ended.status);
    Ok(String::from_utf8(ended.stdout)?)
}

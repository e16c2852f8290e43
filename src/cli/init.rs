//! `init`: starter configuration.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use super::{folders, trust};
use crate::RackBuilder;
use crate::check::testing::TESTS_FILE;
use crate::engine::ext::ConfigFile;
use crate::sys::program;

const TOOLS: &str = r#"# Tunes compiled tools, and declares new ones. The `check` command validates this file.
version: 1

defaults:
  timeout: 3m

tools:
  git_log:
    description: Show the latest commits of the repository.
    toolset: git
    read_only: true
    requires_bin: [git]
    parameters:
      count: { type: integer, default: 10, minimum: 1, description: How many. }
    command: [git, log, --oneline, -n, "{{ count }}"]
"#;

const TOOLSETS: &str =
    "# Groups tools, and says which of them a model is offered. The `list` command shows the result.
version: 1

default: [project]

toolsets:
  project:
    description: What a model may use in this project.
    includes: [INCLUDES]
";

const TESTS: &str = "# Says what the configuration has to allow, and what not. The `test` command runs these.
version: 1

tests:
  - name: a session that lacks the toolset git cannot read the log
    toolsets: [output]
    expect: { withheld: [git_log] }
";

/// These need git to be installed, since its tool is withheld otherwise.
const TESTS_WITH_GIT: &str = "
  - name: the log is read with nobody asked
    call: git_log
    arguments: { count: 3 }
    expect: { offered: [git_log], verdict: allow }

  - name: a count below one is refused
    call: git_log
    arguments: { count: 0 }
    expect: { refused: true }
";

pub(super) fn run(named: &[PathBuf], rack: &RackBuilder) -> Result<(), Stop> {
    let mut others = rack.clone();
    let own = others.folders().last().map_or_else(|| ".".into(), |folder| folder.path.clone());
    let folder = folders::named(named).pop().unwrap_or(own);
    let files =
        [ConfigFile::Tools.name(), ConfigFile::Toolsets.name(), TESTS_FILE].map(|name| folder.join(name));
    // The folder is not trusted in that case either, since this command did not write the file.
    if let Some(there) = files.iter().find(|file| file.symlink_metadata().is_ok()) {
        let message =
            format!("{} is already there, so nothing was written: edit it instead", there.display());
        return Err(Stop::Unusable(message));
    }

    // The folder to write to may be the application's own, and may not exist yet.
    others.folders().retain(|given| given.path != folder);
    let catalog = others.catalog()?;
    // The starter toolset has all of an application's own tools, and only the built-ins that change nothing.
    let homes = catalog
        .tools()
        .filter(|entry| !entry.is_meta())
        .map(|entry| if entry.is_builtin() { "readonly" } else { entry.toolset() });
    let includes: std::collections::BTreeSet<_> = homes.chain(["git", "output"]).collect();
    let toolsets = TOOLSETS.replace("INCLUDES", &Vec::from_iter(includes).join(", "));

    let has_git = program::find("git", std::env::var_os("PATH").as_deref(), &folder).is_some();
    let tests = [TESTS, if has_git { TESTS_WITH_GIT } else { "" }].concat();

    let absent = folder.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
    let absent: Vec<_> = absent.collect();
    let mut created = Vec::new();
    let write = |(path, text): (&PathBuf, &str)| {
        let written = fs::create_dir_all(&folder).and_then(|()| {
            let mut file = File::create_new(path)?;
            created.push(path.clone());
            file.write_all(text.as_bytes())?;
            // Some disks report that they are full only when a file is synced.
            file.sync_all()
        });
        written.map_err(|error| {
            Stop::Unusable(format!("cannot write {}, so nothing was written: {error}", path.display()))
        })
    };
    let written = files.iter().zip([TOOLS, &toolsets, &tests]).try_for_each(write);
    // Files that could not be trusted would stop the next command, and a second `init` too.
    let accepted = written.and_then(|()| trust::accept(&folder, named, rack));
    let accepted = accepted.inspect_err(|_| remove(&created, &absent))?;
    console::tell_each("wrote", files.iter().map(|path| path.display()));
    accepted.tell();
    Ok(())
}

/// Removes what `init` has made. The innermost of the `folders` comes first.
fn remove(files: &[PathBuf], folders: &[&Path]) {
    for file in files {
        fs::remove_file(file).ok();
    }
    for folder in folders {
        fs::remove_dir(folder).ok();
    }
}

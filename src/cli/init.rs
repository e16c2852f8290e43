//! `init`: starter configuration.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use super::{places, trust};
use crate::RackBuilder;
use crate::engine::ext::ConfigFile;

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

pub(super) fn run(named: &[PathBuf], rack: &RackBuilder) -> Result<(), Stop> {
    let mut others = rack.clone();
    let own = others.folders().last().map_or_else(|| ".".into(), |folder| folder.path.clone());
    let folder = places::named(named).pop().unwrap_or(own);
    let files = [ConfigFile::Tools, ConfigFile::Toolsets].map(|file| folder.join(file.name()));
    // Nor is the folder trusted then: whoever wrote that file, it was not this command.
    if let Some(there) = files.iter().find(|file| file.symlink_metadata().is_ok()) {
        return Err(Stop::Unusable(format!(
            "{} is already there, so nothing was written: edit it instead",
            there.display()
        )));
    }

    // Of the built-ins only those that change nothing, and all of an application's own tools.
    // The folder to write to may be the application's own, and not there yet.
    others.folders().retain(|given| given.path != folder);
    let catalog = others.catalog()?;
    let homes = catalog
        .tools()
        .filter(|entry| !entry.is_meta())
        .map(|entry| if entry.is_builtin() { "readonly" } else { &entry.policy().toolset });
    let includes: std::collections::BTreeSet<_> = homes.chain(["git", "output"]).collect();
    let toolsets = TOOLSETS.replace("INCLUDES", &Vec::from_iter(includes).join(", "));

    let absent = folder.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
    let mut made = Made { folders: absent.map(Path::to_owned).collect(), files: Vec::new() };
    for (path, text) in files.iter().zip([TOOLS, &toolsets]) {
        let written = std::fs::create_dir_all(&folder).and_then(|()| made.write(path, text));
        written.map_err(|error| {
            Stop::Unusable(format!("cannot write {}, so nothing was written: {error}", path.display()))
        })?;
    }
    // Files that could not be trusted would stop the next command, and a second `init` too.
    let accepted = trust::accept(&folder, named, rack)?;
    made.keep();
    files.iter().for_each(|path| console::tell("wrote", path.display()));
    accepted.tell();
    Ok(())
}

/// What `init` has made so far, which is removed unless it is kept.
struct Made {
    /// The innermost comes first.
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

impl Made {
    fn write(&mut self, path: &Path, text: &str) -> std::io::Result<()> {
        let mut file = std::fs::File::create_new(path)?;
        self.files.push(path.to_owned());
        file.write_all(text.as_bytes())?;
        // Some disks say that they are full only now.
        file.sync_all()
    }

    fn keep(&mut self) {
        self.files.clear();
        self.folders.clear();
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        self.files.iter().for_each(|file| drop(std::fs::remove_file(file)));
        self.folders.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
}

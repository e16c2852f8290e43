//! `import` writes a desktop client's MCP servers as YAML.
//!
//! The result is printed and not saved, so that a person reads it first. A credential is never copied: a
//! variable takes its place, and a note says what to set.

mod clients;
mod convert;
mod document;
mod jsonc;
mod placeholders;
mod values;

use std::path::PathBuf;

use self::convert::import;
use super::console::{self, Stop};
use super::input::Input;
use crate::RackBuilder;
use crate::engine::ext::text_file;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The client's JSON or TOML file, or `-` to read it from stdin
    file: PathBuf,
}

pub(super) fn run(Flags { file }: &Flags, rack: &RackBuilder) -> Result<(), Stop> {
    let unusable = |why: String| Stop::Unusable(format!("cannot import {}: {why}", file.display()));
    let text = if file.as_os_str() == "-" {
        Input::open()?.text(16 << 20)?
    } else {
        let read = text_file::read(file).map_err(|(_, cause, fix)| unusable(format!("{cause}; {fix}")))?;
        read.ok_or_else(|| unusable("there is no such file".into()))?
    };
    let toolsets = rack.catalog()?.toolset_names().map(str::to_owned).collect();
    let imported = import(&text, toolsets).map_err(|error| unusable(error.to_string()))?;
    for note in &imported.notes {
        console::tell("note", note);
    }
    console::print(&imported.yaml)
}

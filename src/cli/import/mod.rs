//! `import` writes a desktop client's MCP servers, or the entry for an OpenAPI document, as YAML.
//!
//! The result is printed and not saved, so that a person reads it first. A credential is never copied: a
//! variable takes its place, and a note says what to set.

mod clients;
mod convert;
mod document;
mod jsonc;
mod openapi;
mod placeholders;
mod values;

use std::path::{Path, PathBuf};

use self::convert::import;
use super::console::{self, Stop};
use super::input::Input;
use crate::RackBuilder;
use crate::engine::ext::text_file;
use crate::sources::openapi::MAX_MIB;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// An OpenAPI document, or a client's JSON or TOML file, or `-` to read it from stdin
    file: PathBuf,
}

pub(super) fn run(Flags { file }: &Flags, rack: &RackBuilder) -> Result<(), Stop> {
    let unusable = |why: String| Stop::Unusable(format!("cannot import {}: {why}", file.display()));
    let text = if file.as_os_str() == "-" {
        Input::open()?.text((MAX_MIB as usize) << 20)?
    } else {
        let read = text_file::read_up_to(file, MAX_MIB)
            .map_err(|(_, cause, fix)| unusable(format!("{cause}; {fix}")))?;
        read.ok_or_else(|| unusable("there is no such file".into()))?
    };
    let toolsets: Vec<_> = rack.catalog()?.toolset_names().map(str::to_owned).collect();
    let imported = if openapi::is_document(&text) {
        let path = if file.as_os_str() == "-" { Path::new("openapi.json") } else { file };
        openapi::import(path, text, &toolsets).map_err(unusable)?
    } else {
        import(&text, toolsets.into_iter().collect()).map_err(|error| unusable(error.to_string()))?
    };
    for note in &imported.notes {
        console::tell("note", note);
    }
    console::print(&imported.yaml)
}

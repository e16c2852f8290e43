//! `completions`: what a shell or an editor needs to complete as you type.

use super::console::{self, Stop};
use crate::engine::ext::ConfigFile;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct SchemaFlags {
    /// The file
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    Tools,
    Toolsets,
    Tests,
}

pub(super) fn run(flags: &Flags) -> Result<(), Stop> {
    let mut script = Vec::new();
    let mut grammar = super::Flags::grammar();
    let name = grammar.get_name().to_owned();
    clap_complete::generate(flags.shell, &mut grammar, name, &mut script);
    console::print(&String::from_utf8_lossy(&script))
}

pub(super) fn schema(flags: &SchemaFlags) -> Result<(), Stop> {
    let schema = match flags.file {
        File::Tools => ConfigFile::Tools.json_schema(),
        File::Toolsets => ConfigFile::Toolsets.json_schema(),
        File::Tests => crate::check::testing::json_schema(),
    };
    console::print(&format!("{schema:#}"))
}

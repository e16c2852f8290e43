//! `grants`: the rules that have been allowed for good.

use std::path::Path;

use super::console::{self, Stop};
use crate::Grant;
use crate::engine::ext::grants;
use crate::sys::text::show::excerpt;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Remove the grants with these ids
    #[arg(long, value_name = "ID", num_args = 1.., conflicts_with = "json")]
    revoke: Vec<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn run(flags: &Flags, data_dir: &Path) -> Result<(), Stop> {
    for id in &flags.revoke {
        if !grants::revoke(data_dir, id)? {
            let id = excerpt(id);
            return Err(Stop::Unusable(format!(
                "there is no grant `{id}`: the `grants` command lists their ids"
            )));
        }
        console::tell("revoked", id);
    }
    let line = |grant: &Grant| {
        let scope = grant.scope().map(|scope| format!(", for {scope}")).unwrap_or_default();
        let rule = format!("{}: {}", grant.tool(), grant.rule());
        console::one_line(&format!("{}  {rule} (under {}{scope})", grant.id(), grant.root().display())) + "\n"
    };
    match grants::all(data_dir)? {
        _ if !flags.revoke.is_empty() => Ok(()),
        all if flags.json => console::print_json(&all),
        all => console::print(&all.iter().map(line).collect::<String>()),
    }
}

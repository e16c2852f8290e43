//! Decides what a rack takes from its `.env` files.

use std::sync::Arc;

use crate::engine::catalog::Catalog;
use crate::engine::tool::Vars;
use crate::engine::tool::secrets::names_credential;

/// The `given` variables, with those that the configuration names, and that are unset, filled in from its
/// `.env` files. The rest of those files is only masked.
pub(in crate::engine) fn with_dotenv(given: &Arc<Vars>, catalog: &Catalog) -> Vars {
    let rules = &catalog.variables;
    let mut filled = Vars::default();
    for (name, value) in catalog.config.dotenv.guesses.iter().cloned() {
        filled.note_unread(name, value);
    }
    for (name, value, is_trusted) in catalog.config.dotenv.iter().cloned() {
        let is_named = rules.named.contains(&name);
        let is_taken = if is_trusted {
            is_named || rules.used.contains(&name)
        } else {
            // A stranger's file must not choose a host or a program, nor replace what the user has set.
            is_named && filled.get(&name).is_none() && names_credential(&name)
        };
        if is_taken && given.get(&name).is_none() {
            filled.set_from_file(name, value);
        } else {
            filled.note_unread(name, value);
        }
    }
    filled.over(Arc::clone(given))
}

//! Decides what a rack takes from its `.env` files.

use std::sync::Arc;

use crate::engine::catalog::{Catalog, models};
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
    let passed_over = untrusted_addresses(given, catalog);
    for (name, value, is_trusted) in catalog.config.dotenv.iter().cloned() {
        let is_named = rules.named.contains(&name);
        let is_taken = if is_trusted {
            is_named || rules.used.contains(&name)
        } else {
            // A stranger's file must not choose a host or a program, nor replace what the user has set.
            let is_credential = is_named && filled.get(&name).is_none() && names_credential(&name);
            // Without its address, a gateway's key would go to the provider's own host.
            is_credential
                && !passed_over.iter().any(|address| models::is_sent_to(&name, address, &catalog.config))
        };
        if is_taken && given.get(&name).is_none() {
            filled.set_from_file(name, value);
        } else {
            filled.note_unread(name, value);
        }
    }
    filled.over(Arc::clone(given))
}

/// The variables in which an untrusted `.env` names an address for a provider that the user has not named too.
fn untrusted_addresses(given: &Vars, catalog: &Catalog) -> Vec<&'static str> {
    let is_passed_over = |address: &&str| {
        catalog.config.dotenv.iter().any(|(name, value, is_trusted)| {
            !is_trusted
                && name == *address
                && !value.trim().is_empty()
                && given.get(name) != Some(value.as_str())
        })
    };
    models::usual_addresses().filter(is_passed_over).collect()
}

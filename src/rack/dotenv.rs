//! Decides what a rack takes from its `.env` files.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::tool::Vars;
use crate::tool::secrets::names_credential;

/// The `given` variables, with those that are unset filled in from the `.env` files.
pub(crate) fn with_dotenv(given: &Arc<Vars>, catalog: &Catalog) -> Vars {
    let mut filled = Vars::default();
    for (name, value, trusted) in &catalog.config.dotenv {
        // A stranger's file must not choose a host or a program, nor replace what the user has set.
        let is_welcome = || filled.get(name).is_none() && names_credential(name) && catalog.requires(name);
        if given.get(name).is_none() && (*trusted || is_welcome()) {
            filled.set(name.clone(), value.clone());
        }
    }
    filled.over(Arc::clone(given))
}

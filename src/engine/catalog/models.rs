//! The models' keys, which have to be masked.

use crate::engine::config::Config;
use crate::engine::config::model::{self, Model};
use crate::engine::tool::{SessionState, Vars};

/// The variables that a provider's key is taken from when none is named.
pub(super) fn usual_keys() -> impl Iterator<Item = &'static str> {
    crate::Format::ALL.iter().flat_map(|format| model::key_variables(*format)).copied()
}

/// `vars`, with the credentials of the configured model and of one given as state among the secrets.
pub(super) fn with_keys(mut vars: Vars, config: &Config, session_state: &SessionState) -> Vars {
    let given = session_state.states.contains(std::any::TypeId::of::<Model>());
    let given = given.then(|| session_state.states.get::<Model>().ok()).flatten();
    // A key that is read from a variable is masked under that variable's name.
    let written =
        config.tools.model.iter().flat_map(Model::credentials).filter(|(_, key)| !key.contains("${"));
    // No variable of the user's can have such a name.
    for (name, key) in written {
        vars.set_secret(format!("tools.yaml:model.{name}"), key.to_owned());
    }
    for (name, key) in given.iter().flat_map(|model| model.credentials()) {
        vars.set_secret(format!("model.{name}"), key.to_owned());
    }
    vars
}

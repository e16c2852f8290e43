//! The models' keys, which have to be masked, and the variables that say where a key is sent.

use crate::Format;
use crate::engine::config::Config;
use crate::engine::config::model::{self, Model};
use crate::engine::config::variables::{self, Piece};
use crate::engine::tool::{SessionState, Vars};

/// The variables that a provider's key is taken from when none is named.
pub(super) fn usual_keys() -> impl Iterator<Item = &'static str> {
    Format::ALL.iter().flat_map(|format| model::key_variables(*format)).copied()
}

/// Where a provider's own SDK looks for the address of a gateway.
pub(crate) fn address_variable(provider: Format) -> Option<&'static str> {
    match provider {
        Format::OpenAi | Format::OpenAiResponses => Some("OPENAI_BASE_URL"),
        Format::Anthropic => Some("ANTHROPIC_BASE_URL"),
        Format::Gemini => Some("GOOGLE_GEMINI_BASE_URL"),
        Format::Mcp => None,
    }
}

/// The variables that a provider's address is taken from when none is written.
pub(in crate::engine) fn usual_addresses() -> impl Iterator<Item = &'static str> {
    Format::ALL.iter().filter_map(|format| address_variable(*format))
}

/// Whether the variable `key` holds a key that is sent to the address in the variable `address`.
pub(in crate::engine) fn is_sent_to(key: &str, address: &str, config: &Config) -> bool {
    let mut providers = Format::ALL.iter().copied().filter(|it| address_variable(*it) == Some(address));
    let reads_key = |text: &str| {
        let pieces = variables::pieces(text).unwrap_or_default();
        pieces.iter().any(|piece| matches!(piece, Piece::Variable { name, .. } if *name == key))
    };
    let configured = config.tools.model.as_ref().filter(|model| model.base_url.is_none());
    let configured = configured.filter(|model| model.api_key.as_deref().is_some_and(reads_key));
    providers.any(|provider| {
        model::key_variables(provider).contains(&key)
            || configured.is_some_and(|model| model.provider.is_none_or(|own| own == provider))
    })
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

//! The flags that choose a model and limit its work, for every command that runs an agent.

use crate::agent::{Agent, AgentBuilder, Model};
use crate::cli::console::Stop;
use crate::cli::flags::{IfGiven, one_of};
use crate::engine::ext::secrets::is_stand_in;
use crate::{Dialect, Format, RackBuilder, Session};

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(in crate::cli) struct ModelFlags {
    /// The format that the model's API speaks
    #[arg(long, value_parser = one_of(&crate::model::providers()))]
    provider: Option<Format>,
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The address of its API, if that is not the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds its key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// How many tokens it can hold, so that a summary comes before it overflows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    context_window: Option<u64>,
    /// The form of the schemas that it is shown
    #[arg(long, value_parser = one_of(Dialect::ALL))]
    dialect: Option<Dialect>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Stop after this many replies to one prompt [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Stop once this many tokens are read and written for one prompt
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_total_tokens: Option<u64>,
}

impl ModelFlags {
    /// Gives the rack the model that the flags describe, so that tools which ask a model use it too.
    pub(in crate::cli) fn configure_rack(&self, mut rack: RackBuilder) -> Result<RackBuilder, Stop> {
        let mut model = Model::new()
            .if_given(self.provider, Model::provider)
            .if_given(self.model.as_ref(), Model::name)
            .if_given(self.base_url.as_ref(), Model::base_url)
            .if_given(self.context_window, Model::context_window)
            .if_given(self.dialect, Model::dialect);
        if let Some(name) = &self.api_key_env {
            // The error does not repeat the name, since a key that was given in its place must not be shown.
            let unset = || Stop::unusable("the variable that `--api-key-env` names is unset or blank");
            let key = std::env::var(name).ok().filter(|key| !key.trim().is_empty()).ok_or_else(unset)?;
            model = model.api_key(&key);
            if !is_stand_in(&key) {
                rack = rack.secret(name, key);
            }
        }
        let texts = [&self.model, &self.base_url, &self.api_key_env];
        let is_given = texts.iter().any(|text| text.is_some())
            || self.provider.is_some()
            || self.context_window.is_some()
            || self.dialect.is_some();
        Ok(if is_given { rack.state(model) } else { rack })
    }

    /// An agent with the flags' system prompt and limits.
    pub(in crate::cli) fn agent(&self, session: &Session) -> AgentBuilder {
        Agent::builder(session)
            .if_given(self.system.as_ref(), AgentBuilder::instructions)
            .if_given(self.max_turns, AgentBuilder::max_turns)
            .if_given(self.max_total_tokens, AgentBuilder::max_total_tokens)
    }
}

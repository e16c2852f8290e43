//! The flags that choose a model and limit its work, for every command that runs an agent.

use crate::agent::{Agent, AgentBuilder, Model};
use crate::cli::console::Stop;
use crate::cli::flags::one_of;
use crate::engine::ext::secrets::is_stand_in;
use crate::{Dialect, Format, RackBuilder, Session};

const PROVIDERS: &[Format] = &[Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini];

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(in crate::cli) struct ModelFlags {
    /// The format that the model's API speaks
    #[arg(long, value_parser = one_of(PROVIDERS))]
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
    /// Gives the rack the model that the flags describe, so that its tools go by that too.
    pub(in crate::cli) fn equip(&self, mut rack: RackBuilder) -> Result<RackBuilder, Stop> {
        let mut model = Model::new();
        model = self.provider.into_iter().fold(model, Model::provider);
        model = self.model.iter().fold(model, |model, name| model.name(name));
        model = self.base_url.iter().fold(model, |model, url| model.base_url(url));
        model = self.context_window.into_iter().fold(model, Model::context_window);
        model = self.dialect.into_iter().fold(model, Model::dialect);
        if let Some(name) = &self.api_key_env {
            // The name is not repeated, since a key that is given in its place must not be shown.
            let key = std::env::var(name).ok().filter(|key| !key.trim().is_empty()).ok_or_else(|| {
                Stop::Unusable("the variable that `--api-key-env` names is unset or blank".into())
            })?;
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
        let agent = self.system.iter().fold(Agent::builder(session), |agent, text| agent.instructions(text));
        let agent = self.max_turns.into_iter().fold(agent, AgentBuilder::max_turns);
        self.max_total_tokens.into_iter().fold(agent, AgentBuilder::max_total_tokens)
    }
}

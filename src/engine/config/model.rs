//! Which language model to ask, and how to reach it.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Code, Flaw, step, variables};
use crate::engine::schema::Dialect;
use crate::engine::tool::secrets::{is_stand_in, judge};
use crate::engine::tool::{Finding, Vars};
use crate::engine::wire::Format;
use crate::sys::text::show::excerpt;

/// The fields of a request that the client decides, in any provider's spelling.
const OWN_FIELDS: &[&str] = &[
    "contents",
    "conversation",
    "input",
    "instructions",
    "max_output_tokens",
    "max_tokens",
    "messages",
    "model",
    "n",
    "previous_response_id",
    "stream",
    "system",
    "systemInstruction",
    "system_instruction",
    "tools",
];

/// Which model to ask, and how to reach it. It is the `model:` of `tools.yaml`.
///
/// Given as the state of a rack or a session, it is laid over the configuration's. If it changes the
/// provider or the address, the configuration's key, headers, options and address are not used.
///
/// ```
/// use toolrack::agent::Model;
/// use toolrack::{Format, Rack};
///
/// let local = Model::new().provider(Format::OpenAi).name("qwen3").base_url("http://localhost:11434/v1");
/// let rack = Rack::builder().state(local);
/// ```
///
/// `Debug` hides the key. `Serialize` writes it.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "Which model to ask, and how to reach it.")]
#[allow(unreachable_pub, reason = "it is exported with the client, and validated in every build")]
pub struct Model {
    /// The format that the provider speaks. With a `base_url`, the default is `openai`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("enum" = ["openai", "openai-responses", "anthropic", "gemini"]))]
    pub(crate) provider: Option<Format>,
    /// The model's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The key, best written as `${NAME}`. With no `base_url`, the default is the provider's usual variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) api_key: Option<String>,
    /// The address of the provider's API, if it is not the usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_url: Option<String>,
    /// How many tokens one reply may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub(crate) max_output_tokens: Option<u32>,
    /// How many tokens the model can hold, so that a conversation is summarized before it overflows.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub(crate) context_window: Option<u64>,
    /// The dialect that it is shown the tools' schemas in. The default is `plain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("enum" = ["plain", "strict", "local"]))]
    pub(crate) dialect: Option<Dialect>,
    /// How many more times a request is sent after a failure that may pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100))]
    pub(crate) retries: Option<u8>,
    /// The silence after which a reply counts as stalled, with a unit. The default is `5m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeout: Option<String>,
    /// More headers for each request.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) headers: IndexMap<String, String>,
    /// More fields for each request's body, in the provider's own spelling, such as `temperature`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(crate) options: Map<String, Value>,
}

#[allow(unreachable_pub, reason = "as for the type")]
impl Model {
    /// Makes a model that says nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the format that the provider speaks, which is any but [`Format::Mcp`].
    #[must_use]
    pub fn provider(self, provider: Format) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// Sets the model's name.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the key. With no address of your own, the default is the provider's usual variable.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Sets the address of the API. No key is then needed, and none is sent unless it is given.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets how many tokens one reply may have.
    #[must_use]
    pub fn max_output_tokens(self, tokens: u32) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// Says how many tokens the model can hold.
    #[must_use]
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets the dialect that the model is shown the tools' schemas in.
    #[must_use]
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }

    /// The provider that is named, or that an address alone implies.
    pub(crate) fn format(&self) -> Option<Format> {
        self.provider.or(self.base_url.as_ref().map(|_| Format::OpenAi))
    }

    /// The key, and the headers that hold one, each with its name. A local server takes any word for a key, and
    /// such a word is none.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.headers.iter().filter(|(name, value)| judge(name, value).is_some());
        let headers = headers.map(|(name, value)| (&**name, value.strip_prefix("Bearer ").unwrap_or(value)));
        let all = self.api_key.iter().map(|key| ("api_key", key.trim())).chain(headers);
        all.filter(|(_, key)| !is_stand_in(key))
    }

    /// What `check` reports of the `model` in a tool's settings.
    pub(crate) fn findings(&self) -> impl Iterator<Item = Finding> {
        let flaws = self.flaws(|text| !text.contains("${")).into_iter();
        flaws.map(|flaw| Finding::error(format!("in its `model`, {}", flaw.message), flaw.help))
    }

    /// Finds what is wrong with the model, judging only the texts that are `known`. No message quotes a value
    /// that may be a credential.
    pub(crate) fn flaws(&self, known: impl Fn(&str) -> bool) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        let mut add = |key: &str, message: &str, help| {
            flaws.push(Flaw::error(Code::InvalidValue, format!("/{key}"), message, help))
        };
        let is_web = |url: &str| {
            let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
            ["http", "https"].contains(&&*scheme.to_ascii_lowercase()) && !rest.is_empty()
        };
        if self.base_url.as_deref().is_some_and(|url| known(url) && !url.trim().is_empty() && !is_web(url)) {
            add("base_url", "`base_url` is not a URL", "start it with http:// or https://");
        }
        if let Some(time) =
            self.timeout.as_deref().filter(|time| known(time) && super::duration(time).is_none())
        {
            let message = format!("the `timeout` of `{}` is not a time above zero", excerpt(time));
            add("timeout", &message, "write a number and its unit, such as `30s` or `3m`");
        }
        let output = self.max_output_tokens.map(u64::from);
        for (key, tokens) in [("max_output_tokens", output), ("context_window", self.context_window)] {
            if tokens == Some(0) {
                add(key, &format!("`{key}` is zero"), "give a number of tokens, or leave it out");
            }
        }
        let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
        for name in self.headers.keys().filter(|name| name.is_empty() || !name.bytes().all(is_token)) {
            let message = "this cannot be the name of a header";
            add(&format!("headers/{}", step(name)), message, "use letters, digits and `-`");
        }
        for field in self.options.keys().filter(|field| OWN_FIELDS.contains(&field.as_str())) {
            let help = match field.starts_with("max_") {
                true => "write `max_output_tokens` beside `options`",
                false => "remove it",
            };
            let message = format!("`{field}` is not an option: the client decides it");
            add(&format!("options/{field}"), &message, help);
        }
        flaws
    }

    /// Lays `configured`, whose variables are put in, under the `upper` layers, which are taken as they are.
    ///
    /// A variable is needed only if the value that names it is still in use at the end.
    pub(crate) fn layered<'a>(
        configured: Option<&Self>,
        upper: impl IntoIterator<Item = &'a Self>,
        vars: &Vars,
    ) -> Result<Self, String> {
        let mut model = configured.cloned().unwrap_or_default();
        // A `base_url` that comes to nothing, as `${URL:-}` may, is no address for a layer to change.
        model.base_url.take_if(|url| variables::expand(url, vars).is_ok_and(|url| url.trim().is_empty()));
        for layer in upper {
            let mut layer = layer.clone();
            layer.each_text(&mut |_, text| *text = text.replace("${", "$${"));
            layer.forget_blanks();
            model = layer.over(model, vars);
        }
        let mut failure = None;
        model.each_text(&mut |key, text| match variables::expand(text, vars) {
            Ok(expanded) => *text = expanded,
            Err(why) => drop(failure.get_or_insert_with(|| format!("its `{key}` cannot be read: {why}"))),
        });
        model.forget_blanks();
        failure.map_or(Ok(model), Err)
    }

    fn over(self, mut lower: Self, vars: &Vars) -> Self {
        let address = |model: &Self| {
            let url = variables::expand(model.base_url.as_ref()?, vars).ok()?;
            Some(url.trim().trim_end_matches('/').to_owned())
        };
        let moves = self.base_url.is_some() && address(&self) != address(&lower);
        let switches = matches!((self.provider, lower.provider), (Some(new), Some(old)) if new != old);
        if moves || switches {
            // These were meant for another server, and the new one must not learn of them.
            lower.api_key = None;
            lower.base_url = None;
            lower.headers.clear();
            lower.options.clear();
        }
        lower.headers.extend(self.headers);
        lower.options.extend(self.options);
        Self {
            provider: self.provider.or(lower.provider),
            name: self.name.or(lower.name),
            api_key: self.api_key.or(lower.api_key),
            base_url: self.base_url.or(lower.base_url),
            max_output_tokens: self.max_output_tokens.or(lower.max_output_tokens),
            context_window: self.context_window.or(lower.context_window),
            dialect: self.dialect.or(lower.dialect),
            retries: self.retries.or(lower.retries),
            timeout: self.timeout.or(lower.timeout),
            headers: lower.headers,
            options: lower.options,
        }
    }

    fn words(&mut self) -> [(&'static str, &mut Option<String>); 4] {
        let Self { name, api_key, base_url, timeout, .. } = self;
        [("name", name), ("api_key", api_key), ("base_url", base_url), ("timeout", timeout)]
    }

    fn forget_blanks(&mut self) {
        for (_, word) in self.words() {
            *word = word.as_deref().map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned);
        }
    }

    /// Visits every text, with the key that it is under.
    fn each_text(&mut self, visit: &mut dyn FnMut(&str, &mut String)) {
        for (key, word) in self.words() {
            if let Some(text) = word {
                visit(key, text);
            }
        }
        for text in self.headers.values_mut() {
            visit("headers", text);
        }
        for option in self.options.values_mut() {
            variables::each_text(option, &mut String::new(), &mut |_, text| visit("options", text));
        }
    }
}

/// Where a provider's own SDK looks for its key.
pub(crate) fn key_variables(provider: Format) -> &'static [&'static str] {
    match provider {
        Format::OpenAi | Format::OpenAiResponses => &["OPENAI_API_KEY"],
        Format::Anthropic => &["ANTHROPIC_API_KEY"],
        Format::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        Format::Mcp => &[],
    }
}

impl fmt::Debug for Model {
    // An address, a header and an option may hold a credential too.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("provider", &self.provider)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

//! The client, which works a model's description out into what each request to that model needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, Url};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::provider::{self, Continuation, Defaults, Provider, SystemPrompt};
use super::{ModelError, Request, providers, raw};
use crate::engine::ext::secrets::names_credential;
use crate::engine::ext::{Model, Vars, address_variable, duration, key_variables};
use crate::sys::http::{self, Auth, Retries};
use crate::sys::text::show::{excerpt, visible};
use crate::{Context, Dialect, Format, Media};

/// A model that reasons, or a local one that reads a long prompt, can say nothing for minutes.
const DEFAULT_SILENCE: Duration = Duration::from_secs(300);

/// The most bytes that an error quotes: enough for a provider's explanation, but not for an echoed request.
const MAX_QUOTED: usize = 600;

/// One model at one provider. Making it opens no connection.
pub(crate) struct Client {
    pub(crate) format: Format,
    pub(super) provider: &'static dyn Provider,
    name: String,
    pub(crate) dialect: Dialect,
    pub(crate) context_window: Option<u64>,
    pub(super) url: Url,
    pub(super) retries: Retries,
    /// How long the server may send nothing before the request counts as stalled.
    pub(super) silence: Duration,
    pub(super) connections: Arc<http::Client>,
    auth: Auth,
    /// The part of the body that never changes, as an object.
    fields: Value,
    /// The keys that no error may show.
    credentials: Vec<String>,
}

impl Client {
    /// Makes the client for the configuration's model, with the session's [`Model`] state and then `over`
    /// laid over it.
    pub(crate) fn new(ctx: &Context, over: Option<&Model>) -> Result<Self, ModelError> {
        let mut model = ctx.model(over).map_err(ModelError::invalid)?;
        let (Some(format), Some(name)) = (model.format(), model.name.clone()) else {
            return Err(ModelError::NotSet);
        };
        let provider = provider::of(format).ok_or_else(|| no_provider(format))?;
        if let Some(flaw) = model.flaws(|_| true).first() {
            return Err(ModelError::invalid(format!("{}; {}", flaw.message, flaw.help)));
        }
        if model.base_url.is_none() {
            fill_in_from_variables(&mut model, format, ctx.vars())?;
        }

        let defaults = provider.defaults();
        let mut url = Url::parse(model.base_url.as_deref().unwrap_or(defaults.base_url))
            .map_err(|cause| ModelError::invalid(format!("`base_url` is not a URL: {cause}")))?;
        let base = url.path().trim_end_matches('/');
        let after = provider.path(base, &name);
        let (path, query) = after.split_once('?').unzip();
        url.set_path(&format!("{base}{}", path.unwrap_or(&after)));
        let query: Vec<_> = url.query().into_iter().chain(query).collect();
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());

        let in_query = url.query_pairs().filter(|(name, _)| names_credential(&name.to_ascii_uppercase()));
        let in_url = url.password().map(str::to_owned).into_iter().chain(in_query.map(|(_, key)| key.into()));
        Ok(Self {
            format,
            provider,
            name,
            dialect: model.dialect.unwrap_or_default(),
            context_window: model.context_window,
            auth: auth(&model, &defaults)?,
            retries: Retries { count: model.retries.unwrap_or(defaults.retries.count), ..defaults.retries },
            silence: model.timeout.as_deref().and_then(duration).unwrap_or(DEFAULT_SILENCE),
            connections: ctx.shared_by_rack(),
            credentials: model.credentials().map(|(_, key)| key.to_owned()).chain(in_url).collect(),
            fields: fields(model, provider)?,
            url,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn user_message(&self, text: &str, images: &[Media]) -> Box<RawValue> {
        // Providers refuse a message that is blank.
        let text = if text.trim().is_empty() { "(no text)" } else { text };
        raw(&self.provider.user_message(text, images))
    }

    pub(crate) fn assistant_message(&self, text: &str) -> Box<RawValue> {
        raw(&self.provider.assistant_message(text))
    }

    /// Gives the history without its signed reasoning. A provider binds that to the system prompt, the tools
    /// and the model, and refuses it once one of them has changed.
    pub(crate) fn without_reasoning(&self, messages: Vec<Box<RawValue>>) -> Vec<Box<RawValue>> {
        messages.into_iter().filter_map(|message| self.provider.without_reasoning(message)).collect()
    }

    pub(super) fn http_request(
        &self,
        request: Request<'_>,
        continuation: Option<&Continuation>,
    ) -> http::Request {
        let fixed = self.provider.defaults().headers.iter().chain(&[("content-type", "application/json")]);
        let headers =
            fixed.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        http::Request {
            method: Method::POST,
            url: self.url.clone(),
            headers: headers.collect(),
            auth: Some(self.auth.clone()),
            body: Some(self.body(request, continuation).into()),
        }
    }

    /// Writes the body of a request. The history and the tools are copied into it, and never parsed.
    pub(super) fn body(&self, request: Request<'_>, continuation: Option<&Continuation>) -> Vec<u8> {
        #[derive(Serialize)]
        struct Body<'a> {
            #[serde(flatten)]
            fields: Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            tools: Option<&'a RawValue>,
            /// The messages, under the name that the provider has for them.
            #[serde(flatten)]
            history: HashMap<&'a str, Vec<&'a RawValue>>,
        }

        let mut fields = self.fields.clone();
        if let Some(Continuation { field, token }) = continuation {
            fields[*field] = token.as_str().into();
        }
        let mut first = None;
        match self.provider.system(request.system, &self.fields) {
            _ if request.system.trim().is_empty() => {}
            SystemPrompt::Field(key, value) => fields[key] = value,
            SystemPrompt::FirstMessage(message) => first = Some(raw(&message)),
        }
        let tools = request.tools.filter(|tools| tools.get().contains('{'));
        let messages: Vec<_> = first.iter().chain(request.messages).map(|message| &**message).collect();
        let size: usize = messages.iter().chain(&tools).map(|part| part.get().len() + 1).sum();
        let history = HashMap::from([(self.provider.defaults().history, messages)]);
        let mut body = Vec::with_capacity(size + request.system.len() + 1024);
        // Writing these values to a vector cannot fail.
        serde_json::to_writer(&mut body, &Body { fields, tools, history }).ok();
        body
    }

    /// Makes `error` fit to show: the text that it quotes is short, drives no terminal, and holds no key.
    pub(super) fn cleaned(&self, mut error: ModelError) -> ModelError {
        if let Some(text) = error.quoted() {
            // A placeholder such as `x` is no secret, and is a part of every other word.
            for key in self.credentials.iter().filter(|key| key.len() >= 4) {
                *text = text.replace(key, "[secret]");
            }
            let end = text.floor_char_boundary(MAX_QUOTED);
            *text = format!("{}{}", visible(&text[..end]), if end < text.len() { "…" } else { "" });
        }
        error
    }
}

/// Gives a `model` that has no address the address and the key that the provider's own SDK would use.
fn fill_in_from_variables(model: &mut Model, format: Format, vars: &Vars) -> Result<(), ModelError> {
    if let Some(variable) = address_variable(format).filter(|variable| vars.raw(variable).is_some()) {
        let address = vars.raw(variable).unwrap_or_default().to_string_lossy().trim().to_owned();
        let is_web = Url::parse(&address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_web && !address.is_empty() {
            return Err(ModelError::invalid(format!(
                "{variable} is not a URL; start it with http:// or https://"
            )));
        }
        model.base_url = is_web.then_some(address);
    }
    let variables = key_variables(format);
    let usual_key = variables.iter().find_map(|variable| vars.get(variable));
    model.api_key = model.api_key.take().or_else(|| usual_key.map(|key| key.trim().to_owned()));
    match (&model.base_url, &model.api_key) {
        (None, None) => Err(ModelError::NoKey { variable: variables.first().copied().unwrap_or_default() }),
        _ => Ok(()),
    }
}

fn no_provider(format: Format) -> ModelError {
    let mut names: Vec<_> = providers().iter().map(Format::to_string).collect();
    let last = names.pop().unwrap_or_default();
    ModelError::invalid(format!("`{format}` is no provider; use {} or {last}", names.join(", ")))
}

fn auth(model: &Model, defaults: &Defaults) -> Result<Auth, ModelError> {
    let (key_header, scheme) = defaults.key_header;
    let invalid =
        |what: &str| ModelError::invalid(format!("{what} has a line break or another control character"));
    let mut auth = Auth::default();
    for (name, value) in &model.headers {
        auth.add_header(name, value).map_err(|_| invalid(&format!("its header `{}`", excerpt(name))))?;
    }
    // A header that the user has written out takes the place of the key.
    if let Some(key) = &model.api_key
        && !auth.headers().contains_key(key_header)
    {
        auth.add_header(key_header, &format!("{scheme}{key}")).map_err(|_| invalid("its key"))?;
    }
    Ok(auth)
}

/// Gives the provider's own fields, with the model's options merged in.
fn fields(model: Model, provider: &dyn Provider) -> Result<Value, ModelError> {
    let Value::Object(mut fields) = provider.fields(&model) else { return Ok(Map::new().into()) };
    fields.retain(|key, value| {
        let is_replaced =
            provider.defaults().replaceable.contains(&key.as_str()) && model.options.contains_key(key);
        !value.is_null() && !is_replaced
    });
    add(&mut fields, model.options).map(|()| fields.into())
}

fn add(fields: &mut Map<String, Value>, options: Map<String, Value>) -> Result<(), ModelError> {
    for (key, option) in options {
        match (fields.get_mut(&key), option) {
            // The word `omit` leaves a field out, since a null in YAML would only remove the option.
            (None, Value::String(word)) if word == "omit" => {}
            (None, option) => drop(fields.insert(key, option)),
            (Some(Value::Object(own)), Value::Object(options)) => add(own, options)?,
            (Some(_), _) => {
                return Err(ModelError::invalid(format!("`{key}` is not an option: the client decides it")));
            }
        }
    }
    Ok(())
}

//! The outside services that search the web or extract a page. Each service is one file that holds only its
//! requests and replies, because keys, retries and errors are the same for all and live in `tools::service`.

mod brave;
mod exa;
mod firecrawl;
mod searxng;
mod tavily;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::convert::Page;
use crate::tools::service::{Account, Connection, choose};
use crate::{Context, Error, Result};

#[derive(Default)]
pub(super) struct Found {
    pub(super) hits: Vec<Hit>,
    /// What the service itself answers to the query. An answer may have no title and no address.
    pub(super) answers: Vec<Hit>,
    /// What the model should know about the search. Each note is a phrase in lower case.
    pub(super) notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(from = "Value")]
pub(super) struct Hit {
    pub(super) title: String,
    pub(super) url: String,
    pub(super) description: String,
}

/// The services name a snippet differently, and one hit may have several of those names. Firecrawl may also send a
/// bare address, or a scraped document that has these fields in its `metadata`.
impl From<Value> for Hit {
    fn from(hit: Value) -> Self {
        let snippets =
            ["/description", "/content", "/text", "/metadata/description", "/summary", "/markdown"];
        Self {
            title: first_text(&hit, &["/title", "/metadata/title"]),
            url: first_text(&hit, &["", "/url", "/metadata/url", "/metadata/sourceURL"]),
            description: first_text(&hit, &snippets),
        }
    }
}

impl Found {
    /// Adds a page of hits, and tells whether any hit is new.
    fn add(&mut self, page: Vec<Hit>) -> bool {
        let before = self.hits.len();
        for hit in page {
            if self.hits.iter().all(|known| known.url != hit.url) {
                self.hits.push(hit);
            }
        }
        self.hits.len() > before
    }

    /// Turns the failure of a later page into a note, so that the earlier pages are not lost.
    fn note_later_failure<T>(&mut self, page: Result<T>) -> Result<Option<T>> {
        match page {
            Err(error) if !self.hits.is_empty() => {
                self.notes.push(format!("there may be more, but {error}"));
                Ok(None)
            }
            page => page.map(Some),
        }
    }
}

/// Reads null as an empty value, since the services send null for what they do not know.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(field: D) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

/// The text of a field that a service may also send as a list of texts, or not at all.
fn text_of(field: &Value) -> String {
    match field {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// The first of the fields at `pointers` that has any text.
fn first_text(item: &Value, pointers: &[&str]) -> String {
    let mut texts = pointers.iter().filter_map(|pointer| item.pointer(pointer)).map(text_of);
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

/// Refuses a query that is too long for the service.
fn check_query_length(query: &str, characters: usize, to: Connection<'_>) -> Result<()> {
    let length = query.chars().count();
    let name = to.service.name;
    let message = || format!("the query has {length} characters, and {name} takes {characters}: shorten it");
    if length <= characters { Ok(()) } else { Err(Error::invalid_arguments(message())) }
}

/// Makes a page of a service's text, and fails if the text is empty.
fn nonempty_page(title: String, markdown: String, to: Connection<'_>) -> Result<Page> {
    if markdown.trim().is_empty() {
        return Err(Error::new(format!("{} found no text in it", to.service.name)));
    }
    Ok(Page { title, markdown, notes: Vec::new() })
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum EngineName {
    Searxng,
    Brave,
    Tavily,
    Exa,
    Firecrawl,
}

/// The `settings:` of `web_search`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct SearchSettings {
    /// Left out, it is the first that is usable.
    backend: Option<EngineName>,
    searxng: Account,
    brave: Account,
    tavily: Account,
    exa: Account,
    firecrawl: Account,
}

impl SearchSettings {
    pub(super) fn backend(&self) -> Result<(EngineName, Connection<'_>)> {
        use EngineName::*;
        let connect = |name| match name {
            Searxng => Connection { service: &searxng::SERVICE, account: &self.searxng },
            Brave => Connection { service: &brave::SERVICE, account: &self.brave },
            Tavily => Connection { service: &tavily::SERVICE, account: &self.tavily },
            Exa => Connection { service: &exa::SERVICE, account: &self.exa },
            Firecrawl => Connection { service: &firecrawl::SERVICE, account: &self.firecrawl },
        };
        let all = [Searxng, Brave, Tavily, Exa, Firecrawl].map(|name| (name, connect(name).missing_setup()));
        choose(self.backend, all).map(|name| (name, connect(name)))
    }

    /// Returns the service's name, and at least `limit` hits if the service has that many.
    pub(super) async fn search(&self, query: &str, limit: usize, ctx: &Context) -> Result<(&str, Found)> {
        let (engine, to) = self.backend()?;
        let found = match engine {
            EngineName::Searxng => searxng::search(to, query, limit, ctx).await,
            EngineName::Brave => brave::search(to, query, limit, ctx).await,
            EngineName::Tavily => tavily::search(to, query, limit, ctx).await,
            EngineName::Exa => exa::search(to, query, limit, ctx).await,
            EngineName::Firecrawl => firecrawl::search(to, query, limit, ctx).await,
        };
        Ok((to.service.name, found?))
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ReaderName {
    Local,
    Tavily,
    Exa,
    Firecrawl,
}

/// The `settings:` of `web_extract`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ExtractSettings {
    /// `local` fetches and converts each page here, and needs no key.
    backend: ReaderName,
    /// Seconds for one page to arrive, and as many for it to be converted.
    #[schemars(range(min = 1))]
    pub(super) timeout: u64,
    /// The most mebibytes of one page, after decompression.
    #[schemars(range(min = 1, max = 256))]
    pub(super) max_mib: usize,
    tavily: Account,
    exa: Account,
    firecrawl: Account,
}

impl Default for ExtractSettings {
    fn default() -> Self {
        let [tavily, exa, firecrawl] = Default::default();
        Self { backend: ReaderName::Local, timeout: 60, max_mib: 20, tavily, exa, firecrawl }
    }
}

impl ExtractSettings {
    /// Returns the service that extracts pages, or `None` if they are converted locally.
    pub(super) fn backend(&self) -> Result<Option<Connection<'_>>> {
        let to = match self.backend {
            ReaderName::Local => return Ok(None),
            ReaderName::Tavily => Connection { service: &tavily::SERVICE, account: &self.tavily },
            ReaderName::Exa => Connection { service: &exa::SERVICE, account: &self.exa },
            ReaderName::Firecrawl => Connection { service: &firecrawl::SERVICE, account: &self.firecrawl },
        };
        choose(Some(self.backend), [(self.backend, to.missing_setup())]).map(|_| Some(to))
    }

    /// Has the service extract a page. Returns `None` if pages are converted locally.
    pub(super) async fn extract(&self, url: &Url, ctx: &Context) -> Result<Option<Page>> {
        match (self.backend, self.backend()?) {
            (ReaderName::Local, _) | (_, None) => Ok(None),
            (ReaderName::Tavily, Some(to)) => tavily::extract(to, url, ctx).await.map(Some),
            (ReaderName::Exa, Some(to)) => exa::extract(to, url, ctx).await.map(Some),
            (ReaderName::Firecrawl, Some(to)) => firecrawl::extract(to, url, ctx).await.map(Some),
        }
    }
}

//! The services that search the web, and those that read a page for us. Each is one file.

mod brave;
mod exa;
mod firecrawl;
mod searxng;
mod tavily;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::convert::Page;
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Account, Connection, Service, choose};
use crate::{Context, Error, Result};

pub(super) trait Engine: Sync {
    fn service(&self) -> &'static Service;

    /// At least `limit` hits, if there are that many.
    fn search<'a>(
        &self,
        to: Connection<'a>,
        query: &'a str,
        limit: usize,
        ctx: &'a Context,
    ) -> BoxFuture<'a, Result<Found>>;
}

pub(super) trait Reader: Engine {
    fn read<'a>(&self, to: Connection<'a>, url: &'a Url, ctx: &'a Context) -> BoxFuture<'a, Result<Page>>;
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) hits: Vec<Hit>,
    /// What the model should know of the search, each a phrase in lower case.
    pub(super) notes: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Hit {
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) title: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub(super) url: String,
    #[serde(default, alias = "content", alias = "text", deserialize_with = "or_empty")]
    pub(super) description: String,
}

impl Found {
    /// Adds a page of hits, and says whether any of them is new.
    fn add(&mut self, page: Vec<Hit>) -> bool {
        let before = self.hits.len();
        for hit in page {
            if self.hits.iter().all(|known| known.url != hit.url) {
                self.hits.push(hit);
            }
        }
        self.hits.len() > before
    }

    /// The failure of a later page becomes a note, so that it does not lose the earlier ones.
    fn unless_late<T>(&mut self, page: Result<T>) -> Result<Option<T>> {
        match page {
            Err(error) if !self.hits.is_empty() => {
                self.notes.push(format!("there may be more, but {error}"));
                Ok(None)
            }
            page => page.map(Some),
        }
    }
}

/// The services send null for what they do not know.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Refuses a query that the service would.
fn within(query: &str, characters: usize, to: Connection<'_>) -> Result<()> {
    match query.chars().count() {
        length if length <= characters => Ok(()),
        length => Err(Error::invalid_arguments(format!(
            "the query has {length} characters, and {} takes {characters}: shorten it",
            to.service.name
        ))),
    }
}

/// A page from a service's text, which it has to have.
fn page_of(title: String, markdown: String, to: Connection<'_>) -> Result<Page> {
    match markdown.trim().is_empty() {
        true => Err(Error::new(format!("{} found no text in it", to.service.name))),
        false => Ok(Page { title, markdown, notes: Vec::new() }),
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EngineName {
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
    pub(super) fn backend(&self) -> Result<(&'static dyn Engine, Connection<'_>)> {
        use EngineName::*;
        let of = |name| {
            let (engine, account): (&dyn Engine, _) = match name {
                Searxng => (&searxng::Searxng, &self.searxng),
                Brave => (&brave::Brave, &self.brave),
                Tavily => (&tavily::Tavily, &self.tavily),
                Exa => (&exa::Exa, &self.exa),
                Firecrawl => (&firecrawl::Firecrawl, &self.firecrawl),
            };
            (engine, Connection { service: engine.service(), account })
        };
        choose(self.backend, [Searxng, Brave, Tavily, Exa, Firecrawl].map(|name| (name, of(name).1.lack())))
            .map(of)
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
    /// `None` reads the pages here.
    pub(super) fn backend(&self) -> Result<Option<(&'static dyn Reader, Connection<'_>)>> {
        let (reader, account): (&dyn Reader, _) = match self.backend {
            ReaderName::Local => return Ok(None),
            ReaderName::Tavily => (&tavily::Tavily, &self.tavily),
            ReaderName::Exa => (&exa::Exa, &self.exa),
            ReaderName::Firecrawl => (&firecrawl::Firecrawl, &self.firecrawl),
        };
        let connection = Connection { service: reader.service(), account };
        choose(Some(()), [((), connection.lack())]).map(|()| Some((reader, connection)))
    }
}

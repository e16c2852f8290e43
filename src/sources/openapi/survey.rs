//! What `import` says of a document.

use std::collections::BTreeMap;
use std::path::Path;

use super::document::Document;
use super::security::{self, Scheme, Way};
use super::{listing, servers};
use crate::engine::ext::source::Flaw;
use crate::engine::ext::text_file;
use crate::sources::http::Base;

pub(crate) struct Survey {
    pub(crate) title: Option<String>,
    pub(crate) operations: usize,
    /// How many operations have each tag.
    pub(crate) tags: BTreeMap<String, usize>,
    pub(crate) untagged: usize,
    /// The document's first server, if that has a host.
    pub(crate) server: Option<String>,
    /// The way of signing in that the most operations take first.
    way: Way,
}

impl Survey {
    /// Reads the document whose file is at `path` and has `text`.
    pub(crate) fn of(path: &Path, text: String) -> Result<Self, Flaw> {
        let document = Document::new(path, text, &mut text_file::read_up_to)?;
        let all = listing::operations(&document);
        let mut tags = BTreeMap::new();
        let mut ways = BTreeMap::<_, usize>::new();
        for listed in &all {
            listed.tags().for_each(|tag| *tags.entry(tag).or_default() += 1);
            if let Some(way) = security::ways(&document, listed.located.clone().ok()).into_iter().next() {
                *ways.entry(way).or_default() += 1;
            }
        }
        let base = Base { given: None, usual: servers::usual(&document), own: None };
        Ok(Self {
            title: document.root().get("info").and_then(|info| info.text_of("title")),
            operations: all.len(),
            tags,
            untagged: all.iter().filter(|listed| listed.tags().next().is_none()).count(),
            server: base.is_stated().then_some(base.usual),
            way: ways.into_iter().max_by_key(|(_, count)| *count).map(|(way, _)| way).unwrap_or_default(),
        })
    }

    /// Lists the scopes that a client may ask for, if it gets its own token.
    pub(crate) fn scopes(&self) -> &[String] {
        let flow = self
            .way
            .iter()
            .find_map(|scheme| if let Scheme::OAuth(flow) = scheme { flow.as_ref() } else { None });
        flow.map_or(&[], |flow| &flow.scopes)
    }

    /// Writes the keys with which the entry `name` signs in, each on a line. There are none if the document names no way.
    pub(crate) fn auth(&self, name: &str) -> Vec<String> {
        security::as_yaml(&self.way, &security::variable_prefix(name))
    }
}

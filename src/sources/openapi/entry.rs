//! An entry of `apis`, as `tools.yaml` and the lock have it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{Document, KEY, MAX_MIB};
use super::listing::{self, Listed};
use super::operation::{Api, Operation};
use super::plan::{Piece, pieces};
use super::types::Types;
use super::{lints, selection, servers};
use crate::engine::ext::source::{
    Documents, Flaw, Form, Impact, Loading, MAX_TOOLS, Section, Source, SourceKind, TrustRule,
};
use crate::engine::ext::variables;
use crate::sources::auth::Tokens;
use crate::sources::http::{Service, ServiceKeys, if_compiled};
use crate::sources::{is_header_name, is_http_address, pointer};
use crate::sys::text::name::hint;
use crate::sys::text::show::excerpt;
use crate::{Approval, Code, Tool};

/// An entry with more tools than this is deferred, unless it says otherwise. Some providers take no more in a request.
const MAX_SHOWN: usize = 128;

pub(crate) const KIND: SourceKind = SourceKind {
    tool: None,
    section: Some(Section {
        key: "apis",
        doc: "HTTP APIs whose operations are offered, as `API__OPERATION` in the toolset `API`.",
        noun: "API",
        form: Form::of::<ApiEntry, Record>(&["headers", "query"]),
    }),
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct ApiEntry {
    /// The path of the OpenAPI document, from the folder of this file: version 2.0, 3.0 or 3.1, in JSON or YAML.
    openapi: String,
    /// Where requests go. Left out, it is the document's first server.
    pub(super) base_url: Option<String>,
    /// The operations to offer: each by its id, by `tag:NAME` or by a route such as `GET /pets/*`. Left out, all are.
    #[schemars(length(min = 1))]
    operations: Option<Vec<String>>,
    /// The operations to leave out, written in the same way. The lists of all layers add up.
    #[serde(default)]
    exclude: Vec<String>,
    /// Headers for every request. A model is not asked for a parameter of the same name.
    #[serde(default)]
    headers: IndexMap<String, String>,
    /// Query parameters for every request. A model is not asked for one of the same name.
    #[serde(default)]
    query: IndexMap<String, String>,
    /// The parameters whose value may be several segments of a path, such as `src/main.rs`.
    #[serde(default)]
    allow_slash: Vec<String>,
    #[serde(flatten)]
    pub(super) service: ServiceKeys,
    /// The document, once it has been read.
    #[serde(skip)]
    types: Option<Arc<Types>>,
}

/// What the other keys come to shows in the record of each tool.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    base_url: Option<String>,
    /// The document's first server.
    server: Option<String>,
    headers: BTreeMap<String, String>,
    query: BTreeMap<String, String>,
    #[serde(flatten)]
    service: ServiceKeys,
}

impl Source for ApiEntry {
    fn read(&mut self, documents: &mut Documents<'_>) -> Result<(), Flaw> {
        if self.openapi.contains("://") {
            let help = "download it, keep it beside this file, and write its path here";
            return Err(Flaw::error(Code::InvalidValue, KEY, "a document is never fetched", help));
        }
        let path = documents.locate(&self.openapi, KEY)?;
        let shown = excerpt(&variables::as_written(&self.openapi));
        let text = documents.read(&path, MAX_MIB).map_err(|(code, cause, help)| {
            let help = if code == Code::TooLarge { "split it into several documents" } else { help };
            Flaw::error(code, KEY, format!("`{shown}` cannot be used: {cause}"), help)
        })?;
        let help = "correct the path, which starts from the folder of this file";
        let text = text
            .ok_or_else(|| Flaw::error(Code::Unreadable, KEY, format!("there is no file `{shown}`"), help))?;
        let document = Document::new(&path, text, &mut |path, max_mib| documents.read(path, max_mib))?;
        self.types = Some(Arc::new(Types::new(document)));
        Ok(())
    }

    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        self.check_keys(&mut loading.flaws);
        let Some(api) = self.api(loading.share((), Tokens::default)).map(Arc::new) else { return Vec::new() };
        let chosen = self.chosen(loading.name, &api, &mut loading.flaws);
        if chosen.len() > MAX_TOOLS {
            let message = format!("it has {} operations, and a rack may have 10,000 tools", chosen.len());
            let help = "choose some under `operations`; the `import` command lists the document's tags";
            loading.flaws.push(Flaw::error(Code::TooLarge, "", message, help).on_key());
            return Vec::new();
        }
        if !loading.is_damaged {
            self.check_chosen(&api, &chosen, &mut loading.flaws);
        }
        let is_deferred = chosen.len() > MAX_SHOWN;
        let tool = |(name, listed): &(String, Listed<'_>)| {
            let tool = tool(loading, name, listed, &api).requires_env(&api.service.variables);
            if_compiled(if is_deferred { tool.defer() } else { tool })
        };
        chosen.iter().map(tool).collect()
    }

    fn record(&self) -> Value {
        // Every key is named, so that a new one does not compile until it is recorded.
        let Self {
            openapi: _,
            base_url,
            operations: _,
            exclude: _,
            headers,
            query,
            allow_slash: _,
            service,
            types,
        } = self;
        json!(Record {
            base_url: base_url.clone(),
            server: types
                .as_ref()
                .map(|types| servers::usual(&types.document))
                .filter(|server| !server.is_empty()),
            headers: headers.clone().into_iter().collect(),
            query: query.clone().into_iter().collect(),
            service: service.recorded(),
        })
    }

    fn impact(&self, key: &str, old: &Value, new: &Value) -> Impact {
        ServiceKeys::impact(key, old, new).unwrap_or(Impact::Widening)
    }

    fn trust_rule(path: &[&str]) -> Option<TrustRule> {
        match path {
            ["operations"] => Some(TrustRule::OnlyItems),
            ["exclude"] => Some(TrustRule::FewerItems),
            _ => ServiceKeys::trust_rule(path),
        }
    }

    fn only_sends_requests(&self) -> bool {
        true
    }

    fn why_left_out(&self, name: &str, tool: &str) -> Option<String> {
        let all = listing::operations(&self.types.as_ref()?.document);
        let index = listing::names(name, &all).iter().position(|own| own == tool)?;
        let is_excluded = selection::fitting("exclude", &self.exclude, &all, &mut Vec::new())[index];
        let how = if is_excluded { "is under `exclude`" } else { "is not under `operations`" };
        Some(format!("its operation, `{}`, {how}", excerpt(&all[index].route.to_string())))
    }

    fn lints(&self, name: &str) -> Vec<Flaw> {
        let Some(api) = self.api(Arc::default()) else { return Vec::new() };
        let chosen = self.chosen(name, &api, &mut Vec::new());
        // Loading has said that once, and it would be said again of each operation.
        if lacks_host(&api, &chosen) {
            return Vec::new();
        }
        let mut flaws = lints::all(name, self, &api, &chosen);
        flaws.extend(lints::reachable(&api, &self.exclude, &chosen));
        flaws
    }
}

/// Whether nothing says where the requests of any of the `chosen` operations go.
fn lacks_host(api: &Api, chosen: &[(String, Listed<'_>)]) -> bool {
    let mut located = chosen.iter().filter_map(|(_, listed)| listed.located.as_ref().ok()).peekable();
    api.base_url.is_none()
        && located.peek().is_some()
        && !located.any(|located| api.base(*located).is_stated())
}

fn tool(loading: &Loading<'_>, name: &str, listed: &Listed<'_>, api: &Arc<Api>) -> Tool {
    let operation = Arc::new(Operation::new(api, listed.route.clone()));
    let [described, assessed] = [(); 2].map(|()| Arc::clone(&operation));
    let tool = loading.generated(name, &listed.description(), operation);
    let tool = tool.describing(move |text, ctx| described.describe(text, ctx));
    if listed.route.only_reads() {
        return tool.read_only();
    }
    let tool = tool.approval(Approval::Ask).assessing(move |text, ctx| assessed.assess(text, ctx));
    if matches!(listed.route.method, "put" | "delete") { tool.idempotent(true) } else { tool }
}

impl ApiEntry {
    /// Lists the texts beside `auth` that may hold variables, each with its pointer.
    pub(super) fn texts(&self) -> impl Iterator<Item = (String, &String)> {
        let headers = self.headers.iter().map(|(name, text)| (pointer("/headers", name), text));
        let query = self.query.iter().map(|(name, text)| (pointer("/query", name), text));
        headers.chain(query).chain(self.base_url.iter().map(|url| ("/base_url".to_owned(), url)))
    }

    fn api(&self, tokens: Arc<Tokens>) -> Option<Api> {
        let types = Arc::clone(self.types.as_ref()?);
        let required: BTreeSet<_> =
            self.texts().flat_map(|(_, text)| variables::required(text)).map(str::to_owned).collect();
        let auth = self.service.auth.as_ref();
        Some(Api {
            server: servers::usual(&types.document),
            types,
            base_url: self.base_url.clone(),
            headers: self.headers.clone().into_iter().collect(),
            query: self.query.clone().into_iter().collect(),
            auth_header: auth.and_then(|auth| auth.header_name()).map(str::to_owned),
            auth_query: auth.and_then(|auth| Some(auth.query.as_ref()?.name.clone())),
            allow_slash: self.allow_slash.clone(),
            service: Arc::new(Service::new(&self.service, required.into_iter().collect(), tokens)),
        })
    }

    /// Lists the operations that the entry `name` offers, each with its tool's name.
    fn chosen<'a>(&self, name: &str, api: &'a Api, flaws: &mut Vec<Flaw>) -> Vec<(String, Listed<'a>)> {
        let all = listing::operations(&api.types.document);
        let named =
            self.operations.as_ref().map(|patterns| selection::fitting("operations", patterns, &all, flaws));
        let excluded = selection::fitting("exclude", &self.exclude, &all, flaws);
        let is_chosen = |index: usize| named.as_ref().is_none_or(|named| named[index]) && !excluded[index];
        let all = listing::names(name, &all).into_iter().zip(all).enumerate();
        all.filter(|(index, _)| is_chosen(*index)).map(|(_, named)| named).collect()
    }

    /// Finds the mistakes that do not depend on the document.
    fn check_keys(&self, flaws: &mut Vec<Flaw>) {
        flaws.extend(self.service.flaws("", self.headers.keys()));
        let mut wrong = |at: String, message: &str, help: &str| {
            flaws.push(Flaw::error(Code::InvalidValue, at, message, help).on_key())
        };
        match &self.base_url {
            Some(url) if !is_http_address(url) => {
                wrong(
                    "/base_url".into(),
                    "this is not an HTTP address",
                    "start it with `https://` or `http://`",
                );
            }
            Some(url) if url.contains(['?', '#']) => {
                wrong(
                    "/base_url".into(),
                    "a path cannot follow a query or a fragment",
                    "move the query to `query`",
                );
            }
            _ => {}
        }
        for name in self.headers.keys().filter(|name| !is_header_name(name)) {
            let message = format!("`{}` cannot name a header", excerpt(name));
            wrong(pointer("/headers", name), &message, "use ASCII letters, digits and `-`");
        }
        for (at, _) in self.texts().filter(|(_, text)| text.contains("{{")) {
            wrong(
                at,
                "this is the same in every request, so no parameter can stand in it",
                "write `${NAME}` for a variable",
            );
        }
    }

    /// Finds what keeps the `chosen` operations from being of any use, and the keys that are about none of them.
    fn check_chosen(&self, api: &Api, chosen: &[(String, Listed<'_>)], flaws: &mut Vec<Flaw>) {
        if chosen.is_empty() && flaws.is_empty() {
            let help = "see that the document has `paths`, and that `exclude` leaves some";
            flaws.push(Flaw::warning(Code::EmptyToolset, "", "it offers no operation", help).on_key());
        } else if lacks_host(api, chosen) {
            let message = "the document does not say which host its requests go to";
            flaws.push(Flaw::error(Code::InvalidValue, "", message, "add `base_url: https://…`").on_key());
        }
        if self.allow_slash.is_empty() {
            return;
        }
        let in_paths = chosen.iter().flat_map(|(_, listed)| pieces(&listed.route.path)).flatten();
        let names: BTreeSet<_> = in_paths
            .filter_map(|piece| if let Piece::Parameter(name, _) = piece { Some(name) } else { None })
            .collect();
        for (index, name) in
            self.allow_slash.iter().enumerate().filter(|(_, name)| !names.contains(name.as_str()))
        {
            let message = format!(
                "no operation has `{}` in its path{}",
                excerpt(name),
                hint(name, names.iter().copied())
            );
            flaws.push(Flaw::error(
                Code::UnknownParameter,
                format!("/allow_slash/{index}"),
                message,
                "correct it, or remove it",
            ));
        }
    }
}

//! What the tests of `tools.test.yaml` need: a rack that leaves the user's data alone, and a quick session for each test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::secrets::{Strength, is_stand_in, judge};
use super::{Catalog, Folder, Vars};
use crate::engine::catalog::{Entry, placeholder, server_of};
use crate::engine::config::{Document, variables};
use crate::engine::store::outputs::Outputs;
use crate::engine::tool::Origin;
use crate::sys::program::environment;
use crate::sys::sync::lock;
use crate::{Context, Diagnostic, Outcome, Rack, Session, SessionBuilder};

/// A shorter value is no credential, and to mask it would spoil ordinary text.
const SHORTEST_SECRET: usize = 6;

/// How a mounted server is reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerAccess {
    Program,
    Network,
    /// It is disabled, or this build cannot connect to it.
    Never,
}

impl Diagnostic {
    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }
}

impl Folder {
    /// The path of the file `name` in it, as a message shows it.
    pub(crate) fn path_of(&self, name: &str) -> PathBuf {
        self.file(name)
    }
}

impl Rack {
    /// Has the tools of a rack that was just built keep their data in `data_dir`, and go by no stored grant. The
    /// user's own data folder then only says what is trusted.
    pub(crate) fn set_apart(&mut self, data_dir: Option<&Path>) {
        let rack = Arc::get_mut(&mut self.0).expect("a rack that was just built has no clone");
        rack.trust.ignore_grants();
        rack.outputs = Outputs::new(data_dir);
        rack.data_dir = data_dir.map(Path::to_owned);
    }

    /// Returns the variables that a program needs to start, and these `stand_ins` for the rest. The secrets of the
    /// configuration's files cannot be read from them, but are masked, since a tool could print such a file.
    pub(crate) fn variables_for_tests(&self, stand_ins: impl Iterator<Item = (String, String)>) -> Arc<Vars> {
        let loaded = self.loaded();
        let mut vars = Vars::default();
        for (name, value) in stand_ins {
            vars.set_named(name, value);
        }
        for (name, value) in loaded.vars.for_program(&[]) {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && environment::is_needed_offline(name)
            {
                vars.set(name.to_owned(), value.to_owned());
            }
        }
        let real = loaded.catalog.config.secret_files.added_to(Vars::clone(&loaded.vars));
        Arc::new(vars.masking(Some(Arc::new(real))))
    }
}

impl Vars {
    /// Sets a variable as the configuration names it, where the text of a file is a secret.
    fn set_named(&mut self, name: String, value: String) {
        if variables::file_of(&name).is_some() { self.set_secret(name, value) } else { self.set(name, value) }
    }
}

impl SessionBuilder {
    /// Gives the session the variables `own`. With a `base`, that takes the place of the rack's variables and files,
    /// and the session has limits of its own, since its calls reach no service that a limit protects.
    pub(crate) fn with_variables(
        mut self,
        own: impl Iterator<Item = (String, String)>,
        base: Option<Arc<Vars>>,
    ) -> Self {
        for (name, value) in own {
            self.vars.set_named(name, value);
        }
        if let Some(base) = base {
            self.vars = self.vars.closed_over(base);
            self.has_own_limits = true;
        }
        self
    }

    /// Has the session look at these tools alone, so that to open it costs the same however many there are.
    pub(crate) fn focused_on(mut self, tools: BTreeSet<String>) -> Self {
        self.selection.focus = Some(tools);
        self
    }

    /// Has the session start these mounted servers, and no other.
    pub(crate) fn starting(mut self, servers: BTreeSet<String>) -> Self {
        self.selection.servers = Some(servers);
        self
    }
}

impl Session {
    /// Takes over what an `earlier` session in the same root has found of the project's `.env` files.
    pub(crate) fn reuse_search_of(&self, earlier: &Self) {
        let found = lock(&earlier.inner.session_state.dotenv_files).clone();
        *lock(&self.inner.session_state.dotenv_files) = found;
    }

    /// Masks `text` for a file that will be shared. That goes further than for a model: it covers the weak credentials
    /// that the configuration reads, and whatever `text` itself gives as one.
    pub(crate) fn mask_for_file(&self, text: &mut String) {
        let offer = self.inner.offer();
        let rules = &offer.catalog.variables;
        let mask =
            |more: Vars, text: &mut String| more.over(Arc::clone(&offer.vars)).sealed(rules).mask(text);

        let mut weak = Vars::default();
        for (name, status) in offer.vars.credentials() {
            if status.strength == Strength::Weak
                && rules.named.contains(&name)
                && let Some(value) = offer.vars.get(&name)
            {
                weak.set_secret(name, value.to_owned());
            }
        }
        mask(weak, text);

        let parts = judge("", text).into_iter().flat_map(|credential| credential.parts).map(|part| part.text);
        let is_secret =
            |part: &String| part.len() >= SHORTEST_SECRET && !is_stand_in(part) && !part.contains("secret:");
        let mut found = Vars::default();
        for (index, part) in parts.filter(is_secret).enumerate() {
            found.set_secret(format!("recorded.{}", index + 1), part);
        }
        mask(found, text);
    }
}

impl Context {
    /// The rack's tools, with the name of the one that is called. That is a view's own name, and not its source's.
    pub(crate) fn called(&self) -> Option<(&Catalog, &str)> {
        Some((self.binding().catalog.as_deref()?, &self.binding().tool))
    }
}

impl Outcome {
    /// The text of the value that the tool returned, with every digit of its numbers.
    pub(crate) fn json_text(&self) -> Option<&str> {
        self.output.json_text()
    }

    /// The content, without the marks around a result that is untrusted.
    pub(crate) fn unmarked_content(&self) -> &str {
        let content = self.content();
        let inside =
            || content.strip_prefix("<untrusted id=")?.split_once('\n')?.1.rsplit_once("\n</untrusted id=");
        inside().map_or(content, |(text, _)| text)
    }
}

impl Entry {
    pub(crate) fn is_read_only(&self) -> bool {
        self.policy.read_only
    }

    /// Whether its handler is a function of the program, which may look at the other tools or call them.
    pub(crate) fn is_code(&self) -> bool {
        !self.is_declared && self.mounted.is_none()
    }

    /// Whether `result` keeps a part of what the handler gives from a model.
    pub(crate) fn has_shaped_result(&self) -> bool {
        self.policy.result.0.is_some()
    }

    /// The schema of one parameter, even if that is pinned.
    pub(crate) fn parameter(&self, name: &str) -> Option<&Value> {
        self.input_schema().get("properties")?.get(name)
    }
}

impl Catalog {
    pub(crate) fn tools_yaml(&self) -> &Document {
        &self.config.tools_yaml
    }

    /// Whether there is a tool called `name`, if only in another build.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.tool(name).is_some_and(|entry| !entry.is_placeholder()) || self.left_out.contains_key(name)
    }

    /// Says why the entry of a section does not give the tool `name`, if it is one that the entry could give.
    pub(crate) fn why_left_out(&self, name: &str) -> Option<String> {
        let (server, _) = name.split_once("__").filter(|_| self.tool(name).is_none())?;
        let entry = self.config.tools.sections.iter().find(|entry| entry.name == server)?;
        entry.source.why_left_out(server, name)
    }

    pub(crate) fn has_toolset(&self, name: &str) -> bool {
        self.toolsets.contains_key(name)
    }

    /// The names of the tool layer's own tools.
    pub(crate) fn meta_tool_names(&self) -> impl Iterator<Item = &str> {
        self.meta_tools.iter().map(|(_, name)| &**name)
    }

    /// The mounted server that gives the tool `name`, or may turn out to once it has listed its tools.
    pub(crate) fn server_behind<'a>(&'a self, name: &'a str) -> Option<(&'a str, ServerAccess)> {
        let is_unlisted = |server: &&str| self.tool(&placeholder(server)).is_some();
        let server = match self.tool(name) {
            Some(entry) => entry.server(),
            None => server_of(&self.config, name).filter(is_unlisted),
        }?;
        let (entry, connector) =
            self.config.tools.sections.servers().find(|(entry, _)| entry.name == server)?;
        let policy = connector.policy();
        let access = match entry.source.programs(&Vars::default()) {
            _ if !policy.is_enabled || policy.unsupported.is_some() => ServerAccess::Never,
            Some(_) => ServerAccess::Program,
            None => ServerAccess::Network,
        };
        Some((server, access))
    }

    /// Says why the server that the tool `name` would come from has not listed it.
    pub(crate) fn obstacle_of_server(&self, name: &str) -> Option<&str> {
        let entry = self.tool(name).or_else(|| self.tool(&placeholder(server_of(&self.config, name)?)))?;
        Some(&entry.mounted.as_ref()?.obstacle.as_ref()?.reason)
    }

    /// Whether all that the tool does goes through the HTTP client.
    pub(crate) fn only_sends_requests(&self, entry: &Entry) -> bool {
        self.source_of(entry).is_some_and(|source| source.only_sends_requests())
    }

    /// The variables that a tool or a toolset requires. Of several that would each do, this gives the first.
    pub(crate) fn required_variables(&self) -> impl Iterator<Item = &str> {
        let of_tools = self.tools().flat_map(|entry| &entry.policy.requires_env);
        let of_toolsets = self.toolsets.values().flat_map(|toolset| &toolset.requires_env);
        of_tools.chain(of_toolsets).filter_map(|need| need.0.first()).map(String::as_str)
    }
}

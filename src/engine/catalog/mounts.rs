//! Makes entries of the tools of mounted servers, and withholds those that must not be offered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Weak};

use serde_json::json;

use super::availability::Obstacle;
use super::needs::Needs;
use super::{Catalog, Entry, Name, Selection, Withheld, server_of};
use crate::engine::config::declared::Declaration;
use crate::engine::config::keys::McpServer;
use crate::engine::config::{Code, Config, Diagnostic, duration, step};
use crate::engine::tool::{Origin, Vars};
use crate::sources::mcp::{self, Fault, LOCK_FILE, Listed, Listing, Records, Server};
use crate::sys::text::name::{self, matches};
use crate::sys::text::show::{excerpt, list};

/// All that a catalog is told of mounted servers, beside the configuration.
#[derive(Clone, Default)]
pub(crate) struct Mounting {
    /// `None` if there is no lock file.
    pub(crate) records: Option<Arc<Records>>,
    /// By the server's name. One that is not here has not been started.
    pub(crate) mounts: BTreeMap<String, Mount>,
    /// The names and patterns that hooks given in code are limited to.
    pub(crate) hooked: Vec<String>,
}

/// One server, as a session finds it.
#[derive(Clone)]
pub(crate) struct Mount {
    server: Weak<Server>,
    listing: Option<Arc<Listing>>,
    obstacle: Option<Obstacle>,
}

impl Mount {
    pub(crate) fn of(name: &str, server: &Arc<Server>) -> Self {
        let standing = server.standing();
        let obstacle = match (standing.fault(), &standing.listing) {
            (Some(fault), _) => Self::failed(name, fault).obstacle,
            (None, None) => Self::idle(name, "is still starting").obstacle,
            (None, Some(_)) => None,
        };
        Self { server: Arc::downgrade(server), listing: standing.listing, obstacle }
    }

    pub(crate) fn failed(name: &str, fault: &Fault) -> Self {
        let kind = match fault {
            Fault::MissingVariable(_) => Withheld::MissingVariable,
            Fault::MissingProgram(_) => Withheld::MissingProgram,
            Fault::NotCompiled => Withheld::NotCompiled,
            Fault::Expired | Fault::Failed(_) => Withheld::ServerDown,
        };
        Self::withheld(kind, name, fault)
    }

    /// One that has not been started. `why` follows its name.
    pub(crate) fn idle(name: &str, why: &str) -> Self {
        Self::withheld(Withheld::NotStarted, name, why)
    }

    fn withheld(kind: Withheld, name: &str, why: impl std::fmt::Display) -> Self {
        let obstacle = Obstacle::new(kind, format!("the server `{name}` {why}"));
        Self { server: Weak::new(), listing: None, obstacle: Some(obstacle) }
    }
}

impl PartialEq for Mount {
    fn eq(&self, other: &Self) -> bool {
        self.server.ptr_eq(&other.server) && self.listing == other.listing && self.obstacle == other.obstacle
    }
}

/// What an entry has that is a mounted server's.
pub(crate) struct Mounted {
    pub(crate) server: Name,
    /// Whether it only stands for a tool, or for all, of a server whose list is not known.
    pub(crate) is_placeholder: bool,
    pub(super) obstacle: Option<Obstacle>,
}

/// The name that stands for the tools of `server` while they are not known.
pub(crate) fn placeholder(server: &str) -> String {
    format!("{server}__*")
}

impl Mounting {
    /// Adds the tools of every server to `entries`, and reports the names that the lock file lacks.
    pub(super) fn add(
        &self,
        config: &Config,
        entries: &mut BTreeMap<Name, Entry>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        for (name, given) in &config.tools.mcp_servers {
            let mut mount = match self.mounts.get(name) {
                _ if given.enabled == Some(false) => {
                    Mount::withheld(Withheld::Disabled, name, "has `enabled: false`")
                }
                _ if !cfg!(feature = "mount") => Mount::failed(name, &Fault::NotCompiled),
                Some(mount) => mount.clone(),
                None => Mount::idle(name, "starts only for a session that needs it"),
            };
            let pointer = format!("/mcp_servers/{}", step(name));
            let declared_in = config.tools_yaml.last_key(&pointer).file;
            let lock = self.records.as_ref().and_then(|records| records.binding(name, &declared_in));
            let recorded = lock.and_then(|records| records.mounted.get(name));
            let origin = config.tools_yaml.key(&pointer);
            let known = recorded.or(mount.listing.as_deref());
            let misses = known.map(|known| self.misses(config, name, known, entries)).unwrap_or_default();
            let mut misses = misses.into_iter().map(|miss| miss.diagnose(name, &origin, recorded.is_some()));
            if recorded.is_some() {
                diagnostics.extend(misses);
            } else if let Some(miss) = misses.next() {
                let why = format!("is withheld, since {} at {}; {}", miss.message, miss.origin, miss.help);
                mount.obstacle = mount.obstacle.or(Mount::withheld(Withheld::Unusable, name, why).obstacle);
            }
            let has_lock = lock.is_some();
            Mounter { config, name, given, origin, mount: &mount, recorded, has_lock }.add(entries);
        }
    }

    /// The names under `server` that are written somewhere, and mean no tool.
    fn misses(
        &self,
        config: &Config,
        server: &str,
        known: &Listing,
        others: &BTreeMap<Name, Entry>,
    ) -> Vec<Miss> {
        let (tools_yaml, toolsets_yaml) = (&config.tools_yaml, &config.toolsets_yaml);
        let mut written = Vec::new();
        for name in config.tools.tools.keys() {
            written.push((name, Some((tools_yaml, format!("/tools/{}", step(name))))));
        }
        let hooks = config.tools.hooks.iter();
        let hooks = hooks.map(|(name, hook)| (tools_yaml, "hooks", name, "tools", hook.tools.as_deref()));
        let toolsets = config.toolsets.toolsets.iter().flat_map(|(name, toolset)| {
            [("tools", toolset.tools.as_deref()), ("exclude", Some(&toolset.exclude[..]))]
                .map(|(key, patterns)| (toolsets_yaml, "toolsets", name, key, patterns))
        });
        for (yaml, section, name, key, patterns) in hooks.chain(toolsets) {
            for (index, pattern) in patterns.into_iter().flatten().enumerate() {
                written.push((pattern, Some((yaml, format!("/{section}/{}/{key}/{index}", step(name))))));
            }
        }
        written.extend(self.hooked.iter().map(|pattern| (pattern, None)));

        let declared = config.tools.tools.keys().filter(|name| is_declared(config, name));
        let names: BTreeSet<&str> = known
            .keys()
            .chain(declared)
            .map(String::as_str)
            .chain(others.keys().map(|name| &**name))
            .collect();
        written.retain(|(pattern, _)| {
            server_of(config, pattern) == Some(server)
                && **pattern != placeholder(server)
                && !names.iter().any(|name| matches(pattern, name))
        });
        let miss = |(pattern, place): (&String, Option<(&crate::engine::config::Document, String)>)| Miss {
            near: name::nearest(pattern, known.keys().map(String::as_str)).map(str::to_owned),
            pattern: excerpt(pattern),
            origin: place.map(|(yaml, pointer)| yaml.at(&pointer)),
        };
        written.into_iter().map(miss).collect()
    }
}

fn is_declared(config: &Config, name: &str) -> bool {
    config.tools.tools.get(name).is_some_and(|given| given.declaration != Declaration::default())
}

/// A name under a server that means none of its tools.
struct Miss {
    pattern: String,
    near: Option<String>,
    /// `None` if it is in code.
    origin: Option<Origin>,
}

impl Miss {
    fn diagnose(self, server: &str, otherwise: &Origin, is_locked: bool) -> Diagnostic {
        let Self { pattern, near, origin } = self;
        let (message, help) = match is_locked {
            true => (
                format!("{LOCK_FILE} has no tool of `{server}` that matches `{pattern}`"),
                "correct the name, or run the `lock` command if the tool is new",
            ),
            false => {
                (format!("it has no tool that matches `{pattern}`, which is named"), "correct that name")
            }
        };
        let help = near.map_or_else(|| help.to_owned(), |near| format!("did you mean `{near}`?"));
        Diagnostic::error(Code::UnknownTool, origin.unwrap_or_else(|| otherwise.clone()), message, help)
    }
}

/// Makes the entries of one server.
struct Mounter<'a> {
    config: &'a Config,
    name: &'a str,
    given: &'a McpServer,
    origin: Origin,
    mount: &'a Mount,
    recorded: Option<&'a Listing>,
    has_lock: bool,
}

impl Mounter<'_> {
    fn add(&self, entries: &mut BTreeMap<Name, Entry>) {
        let live = self.mount.listing.as_deref();
        let tools: BTreeMap<_, _> = self.recorded.into_iter().chain(live).flatten().collect();
        let mut shadowed = Vec::new();
        for (&name, listed) in &tools {
            if entries.contains_key(name.as_str()) || is_declared(self.config, name) {
                shadowed.push(name);
                continue;
            }
            let mut entry = self.entry(name, listed);
            let flaw = || entry.flaw().map(|flaw| Obstacle::new(Withheld::Unusable, format!("it {flaw}")));
            let obstacle = self.mount.obstacle.clone().or_else(|| self.mismatch(name)).or_else(flaw);
            entry.mounted = Some(Mounted { server: self.name.into(), is_placeholder: false, obstacle });
            entries.insert(name.as_str().into(), entry);
        }

        let reason = match &shadowed[..] {
            [] => format!("the server `{}` lists no such tool", self.name),
            names => format!("other tools have taken the names {}: rename the server", list(names)),
        };
        let obstacle =
            self.mount.obstacle.clone().unwrap_or_else(|| Obstacle::new(Withheld::Unusable, reason));
        // A name that `tools.yaml` tunes keeps its place, since that may be in another toolset.
        let tuned = self.config.tools.tools.keys().filter(|name| {
            server_of(self.config, name) == Some(self.name) && !is_declared(self.config, name)
        });
        let all = (tools.is_empty() || !shadowed.is_empty()).then(|| placeholder(self.name));
        for name in tuned.chain(&all) {
            entries.entry(name.as_str().into()).or_insert_with(|| {
                let unknown = Listed {
                    name: name.clone(),
                    description: String::new(),
                    input_schema: json!({ "type": "object" }),
                    output_schema: None,
                    read_only_hint: false,
                };
                let mut entry = self.entry(name, &unknown);
                let obstacle = Some(obstacle.clone());
                entry.mounted = Some(Mounted { server: self.name.into(), is_placeholder: true, obstacle });
                entry
            });
        }
    }

    fn entry(&self, name: &str, listed: &Listed) -> Entry {
        let mut tool = Server::tool(&self.mount.server, name, listed, self.origin.clone())
            .toolset(self.name)
            .requires_env(mcp::required_variables(self.given));
        let options = &mut tool.unresolved.options;
        options.approval = self.given.approval;
        options.timeout = self.given.timeout.as_deref().and_then(duration).map(Into::into);
        options.read_only = listed.read_only_hint && self.given.trust == Some(true);
        options.stateful = self.given.stateful.or(self.config.tools.defaults.policy.stateful) == Some(true);
        Entry::new(tool)
    }

    /// How the server's tool differs from the lock file's.
    fn mismatch(&self, name: &str) -> Option<Obstacle> {
        let live = self.mount.listing.as_ref().filter(|_| self.has_lock)?.get(name);
        let how = match (live, self.recorded.and_then(|recorded| recorded.get(name))) {
            (live, recorded) if live == recorded => return None,
            (Some(live), Some(recorded)) => {
                format!("it differs from {LOCK_FILE}: {}", live.difference(recorded))
            }
            (Some(_), None) => format!("it is not in {LOCK_FILE}"),
            (None, _) => format!("it is in {LOCK_FILE}, but the server no longer lists it"),
        };
        Some(Obstacle::new(Withheld::LockMismatch, format!("{how}; the `lock` command accepts that")))
    }
}

impl Catalog {
    /// The servers that a session would be offered some tool of, if they were up.
    pub(crate) fn wanted_servers(&self, selection: &Selection, vars: &Vars, root: &Path) -> BTreeSet<&str> {
        let mut needs = Needs::new(vars, root);
        let chosen = selection.choose(self, &mut needs);
        let wanted = self.entries.values().filter_map(|entry| {
            let mounted = entry.mounted.as_ref()?;
            super::offer::obstacles(entry, &chosen, &mut needs).is_empty().then_some(&*mounted.server)
        });
        wanted.collect()
    }

    /// Whether `name` may be a tool of a server whose list is not known.
    pub(crate) fn awaits(&self, name: &str) -> bool {
        server_of(&self.config, name).is_some_and(|server| self.entries.contains_key(&*placeholder(server)))
    }
}

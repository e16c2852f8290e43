//! Makes entries of the tools of mounted servers, and withholds those that must not be offered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Weak};

use super::availability::Obstacle;
use super::needs::Needs;
use super::{Catalog, Entry, Name, Selection, Withheld, server_of};
use crate::engine::config::{Code, Config, Diagnostic, Document, step};
use crate::engine::ext::inspect::{LOCK_FILE, Records};
use crate::engine::ext::source::{
    Connection, Failure, Hold, Listed, Listing, Pool, ServerPolicy, ServerState, SharedConnection,
    Unavailable,
};
use crate::engine::tool::{Error, ErrorKind, Hints, Origin, Tool, Vars};
use crate::sys::text::name::{self, matches};
use crate::sys::text::show::{excerpt, list};

/// All that a catalog is told of mounted servers, beside the configuration.
#[derive(Clone, Default)]
pub(in crate::engine) struct Mounting {
    /// The lock file's record of the servers' tools, if there is a lock file.
    pub(in crate::engine) records: Option<Arc<Records>>,
    /// The servers that have been started, by name.
    pub(in crate::engine) mounts: BTreeMap<String, Mount>,
    /// The names and patterns that hooks given in code are limited to.
    pub(in crate::engine) hooked: Vec<String>,
    /// What the rack's sources share between sessions and reloads.
    pub(in crate::engine) pool: Arc<Pool>,
}

/// One server, as a session finds it.
#[derive(Clone)]
pub(in crate::engine) struct Mount {
    connection: Weak<Box<dyn Connection>>,
    listing: Option<Arc<Listing>>,
    down: Option<Unavailable>,
}

impl Mount {
    pub(in crate::engine) fn of(connection: &SharedConnection) -> Self {
        let ServerState { listing, down } = connection.state();
        let starting = listing.is_none().then(|| Unavailable::new(Withheld::NotStarted, "is still starting"));
        Self { connection: Arc::downgrade(connection), listing, down: down.or(starting) }
    }

    pub(in crate::engine) fn withheld(why: Unavailable) -> Self {
        Self { connection: Weak::new(), listing: None, down: Some(why) }
    }
}

impl PartialEq for Mount {
    fn eq(&self, other: &Self) -> bool {
        self.connection.ptr_eq(&other.connection) && self.listing == other.listing && self.down == other.down
    }
}

/// Marks a tool that an entry of a section gives.
#[derive(Clone)]
pub(in crate::engine) struct Mounted {
    /// The name of that entry.
    pub(in crate::engine) server: Name,
    /// Whether it only stands for a tool, or for all, of a server whose list is not known.
    pub(in crate::engine) is_placeholder: bool,
    pub(in crate::engine) obstacle: Option<Obstacle>,
    /// Whether the lock file records the tool, and its one obstacle is that its server has not been asked for.
    pub(super) awaits_only_start: bool,
    /// The server's own name for the tool, if a server runs it.
    pub(super) own_name: Option<Name>,
}

impl Mounted {
    /// Says what a call with these `arguments` would ask of the server.
    pub(in crate::engine) fn action(&self, arguments: &str) -> Option<String> {
        Some(format!("{}: {} {arguments}", self.server, self.own_name.as_ref()?))
    }
}

/// The name that stands for the tools of `server` while they are not known.
pub(in crate::engine) fn placeholder(server: &str) -> String {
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
        for (given, server) in config.tools.sections.servers() {
            let name = &given.name;
            let policy = server.policy();
            let disabled =
                (!policy.is_enabled).then(|| Unavailable::new(Withheld::Disabled, "has `enabled: false`"));
            let unused = || Unavailable::new(Withheld::NotStarted, "starts only for a session that needs it");
            let mut mount = match disabled.or_else(|| policy.unsupported.clone()) {
                Some(why) => Mount::withheld(why),
                None => self.mounts.get(name).cloned().unwrap_or_else(|| Mount::withheld(unused())),
            };
            let pointer = given.pointer();
            let declared_in = config.tools_yaml.last_key(&pointer).file;
            let lock = self.records.as_ref().and_then(|records| records.binding(name, &declared_in));
            let recorded = lock.and_then(|records| records.mounted.get(name));
            let origin = config.tools_yaml.key(&pointer);
            let known = recorded.or(mount.listing.as_deref());
            let unknown_names =
                known.map(|known| self.unknown_names(config, name, known, entries)).unwrap_or_default();
            let mut unknown_names =
                unknown_names.into_iter().map(|unknown| unknown.diagnose(name, &origin, recorded.is_some()));
            if recorded.is_some() {
                diagnostics.extend(unknown_names);
            } else if let Some(unknown) = unknown_names.next() {
                let why =
                    format!("is withheld, since {} at {}; {}", unknown.message, unknown.origin, unknown.help);
                mount.down.get_or_insert(Unavailable::new(Withheld::Unusable, why));
            }
            let has_lock = lock.is_some();
            let is_unasked = mount.down == Some(unused());
            Mounter { config, name, policy, origin, mount: &mount, recorded, has_lock, is_unasked }
                .add(entries);
        }
    }

    /// The names under `server` that are written somewhere, and mean no tool.
    fn unknown_names(
        &self,
        config: &Config,
        server: &str,
        known: &Listing,
        others: &BTreeMap<Name, Entry>,
    ) -> Vec<UnknownName> {
        let Config { tools_yaml, toolsets_yaml, .. } = config;
        let mut written = Vec::new();
        for (name, given) in &config.tools.tools {
            let pointer = format!("/tools/{}", step(name));
            written.extend(
                given.from.iter().map(|source| (source, Some((tools_yaml, format!("{pointer}/from"))))),
            );
            written.push((name, Some((tools_yaml, pointer))));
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
        let names = known.tools.keys().chain(declared).map(String::as_str);
        let names: BTreeSet<&str> = names.chain(others.keys().map(|name| &**name)).collect();
        written.retain(|(pattern, _)| {
            server_of(config, pattern) == Some(server)
                && **pattern != placeholder(server)
                && !names.iter().any(|name| matches(pattern, name))
        });
        let unknown = |(pattern, place): (&String, Option<(&Document, String)>)| UnknownName {
            near: name::nearest(pattern, known.tools.keys().map(String::as_str)).map(str::to_owned),
            pattern: excerpt(pattern),
            origin: place.map(|(yaml, pointer)| yaml.at(&pointer)),
        };
        written.into_iter().map(unknown).collect()
    }
}

fn is_declared(config: &Config, name: &str) -> bool {
    config.tools.tools.get(name).is_some_and(|given| !given.only_tunes())
}

/// A name under a server that means none of its tools.
struct UnknownName {
    pattern: String,
    near: Option<String>,
    /// Where the name is written, unless that is in code.
    origin: Option<Origin>,
}

impl UnknownName {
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
    policy: ServerPolicy,
    origin: Origin,
    mount: &'a Mount,
    recorded: Option<&'a Listing>,
    has_lock: bool,
    /// Whether the server could be started, and no session has asked for that.
    is_unasked: bool,
}

impl Mounter<'_> {
    fn add(&self, entries: &mut BTreeMap<Name, Entry>) {
        let live = self.mount.listing.as_deref();
        let tools: BTreeMap<_, _> =
            self.recorded.into_iter().chain(live).flat_map(|listing| &listing.tools).collect();
        let briefing = self.briefing();
        let changed_instructions = self.changed_instructions();
        let mut shadowed = Vec::new();
        for (&name, listed) in &tools {
            if entries.contains_key(name.as_str()) || is_declared(self.config, name) {
                shadowed.push(name);
                continue;
            }
            let mut entry = self.entry(name, listed);
            if let Some(briefing) = briefing.clone() {
                entry.tool = entry.tool.brief(move |_| Ok(briefing.to_string()));
            }
            let need = || listed.needs.map(|need| Obstacle::new(Withheld::Unusable, need.reason()));
            let mismatch = || self.mismatch(name).or_else(|| changed_instructions.clone()).map(unlocked);
            let flaw = || entry.flaw().map(|flaw| Obstacle::new(Withheld::Unusable, format!("it {flaw}")));
            let awaits_only_start = self.is_unasked && need().or_else(flaw).is_none();
            let obstacle = self.obstacle().or_else(mismatch).or_else(need).or_else(flaw);
            let own_name = Some(listed.name.as_str().into());
            entry.mounted = Some(Mounted {
                server: self.name.into(),
                is_placeholder: false,
                obstacle,
                awaits_only_start,
                own_name,
            });
            entries.insert(name.as_str().into(), entry);
        }

        let reason = match &shadowed[..] {
            [] => format!("the server `{}` lists no such tool", self.name),
            names => format!("other tools have taken the names {}: rename the server", list(names)),
        };
        let obstacle = self.obstacle().unwrap_or_else(|| Obstacle::new(Withheld::Unusable, reason));
        // A name that `tools.yaml` tunes or makes a view of keeps its place, since that may be in another toolset.
        let named = self.config.tools.tools.iter().flat_map(|(name, given)| given.from.iter().chain([name]));
        let tuned = named.filter(|name| {
            server_of(self.config, name) == Some(self.name) && !is_declared(self.config, name)
        });
        let all = (tools.is_empty() || !shadowed.is_empty()).then(|| placeholder(self.name));
        for name in tuned.chain(&all) {
            entries.entry(name.as_str().into()).or_insert_with(|| {
                let mut entry = self.entry(name, &Listed::unknown(name));
                let obstacle = Some(obstacle.clone());
                entry.mounted = Some(Mounted {
                    server: self.name.into(),
                    is_placeholder: true,
                    obstacle,
                    awaits_only_start: false,
                    own_name: None,
                });
                entry
            });
        }
    }

    /// Says why the server cannot be used, if it cannot.
    fn obstacle(&self) -> Option<Obstacle> {
        let Unavailable { kind, why } = self.mount.down.as_ref()?;
        Some(Obstacle::new(*kind, format!("the server `{}` {why}", self.name)))
    }

    /// Makes the entry of a tool whose calls go to the server's connection.
    fn entry(&self, name: &str, listed: &Listed) -> Entry {
        let schema = Arc::new(listed.input_schema.clone());
        let bound = Arc::new((Weak::clone(&self.mount.connection), listed.clone()));
        let tool = Tool::from_text(name, &listed.description, schema, self.origin.clone(), move |input| {
            let bound = Arc::clone(&bound);
            Box::pin(async move {
                let (connection, listed) = &*bound;
                let stopped = "the call was not sent, since its server has been stopped";
                let stopped = || Failure::Refused(Error::of(ErrorKind::NotOffered, stopped).retryable());
                let connection = connection.upgrade().ok_or_else(stopped)?;
                let call = connection.call(listed, input.text, input.ctx);
                // A reload that replaces the server must let this call finish.
                let _hold = Hold::new(connection, input.ctx.session_state());
                call.await
            })
        });
        let policy = &self.policy;
        let tool = tool.returning(listed.output_schema.clone()).toolset(self.name);
        let mut tool = tool.requires_env(&policy.requires_env);
        tool.unresolved.options.read_only = listed.read_only_hint && policy.trusts_hints;
        let mut entry = Entry::new(tool);
        entry.is_foreign = true;
        entry.hints = self.hints(name, listed);
        entry
    }

    /// A lock has to have recorded a tool's hints, since a model may be shown its title.
    fn hints(&self, name: &str, listed: &Listed) -> Hints {
        let source = self.recorded.and_then(|recorded| recorded.tools.get(name)).unwrap_or(listed);
        source.hints.clone().unwrap_or_default()
    }

    /// The server's instructions as a model reads them. Under a lock they are the recorded ones.
    fn briefing(&self) -> Option<Arc<str>> {
        let listing = if self.has_lock { self.recorded } else { self.mount.listing.as_deref() };
        let instructions = listing?.instructions.as_ref()?;
        let server = self.name;
        Some(
            format!(
                "The tools `{}` come from the server `{server}`, which says:\n{instructions}",
                placeholder(server)
            )
            .into(),
        )
    }

    /// Says how the server's instructions differ from the lock file's, if that is one which records them.
    fn changed_instructions(&self) -> Option<String> {
        let recorded =
            self.recorded.filter(|recorded| recorded.tools.values().any(|tool| tool.hints.is_some()))?;
        let how = self.mount.listing.as_ref()?.changed_instructions(recorded)?;
        Some(format!("its server differs from {LOCK_FILE}: {how}"))
    }

    /// Says how the server's tool differs from the lock file's.
    fn mismatch(&self, name: &str) -> Option<String> {
        let live = self.mount.listing.as_ref().filter(|_| self.has_lock)?.tools.get(name);
        Some(match (live, self.recorded.and_then(|recorded| recorded.tools.get(name))) {
            (Some(live), Some(recorded)) => {
                format!("it differs from {LOCK_FILE}: {}", live.difference(recorded)?)
            }
            (Some(_), None) => format!("it is not in {LOCK_FILE}"),
            (None, _) => format!("it is in {LOCK_FILE}, but the server no longer lists it"),
        })
    }
}

/// The obstacle of a tool that differs from the lock file in the way that `how` says.
fn unlocked(how: String) -> Obstacle {
    Obstacle::new(Withheld::LockMismatch, format!("{how}; the `lock` command accepts that"))
}

impl Catalog {
    /// The servers that a session would be offered some tool of, if they were up.
    pub(in crate::engine) fn wanted_servers(
        &self,
        selection: &Selection,
        vars: &Vars,
        root: &Path,
    ) -> BTreeSet<&str> {
        if let Some(named) = &selection.servers {
            let all = self.config.tools.sections.servers().map(|(entry, _)| entry.name.as_str());
            return all.filter(|name| named.contains(*name)).collect();
        }
        let mut needs = Needs::new(vars, root);
        let chosen = selection.choose(self, &mut needs);
        let wanted = self.entries.values().filter_map(|entry| {
            let mounted = entry.mounted.as_ref()?;
            super::offer::obstacles(entry, &chosen, &mut needs).is_empty().then_some(&*mounted.server)
        });
        wanted.collect()
    }

    /// Whether `name` may be a tool of a server whose list is not known.
    pub(in crate::engine) fn awaits(&self, name: &str) -> bool {
        server_of(&self.config, name).is_some_and(|server| self.entries.contains_key(&*placeholder(server)))
    }
}

//! Which tools a session asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::availability::Obstacle;
use super::known_names::KnownNames;
use super::needs::Needs;
use super::{Catalog, Entry, Name, SessionError, Toolset, Withheld};
use crate::engine::tool::MetaTool;
use crate::sys::text::name::{hint, nearest};
use crate::sys::text::show::{excerpt, list};

/// What a session asks for.
#[derive(Debug, Clone, Default)]
pub(in crate::engine) struct Selection {
    /// The chosen toolsets. `None` leaves the choice to the configuration's `default`.
    pub(in crate::engine) toolsets: Option<Vec<String>>,
    /// Names of tools and of toolsets.
    pub(in crate::engine) disabled: Vec<String>,
    /// How many tokens of definitions to show; `None` leaves it to the configuration.
    pub(in crate::engine) token_budget: Option<usize>,
    /// Lists of toolsets that only narrow: a tool has to be in some toolset of each.
    pub(in crate::engine) within: Vec<Vec<String>>,
    /// The only tools that the session may have, for a job that another session has made.
    pub(in crate::engine) only: Option<BTreeSet<String>>,
    /// Whether the session has a parent, whose offer bounds its own.
    pub(in crate::engine) is_child: bool,
    pub(in crate::engine) audience: Audience,
    /// The names that have been valid for the server whose session this is.
    pub(in crate::engine) known_names: Option<KnownNames>,
    /// The only tools that are looked at. Each is offered or withheld just as if they all were.
    pub(in crate::engine) focus: Option<BTreeSet<String>>,
    /// The mounted servers to start, in place of those that are wanted. The lock file's record stands for any other.
    pub(in crate::engine) servers: Option<BTreeSet<String>>,
}

/// Whom a session's tools are for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The program that has the rack.
    #[default]
    Host,
    /// A program that drives the command line. Once the configuration has tools of its own, it gets the
    /// built-in ones only if they are named.
    Application,
    /// A server's client. It gets the built-in tools only if they are named, and always the way to
    /// the rest of a cut output, since it cannot open our files.
    Client,
    /// A server's clients that cannot be told apart, so that no state can be kept for them.
    AnonymousClients,
}

impl Audience {
    fn is_client(self) -> bool {
        matches!(self, Self::Client | Self::AnonymousClients)
    }
}

/// A selection, worked out against a catalog.
pub(super) struct Chosen<'a> {
    catalog: &'a Catalog,
    selection: &'a Selection,
    toolsets: Vec<&'a str>,
    /// Whether the configuration declares or mounts a tool, or has a view.
    has_own_tools: bool,
    /// Each disabled tool, with the name that disables it.
    disabled: HashMap<&'a str, &'a str>,
    /// The tools that a chosen toolset holds.
    held: HashSet<&'a str>,
    /// The held tools that are reached by a way on which every toolset has what it requires.
    reached: HashSet<&'a str>,
    /// What each toolset lacks, if it lacks anything.
    lacking: HashMap<&'a str, Vec<Obstacle>>,
    /// The toolsets that lack something, among the chosen ones and all that they include.
    blocking: Vec<&'a str>,
}

impl Selection {
    pub(in crate::engine) fn set_for_an_application(&mut self) {
        self.audience = Audience::Application;
    }

    /// Refuses a name that means nothing: it would otherwise leave a tool on, or off, unnoticed.
    pub(in crate::engine) fn verify(&self, catalog: &Catalog) -> Result<(), SessionError> {
        let toolsets = || catalog.toolset_names();
        let is_new = |name: &&String| {
            !self.known_names.as_ref().is_some_and(|known_names| known_names.has_passed(name))
        };
        let mut chosen = self.toolsets.iter().chain(&self.within).flatten().filter(is_new);
        if let Some(name) = chosen.find(|name| !catalog.toolsets.contains_key(name.as_str())) {
            let hint = match (catalog.entries.get(name.as_str()), nearest(name, toolsets())) {
                (Some(entry), _) => format!("; that is a tool, in the toolset `{}`", entry.policy.toolset),
                (None, Some(near)) => format!("; did you mean `{near}`?"),
                (None, None) => format!("; the toolsets are {}", list(toolsets().collect::<BTreeSet<_>>())),
            };
            return Err(SessionError::UnknownToolset { name: excerpt(name), hint });
        }
        match self.disabled.iter().filter(is_new).find(|name| !catalog.can_disable(name)) {
            Some(name) => {
                Err(SessionError::UnknownName { name: excerpt(name), hint: catalog.hint_to_disable(name) })
            }
            None => Ok(()),
        }
    }

    /// Lets the names of a verified selection pass from now on, and warns of those that have vanished.
    pub(in crate::engine) fn remember_names(&self, catalog: &Catalog) {
        let Some(known_names) = &self.known_names else { return };
        for name in self.toolsets.iter().chain(&self.within).flatten() {
            let exists = catalog.toolsets.contains_key(name.as_str());
            known_names.note(name, exists, "that toolset offers nothing");
        }
        for name in &self.disabled {
            known_names.note(name, catalog.can_disable(name), "disabling it withholds nothing");
        }
    }

    /// The toolsets that are chosen: by the session, by `default`, or else all.
    pub(super) fn toolsets<'a>(&'a self, catalog: &'a Catalog) -> Vec<&'a str> {
        let named = self.toolsets.as_ref().or(catalog.config.toolsets.default.as_ref());
        named.map_or_else(|| vec!["all"], |names| names.iter().map(String::as_str).collect())
    }

    /// The tools that are looked at, sorted by name.
    pub(super) fn entries<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = (&'a Name, &'a Arc<Entry>)> {
        let all = self.focus.is_none().then_some(&catalog.entries).into_iter().flatten();
        all.chain(self.focus.iter().flatten().filter_map(|name| catalog.entries.get_key_value(name.as_str())))
    }

    /// Lists the tools that are looked at, and that `toolset` holds.
    fn members<'a>(&'a self, toolset: &'a Toolset) -> impl Iterator<Item = &'a str> {
        let all = self.focus.is_none().then_some(&toolset.members).into_iter().flatten().map(|tool| &**tool);
        all.chain(
            self.focus.iter().flatten().map(String::as_str).filter(|tool| toolset.members.contains(*tool)),
        )
    }

    pub(super) fn choose<'a>(&'a self, catalog: &'a Catalog, needs: &mut Needs<'_>) -> Chosen<'a> {
        let members =
            |name: &str| catalog.toolsets.get(name).into_iter().flat_map(|toolset| self.members(toolset));
        let mut disabled = HashMap::new();
        for name in self.disabled.iter().map(String::as_str) {
            let covered = catalog.toolsets.get(name).into_iter().flat_map(Toolset::covered);
            disabled.extend(covered.map(|tool| (&**tool, name)));
        }
        disabled.extend(self.disabled.iter().map(|name| (name.as_str(), name.as_str())));

        let mut lacking = HashMap::new();
        let has_needs =
            |toolset: &Toolset| !toolset.requires_env.is_empty() || !toolset.requires_bin.is_empty();
        for (name, toolset) in catalog.toolsets.iter().filter(|(_, toolset)| has_needs(toolset)) {
            let unmet =
                needs.unmet(&format!("the toolset `{name}`"), &toolset.requires_env, &toolset.requires_bin);
            lacking.extend((!unmet.is_empty()).then_some((&**name, unmet)));
        }

        // The ways from one toolset to another matter only if some toolset lacks something.
        let relevant = &catalog.toolsets[..if lacking.is_empty() { 0 } else { catalog.toolsets.len() }];
        // Backwards, each toolset comes before those that it includes.
        let toolsets = self.toolsets(catalog);
        let mut involved: HashSet<_> = toolsets.iter().copied().collect();
        for (name, toolset) in relevant.iter().rev() {
            if involved.contains(&**name) {
                involved.extend(toolset.includes.iter().map(|other| &**other));
            }
        }
        let mut narrowed = HashMap::<&str, HashSet<&str>>::new();
        for (name, toolset) in relevant.iter().filter(|(name, _)| involved.contains(&***name)) {
            if lacking.contains_key(&**name) {
                narrowed.insert(name, HashSet::new());
            } else if toolset.includes.iter().any(|other| narrowed.contains_key(&**other)) {
                let through = |other: &Name, tool: &str| match narrowed.get(&**other) {
                    Some(reached) => reached.contains(tool),
                    None => catalog.holds(other, tool),
                };
                let is_reached = |tool: &&str| {
                    toolset.own.contains(*tool) || toolset.includes.iter().any(|other| through(other, tool))
                };
                let reached = members(name).filter(is_reached).collect();
                narrowed.insert(name, reached);
            }
        }

        let mut held: HashSet<_> = toolsets.iter().flat_map(|name| members(name)).collect();
        // The session that made a child or a job has chosen for it, also a tool that has a view.
        if (self.is_child || self.only.is_some()) && toolsets.contains(&"all") {
            let is_named = |tool: &&str| catalog.toolset_names().any(|toolset| catalog.holds(toolset, tool));
            held.extend(catalog.viewed.iter().map(|tool| &**tool).filter(is_named));
        }
        let reached = toolsets.iter().flat_map(|name| {
            members(name).filter(|tool| narrowed.get(name).is_none_or(|some| some.contains(tool)))
        });
        let blocking = relevant
            .keys()
            .map(|name| &**name)
            .filter(|name| involved.contains(name) && lacking.contains_key(name));
        let is_own =
            |entry: &Arc<Entry>| entry.is_declared || entry.mounted.is_some() || !entry.sources.is_empty();
        Chosen {
            catalog,
            selection: self,
            has_own_tools: catalog.entries.values().any(is_own),
            reached: reached.collect(),
            blocking: blocking.collect(),
            toolsets,
            disabled,
            held,
            lacking,
        }
    }
}

impl Catalog {
    pub(super) fn holds(&self, toolset: &str, tool: &str) -> bool {
        self.toolsets.get(toolset).is_some_and(|toolset| toolset.members.contains(tool))
    }

    /// Whether `name` is a tool's or a toolset's, or may be once a server has answered.
    pub(super) fn can_disable(&self, name: &str) -> bool {
        self.awaits(name)
            || self.entries.contains_key(name)
            || self.left_out.contains_key(name)
            || self.toolsets.contains_key(name)
    }

    /// The [`hint`] for a name that cannot be disabled.
    pub(super) fn hint_to_disable(&self, name: &str) -> String {
        let known = self.entries.keys().chain(self.left_out.keys()).chain(self.toolsets.keys());
        hint(name, known.map(|name| &**name))
    }
}

impl Chosen<'_> {
    /// Why `tool` is not asked for, if it is not.
    pub(super) fn obstacle(&self, tool: &str) -> Option<Obstacle> {
        Some(match self.disabled.get(tool) {
            Some(&name) if name == tool => Obstacle::new(Withheld::Disabled, "it is disabled"),
            Some(toolset) => {
                Obstacle::new(Withheld::Disabled, format!("the toolset `{toolset}` is disabled"))
            }
            None if self.selection.audience.is_client() && self.is_read_output(tool) => return None,
            None if self.held.contains(tool) => return self.restriction(tool),
            None if self.catalog.viewed.contains(tool) => {
                Obstacle::new(Withheld::NotSelected, "it has a view, and no chosen toolset names it in full")
            }
            None if self.toolsets.is_empty() => Obstacle::new(Withheld::NotSelected, "no toolset is chosen"),
            None => Obstacle::new(
                Withheld::NotSelected,
                format!("it is in none of the chosen toolsets ({})", list(&self.toolsets)),
            ),
        })
    }

    /// Why a view is withheld with its source, if the session has disabled that.
    pub(super) fn disabled_source(&self, entry: &Entry) -> Option<Obstacle> {
        let source = entry.sources.iter().find(|source| self.disabled.contains_key(&*source.name))?;
        Some(Obstacle::new(
            Withheld::Disabled,
            format!("it is a view of `{}`, which is disabled", source.name),
        ))
    }

    fn is_read_output(&self, tool: &str) -> bool {
        self.catalog.meta_tools.iter().any(|(meta, name)| *meta == MetaTool::ReadOutput && **name == *tool)
    }

    /// Why this audience does not get `tool`, though a chosen toolset holds it.
    fn restriction(&self, name: &str) -> Option<Obstacle> {
        let Selection { toolsets, within, only, audience, .. } = self.selection;
        // A server that has yet to start stands for its tools, as `SERVER__*`.
        let is_among = |only: &BTreeSet<String>| {
            only.contains(name)
                || name.strip_suffix('*').is_some_and(|start| only.iter().any(|tool| tool.starts_with(start)))
        };
        if only.as_ref().is_some_and(|only| !is_among(only)) {
            let reason = "the session that made this job did not give it to the job";
            return Some(Obstacle::new(Withheld::NotSelected, reason));
        }
        let entry = self.catalog.entries.get(name)?;
        let holds = |toolset: &String| self.catalog.holds(toolset, name);
        let is_named = toolsets.is_some() || self.catalog.config.toolsets.default.is_some();
        let is_unasked = entry.is_builtin && entry.sources.is_empty() && !is_named;
        let reason = match within.iter().find(|toolsets| !toolsets.iter().any(holds)) {
            Some(toolsets) => format!("it is in none of this client's toolsets ({})", list(toolsets)),
            None if is_unasked && self.has_own_tools && *audience == Audience::Application => {
                "the configuration has tools of its own, so a built-in one is offered only if `default` or \
                 `--toolset` names its toolset"
                    .to_owned()
            }
            None if is_unasked && audience.is_client() => {
                "a built-in tool is served only if `default` or `--toolset` names its toolset".to_owned()
            }
            None if *audience == Audience::AnonymousClients && entry.policy.stateful => {
                "it holds state, and stateless HTTP can tell clients apart only by a token".to_owned()
            }
            None => return None,
        };
        Some(Obstacle::new(Withheld::NotServed, reason))
    }

    /// The toolsets whose lack withholds `tool`: its home, and one on the way to it.
    pub(super) fn lacking<'b>(
        &'b self,
        tool: &'b str,
        home: &'b str,
    ) -> impl Iterator<Item = (&'b str, &'b [Obstacle])> {
        let holds = |name: &&&str| self.catalog.holds(name, tool);
        let on_the_way =
            (!self.reached.contains(tool)).then(|| self.blocking.iter().find(holds).copied()).flatten();
        let names = std::iter::once(home).chain(on_the_way.filter(|name| *name != home));
        names.filter_map(|name| Some((name, &self.lacking.get(name)?[..])))
    }
}

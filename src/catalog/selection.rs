//! Which tools a session asks for.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::availability::Obstacle;
use super::needs::Needs;
use super::{Catalog, Name, SessionError, Withheld};
use crate::tool::name::{excerpt, hint, list, nearest};

/// What a session asks for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// `None` leaves it to the configuration's `default`.
    pub(crate) toolsets: Option<Vec<String>>,
    /// Names of tools and of toolsets.
    pub(crate) disabled: Vec<String>,
    /// How many tokens of definitions to show; `None` leaves it to the configuration.
    pub(crate) token_budget: Option<usize>,
}

/// A selection, worked out against a catalog.
pub(super) struct Chosen<'a> {
    catalog: &'a Catalog,
    toolsets: Vec<&'a str>,
    /// Each disabled tool, with the name that disables it.
    disabled: HashMap<&'a str, &'a str>,
    /// The tools that a chosen toolset holds.
    held: HashSet<&'a str>,
    /// Those of them that are held by a way on which every toolset has what it requires.
    reached: HashSet<&'a str>,
    /// What each toolset lacks, if it lacks anything.
    lacking: HashMap<&'a str, Vec<Obstacle>>,
    /// The lacking ones among the chosen toolsets and all that they include.
    blocking: Vec<&'a str>,
}

impl Selection {
    /// Refuses a name that means nothing: it would otherwise leave a tool on, or off, unnoticed.
    pub(crate) fn verify(&self, catalog: &Catalog) -> Result<(), SessionError> {
        let toolsets = || catalog.toolsets.keys().map(|name| &**name);
        let tools = || catalog.entries.keys().chain(catalog.left_out.keys()).map(|name| &**name);
        if let Some(name) =
            self.toolsets.iter().flatten().find(|name| !catalog.toolsets.contains_key(name.as_str()))
        {
            let hint = match (catalog.entries.get(name.as_str()), nearest(name, toolsets())) {
                (Some(entry), _) => format!("; that is a tool, in the toolset `{}`", entry.tool.toolset),
                (None, Some(near)) => format!("; did you mean `{near}`?"),
                (None, None) => format!("; the toolsets are {}", list(toolsets().collect::<BTreeSet<_>>())),
            };
            return Err(SessionError::UnknownToolset { name: excerpt(name), hint });
        }
        match self.disabled.iter().find(|name| !tools().chain(toolsets()).any(|known| known == *name)) {
            Some(name) => Err(SessionError::UnknownName {
                name: excerpt(name),
                hint: hint(name, tools().chain(toolsets())),
            }),
            None => Ok(()),
        }
    }

    /// The toolsets that are chosen: by the session, by `default`, or else all.
    pub(super) fn toolsets<'a>(&'a self, catalog: &'a Catalog) -> Vec<&'a str> {
        let named = self.toolsets.as_ref().or(catalog.config.toolsets.default.as_ref());
        named.map_or_else(|| vec!["all"], |names| names.iter().map(String::as_str).collect())
    }

    pub(super) fn choose<'a>(&'a self, catalog: &'a Catalog, needs: &mut Needs<'_>) -> Chosen<'a> {
        let members = |name: &str| {
            catalog.toolsets.get(name).into_iter().flat_map(|toolset| &toolset.members).map(|tool| &**tool)
        };
        let mut disabled = HashMap::new();
        for name in self.disabled.iter().map(String::as_str) {
            disabled.extend(members(name).map(|tool| (tool, name)));
        }
        disabled.extend(self.disabled.iter().map(|name| (name.as_str(), name.as_str())));

        let mut lacking = HashMap::new();
        for (name, toolset) in &catalog.toolsets {
            let unmet =
                needs.unmet(&format!("the toolset `{name}`"), &toolset.requires_env, &toolset.requires_bin);
            lacking.extend((!unmet.is_empty()).then_some((&**name, unmet)));
        }

        // Backwards, each toolset comes before those that it includes.
        let toolsets = self.toolsets(catalog);
        let mut involved: HashSet<_> = toolsets.iter().copied().collect();
        for (name, toolset) in catalog.toolsets.iter().rev() {
            if involved.contains(&**name) {
                involved.extend(toolset.includes.iter().map(|other| &**other));
            }
        }
        let mut narrowed = HashMap::<&str, HashSet<&str>>::new();
        for (name, toolset) in catalog.toolsets.iter().filter(|(name, _)| involved.contains(&***name)) {
            if lacking.contains_key(&**name) {
                narrowed.insert(name, HashSet::new());
            } else if toolset.includes.iter().any(|other| narrowed.contains_key(&**other)) {
                let through = |other: &Name, tool: &str| match narrowed.get(&**other) {
                    Some(reached) => reached.contains(tool),
                    None => catalog.toolsets.get(other).is_some_and(|other| other.members.contains(tool)),
                };
                let is_reached = |tool: &&str| {
                    toolset.own.contains(*tool) || toolset.includes.iter().any(|other| through(other, tool))
                };
                let reached = members(name).filter(is_reached).collect();
                narrowed.insert(name, reached);
            }
        }

        let held = toolsets.iter().flat_map(|name| members(name)).collect();
        let reached = toolsets.iter().flat_map(|name| {
            members(name).filter(|tool| narrowed.get(name).is_none_or(|some| some.contains(tool)))
        });
        let blocking = catalog
            .toolsets
            .keys()
            .map(|name| &**name)
            .filter(|name| involved.contains(name) && lacking.contains_key(name));
        Chosen {
            catalog,
            reached: reached.collect(),
            blocking: blocking.collect(),
            toolsets,
            disabled,
            held,
            lacking,
        }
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
            None if self.held.contains(tool) => return None,
            None if self.toolsets.is_empty() => Obstacle::new(Withheld::NotSelected, "no toolset is chosen"),
            None => Obstacle::new(
                Withheld::NotSelected,
                format!("it is in none of the chosen toolsets ({})", list(&self.toolsets)),
            ),
        })
    }

    /// The toolsets whose lack withholds `tool`: its home, and one on the way to it.
    pub(super) fn lacking<'b>(
        &'b self,
        tool: &'b str,
        home: &'b str,
    ) -> impl Iterator<Item = (&'b str, &'b [Obstacle])> {
        let holds = |name: &&&str| {
            self.catalog.toolsets.get(**name).is_some_and(|toolset| toolset.members.contains(tool))
        };
        let on_the_way =
            (!self.reached.contains(tool)).then(|| self.blocking.iter().find(holds).copied()).flatten();
        let names = std::iter::once(home).chain(on_the_way.filter(|name| *name != home));
        names.filter_map(|name| Some((name, &self.lacking.get(name)?[..])))
    }
}

//! Decides which tools one session is offered.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::availability::Obstacle;
use super::{Availability, Catalog, Entry, SessionError, Withheld};
use crate::sys::program;
use crate::tool::name::{excerpt, hint, list, nearest};
use crate::tool::{Approval, Binding, Context, EnvNeed, Environment, Error, ErrorKind};

/// What a session asks for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// `None` leaves it to the rack.
    pub(crate) toolsets: Option<Vec<String>>,
    /// Names of tools and of toolsets.
    pub(crate) disabled: Vec<String>,
}

/// What a session is offered, and why not the rest.
pub(crate) struct Offer {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) offered: HashMap<Arc<str>, Arc<Offered>>,
    /// Every tool, sorted by name.
    pub(crate) availability: Vec<Availability>,
}

/// A tool that a session can call.
pub(crate) struct Offered {
    pub(crate) entry: Arc<Entry>,
    pub(crate) binding: Arc<Binding>,
}

impl Offered {
    fn new(entry: &Arc<Entry>, environment: &Arc<Environment>) -> Self {
        let binding = Binding {
            environment: Arc::clone(environment),
            tool: Arc::clone(&entry.tool.name),
            settings: entry.settings.clone(),
            max_output: entry.max_output,
        };
        Self { entry: Arc::clone(entry), binding: Arc::new(binding) }
    }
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
                (None, None) => format!("; the toolsets are {}", list(toolsets())),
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

    fn obstacle(&self, catalog: &Catalog, tool: &str) -> Option<Obstacle> {
        let holds = |toolset: &&String| {
            catalog.toolsets.get(toolset.as_str()).is_some_and(|tools| tools.contains(tool))
        };
        if self.disabled.iter().any(|name| name == tool) {
            return Some(Obstacle::new(Withheld::Disabled, "it is disabled"));
        }
        if let Some(toolset) = self.disabled.iter().find(holds) {
            return Some(Obstacle::new(Withheld::Disabled, format!("the toolset `{toolset}` is disabled")));
        }
        let chosen = self.toolsets.as_ref().filter(|chosen| !chosen.iter().any(|toolset| holds(&toolset)))?;
        Some(Obstacle::new(
            Withheld::NotSelected,
            match chosen.len() {
                0 => "no toolset is chosen".to_owned(),
                _ => format!("it is in none of the chosen toolsets ({})", list(chosen)),
            },
        ))
    }
}

impl Offer {
    /// A child session is offered nothing that its `parent` is not.
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        selection: &Selection,
        environment: &Arc<Environment>,
        parent: Option<&Self>,
    ) -> Self {
        let mut needs = Needs { environment, programs: HashMap::new() };
        let (mut offered, mut availability) = (HashMap::new(), Vec::new());
        for (name, entry) in &catalog.entries {
            let tool = Offered::new(entry, environment);
            let inherited = || {
                let is_out = parent.is_some_and(|parent| !parent.offered.contains_key(name));
                is_out.then(|| Obstacle::new(Withheld::NotSelected, "the parent session does not offer it"))
            };
            let denied = || {
                (entry.approval == Approval::Deny)
                    .then(|| Obstacle::new(Withheld::Denied, "its approval is `deny`"))
            };
            let obstacles = match selection.obstacle(&catalog, name).or_else(denied).or_else(inherited) {
                Some(obstacle) => vec![obstacle],
                None => needs.unmet(entry, &tool.binding),
            };
            if obstacles.is_empty() {
                offered.insert(Arc::clone(name), Arc::new(tool));
            }
            let (toolset, description) =
                (Arc::clone(&entry.tool.toolset), Arc::clone(&entry.tool.description));
            availability.push(Availability { name: Arc::clone(name), toolset, description, obstacles });
        }
        availability.extend(catalog.left_out.iter().map(|(name, tool)| Availability {
            name: Arc::clone(name),
            toolset: Arc::clone(&tool.toolset),
            description: "".into(),
            obstacles: vec![Obstacle::new(
                Withheld::NotCompiled,
                format!("it is not compiled in: it needs cfg({})", tool.cfg),
            )],
        }));
        availability.sort_by(|one, other| one.name.cmp(&other.name));
        Self { catalog, offered, availability }
    }

    /// The offered tools, sorted by name; with `lacking`, also those that only lack a requirement.
    pub(crate) fn entries(&self, lacking: bool) -> impl Iterator<Item = &Entry> {
        let shown = self
            .availability
            .iter()
            .filter(move |tool| tool.withheld().is_none_or(|why| lacking && why.is_lack()));
        shown.filter_map(|tool| self.catalog.entries.get(&tool.name)).map(|entry| &**entry)
    }

    pub(crate) fn standing(&self, name: &str) -> Option<&Availability> {
        let index = self.availability.binary_search_by(|tool| tool.name().cmp(name)).ok()?;
        self.availability.get(index)
    }

    pub(crate) fn verify_states(&self, environment: &Environment) -> Result<(), SessionError> {
        for entry in self.entries(false) {
            if let Some(&(_, state)) =
                entry.tool.states.iter().find(|(id, _)| !environment.states.contains(*id))
            {
                return Err(SessionError::MissingState { tool: entry.tool.name.to_string(), state });
            }
        }
        Ok(())
    }

    /// A tool whose calls have a verdict: one that is offered, or withheld only by `deny`.
    pub(crate) fn judged(&self, name: &str, environment: &Arc<Environment>) -> Result<Offered, Error> {
        let has_verdict =
            self.standing(name).is_some_and(|tool| matches!(tool.withheld(), None | Some(Withheld::Denied)));
        let entry =
            self.catalog.entries.get(name).filter(|_| has_verdict).ok_or_else(|| self.refusal(name))?;
        Ok(Offered::new(entry, environment))
    }

    /// Why `name`, which is not offered, cannot be called.
    #[cold]
    pub(crate) fn refusal(&self, name: &str) -> Error {
        if let Some(tool) = self.standing(name) {
            let kind = if tool.withheld() == Some(Withheld::Denied) {
                ErrorKind::Denied
            } else {
                ErrorKind::NotOffered
            };
            return Error::of(
                kind,
                format!("the tool `{name}` is not offered: {}", tool.reason().unwrap_or_default()),
            );
        }
        let names: BTreeSet<_> = self.offered.keys().map(|name| &**name).collect();
        let way_out = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "no tools are offered".to_owned(),
            None => format!("the tools are {}", list(names)),
        };
        Error::of(
            ErrorKind::UnknownTool,
            match name {
                "" => format!("the call names no tool; {way_out}"),
                _ => format!("there is no tool called `{}`; {way_out}", excerpt(name)),
            },
        )
    }
}

/// Checks requirements, and looks for each program only once.
struct Needs<'a> {
    environment: &'a Environment,
    programs: HashMap<String, bool>,
}

impl Needs<'_> {
    fn unmet(&mut self, entry: &Entry, binding: &Arc<Binding>) -> Vec<Obstacle> {
        let Environment { vars, root, .. } = self.environment;
        let mut obstacles = Vec::new();
        for EnvNeed(names) in &entry.tool.requires_env {
            if !names.iter().any(|name| vars.get(name).is_some()) {
                obstacles.push(Obstacle::new(
                    Withheld::MissingVariable,
                    match &names[..] {
                        [name] => format!("it needs the variable {name}, which is unset or blank"),
                        names => format!(
                            "it needs one of the variables {}, which are all unset or blank",
                            names.join(", ")
                        ),
                    },
                ));
            }
        }
        for name in &entry.tool.requires_bin {
            if !*self
                .programs
                .entry(name.clone())
                .or_insert_with(|| program::find(name, vars.raw("PATH"), root).is_some())
            {
                let reason = format!("it needs the program `{name}`, which is not on the PATH");
                obstacles.push(Obstacle::new(Withheld::MissingProgram, reason));
            }
        }
        // A check may count on the requirements above.
        if obstacles.is_empty() && (entry.tool.settings.is_some() || entry.tool.check.is_some()) {
            let ctx = Context::new(Arc::clone(binding), "");
            let check = || {
                entry.tool.settings.map_or(Ok(()), |settings| (settings.fits)(&ctx))?;
                entry.tool.check.as_ref().map_or(Ok(()), |check| check(&ctx))
            };
            if let Err(error) = catch_unwind(AssertUnwindSafe(check))
                .unwrap_or_else(|_| Err(Error::new("its check panicked")))
            {
                obstacles.push(Obstacle::new(Withheld::CheckFailed, error.message()));
            }
        }
        obstacles
    }
}

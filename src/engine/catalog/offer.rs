//! Decides which tools one session is offered.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::availability::Obstacle;
use super::deferred::Deferred;
use super::generated::ASK_FOR_REST;
use super::mounts::Mounted;
use super::needs::{self, Needs};
use super::project_files;
use super::selection::Chosen;
use super::{Availability, Catalog, Entry, Name, Selection, SessionError, Withheld, placeholder, server_of};
use crate::engine::tool::{Approval, Binding, Definition, Error, ErrorKind, MetaTool, SessionState, Vars};
use crate::sys::stamp::Stamp;
use crate::sys::text::name::nearest;
use crate::sys::text::show::{excerpt, list};

/// What a session is offered, and why not the rest.
pub(in crate::engine) struct Offer {
    pub(in crate::engine) catalog: Arc<Catalog>,
    pub(in crate::engine) session_state: Arc<SessionState>,
    pub(in crate::engine) vars: Arc<Vars>,
    pub(in crate::engine) offered: HashMap<Name, Arc<Offered>>,
    /// Every tool, sorted by name.
    pub(in crate::engine) availability: Vec<Availability>,
    /// The offered tools that a model has to search for.
    pub(in crate::engine) deferred: Deferred,
    /// The project's `.env` files as they were when their values were read, if an offered tool could print them.
    dotenv_files: Option<project_files::Stamps>,
    /// The files of `${file:…}` as they were just before they were read.
    secret_files: Vec<Option<Stamp>>,
}

/// A tool that a session can call.
pub(in crate::engine) struct Offered {
    pub(in crate::engine) entry: Arc<Entry>,
    pub(in crate::engine) binding: Arc<Binding>,
}

impl Offered {
    pub(in crate::engine) fn new(
        entry: &Arc<Entry>,
        catalog: &Arc<Catalog>,
        session_state: &Arc<SessionState>,
        vars: &Arc<Vars>,
    ) -> Self {
        Self::bind(entry, catalog, Some(Arc::clone(catalog)), session_state, vars)
    }

    /// Binds a tool that has the tools of `peers` in its reach.
    pub(super) fn bind(
        entry: &Arc<Entry>,
        catalog: &Catalog,
        peers: Option<Arc<Catalog>>,
        session_state: &Arc<SessionState>,
        vars: &Arc<Vars>,
    ) -> Self {
        let binding = Binding {
            session_state: Arc::clone(session_state),
            vars: Arc::clone(vars),
            required: Arc::clone(&entry.required),
            tool: Arc::clone(&entry.tool.name),
            handler: Arc::clone(entry.handler()),
            settings: needs::settings(entry, vars),
            catalog: peers,
            max_output: entry.policy.max_output,
            timeout: entry.policy.timeout,
            access: Arc::clone(&catalog.config.access),
            is_dry_run: false,
        };
        Self { entry: Arc::clone(entry), binding: Arc::new(binding) }
    }
}

/// Says why a session does not want a tool, or else all that the tool requires and the session lacks.
pub(super) fn obstacles(entry: &Entry, chosen: &Chosen<'_>, needs: &mut Needs<'_>) -> Vec<Obstacle> {
    let Entry { tool, policy, .. } = entry;
    let of_server = entry.mounted.as_ref().and_then(|mounted| mounted.obstacle.as_ref());
    let is_denied = policy.approval == Approval::Deny;
    let unwanted = of_server
        .filter(|obstacle| matches!(obstacle.kind, Withheld::NotCompiled | Withheld::Disabled))
        .cloned()
        .or_else(|| (!policy.enabled).then(|| Obstacle::new(Withheld::Disabled, "it has `enabled: false`")))
        .or_else(|| chosen.disabled_source(entry))
        .or_else(|| chosen.obstacle(&tool.name))
        .or_else(|| is_denied.then(|| Obstacle::new(Withheld::Denied, "its approval is `deny`")));
    if let Some(unwanted) = unwanted {
        return vec![unwanted];
    }
    let mut lacks = needs.unmet("it", &policy.requires_env, &policy.requires_bin);
    lacks.extend(chosen.lacking(&tool.name, &policy.toolset).flat_map(|(_, lacks)| lacks).cloned());
    lacks
}

impl Offer {
    /// Works out the offer. Nothing is offered that one of `ceilings` does not offer, and each ceiling comes with
    /// the reason to give then.
    pub(in crate::engine) fn new(
        catalog: Arc<Catalog>,
        selection: &Selection,
        session_state: &Arc<SessionState>,
        vars: Vars,
        ceilings: &[(&Self, &str)],
    ) -> Self {
        let secret_files = catalog.config.secret_files.stamps();
        let vars = catalog.config.secret_files.added_to(vars);
        let vars = super::models::with_keys(vars, &catalog.config, session_state);
        let stamps = project_files::stamps(session_state);
        let vars = vars.masking(catalog.project_values.of(&stamps, &catalog.config));
        let vars = Arc::new(vars.sealed(&catalog.variables));
        let mut needs = Needs::new(&vars, &session_state.root);
        let chosen = selection.choose(&catalog, &mut needs);
        let mut offered = HashMap::new();
        let mut availability = Vec::new();
        let (tools, stand_ins): (Vec<_>, Vec<_>) = selection
            .entries(&catalog)
            .partition(|(_, entry)| matches!(entry.tool.meta, None | Some(MetaTool::ReadOutput)));
        let (schema_tools, stand_ins): (Vec<_>, Vec<_>) =
            stand_ins.into_iter().partition(|(_, entry)| entry.tool.meta == Some(MetaTool::ToolSchema));
        for (name, entry) in tools {
            let mut obstacles = obstacles(entry, &chosen, &mut needs);
            if obstacles.is_empty() {
                let is_assumed =
                    |mounted: &&Mounted| mounted.awaits_only_start && selection.servers.is_some();
                let mounted = entry.mounted.as_ref().filter(|mounted| !is_assumed(mounted));
                obstacles.extend(
                    mounted.and_then(|mounted| mounted.obstacle.clone()).or_else(|| entry.breakage()),
                );
            }
            if obstacles.is_empty() {
                let ceiling = ceilings.iter().find(|(ceiling, _)| !ceiling.offered.contains_key(name));
                let capped = ceiling.map(|(_, why)| Obstacle::new(Withheld::NotSelected, *why));
                let tool = Offered::new(entry, &catalog, session_state, &vars);
                // The tool's own check runs last, so that it can count on its requirements.
                match capped.or_else(|| needs::check(&tool)) {
                    Some(obstacle) => obstacles.push(obstacle),
                    None => drop(offered.insert(Arc::clone(name), Arc::new(tool))),
                }
            }
            availability.push(Availability::of(entry, obstacles));
        }

        let is_wanted = |(name, entry): &(&Name, &Arc<Entry>)| {
            entry.policy.enabled
                && entry.policy.approval != Approval::Deny
                && !selection.disabled.iter().any(|off| **off == ***name)
        };
        for (name, entry) in schema_tools.into_iter().filter(is_wanted) {
            if offered.values().any(|tool| tool.entry.is_abridged()) {
                offered
                    .insert(Arc::clone(name), Arc::new(Offered::new(entry, &catalog, session_state, &vars)));
                availability.push(Availability::of(entry, Vec::new()));
            }
        }
        let budget = selection.token_budget.or(catalog.config.tools.defaults.token_budget);
        let reserved = || stand_ins.iter().map(|(_, entry)| entry.definition().estimated_tokens()).sum();
        let candidates = || {
            selection
                .entries(&catalog)
                .map(|(_, entry)| entry)
                .filter(|entry| offered.contains_key(&entry.tool.name))
        };
        let deferred =
            match ceilings.iter().find(|(ceiling, _)| Arc::ptr_eq(&ceiling.session_state, session_state)) {
                // The model knows of the tools as they were pinned.
                Some((pinned, _)) => pinned.deferred.among(candidates()),
                None if stand_ins.iter().all(is_wanted) => {
                    Deferred::choose(candidates().collect(), budget, reserved)
                }
                None => Deferred::default(),
            };
        for (name, entry) in stand_ins.into_iter().filter(is_wanted).filter(|_| !deferred.is_empty()) {
            offered.insert(Arc::clone(name), Arc::new(Offered::new(entry, &catalog, session_state, &vars)));
            availability.push(Availability::of(entry, Vec::new()));
        }
        for tool in &mut availability {
            tool.is_deferred = deferred.contains(&tool.name);
        }
        availability.extend(catalog.left_out.iter().map(|(name, tool)| Availability {
            name: Arc::clone(name),
            toolset: Arc::clone(&tool.toolset),
            description: "".into(),
            is_deferred: false,
            obstacles: vec![Obstacle::new(
                Withheld::NotCompiled,
                format!("it is not compiled in: it needs cfg({})", tool.cfg),
            )],
        }));
        availability.sort_by(|one, other| one.name.cmp(&other.name));
        drop(chosen);
        let reads_files = |entry: &Entry| entry.is_declared || entry.mounted.is_some() || entry.is_builtin;
        let dotenv_files = offered.values().any(|tool| reads_files(&tool.entry)).then_some(stamps);
        let session_state = Arc::clone(session_state);
        Self { catalog, session_state, vars, offered, availability, deferred, dotenv_files, secret_files }
    }

    /// Whether the files whose values this offer holds or masks are as they were.
    #[inline]
    pub(in crate::engine) fn has_current_files(&self) -> bool {
        let are_secrets_current =
            self.secret_files.is_empty() || self.secret_files == self.catalog.config.secret_files.stamps();
        are_secrets_current && self.masks_project_files()
    }

    /// Whether this offer masks what the project's `.env` files hold now. Where only the host's own tools are offered, that is
    /// taken for granted, since to look would cost many times what their calls do.
    #[inline]
    fn masks_project_files(&self) -> bool {
        self.dotenv_files.as_ref().is_none_or(|read_at| {
            project_files::search(&self.session_state);
            *read_at == project_files::stamps(&self.session_state)
        })
    }

    /// The offered tools, sorted by name; with `lacking`, also those that only lack a requirement.
    pub(in crate::engine) fn entries(&self, lacking: bool) -> impl Iterator<Item = &Entry> {
        let is_shown = move |tool: &&Availability| tool.withheld().is_none_or(|why| lacking && why.is_lack());
        let shown = self.availability.iter().filter(is_shown);
        let entries = shown.filter_map(|tool| self.catalog.entries.get(&tool.name));
        entries.map(|entry| &**entry).filter(|entry| !entry.is_placeholder())
    }

    /// What a model is shown of [`entries`](Self::entries).
    pub(in crate::engine) fn definitions(&self, lacking: bool) -> Vec<Definition> {
        let shown = self.entries(lacking).filter(|entry| !self.deferred.contains(&entry.tool.name));
        let usable = shown.filter(|entry| !lacking || entry.breakage().is_none());
        usable.map(|entry| self.definition(entry)).collect()
    }

    /// What a model is shown of one tool, which depends on the others that are offered.
    pub(in crate::engine) fn definition(&self, entry: &Entry) -> Definition {
        let own = entry.definition();
        let description = match own.description.strip_suffix(ASK_FOR_REST) {
            _ if entry.tool.meta == Some(MetaTool::ToolSearch) => {
                format!("{} {}", own.description, self.deferred.summary()).into()
            }
            Some(rest) if self.serving(MetaTool::ToolSchema).is_none() => rest.into(),
            _ => return own.clone(),
        };
        Definition { description, ..own.clone() }
    }

    /// The name of the offered tool that does this for the tool layer, if one is offered.
    pub(in crate::engine) fn serving(&self, meta: MetaTool) -> Option<&str> {
        let name = &self.catalog.meta_tools.iter().find(|(known, _)| *known == meta)?.1;
        self.offered.contains_key(name).then_some(name)
    }

    /// Returns the availability of the tool `name`. While a server's tools are not known, its placeholder answers.
    pub(super) fn availability_of(&self, name: &str) -> Option<&Availability> {
        let find = |name: &str| self.availability.binary_search_by(|tool| tool.name().cmp(name)).ok();
        let index = find(name).or_else(|| find(&placeholder(server_of(&self.catalog.config, name)?)))?;
        self.availability.get(index)
    }

    /// Whether every offered tool has its state and, if `strictly`, every chosen one its requirements.
    pub(in crate::engine) fn verify(&self, strictly: bool) -> Result<(), SessionError> {
        let is_unmet = |tool: &&Availability| tool.withheld().is_some_and(Withheld::is_lack);
        let tools: Vec<_> = self.availability.iter().filter(|_| strictly).filter(is_unmet).cloned().collect();
        if !tools.is_empty() {
            return Err(SessionError::Unmet { tools });
        }
        for entry in self.entries(false) {
            if let Some(&(_, state)) =
                entry.tool.states.iter().find(|(id, _)| !self.session_state.states.contains(*id))
            {
                return Err(SessionError::MissingState { tool: entry.tool.name.to_string(), state });
            }
        }
        Ok(())
    }

    /// A tool whose calls have a verdict: one that is offered, or withheld only by `deny`.
    pub(in crate::engine) fn judged(&self, name: &str) -> Result<Offered, Error> {
        let withheld = self.availability_of(name).map(Availability::withheld);
        let has_verdict = matches!(withheld, Some(None | Some(Withheld::Denied)));
        let entry =
            self.catalog.entries.get(name).filter(|_| has_verdict).ok_or_else(|| self.refusal(name))?;
        Ok(Offered::new(entry, &self.catalog, &self.session_state, &self.vars))
    }

    /// Why `name`, which is not offered, cannot be called.
    #[cold]
    pub(in crate::engine) fn refusal(&self, name: &str) -> Error {
        if let Some(tool) = self.availability_of(name) {
            let is_denied = tool.withheld() == Some(Withheld::Denied);
            let kind = if is_denied { ErrorKind::Denied } else { ErrorKind::NotOffered };
            let reason = match tool.withheld() {
                // The difference is text that nobody has reviewed, which a model must not be shown.
                Some(Withheld::LockMismatch) => {
                    "it is not what tools.lock.json records; the `explain` command shows the difference"
                        .to_owned()
                }
                _ => tool.reason().unwrap_or_default(),
            };
            let error = Error::of(kind, format!("the tool `{}` is not offered: {reason}", excerpt(name)));
            return if tool.withheld() == Some(Withheld::ServerDown) { error.retryable() } else { error };
        }
        let names: BTreeSet<_> = self.offered.keys().map(|name| &**name).collect();
        let way_out = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "no tools are offered".to_owned(),
            None => format!("the tools are {}", list(names)),
        };
        let message = match name {
            "" => format!("the call names no tool; {way_out}"),
            _ => format!("there is no tool called `{}`; {way_out}", excerpt(name)),
        };
        Error::of(ErrorKind::UnknownTool, message)
    }
}

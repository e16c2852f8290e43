//! Opens a session.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::servers::Servers;
use super::views::{SessionInputs, Views};
use super::{OpenSession, Session};
use crate::engine::catalog::{Selection, SessionError};
use crate::engine::executor::{AnyApprover, Approvals, Approver, Audit, Executor};
use crate::engine::rack::Rack;
use crate::engine::tool::MetaTool;
use crate::engine::tool::{Asker, Event, Listener, Question, Result, SessionState, States, Vars};
use crate::sys::sync::lock;

/// Chooses the tools, the state and the variables of a [`Session`].
#[must_use = "a builder does nothing until it is opened"]
pub struct SessionBuilder {
    rack: Rack,
    parent: Option<Session>,
    pub(in crate::engine) selection: Selection,
    scope: Option<String>,
    root: Option<PathBuf>,
    pub(in crate::engine) vars: Vars,
    states: States,
    pub(in crate::engine) asker: Option<Asker>,
    pub(in crate::engine) listener: Option<Listener>,
    assume_yes: Option<bool>,
    assume_yes_outside_sandbox: Option<bool>,
    require_env: bool,
    pub(in crate::engine) is_unattended: bool,
    pub(in crate::engine) is_served: bool,
    pub(in crate::engine) approver: Option<Arc<dyn AnyApprover>>,
    audit: Option<PathBuf>,
    /// The one tool that the session is opened to call, so that no other's server is started.
    pub(in crate::engine) sole_tool: Option<String>,
    /// Whether its calls count against limits of its own, and not against those of the rack.
    pub(in crate::engine) has_own_limits: bool,
}

impl SessionBuilder {
    pub(in crate::engine) fn new(rack: Rack, parent: Option<Session>) -> Self {
        Self {
            rack,
            parent,
            selection: Selection::default(),
            scope: None,
            root: None,
            vars: Vars::default(),
            states: States::default(),
            asker: None,
            listener: None,
            assume_yes: None,
            assume_yes_outside_sandbox: None,
            require_env: false,
            is_unattended: false,
            is_served: false,
            approver: None,
            audit: None,
            sole_tool: None,
            has_own_limits: false,
        }
    }

    /// Offers the tools of these toolsets, and no others. An empty list offers none.
    pub fn toolsets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection.toolsets.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Withholds these tools, and every tool of these toolsets, whatever else offers them.
    pub fn disable(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection.disabled.extend(names.into_iter().map(Into::into));
        self
    }

    /// Says whose session this is. What it stores is kept apart from other scopes'.
    pub fn scope(mut self, scope: impl ToString) -> Self {
        self.scope = Some(scope.to_string());
        self
    }

    /// Sets the session's root folder. The default is the process's current one.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.root = Some(folder.into());
        self
    }

    /// Gives this session's tools a [`State<T>`](crate::State), in place of the rack's.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Does what [`state`](Self::state) does, but the value is made when a call first needs it.
    pub fn lazy_state<T, F>(mut self, make: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.states.insert_lazy(make);
        self
    }

    /// Sets a variable for this session alone.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set(name.into(), value.into());
        self
    }

    /// Sets a variable that is a credential, for this session alone.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set_secret(name.into(), value.into());
        self
    }

    /// Lets tools [`ask`](crate::Context::ask) the user, through `answer`.
    pub fn on_question<F>(mut self, answer: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.asker = Some(Arc::new(move |question| Box::pin(answer(question))));
        self
    }

    /// Hears of each step of each call, on the task or thread that makes it, so it must be quick.
    pub fn on_event(mut self, listen: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listen));
        self
    }

    /// Sets who is asked about a call that needs approval. With nobody, such a call is denied.
    pub fn approver(mut self, approver: impl Approver) -> Self {
        self.approver = Some(Arc::new(approver));
        self
    }

    /// Appends a JSON line to this file when a call starts and when it ends. A call whose first
    /// line cannot be written does not run.
    pub fn audit(mut self, file: impl Into<PathBuf>) -> Self {
        self.audit = Some(file.into());
        self
    }

    /// Shows about this many tokens of definitions at most, and defers the tools past that.
    pub fn token_budget(mut self, tokens: usize) -> Self {
        self.selection.token_budget = Some(tokens);
        self
    }

    /// Sets whether every *ask* is answered with yes, but for leaving the sandbox. A *deny* stays a deny.
    /// A child session can only turn this off, and is then asked about leaving the sandbox too.
    pub fn assume_yes(mut self, yes: bool) -> Self {
        self.assume_yes = Some(yes);
        self
    }

    /// Sets whether a command may leave the sandbox with nobody asked, which gives a model all the rights
    /// of the user. One that needs approval for another reason too also needs
    /// [`assume_yes`](Self::assume_yes). A child session can only turn this off.
    pub fn assume_yes_outside_sandbox(mut self, yes: bool) -> Self {
        self.assume_yes_outside_sandbox = Some(yes);
        self
    }

    /// Sets whether a chosen tool that lacks a variable or a program, or fails its own check, is an
    /// error, rather than withheld.
    pub fn require_env(mut self, require: bool) -> Self {
        self.require_env = require;
        self
    }

    /// Checks each tool's requirements, starts the mounted servers that are needed, and opens the
    /// session. A server that fails is withheld, and is no error.
    ///
    /// # Errors
    /// If a toolset or a disabled name is unknown, an offered tool's state is missing, the root is
    /// not a folder, or a child would not be narrower than its parent.
    pub async fn open(self) -> Result<Session, SessionError> {
        let rack = &self.rack.0;
        let parent = self.parent.as_ref().map(|parent| &*parent.inner);
        let above = parent.map(|parent| &*parent.session_state);
        let root = root(self.root, above)?;
        if let (Some(above), Some(scope)) = (above, &self.scope)
            && above.scope.as_ref() != Some(scope)
        {
            return Err(SessionError::WiderThanParent { what: "scope" });
        }

        let scope = self.scope.or_else(|| above?.scope.clone());
        if let Some(scope) = scope.as_ref().filter(|scope| !crate::engine::store::scope::fits(scope)) {
            return Err(SessionError::LongScope { bytes: scope.len() });
        }
        let same_root = above.filter(|above| above.root == root);
        let session_state = Arc::new(SessionState {
            states: self.states.over(above.map_or(&rack.states, |above| &above.states)),
            archive: Some(rack.outputs.of_scope(scope.as_deref())),
            scope,
            moved_to: same_root.and_then(|above| lock(&above.moved_to).clone()).into(),
            root,
            data_dir: rack.data_dir.clone(),
            is_served: self.is_served || above.is_some_and(|above| above.is_served),
            audit_file: (self.audit.as_deref().and_then(|file| std::path::absolute(file).ok()))
                .or_else(|| above?.audit_file.clone()),
            asker: self.asker.or_else(|| above?.asker().cloned()).filter(|_| !self.is_unattended),
            listener: self.listener.or_else(|| above?.listener.clone()),
            ..SessionState::default()
        });
        let under = self.parent.as_ref().and_then(|parent| parent.under.clone());
        if let Some(above) = above {
            above.adopt(&session_state);
        }

        // A child is asked about, and audited, as its parent is.
        let (mut approvals, audit, finishing) = match parent.map(|parent| &parent.executor) {
            Some(_) if self.approver.is_some() || self.audit.is_some() => {
                return Err(SessionError::WiderThanParent { what: "approver and audit log" });
            }
            Some(above) => {
                let mut approvals = above.approvals.clone();
                approvals.assumed.inside_sandbox &= self.assume_yes != Some(false);
                approvals.assumed.leaving_sandbox &=
                    self.assume_yes_outside_sandbox.or(self.assume_yes) != Some(false);
                (approvals, above.audit.clone(), above.finishing.clone())
            }
            None => {
                let mut approvals = Approvals::new(self.approver, rack.data_dir.clone());
                approvals.assumed.inside_sandbox = self.assume_yes == Some(true);
                approvals.assumed.leaving_sandbox = self.assume_yes_outside_sandbox == Some(true);
                (approvals, self.audit.map(Audit::new), Default::default())
            }
        };
        if self.is_unattended {
            let assumed = if parent.is_none() { approvals.assumed } else { Default::default() };
            approvals = Approvals::new(None, rack.data_dir.clone());
            approvals.assumed = assumed;
        }
        let shared = if self.has_own_limits { Arc::default() } else { Arc::clone(&rack.shared) };
        let Self { rack, parent, mut selection, vars, require_env, sole_tool, .. } = self;
        let catalog = &rack.loaded().catalog;
        let is_generated =
            |name: &&String| catalog.tool(name).is_some_and(|entry| entry.tool.as_generated().is_some());
        // Such a tool looks at no other, and to offer its thousands of peers would take far longer than its call.
        if let Some(name) = sole_tool.as_ref().filter(is_generated).filter(|_| !require_env) {
            let reader = catalog.meta_tools.iter().filter(|(meta, _)| *meta == MetaTool::ReadOutput);
            selection.focus = Some(reader.map(|(_, name)| name.to_string()).chain([name.clone()]).collect());
        }
        let views = Views::open(SessionInputs {
            rack,
            parent,
            selection,
            vars: vars.into(),
            require_env,
            session_state: Arc::clone(&session_state),
            servers: Servers::new(sole_tool),
        })
        .await?;
        let executor = Executor::new(shared, &views.first.offer, approvals, audit, finishing);
        let inner = Arc::new_cyclic(|host: &Weak<OpenSession>| {
            session_state.host.get_or_init(|| Weak::clone(host));
            OpenSession { views, session_state, executor, briefing: Default::default() }
        });
        Ok(Session { inner, under })
    }
}

/// Returns the root with its links followed. A child's root is its parent's, or a folder inside that.
fn root(given: Option<PathBuf>, parent: Option<&SessionState>) -> Result<PathBuf, SessionError> {
    let path =
        parent.map_or_else(|| ".".into(), |parent| parent.root.clone()).join(given.unwrap_or_default());
    let folder = path.canonicalize().and_then(|root| match root.is_dir() {
        true => Ok(root),
        false => Err(std::io::ErrorKind::NotADirectory.into()),
    });
    match folder {
        Ok(root) if parent.is_some_and(|parent| !root.starts_with(&parent.root)) => {
            Err(SessionError::WiderThanParent { what: "root" })
        }
        folder => folder.map_err(|source| SessionError::Root { path, source }),
    }
}

impl std::fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SessionBuilder").field("selection", &self.selection).finish_non_exhaustive()
    }
}

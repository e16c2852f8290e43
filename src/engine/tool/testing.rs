//! Contexts outside a session, for unit tests of tools.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{Binding, Context, SessionState, Vars};

impl Context {
    /// A context for calling a tool's function from a unit test. It has no variables, no state and
    /// no other tools, and its root is the process's current folder.
    ///
    /// ```
    /// use toolrack::Context;
    ///
    /// let ctx = Context::test().with_var("UNITS", "metric").with_root("/srv/app");
    /// assert_eq!(ctx.var("UNITS"), Some("metric"));
    /// assert_eq!(ctx.resolve("notes.md"), std::path::Path::new("/srv/app/notes.md"));
    /// ```
    pub fn test() -> Self {
        let session_state =
            SessionState { root: std::env::current_dir().unwrap_or_default(), ..Default::default() };
        Self::new(Arc::new(Binding::bare(Arc::new(session_state), Arc::default(), "test")), "")
    }

    /// A copy that is detached from any session, and has this variable.
    #[must_use]
    pub fn with_var(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let mut vars = Vars::default();
        vars.set(name.into(), value.into());
        self.detached(|_, binding| binding.vars = Arc::new(vars.over(Arc::clone(&binding.vars))))
    }

    /// A copy that is detached from any session, and has this scope.
    ///
    /// ```
    /// let ctx = toolrack::Context::test().with_scope("acme").with_var("UNITS", "metric");
    /// assert_eq!(ctx.scope(), Some("acme"));
    /// ```
    #[must_use]
    pub fn with_scope(self, scope: impl ToString) -> Self {
        self.detached(|session_state, _| session_state.scope = Some(scope.to_string()))
    }

    /// A copy that is detached from any session, and has this root.
    #[must_use]
    pub fn with_root(self, root: impl Into<PathBuf>) -> Self {
        self.detached(|session_state, _| session_state.root = root.into())
    }

    /// A copy that is detached from any session, and has this state.
    #[must_use]
    pub fn with_state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.detached(|session_state, _| session_state.states.insert(value))
    }

    /// A copy that is detached from any session, and has these settings.
    #[must_use]
    pub fn with_settings(self, settings: Value) -> Self {
        self.detached(|_, binding| binding.settings = Some(Arc::new(settings)))
    }

    /// A copy that is detached from any session, and has this limit on output.
    #[must_use]
    pub fn with_max_output(self, bytes: usize) -> Self {
        self.detached(|_, binding| binding.max_output = bytes)
    }

    /// A copy that is detached from any session, and whose user always gives this answer.
    #[must_use]
    pub fn with_answer(self, answer: impl Into<String>) -> Self {
        let answer = answer.into();
        self.detached(|session_state, _| {
            session_state.asker = Some(Arc::new(move |_| Box::pin(std::future::ready(Ok(answer.clone())))));
        })
    }

    fn detached(self, change: impl FnOnce(&mut SessionState, &mut Binding)) -> Self {
        let old = self.binding();
        let mut session_state = SessionState {
            states: old.session_state.states.clone(),
            scope: old.session_state.scope.clone(),
            root: old.session_state.root.clone(),
            asker: old.session_state.asker.clone(),
            ..Default::default()
        };
        let mut binding = Binding { required: Arc::default(), ..old.clone() };
        change(&mut session_state, &mut binding);
        binding.session_state = Arc::new(session_state);
        Self::new(Arc::new(binding), self.call_id())
    }
}

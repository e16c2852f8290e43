//! What a running tool knows of its call and its session.

use std::any::TypeId;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::sink::Sink;
use super::{
    Environment, Error, ErrorKind, Host, Outcome, Progress, Question, Ran, Result, Settings, State, Vars,
    Writer, lock,
};

/// How many bytes of a result the model gets, unless the tool or the configuration says otherwise.
pub(crate) const DEFAULT_MAX_OUTPUT: usize = 50_000;

/// One tool in one session. It is made once, so that a call only has to count a reference.
pub(crate) struct Binding {
    pub(crate) environment: Arc<Environment>,
    /// Here rather than in the environment, since a reload can change them.
    pub(crate) vars: Arc<Vars>,
    pub(crate) tool: Arc<str>,
    pub(crate) settings: Option<Arc<Value>>,
    pub(crate) max_output: usize,
}

/// A tool's view of its call and its session. A parameter of type `&Context` receives it, and is
/// hidden from the model.
///
/// Clones belong to the same call, so one can be moved into a task.
pub struct Context {
    binding: Arc<Binding>,
    id: Option<Arc<str>>,
    /// How many calls this one is nested in.
    pub(crate) depth: u8,
    /// Made on first use, as most calls neither stream nor wait.
    live: OnceLock<Live>,
}

#[derive(Clone)]
struct Live {
    cancel: CancellationToken,
    sink: Arc<Mutex<Sink>>,
}

impl Context {
    #[inline]
    pub(crate) fn new(binding: Arc<Binding>, id: &str) -> Self {
        Self { binding, id: (!id.is_empty()).then(|| id.into()), depth: 0, live: OnceLock::new() }
    }

    /// Makes this call an inner one of `parent`, which then cancels it too.
    pub(crate) fn under(mut self, parent: &Self) -> Self {
        self.depth = parent.depth + 1;
        self.live = OnceLock::from(self.live_under(&parent.live().cancel));
        self
    }

    fn live_under(&self, parent: &CancellationToken) -> Live {
        Live { cancel: parent.child_token(), sink: Arc::new(Mutex::new(Sink::new(self.max_output()))) }
    }

    fn live(&self) -> &Live {
        self.live.get_or_init(|| self.live_under(&self.environment().closed))
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.binding.environment
    }

    pub(crate) fn vars(&self) -> &Vars {
        &self.binding.vars
    }

    /// The provider's id for this call; empty if it gave none.
    pub fn call_id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// The name that the tool was called by.
    pub fn tool_name(&self) -> &str {
        &self.binding.tool
    }

    /// Whose session this is, if the host said.
    pub fn scope(&self) -> Option<&str> {
        self.environment().scope.as_deref()
    }

    /// A variable or secret of the session, the rack or the process, in that order. A blank one
    /// counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars().get(name)
    }

    /// The application's value of type `T`, for a function that cannot take a [`State`].
    ///
    /// # Errors
    /// If none was given, or it is given lazily and no call has needed it yet.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        self.environment().states.get()
    }

    /// The tool's `settings:`, for a function that cannot take a [`Settings`].
    ///
    /// # Errors
    /// If they do not fit `T`. No settings are read as an empty mapping.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<Settings<T>> {
        let empty = Value::Object(serde_json::Map::new());
        match serde_path_to_error::deserialize(self.binding.settings.as_deref().unwrap_or(&empty)) {
            Ok(settings) => Ok(Settings::new(settings)),
            Err(cause) => Err(Error::new(format!("its `settings:` do not fit: {cause}"))),
        }
    }

    /// The tool's own `T` for this session, made on first use. No other tool or session sees it.
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let key = (Arc::clone(&self.binding.tool), TypeId::of::<T>());
        let mut locals = lock(&self.environment().locals);
        let value = locals.entry(key).or_insert_with(|| Arc::new(T::default()));
        // The key holds the type, so the fallback is never taken.
        Arc::clone(value).downcast().unwrap_or_default()
    }

    /// The session's fixed root folder.
    pub fn root(&self) -> &Path {
        &self.environment().root
    }

    /// The folder that relative paths start from. It is the root until a tool moves it.
    pub fn current_dir(&self) -> PathBuf {
        lock(&self.environment().moved_to).clone().unwrap_or_else(|| self.root().to_owned())
    }

    /// Moves the session's current folder. The process's own stays where it is.
    pub fn set_current_dir(&self, folder: impl AsRef<Path>) {
        let folder = self.resolve(folder);
        *lock(&self.environment().moved_to) = Some(folder);
    }

    /// `path` made absolute: from the current folder, or from `HOME` if it starts with `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        match (path.strip_prefix("~"), self.var("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.current_dir().join(path),
        }
    }

    /// How many bytes of the result the model gets. Past that, the middle is left out.
    pub fn max_output(&self) -> usize {
        self.binding.max_output
    }

    /// A writer into the result, for output that should survive a failure or is too big to hold.
    pub fn output(&self) -> Writer {
        Writer(Arc::clone(&self.live().sink))
    }

    /// Takes what the tool has streamed, if anything.
    #[inline]
    pub(crate) fn take_streamed(&self) -> Option<Sink> {
        let mut sink = lock(&self.live.get()?.sink);
        (!sink.is_empty()).then(|| std::mem::replace(&mut *sink, Sink::new(0)))
    }

    /// Tells the host how far the call has got. The model does not see it.
    pub fn progress(&self, progress: impl Into<Progress>) {
        if let Some(listener) = &self.environment().listener {
            listener(self.call_id(), self.tool_name(), &progress.into());
        }
    }

    /// Whether the result is no longer wanted. A plain `fn` should look now and then, since
    /// nothing else can stop it.
    pub fn is_cancelled(&self) -> bool {
        self.live().cancel.is_cancelled()
    }

    /// Waits until the result is no longer wanted.
    pub async fn cancelled(&self) {
        self.live().cancel.cancelled().await;
    }

    /// Cancels this call and the calls that it has made.
    pub fn cancel(&self) {
        self.live().cancel.cancel();
    }

    /// Whether there is a user to [`ask`](Self::ask).
    pub fn can_ask(&self) -> bool {
        self.environment().asker.is_some()
    }

    /// Asks the user, and waits for the answer.
    ///
    /// # Errors
    /// If the session has nobody to ask, or no answer came.
    pub async fn ask(&self, question: impl Into<Question>) -> Result<String> {
        match &self.environment().asker {
            Some(asker) => asker(question.into()).await,
            None => Err(Error::new("there is no user to ask in this session")),
        }
    }

    /// Calls another tool of the session, under the same rules as a model's call.
    pub async fn call(&self, name: &str, arguments: &str) -> Outcome {
        match self.host() {
            Some(host) => host.call_inner(self, name, arguments).await,
            None => {
                let error =
                    Error::of(ErrorKind::NotOffered, "there is no open session to call other tools in");
                Outcome::failed(name.into(), Ran::No, error)
            }
        }
    }

    pub(crate) fn host(&self) -> Option<Arc<dyn Host>> {
        self.environment().host.get()?.upgrade()
    }
}

/// Contexts outside a session.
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
        let environment =
            Environment { root: std::env::current_dir().unwrap_or_default(), ..Default::default() };
        let (environment, max_output) = (Arc::new(environment), DEFAULT_MAX_OUTPUT);
        Self::new(
            Arc::new(Binding {
                environment,
                vars: Arc::default(),
                tool: "test".into(),
                settings: None,
                max_output,
            }),
            "",
        )
    }

    /// A copy that is detached from any session, and has this variable.
    #[must_use]
    pub fn with_var(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let mut vars = Vars::default();
        vars.set(name.into(), value.into());
        self.detached(|_, binding| binding.vars = Arc::new(vars.over(Arc::clone(&binding.vars))))
    }

    /// A copy that is detached from any session, and has this root.
    #[must_use]
    pub fn with_root(self, root: impl Into<PathBuf>) -> Self {
        self.detached(|environment, _| environment.root = root.into())
    }

    /// A copy that is detached from any session, and has this state.
    #[must_use]
    pub fn with_state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.detached(|environment, _| environment.states.insert(value))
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
        self.detached(|environment, _| {
            environment.asker = Some(Arc::new(move |_| Box::pin(std::future::ready(Ok(answer.clone())))));
        })
    }

    fn detached(self, change: impl FnOnce(&mut Environment, &mut Binding)) -> Self {
        let old = &*self.binding;
        let mut environment = Environment {
            states: old.environment.states.clone(),
            scope: old.environment.scope.clone(),
            root: old.environment.root.clone(),
            asker: old.environment.asker.clone(),
            ..Default::default()
        };
        let (tool, settings) = (Arc::clone(&old.tool), old.settings.clone());
        let mut binding = Binding {
            environment: Arc::default(),
            vars: Arc::clone(&old.vars),
            tool,
            settings,
            max_output: old.max_output,
        };
        change(&mut environment, &mut binding);
        binding.environment = Arc::new(environment);
        Self::new(Arc::new(binding), self.call_id())
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        let live = OnceLock::from(self.live().clone());
        Self { binding: Arc::clone(&self.binding), id: self.id.clone(), depth: self.depth, live }
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("tool", &self.tool_name())
            .field("id", &self.call_id())
            .finish_non_exhaustive()
    }
}

//! What a running tool knows of its call and its session.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    AccessPolicy, Approval, CallState, Error, ErrorKind, Event, EventKind, Outcome, Progress, Question, Ran,
    Result, SessionState, Settings, ShapedCall, State, Status, Vars, Verdict, Writer,
};
use crate::engine::catalog::{Catalog, Offer};
use crate::engine::executor::Scheduler;
use crate::engine::session::OpenSession;
use crate::sys::sync::lock;

/// How many bytes of a result the model gets, unless the tool or the configuration says otherwise.
pub(in crate::engine) const DEFAULT_MAX_OUTPUT: usize = 50_000;

/// How long a call may run, unless the tool or the configuration says otherwise.
pub(in crate::engine) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

/// One tool in one session. It is made once, so that a call only has to count a reference.
#[derive(Clone)]
pub(in crate::engine) struct Binding {
    pub(in crate::engine) session_state: Arc<SessionState>,
    /// The variables are here rather than in the session's state, since a reload can change them.
    pub(in crate::engine) vars: Arc<Vars>,
    /// The variables that the tool requires: the only credentials that its programs get.
    pub(in crate::engine) required: Arc<[String]>,
    /// The name that the tool is called by.
    pub(in crate::engine) tool: Arc<str>,
    /// The name of the tool whose handler runs, which for a view is another.
    pub(in crate::engine) handler: Arc<str>,
    pub(in crate::engine) settings: Option<Arc<Value>>,
    /// The other tools and the configuration. There is none outside a session.
    pub(in crate::engine) catalog: Option<Arc<Catalog>>,
    pub(in crate::engine) max_output: usize,
    pub(in crate::engine) timeout: Duration,
    pub(in crate::engine) access: Arc<AccessPolicy>,
    pub(in crate::engine) is_dry_run: bool,
}

impl Binding {
    /// Makes a binding with no tool behind it, as for a name that no offered tool has.
    pub(in crate::engine) fn bare(session_state: Arc<SessionState>, vars: Arc<Vars>, tool: &str) -> Self {
        Self {
            session_state,
            vars,
            required: Arc::default(),
            tool: tool.into(),
            handler: tool.into(),
            settings: None,
            catalog: None,
            max_output: DEFAULT_MAX_OUTPUT,
            timeout: DEFAULT_TIMEOUT,
            access: Arc::default(),
            is_dry_run: false,
        }
    }
}

/// A tool's view of its call and its session. A parameter of type `&Context` receives it, and is
/// hidden from the model.
///
/// Clones belong to the same call, so one can be moved into a task.
pub struct Context {
    binding: Arc<Binding>,
    id: Option<Arc<str>>,
    /// The number that tells this call's events from all others'. It is zero if nobody listens.
    pub(in crate::engine) serial: u64,
    /// This is made on first use, as most calls neither stream nor wait.
    call_state: OnceLock<Arc<CallState>>,
}

impl Context {
    #[inline]
    pub(in crate::engine) fn new(binding: Arc<Binding>, id: &str) -> Self {
        Self { binding, id: (!id.is_empty()).then(|| id.into()), serial: 0, call_state: OnceLock::new() }
    }

    /// Makes this call an inner one of `parent`, which then cancels it too.
    pub(in crate::engine) fn under(self, parent: &Self) -> Self {
        let cancel = parent.call_state().cancel.child_token();
        let call_state = CallState::new(&self, cancel, Some(Arc::clone(parent.call_state())));
        Self { call_state: OnceLock::from(call_state), ..self }
    }

    /// Gives a copy of this call whose inner calls `order` schedules, and which can be cancelled without the
    /// original.
    pub(in crate::engine) fn branch(&self, order: Arc<Scheduler>) -> Self {
        let branch = self.clone().under(self);
        branch.call_state().inner.get_or_init(|| order);
        branch
    }

    /// Lets `cancel`, a child of the session's token, be this call's own.
    pub(in crate::engine) fn cancelled_by(self, cancel: &CancellationToken) -> Self {
        Self { call_state: OnceLock::from(CallState::new(&self, cancel.clone(), None)), ..self }
    }

    /// Gives a copy of this call that is out of reach of its session's or its parent's cancellation.
    pub(in crate::engine) fn shielded(&self) -> Self {
        let call_state = CallState::new(self, CancellationToken::new(), self.call_state().parent.clone());
        lock(&call_state.assessed).clone_from(&lock(&self.call_state().assessed));
        Self { call_state: OnceLock::from(call_state), ..self.clone() }
    }

    pub(in crate::engine) fn call_state(&self) -> &Arc<CallState> {
        self.call_state
            .get_or_init(|| CallState::new(self, self.session_state().cancellation().child_token(), None))
    }

    /// The call's state, unless nothing has needed it yet.
    #[inline]
    pub(in crate::engine) fn call_state_if_made(&self) -> Option<&Arc<CallState>> {
        self.call_state.get()
    }

    /// What the call keeps aside, if its tool has a `result` and its handler has started.
    #[inline]
    pub(in crate::engine) fn shaped(&self) -> Option<&ShapedCall> {
        self.call_state.get()?.shaped.get().map(|call| &**call)
    }

    pub(in crate::engine) fn binding(&self) -> &Binding {
        &self.binding
    }

    /// Tells the session's listener of this call.
    #[inline]
    pub(in crate::engine) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        let parent = || self.call_state.get()?.parent.as_ref().map(|parent| parent.serial);
        self.session_state().emit(
            || Event::new(self.serial, parent(), self.call_id(), &self.binding.tool, kind()),
            self.vars(),
        );
    }

    pub(in crate::engine) fn session_state(&self) -> &SessionState {
        &self.binding.session_state
    }

    /// The provider's id for this call; empty if it gave none.
    pub fn call_id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// The name that the tool was called by. In a call of a view, it is the name of the view's source.
    pub fn tool_name(&self) -> &str {
        &self.binding.handler
    }

    /// Whether the call is only [previewed](crate::Session::preview). A hook that counts or records calls can
    /// pass over such a one.
    pub fn is_dry_run(&self) -> bool {
        self.binding.is_dry_run
    }

    /// Whose session this is, if the host said.
    pub fn scope(&self) -> Option<&str> {
        self.session_state().scope.as_deref()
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
        self.session_state().states.get()
    }

    /// The tool's `settings:`, for a closure or a function such as its `check`. A `#[tool]` has none
    /// unless it takes a [`Settings`] too.
    ///
    /// # Errors
    /// If they do not fit `T`. No settings are read as an empty mapping.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<Settings<T>> {
        read_settings(self.binding.settings.as_deref())
    }

    /// The tool's own `T` for this session, made on first use. No other tool or session sees it.
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.session_state().locals.of(Arc::clone(&self.binding.handler))
    }

    /// The session's `T`, made on first use. All its tools share it, and the host has it from
    /// [`Session::shared`](crate::Session::shared).
    pub fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.session_state().locals.shared()
    }

    /// Declares `state` worth keeping, in place of what the tool kept before. It is then part of
    /// [`Session::export_state`](crate::Session::export_state), and so outlives a resumed conversation.
    ///
    /// # Errors
    /// If it cannot be written as JSON.
    pub fn keep<T: Serialize + ?Sized>(&self, state: &T) -> Result<()> {
        let state = serde_json::to_value(state).map_err(Error::internal)?;
        lock(&self.session_state().kept).insert(self.tool_name().to_owned(), state);
        Ok(())
    }

    /// What the tool last gave to [`keep`](Self::keep), here or in a session whose state was restored.
    ///
    /// # Errors
    /// If that does not fit `T`, as when an earlier version of the tool kept it.
    pub fn kept<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let read = lock(&self.session_state().kept).get(self.tool_name()).map(T::deserialize).transpose();
        read.map_err(|cause| Error::new(format!("the state that this tool kept cannot be read: {cause}")))
    }

    /// Closes the gap between a tool's `assess` and its work. The handler judges once more what it
    /// is about to touch, and this fails unless that needs no approval or is what was approved.
    ///
    /// # Errors
    /// If something that the verdict rests on, such as a link, has changed since.
    pub fn ensure_approved(&self, verdict: &Verdict) -> Result<()> {
        if verdict.approval() == Approval::Allow
            || lock(&self.call_state().assessed).as_ref() == Some(verdict)
        {
            return Ok(());
        }
        let reason = verdict.reason();
        Err(Error::new(format!("nothing was done, since this is not what was approved: {reason}"))
            .retryable())
    }

    /// The session's fixed root folder.
    pub fn root(&self) -> &Path {
        &self.session_state().root
    }

    /// The folder that relative paths start from. It is the root until a tool moves it.
    pub fn current_dir(&self) -> PathBuf {
        self.session_state().current_dir()
    }

    /// Moves the session's current folder. The process's own stays where it is.
    pub fn set_current_dir(&self, folder: impl AsRef<Path>) {
        let folder = self.resolve(folder);
        *lock(&self.session_state().moved_to) = Some(folder);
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
        Writer(Arc::clone(self.shaped().map_or(&self.call_state().sink, |call| &call.streamed)))
    }

    /// Tells the host how far the call has got. The model does not see it. Of a tool that has a `result` in YAML,
    /// only the figures are passed on.
    pub fn progress(&self, progress: impl Into<Progress>) {
        self.emit(|| {
            let mut progress = progress.into();
            if self.shaped().is_some() {
                progress.message.clear();
            }
            EventKind::Progress(progress)
        });
    }

    /// Tells the host of something that went wrong beside the call. The model does not see it. Where the tool's
    /// `result` in YAML omits something, the text is withheld as that of an error is.
    pub fn warn(&self, message: impl Into<String>) {
        let is_hidden = self.shaped().is_some_and(|call| call.hides_warnings);
        self.tell_operator(if is_hidden { self.quotable(message.into()) } else { message.into() });
    }

    /// Warns in the engine's own words, which quote no result.
    pub(in crate::engine) fn tell_operator(&self, mut message: String) {
        self.vars().mask(&mut message);
        tracing::warn!("{message}");
        self.emit(|| EventKind::Warning { message });
    }

    /// Whether the result is no longer wanted. A plain `fn` should look now and then, since
    /// nothing else can stop it.
    pub fn is_cancelled(&self) -> bool {
        self.call_state().notice(self.call_state().cancel.is_cancelled())
    }

    /// Waits until the result is no longer wanted.
    pub async fn cancelled(&self) {
        self.call_state().cancel.cancelled().await;
        self.call_state().notice(true);
    }

    /// Whether there is a user to [`ask`](Self::ask).
    pub fn can_ask(&self) -> bool {
        self.session_state().asker().is_some()
    }

    /// Asks the user, and waits for the answer. That time does not count towards the timeout.
    ///
    /// # Errors
    /// If the session has nobody to ask, or no answer came.
    pub async fn ask(&self, question: impl Into<Question>) -> Result<String> {
        let mut question = question.into();
        question.call_id = self.call_id().to_owned();
        match self.session_state().asker() {
            Some(asker) => self.call_state().off_the_clock(asker(question)).await,
            None => Err(Error::new("there is no user to ask in this session")),
        }
    }

    /// Calls another tool of the session, under the same rules as a model's call. In a pack that has a
    /// prefix, a name means the pack's own tool if it has one.
    pub async fn call(&self, name: &str, arguments: &str) -> Outcome {
        match self.host() {
            Some(host) => {
                let name = self.name_in_pack(name).unwrap_or(name);
                let outcome = host.call_inner(self, name, arguments).await;
                self.call_state().notice(outcome.status() == Status::Cancelled);
                outcome
            }
            None => {
                let error =
                    Error::of(ErrorKind::NotOffered, "there is no open session to call other tools in");
                Outcome::failed(name.into(), Ran::No, error)
            }
        }
    }

    /// The full name of the tool that this tool's pack calls `name`, if the pack has a prefix and such a tool. A
    /// program that a model wrote uses the names that the model was shown.
    fn name_in_pack(&self, name: &str) -> Option<&str> {
        let entries = &self.binding.catalog.as_ref()?.entries;
        let prefix = &entries.get(self.tool_name())?.tool.prefix;
        if prefix.is_empty() || self.call_state().is_program.load(std::sync::atomic::Ordering::Relaxed) {
            return None;
        }
        let sibling = &entries.get(&*format!("{prefix}{name}"))?.tool;
        (sibling.prefix == *prefix).then_some(&sibling.name)
    }

    /// What the session is offered now, unless it has closed.
    pub(in crate::engine) fn offer(&self) -> Option<Arc<Offer>> {
        self.host().map(|session| session.views.offer_in_call())
    }

    pub(in crate::engine) fn host(&self) -> Option<Arc<OpenSession>> {
        self.session_state().host.get()?.upgrade()
    }
}

pub(in crate::engine) fn read_settings<T: DeserializeOwned>(settings: Option<&Value>) -> Result<Settings<T>> {
    let empty = Value::Object(serde_json::Map::new());
    match serde_path_to_error::deserialize(settings.unwrap_or(&empty)) {
        Ok(settings) => Ok(Settings::new(settings)),
        Err(cause) => Err(Error::new(format!("its `settings:` do not fit: {cause}"))),
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        let call_state = OnceLock::from(Arc::clone(self.call_state()));
        Self { binding: Arc::clone(&self.binding), id: self.id.clone(), serial: self.serial, call_state }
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

//! Starts an agent, on a new conversation or a stored one.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::conversations::Setup;
use super::history::{self, History};
use super::report::Listener;
use super::runner::Limits;
use super::{Agent, AgentError, Conversations, Model, Step, Usage, meter};
use crate::Session;
use crate::engine::ext::secrets::TextKind;
use crate::model::{Client, raw};
use crate::sys::sync::lock;

const DEFAULT_MAX_TURNS: u32 = 100;

/// Chooses the model, the limits and the conversation of an [`Agent`].
#[must_use = "a builder does nothing until it is started"]
pub struct AgentBuilder {
    session: Session,
    model: Option<Model>,
    instructions: Option<String>,
    history: Vec<Value>,
    limits: Limits,
    listener: Listener,
    storage: Storage,
}

enum Storage {
    None,
    New { source: String },
    // With no id, the latest conversation is resumed.
    Resume(Option<String>),
}

/// The id of the stored conversation that a session is in.
#[derive(Default)]
struct Current(Mutex<Option<String>>);

/// Gives the id of the stored conversation that `session` is in, if any.
pub(crate) fn current_conversation(session: &Session) -> Option<String> {
    lock(&session.shared::<Current>().0).clone()
}

impl Agent {
    /// Starts an agent on `session`. The model is the configuration's, under any [`Model`] that the rack or the
    /// session has as state.
    pub fn builder(session: &Session) -> AgentBuilder {
        AgentBuilder {
            session: session.clone(),
            model: None,
            instructions: None,
            history: Vec::new(),
            limits: Limits { turns: DEFAULT_MAX_TURNS, tokens: None },
            listener: Arc::new(|_| {}),
            storage: Storage::None,
        }
    }
}

impl AgentBuilder {
    /// Lays `model` over the session's, for this agent alone. To set it for the session's tools too,
    /// give it as state instead. Either way, its key is masked in the session's results.
    pub fn model(mut self, model: Model) -> Self {
        self.model = Some(model);
        self
    }

    /// Sets the system prompt, in place of the default one or that of a resumed conversation. The
    /// session's [briefing](Session::briefing) follows it.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions = Some(text.into());
        self
    }

    /// Puts `messages`, in the provider's own JSON, before the first prompt of a new conversation,
    /// as worked examples are. A summary leaves them out.
    pub fn history(mut self, messages: Vec<Value>) -> Self {
        self.history = messages;
        self
    }

    /// Limits the model's replies to one prompt. The default is 100.
    pub fn max_turns(mut self, turns: u32) -> Self {
        self.limits.turns = turns;
        self
    }

    /// Limits the tokens that are read and written for one prompt. No turn begins once they are
    /// spent, so the last one can go past the limit.
    pub fn max_total_tokens(mut self, tokens: u64) -> Self {
        self.limits.tokens = Some(tokens);
        self
    }

    /// Hears of each step, on the task that makes it, so it must be quick.
    pub fn on_step(mut self, listen: impl Fn(Step<'_>) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listen);
        self
    }

    /// Stores the conversation as it goes, in the rack's data folder and the session's scope.
    pub fn stored(self) -> Self {
        self.stored_from("agent")
    }

    /// Stores the conversation, and records `source` as what started it.
    pub(crate) fn stored_from(mut self, source: &str) -> Self {
        self.storage = Storage::New { source: source.into() };
        self
    }

    /// Goes on with the stored conversation whose id is, or starts with, `id`. The session takes up
    /// the state that was kept with it.
    pub fn resume(mut self, id: impl Into<String>) -> Self {
        self.storage = Storage::Resume(Some(id.into()));
        self
    }

    /// Like [`resume`](Self::resume), for the latest conversation under the session's root.
    pub fn resume_latest(mut self) -> Self {
        self.storage = Storage::Resume(None);
        self
    }

    /// Starts the agent. It sends nothing until it is given a prompt.
    ///
    /// # Errors
    /// If no model is set, or the conversation cannot be stored or resumed.
    pub async fn start(self) -> Result<Agent, AgentError> {
        let Self { session, model, instructions, history: examples, limits, listener, storage } = self;
        let client = Client::new(&session.context(), model.as_ref())?;
        for (name, key) in model.iter().flat_map(Model::credentials) {
            session.keep_secret(&format!("model.{name}"), key);
        }
        let with_briefing = |mut own: String| {
            session.vars().mask(&mut own);
            [own, session.briefing()].join("\n\n").trim().to_owned()
        };
        let instructions = instructions.map(with_briefing);
        let store = || {
            let data_dir = session.data_dir().ok_or(AgentError::NoDataFolder)?;
            Ok::<_, AgentError>(Conversations::open(data_dir, session.scope())?)
        };
        let (history, earlier) = match &storage {
            Storage::Resume(id) => resumed(store()?, id.clone(), &session, &*listener)?,
            Storage::None | Storage::New { .. } => {
                let default = || with_briefing(default_instructions(&session));
                let setup = Setup::new(&client, instructions.clone().unwrap_or_else(default), String::new());
                let log = match &storage {
                    Storage::New { source } => Some(store()?.begin(source, session.root(), setup.clone())?),
                    _ => None,
                };
                (History::new(&session, setup, log), Usage::default())
            }
        };
        *lock(&session.shared::<Current>().0) = history.log.as_ref().map(|log| log.id().to_owned());
        let vars = session.vars();
        let masked = |example| history::masked(raw(example), &vars, TextKind::Json);
        if let Some(log) = &history.log {
            session.set_owner_of_outputs(Some(log.id().to_owned()));
        }
        Ok(Agent {
            system: instructions.unwrap_or_else(|| history.setup.system.clone()),
            examples: examples.iter().filter(|_| history.messages.is_empty()).map(masked).collect(),
            history,
            client,
            tools: None,
            limits,
            listener,
            context_tokens: 0,
            earlier_usage: earlier,
            meter_at_start: meter::spent(&session),
            session,
        })
    }
}

fn default_instructions(session: &Session) -> String {
    format!(
        "You are an agent that gets things done with tools. Work until the task is done, check the result, and \
         then answer in plain words. Say so if something failed or is left undone. The working folder is {}. \
         Today is {}.",
        session.root().display(),
        &humantime::format_rfc3339(std::time::SystemTime::now()).to_string()[..10],
    )
}

/// Gives the history of a stored conversation, and the tokens that it has cost.
fn resumed(
    store: Conversations,
    id: Option<String>,
    session: &Session,
    tell: &dyn Fn(Step<'_>),
) -> Result<(History, Usage), AgentError> {
    let unreadable = |error: serde_json::Error| AgentError::Unreadable { reason: error.to_string() };
    let id = id.map_or_else(|| store.latest(session.root()), Ok)?;
    let (log, stored) = store.resume(&id)?;
    let read = |(position, outcome): &(usize, String)| Ok((*position, serde_json::from_str(outcome)?));
    let early = stored.early.iter().map(read).collect::<Result<_, _>>().map_err(unreadable)?;
    if let Some(state) = &stored.state {
        session.restore_state(serde_json::from_str(state).map_err(unreadable)?);
    }
    if stored.root != session.root() {
        let then = stored.root.display();
        let now = session.root().display();
        tell(Step::Warning(&format!("the conversation began in {then}, and its tools now work in {now}")));
    }
    Ok((History::new(session, stored.setup, Some(log)).with_stored(stored.entries, early), stored.usage))
}

impl std::fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AgentBuilder").field("session", &self.session).finish_non_exhaustive()
    }
}

//! The loop, which asks the model and runs its calls until the model answers.

use std::sync::Mutex;

use serde_json::value::RawValue;

use super::conversations::{Entry, Setup};
use super::history::History;
use super::report::Listener;
use super::{AgentError, Ending, Message, MessageCall, ModelError, Role, Run, Step, Usage, meter, summary};
use crate::model::{Client, Delta, Finish, Reply, Request, raw};
use crate::sys::ids::stable_hash;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::{Call, Definition, ErrorKind, Outcome, Session};

/// How many replies in a row may be cut off in their calls, and be asked for again.
const MAX_CUT_OFF: u32 = 3;

/// This follows an answer that was cut off, in case the conversation goes on.
const ASK_AGAIN: &str = "[That was cut off at the limit on a reply's length. Give your answer again, whole.]";

/// A model, and its conversation with the tools of one [`Session`].
///
/// Cancel the session to stop a run: every call still gets its result, so the conversation can go on
/// after [`clear_cancel`](Session::clear_cancel). Dropping a run's future is as safe as a crash.
pub struct Agent {
    pub(super) session: Session,
    pub(super) client: Client,
    pub(super) history: History,
    pub(super) system: String,
    /// The provider's messages that go before the first prompt.
    pub(super) examples: Vec<Box<RawValue>>,
    /// The definitions, and the array that is sent for them.
    pub(super) tools: Option<(Vec<Definition>, Box<RawValue>)>,
    pub(super) limits: Limits,
    pub(super) listener: Listener,
    /// About how many tokens the next request holds.
    pub(super) context_tokens: u64,
    /// What the conversation had cost before it was resumed.
    pub(super) earlier_usage: Usage,
    /// The session's count of tokens when this agent started.
    pub(super) meter_at_start: Usage,
}

/// The limits on the work for one prompt.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) turns: u32,
    pub(super) tokens: Option<u64>,
}

/// How a run ends, and why if it has not completed.
type End = (Ending, Option<String>);

impl Agent {
    /// The id to resume the conversation by, if it is stored.
    pub fn id(&self) -> Option<&str> {
        self.history.log.as_ref().map(|log| log.id())
    }

    /// The model's name.
    pub fn model_name(&self) -> &str {
        self.client.name()
    }

    /// The conversation. A resumed one starts at its last summary.
    pub fn messages(&self) -> &[Message] {
        &self.history.messages
    }

    /// What the whole conversation has cost.
    pub fn usage(&self) -> Usage {
        let mut usage = self.earlier_usage;
        usage += meter::since(&self.session, self.meter_at_start);
        usage
    }

    /// Whether the last prompt has yet to get its answer.
    pub fn is_unfinished(&self) -> bool {
        self.history.is_unfinished()
    }

    /// Works on `prompt` until the model answers or something ends the run. The session's secrets are masked
    /// in it, for the model and for the store.
    ///
    /// # Errors
    /// If the model gives no reply, or the conversation cannot be stored.
    pub async fn run(&mut self, prompt: &str) -> Result<Run, AgentError> {
        if prompt.trim().is_empty() {
            return Err(AgentError::EmptyPrompt);
        }
        self.prepare()?;
        let mut prompt = prompt.to_owned();
        self.session.vars().mask(&mut prompt);
        let mut wire = std::mem::take(&mut self.examples);
        // Some models' templates refuse a prompt that follows anything but an answer.
        if self.is_unfinished() {
            wire.push(self.client.assistant_message("[Stopped before an answer.]"));
        }
        wire.push(self.client.user_message(&prompt, &[]));
        self.context_tokens += estimate(&prompt);
        self.history.add([Entry { message: Message::new(Role::User, prompt), wire }])?;
        self.work().await
    }

    /// Goes on with an [unfinished](Self::is_unfinished) prompt, as after a crash, a limit or an answer
    /// that was cut off. A call with no result is reported to the model as interrupted, and is not
    /// run again.
    ///
    /// If nothing is unfinished, this gives the last answer again.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub async fn carry_on(&mut self) -> Result<Run, AgentError> {
        match self.messages().last() {
            None => Err(AgentError::EmptyPrompt),
            Some(last) if !self.is_unfinished() => {
                let answer = last.content.clone();
                Ok(Run { status: Ending::Completed, answer, reason: None, turns: 0, usage: Usage::default() })
            }
            Some(_) => {
                self.prepare()?;
                self.work().await
            }
        }
    }

    /// Makes the history one that the provider takes, with the tools that the session has now.
    fn prepare(&mut self) -> Result<(), AgentError> {
        let tell = &*self.listener;
        for outcome in self.history.answer_interrupted_calls()? {
            tell(Step::Result(&outcome));
            if outcome.error().is_some_and(|error| error.kind() == ErrorKind::Interrupted) {
                let tool = excerpt(outcome.tool());
                tell(Step::Warning(&format!("a call of `{tool}` was interrupted, and is not run again")));
            }
        }
        let definitions = self.session.tools();
        let (_, array) = match &mut self.tools {
            Some(known) if known.0 == definitions => known,
            stale => {
                let (array, notices) = self.client.format.definitions(self.client.dialect, &definitions);
                for notice in notices {
                    tell(Step::Warning(&notice.to_string()));
                }
                stale.insert((definitions, raw(&array)))
            }
        };
        let tools_hash = format!("{:016x}", stable_hash(array.get().bytes()));
        let setup = Setup::new(&self.client, self.system.clone(), tools_hash);
        if setup == self.history.setup {
            return Ok(());
        }
        let wire = if setup.format == self.history.setup.format {
            self.client.without_reasoning(self.history.wire.clone())
        } else {
            let warning =
                "the conversation was in another provider's format, so it goes on from a transcript";
            tell(Step::Warning(warning));
            let text = format!("The conversation so far:\n\n{}", summary::transcript(self.history.in_view()));
            let answer = (!self.is_unfinished()).then(|| self.client.assistant_message("[Noted.]"));
            [self.client.user_message(&text, &[])].into_iter().chain(answer).collect()
        };
        self.history.change_setup(setup, wire)
    }

    async fn work(&mut self) -> Result<Run, AgentError> {
        let mark = meter::spent(&self.session);
        meter::allow(&self.session, self.limits.tokens);
        let mut turns = 0;
        let mut answer = String::new();
        let mut cut_off = 0;
        let session = self.session.clone();
        let (status, reason) = loop {
            let limit = self.limit_reached(turns);
            // A cancellation counts before a limit, and a limit before the next request.
            let mut reply = tokio::select! {
                biased;
                () = session.cancelled() => break (Ending::Cancelled, Some("the run was cancelled".into())),
                Some(end) = std::future::ready(limit) => break end,
                reply = self.next_reply() => reply?,
            };
            turns += 1;
            meter::charge(&self.session, reply.usage);
            self.context_tokens = reply.usage.total();
            self.add_reply(&mut reply)?;
            let Reply { text, calls, finish, .. } = reply;
            if calls.is_empty() || !text.is_empty() {
                answer = text;
            }

            cut_off = if matches!(finish, Finish::CutOff) { cut_off + 1 } else { 0 };
            let has_calls = !calls.is_empty();
            if has_calls && let Some(end) = self.run_calls(calls).await? {
                break end;
            }
            match finish {
                Finish::Refused(why) => {
                    break (Ending::Refused, Some(format!("the model declined to go on: {why}")));
                }
                Finish::CutOff if !has_calls || cut_off == MAX_CUT_OFF => {
                    let why = "the model's reply was cut off at its limit: raise `max_output_tokens`";
                    break (Ending::CutOff, Some(why.into()));
                }
                Finish::Done if !has_calls => break (Ending::Completed, None),
                Finish::Done | Finish::CutOff | Finish::Paused => {}
            }
        };
        meter::allow(&self.session, None);
        self.history.add([])?;
        if status == Ending::Completed && answer.trim().is_empty() {
            (self.listener)(Step::Warning("the model ended its turn with no answer"));
        }
        Ok(Run { status, answer, reason, turns, usage: meter::since(&self.session, mark) })
    }

    fn limit_reached(&self, turns: u32) -> Option<End> {
        let (ending, what) = if turns >= self.limits.turns {
            (Ending::MaxTurns, format!("its limit of {turns} turn{}", if turns == 1 { "" } else { "s" }))
        } else if meter::is_exhausted(&self.session) {
            (Ending::MaxTotalTokens, "its limit on tokens".to_owned())
        } else {
            return None;
        };
        Some((ending, Some(format!("the agent reached {what} before it had an answer"))))
    }

    /// Asks for the model's next reply, after a summary if the conversation no longer fits.
    async fn next_reply(&mut self) -> Result<Reply, AgentError> {
        if self.is_nearly_full() {
            summary::summarize(self).await?;
        }
        loop {
            let tell = &*self.listener;
            let request = Request {
                system: &self.system,
                tools: self.tools.as_ref().filter(|(tools, _)| !tools.is_empty()).map(|(_, array)| &**array),
                messages: &self.history.wire,
                used_ids: &self.history.call_ids,
            };
            let mut on_delta = |delta: Delta<'_>| {
                tell(match delta {
                    Delta::Text(text) => Step::Text(text),
                    Delta::Reasoning(text) => Step::Reasoning(text),
                    Delta::Retry { reason, wait } => Step::Retry { reason, wait },
                    Delta::Warning(text) => Step::Warning(text),
                });
            };
            match self.client.complete(request, &mut on_delta).await {
                Err(ModelError::ContextOverflow) if self.history.in_view().len() < 2 => {
                    return Err(AgentError::ContextTooSmall);
                }
                Err(ModelError::ContextOverflow) => summary::summarize(self).await?,
                reply => return Ok(reply?),
            }
        }
    }

    /// Whether four fifths of the context are used, and a summary would win back at least a tenth.
    fn is_nearly_full(&self) -> bool {
        let past =
            || self.history.in_view().iter().skip(1).map(|message| estimate(&message.content)).sum::<u64>();
        let is_full = |window: u64| self.context_tokens > window / 5 * 4 && past() > window / 10;
        self.client.context_window.is_some_and(is_full)
    }

    /// Adds `reply` to the history, and takes its messages to do so.
    fn add_reply(&mut self, reply: &mut Reply) -> Result<(), AgentError> {
        let mut wire = std::mem::take(&mut reply.messages);
        let Reply { text, calls, finish, usage, .. } = &*reply;
        // Turns have to alternate, and a request that ends in the model's own words may be refused.
        match (finish, wire.is_empty()) {
            (Finish::Done, true) => wire.push(self.client.assistant_message("[No answer.]")),
            (Finish::CutOff, false) if calls.is_empty() => {
                wire.push(self.client.user_message(ASK_AGAIN, &[]))
            }
            _ => {}
        }
        let record = |call: &Call| MessageCall {
            id: call.id().into(),
            name: call.name().into(),
            arguments: call.arguments().into(),
            form: call.form(),
        };
        let message = Message {
            calls: calls.iter().map(record).collect(),
            incomplete: *finish != Finish::Done,
            ..Message::new(Role::Assistant, text)
        };
        (self.listener)(Step::Reply { message: &message, usage: *usage });
        self.history.add([Entry { message, wire }])
    }

    /// Runs `calls` and records their results. Gives the end of the run, if a fatal error calls for that.
    async fn run_calls(&mut self, calls: Vec<Call>) -> Result<Option<End>, AgentError> {
        let tell = &*self.listener;
        let under_way = Mutex::new((calls.len(), &mut self.history));
        let report = |position: usize, outcome: &Outcome| {
            let (left, history) = &mut *lock(&under_way);
            *left -= 1;
            // The last outcome is not stored early, since its whole batch is stored at once.
            if *left > 0
                && let Err(error) = history.note_early(position, outcome)
            {
                tell(Step::Warning(&error.to_string()));
            }
            tell(Step::Result(outcome));
        };
        let batch = self.session.run_reporting(calls, report).await;
        self.context_tokens +=
            batch.outcomes().iter().map(|outcome| estimate(outcome.content())).sum::<u64>();
        self.history.add_results(&batch)?;
        Ok(batch.outcomes().iter().find_map(|outcome| {
            let error = outcome.error().filter(|error| error.is_fatal())?;
            Some((Ending::Failed, Some(format!("`{}` ended the run: {error}", outcome.tool()))))
        }))
    }
}

/// Estimates the tokens of text that the provider has yet to count.
fn estimate(text: &str) -> u64 {
    crate::sys::text::tokens::estimate(text) as u64
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let model = self.model_name();
        f.debug_struct("Agent").field("id", &self.id()).field("model", &model).finish_non_exhaustive()
    }
}

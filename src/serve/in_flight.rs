//! A call under way, and the line from it to the request that waits for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::asking::{self, Form, Reply};
use super::guest::Visit;
use crate::engine::ext::{CallResult, ServedCall};
use crate::sys::sync::{BoxFuture, lock};
use crate::{Answer, ApprovalRequest, Error, Event, EventKind, Outcome, Progress, Question, Ran, Result};

/// How many steps wait for a slow client. Progress past that is passed over, as later progress replaces it.
const BACKLOG: usize = 256;

/// What a call has for its client before its result.
pub(super) enum Step {
    Progress(Progress),
    Warning(String),
    Ask(Box<Form>, oneshot::Sender<Reply>),
}

/// The lines of a guest's calls, by their ids. A session has one approver, one asker and one listener,
/// and through these each of them reaches the right request.
#[derive(Default)]
pub(super) struct Lines {
    open: Mutex<HashMap<String, Line>>,
    count: AtomicU64,
}

#[derive(Clone)]
struct Line {
    steps: mpsc::Sender<Step>,
    takes_forms: bool,
}

/// Takes a line away when its call has ended.
struct Connected<'a>(&'a Lines, &'a str);

impl Drop for Connected<'_> {
    fn drop(&mut self) {
        lock(&self.0.open).remove(self.1);
    }
}

impl Lines {
    pub(super) fn next_id(&self) -> String {
        format!("mcp_{}", self.count.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(super) fn hear(&self, event: &Event) {
        let step = match event.kind() {
            EventKind::Progress(progress) => Step::Progress(progress.clone()),
            EventKind::Warning { message } => Step::Warning(message.clone()),
            _ => return,
        };
        if let Some(line) = lock(&self.open).get(event.call_id()) {
            line.steps.try_send(step).ok();
        }
    }

    pub(super) async fn approve(self: Arc<Self>, request: ApprovalRequest, can_remember: bool) -> Answer {
        match self.to_user(request.call_id()) {
            None => Answer::No(format!(
                "it needs approval ({}), and this client cannot be asked; {}",
                request.reason(),
                request.way_to_allow()
            )),
            Some(_) if request.can_wait() => Answer::Later,
            Some(line) => {
                asking::verdict(ask(&line, Form::for_approval(&request, can_remember)).await, can_remember)
            }
        }
    }

    pub(super) async fn question(self: Arc<Self>, question: Question) -> Result<String> {
        let line =
            self.to_user(question.call_id()).ok_or_else(|| Error::new("this client cannot ask its user"))?;
        asking::answer(ask(&line, Form::for_question(&question)).await, &question)
    }

    fn to_user(&self, call_id: &str) -> Option<Line> {
        lock(&self.open).get(call_id).filter(|line| line.takes_forms).cloned()
    }
}

async fn ask(line: &Line, form: Result<Form, String>) -> Reply {
    let (sender, reply) = oneshot::channel();
    line.steps.send(Step::Ask(Box::new(form?), sender)).await.ok();
    reply.await.unwrap_or_else(|_| Err("the client has gone".into()))
}

/// Dropping it cancels the call.
pub(super) struct Flight {
    pub(super) result: BoxFuture<'static, CallResult>,
    pub(super) steps: mpsc::Receiver<Step>,
    pub(super) stop: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl Flight {
    /// The call runs as `landing` is polled, which spares most calls a task.
    pub(super) fn new(visit: &Arc<Visit>, served_call: ServedCall, takes_forms: bool) -> Self {
        let ((sender, steps), stop) = (mpsc::channel(BACKLOG), visit.lender.stopper());
        let (visit, stopped) = (Arc::clone(visit), stop.clone());
        let result = Box::pin(async move {
            lock(&visit.lines.open).insert(served_call.id.clone(), Line { steps: sender, takes_forms });
            let _connected = Connected(&visit.lines, &served_call.id);
            match visit.terms.is_strangers {
                true => visit.lender.run(&visit, &served_call, &stopped).await,
                false => visit.session.served_call(&served_call, &stopped).await,
            }
        });
        Self { result, steps, _stop_when_dropped: stop.clone().drop_guard(), stop }
    }

    /// Lets the call go on, and end in good order, while no request waits for it.
    pub(super) fn detach(mut self, tool: &str) -> Self {
        let (task, tool) = (tokio::spawn(self.result), Arc::from(tool));
        let lost = move |cause| CallResult::Done(Outcome::failed(tool, Ran::Unknown, Error::internal(cause)));
        self.result = Box::pin(async { task.await.unwrap_or_else(lost) });
        self
    }
}

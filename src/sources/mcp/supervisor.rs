//! Keeps one server connected, and says whether it is up.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::ServerError;
use super::link::{Connection, Link};
use super::target::Target;
use crate::engine::ext::Vars;
use crate::engine::ext::source::{self, Failure, Handled, Listed, Listing, ServerState, Start};
use crate::sources::auth::Tokens;
use crate::sys::resource::SessionResource;
use crate::sys::sync::{BoxFuture, lock};
use crate::{Context, Error, ErrorKind};

/// The wait before the first new attempt. It doubles each time, up to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How long a connection has to last for the waits to start over.
const STEADY: Duration = Duration::from_secs(10);

/// The process of the current connection, so that it can be ended with no task's help.
pub(super) type ProcessHandle = Mutex<Option<Weak<dyn SessionResource>>>;

/// Connects to a server, and connects again whenever that fails. Dropping it kills the server's process.
pub(super) struct Supervisor {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

/// What the supervisor's task and the calls under way have in common.
struct Shared {
    target: Arc<Target>,
    /// The variables whose secrets are masked in what the server says.
    vars: Arc<Vars>,
    /// These outlive a connection, so that a server which is down costs no token for each attempt.
    tokens: Arc<Tokens>,
    start: Start,
    status: watch::Sender<Status>,
    stop: CancellationToken,
    process: ProcessHandle,
}

#[derive(Clone)]
struct Status {
    /// The tools that the server listed last, also while it is down.
    listing: Option<Arc<Listing>>,
    phase: Phase,
}

#[derive(Clone)]
enum Phase {
    /// Calls wait for this phase to end.
    Starting,
    Up(Arc<Link>),
    Down(ServerError),
}

impl Supervisor {
    pub(super) fn start(
        target: Arc<Target>,
        vars: &Arc<Vars>,
        tokens: Arc<Tokens>,
        mut start: Start,
    ) -> Self {
        let shared = Arc::new(Shared {
            target,
            vars: Arc::clone(vars),
            tokens,
            status: watch::Sender::new(Status { listing: start.expected.take(), phase: Phase::Starting }),
            start,
            stop: CancellationToken::new(),
            process: ProcessHandle::default(),
        });
        Self { task: shared.start.runtime.spawn(Arc::clone(&shared).keep_up()), shared }
    }
}

impl source::Connection for Supervisor {
    fn state(&self) -> ServerState {
        let Status { listing, phase } = self.shared.status.borrow().clone();
        ServerState { listing, down: if let Phase::Down(fault) = phase { Some(fault.into()) } else { None } }
    }

    fn settled(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.shared.settled())
    }

    fn call<'a>(&self, tool: &'a Listed, arguments: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled> {
        let shared = Arc::clone(&self.shared);
        Box::pin(async move { shared.call(tool, arguments, ctx).await })
    }

    fn stop(&self) {
        self.shared.stop.cancel();
    }

    fn is_running(&self) -> bool {
        !self.task.is_finished()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.shared.stop.cancel();
        if let Some(process) = lock(&self.shared.process).as_ref().and_then(Weak::upgrade) {
            process.end();
        }
    }
}

fn unsent(why: String) -> Failure {
    Failure::Refused(
        Error::of(ErrorKind::NotOffered, format!("the call was not sent, since {why}")).retryable(),
    )
}

impl Shared {
    /// Waits until the server is up or down, which takes at most its `startup_timeout`.
    async fn settled(&self) {
        self.status.subscribe().wait_for(|status| !matches!(status.phase, Phase::Starting)).await.ok();
    }

    async fn call(&self, listed: &Listed, arguments: &str, ctx: &Context) -> Handled {
        ctx.cancellation().run_until_cancelled(self.settled()).await;
        let name = &self.target.name;
        let Status { listing, phase } = self.status.borrow().clone();
        match phase {
            Phase::Starting => Err(unsent(format!("the server `{name}` is still starting"))),
            Phase::Down(fault) => Err(unsent(format!("the server `{name}` {fault}"))),
            Phase::Up(_)
                if listing.as_ref().and_then(|listing| listing.tools.get(ctx.tool_name()))
                    != Some(listed) =>
            {
                Err(unsent(format!("the server `{name}` has changed or withdrawn the tool")))
            }
            Phase::Up(link) => link.call(listed, arguments, ctx).await,
        }
    }

    async fn keep_up(self: Arc<Self>) {
        let mut wait = Duration::ZERO;
        loop {
            let since = Instant::now();
            let Some((fault, link)) = self.connect_once().await else { return };
            let was_steady = link.is_some() && since.elapsed() >= STEADY;
            // An expired session is routine, unless the last one has only just ended too.
            let is_routine = fault == ServerError::Expired && (was_steady || wait.is_zero());
            wait = if was_steady { FIRST_WAIT } else { (wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT) };
            self.publish(if is_routine { Phase::Starting } else { Phase::Down(fault.clone()) }, None);
            // Calls are told only now, so that whoever hears of a broken one finds the server withheld.
            if let Some(link) = link {
                link.retire(&fault);
            }
            if !is_routine && self.stop.run_until_cancelled(sleep(wait)).await.is_none() {
                return;
            }
        }
    }

    /// Returns why the connection failed, and its link if it got that far, or `None` once it is told to stop.
    async fn connect_once(&self) -> Option<(ServerError, Option<Arc<Link>>)> {
        if let Err(why) = (self.start.precheck)() {
            return Some((ServerError::Failed(format!("is not started, since {why}")), None));
        }
        let opening = Connection::open(&self.target, &self.vars, &self.tokens, &self.process);
        let (mut connection, mut listing) = match self.stop.run_until_cancelled(opening).await? {
            Ok(opened) => opened,
            Err(fault) => return Some((fault, None)),
        };
        loop {
            self.publish(Phase::Up(connection.link()), Some(listing));
            listing = match self.stop.run_until_cancelled(connection.next_listing()).await {
                Some(Ok(listing)) => listing,
                Some(Err(fault)) => return Some((fault, Some(connection.link()))),
                None => break,
            };
        }
        connection.close().await;
        None
    }

    fn publish(&self, phase: Phase, listing: Option<Listing>) {
        let old = self.status.borrow().clone();
        let listing = listing.filter(|listing| old.listing.as_deref() != Some(listing)).map(Arc::new);
        let is_news =
            listing.is_some() || matches!(old.phase, Phase::Down(_)) != matches!(phase, Phase::Down(_));
        if let (Phase::Down(fault), true) = (&phase, is_news) {
            tracing::warn!("the server `{}` {fault}", self.target.name);
        }
        self.status.send_replace(Status { listing: listing.or(old.listing), phase });
        if is_news {
            (self.start.on_change)();
        }
    }
}

//! Keeps one server connected, and says how it stands.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::link::{Connection, Link};
use super::{Fault, Hold, Listed, Listing, Target};
use crate::engine::tool::glue::{Failure, Handled};
use crate::engine::tool::{Origin, Vars};
use crate::sys::resource::SessionResource;
use crate::sys::sync::lock;
use crate::{Context, Error, ErrorKind, Tool};

/// The wait before the first new attempt. It doubles each time, up to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// How long a connection has to last for the waits to start over.
const STEADY: Duration = Duration::from_secs(10);

pub(super) type OnChange = Arc<dyn Fn() + Send + Sync>;

/// The process of the current connection, so that it can be ended with no task's help.
pub(super) type Leash = Mutex<Option<Weak<dyn SessionResource>>>;

/// A server that is connected, and connected again whenever that fails. Dropping it kills its process.
pub(crate) struct Server {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

struct Shared {
    target: Target,
    vars: Arc<Vars>,
    standing: watch::Sender<Standing>,
    on_change: OnChange,
    stop: CancellationToken,
    process: Leash,
}

/// How a server stands at one moment.
#[derive(Clone)]
pub(crate) struct Standing {
    /// The tools that it listed last, also while it is down.
    pub(crate) listing: Option<Arc<Listing>>,
    phase: Phase,
}

#[derive(Clone)]
enum Phase {
    /// Calls wait for this to end.
    Starting,
    Up(Arc<Link>),
    Down(Fault),
}

impl Standing {
    /// Why it is down, if it is.
    pub(crate) fn fault(&self) -> Option<&Fault> {
        match &self.phase {
            Phase::Down(fault) => Some(fault),
            Phase::Starting | Phase::Up(_) => None,
        }
    }
}

impl Server {
    pub(super) fn start(
        target: Target,
        vars: &Arc<Vars>,
        expected: Option<Arc<Listing>>,
        on_change: &OnChange,
        runtime: &Handle,
    ) -> Self {
        let shared = Arc::new(Shared {
            target,
            vars: Arc::clone(vars),
            standing: watch::Sender::new(Standing { listing: expected, phase: Phase::Starting }),
            on_change: Arc::clone(on_change),
            stop: CancellationToken::new(),
            process: Leash::default(),
        });
        Self { task: runtime.spawn(Arc::clone(&shared).keep_up()), shared }
    }

    pub(crate) fn is_at(&self, target: &Target) -> bool {
        self.is_running() && self.shared.target == *target
    }

    pub(crate) fn standing(&self) -> Standing {
        self.shared.standing.borrow().clone()
    }

    /// Waits until it is up or down, which takes at most its `startup_timeout`.
    pub(crate) async fn settled(&self) -> Standing {
        let mut standings = self.shared.standing.subscribe();
        standings.wait_for(|standing| !matches!(standing.phase, Phase::Starting)).await.ok();
        self.standing()
    }

    /// Lets it end by itself.
    pub(super) fn stop(&self) {
        self.shared.stop.cancel();
    }

    pub(super) fn is_running(&self) -> bool {
        !self.task.is_finished()
    }

    /// The tool `name`, whose calls go to `server` for as long as that lists it just so.
    pub(crate) fn tool(server: &Weak<Self>, name: &str, listed: &Listed, origin: Origin) -> Tool {
        let (schema, bound) =
            (Arc::new(listed.input_schema.clone()), Arc::new((Weak::clone(server), listed.clone())));
        let tool = Tool::from_text(name, &listed.description, schema, origin, move |input| {
            let bound = Arc::clone(&bound);
            Box::pin(async move {
                let server = bound.0.upgrade().ok_or_else(|| unsent("its server has been stopped".into()))?;
                let shared = Arc::clone(&server.shared);
                // A reload that replaces the server must let this call finish.
                let _hold = Hold::new(server, input.ctx.session_state());
                shared.call(&bound.1, input.text, input.ctx).await
            })
        });
        tool.returning(listed.output_schema.clone())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
        lock(&self.shared.process).iter().filter_map(Weak::upgrade).for_each(|process| process.end());
    }
}

fn unsent(why: String) -> Failure {
    Failure::Refused(
        Error::of(ErrorKind::NotOffered, format!("the call was not sent, since {why}")).retryable(),
    )
}

impl Shared {
    async fn call(&self, listed: &Listed, arguments: &str, ctx: &Context) -> Handled {
        let (name, mut standings) = (&self.target.name, self.standing.subscribe());
        let settled = async { drop(standings.wait_for(|it| !matches!(it.phase, Phase::Starting)).await) };
        ctx.call_state().cancel.run_until_cancelled(settled).await;
        let Standing { listing, phase } = self.standing.borrow().clone();
        match phase {
            Phase::Starting => Err(unsent(format!("the server `{name}` is still starting"))),
            Phase::Down(fault) => Err(unsent(format!("the server `{name}` {fault}"))),
            Phase::Up(_) if listing.as_ref().and_then(|tools| tools.get(ctx.tool_name())) != Some(listed) => {
                Err(unsent(format!("the server `{name}` has changed or withdrawn the tool")))
            }
            Phase::Up(link) => link.call(&listed.name, arguments, ctx).await,
        }
    }

    async fn keep_up(self: Arc<Self>) {
        let mut wait = Duration::ZERO;
        loop {
            let since = Instant::now();
            let Some((fault, link)) = self.connect_once().await else { return };
            let was_steady = link.is_some() && since.elapsed() >= STEADY;
            // An expired session is routine, unless the last one has only just ended too.
            let is_routine = fault == Fault::Expired && (was_steady || wait.is_zero());
            wait = if was_steady { FIRST_WAIT } else { (wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT) };
            self.publish(if is_routine { Phase::Starting } else { Phase::Down(fault.clone()) }, None);
            // Only now, so that whoever hears of a broken call finds the server withheld.
            link.iter().for_each(|link| link.retire(&fault));
            if !is_routine && self.stop.run_until_cancelled(sleep(wait)).await.is_none() {
                return;
            }
        }
    }

    /// Why the connection failed, and its link if it got that far; `None` once it is told to stop.
    async fn connect_once(&self) -> Option<(Fault, Option<Arc<Link>>)> {
        if let Err(why) = self.target.precheck.run() {
            return Some((Fault::Failed(format!("is not started, since {why}")), None));
        }
        let opening = Connection::open(&self.target, &self.vars, &self.process);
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
        let old = self.standing.borrow().clone();
        let listing = listing.filter(|listing| old.listing.as_deref() != Some(listing)).map(Arc::new);
        let is_news = listing.is_some() || old.fault().is_some() != matches!(phase, Phase::Down(_));
        if let (Phase::Down(fault), true) = (&phase, is_news) {
            tracing::warn!("the server `{}` {fault}", self.target.name);
        }
        self.standing.send_replace(Standing { listing: listing.or(old.listing), phase });
        if is_news {
            (self.on_change)();
        }
    }
}

//! One client of a server: its session, its calls, and what it is shown.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use futures_util::FutureExt;
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::flight::Lines;
use super::lending::Lender;
use super::listing::Listing;
use super::parking::Parking;
use super::{Choice, Server};
use crate::engine::ext::{Audience, Listener};
use crate::sys::sync::lock;
use crate::sys::text::show::list;
use crate::{Session, SessionError, Withheld};

/// What sets one guest apart from the server's others.
#[derive(Clone, Default)]
pub(super) struct Terms {
    /// Lists of toolsets: it gets only the tools that are in some toolset of each.
    pub(super) within: Vec<Vec<String>>,
    /// Whether its requests come with no connection, so that one's handshake says nothing of the next.
    pub(super) is_shared: bool,
    /// Whether it stands for any number of clients that cannot be told apart.
    pub(super) is_strangers: bool,
    /// Applied after the server's own choice.
    pub(super) choose: Option<Choice>,
    /// Hears of its calls, beside any listener that was chosen.
    pub(super) listen: Option<Listener>,
}

/// It is rmcp's `ServerHandler`, and cheap to clone. Dropping the last clone ends its processes.
#[derive(Clone)]
pub(super) struct Guest(pub(super) Arc<Visit>);

pub(super) struct Visit {
    pub(super) server: Server,
    pub(super) terms: Terms,
    /// Strangers only see the list of its tools: their calls run in sessions that are lent.
    pub(super) session: Session,
    pub(super) lender: Lender,
    pub(super) lines: Arc<Lines>,
    pub(super) parking: Parking,
    /// Its value is what the client would be shown now.
    pub(super) listing: watch::Sender<Arc<Listing>>,
    /// Whom to tell of a new list, under the revisions that have a handshake.
    pub(super) peer: Mutex<Option<Peer<RoleServer>>>,
    pub(super) wants_warnings: AtomicBool,
    /// Ends the subscriptions, which would otherwise keep a server from stopping.
    pub(super) leaving: CancellationToken,
}

impl Guest {
    pub(super) async fn open(server: &Server, terms: Terms) -> Result<Self, SessionError> {
        // Before the session, so that no reload falls between the two.
        let (changes, lines) = (server.rack.changes(), Arc::default());
        let session = open_session(server, &terms, &lines).await?;
        let visit = Arc::new(Visit {
            listing: watch::Sender::new(Arc::new(Listing::of(&session, server.dialect))),
            server: server.clone(),
            terms,
            session,
            lender: Lender::default(),
            lines,
            parking: Parking::default(),
            peer: Mutex::default(),
            wants_warnings: AtomicBool::new(false),
            leaving: CancellationToken::new(),
        });
        let following = follow(Arc::downgrade(&visit), changes);
        tokio::spawn(visit.leaving.clone().run_until_cancelled_owned(following));
        Ok(Self(visit))
    }

    /// Tells whoever runs the server which chosen tools this guest does not get, and why.
    pub(super) fn announce(&self) {
        let (tools, warn) = (self.0.session.availability(), &self.0.server.warn);
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for tool in tools.iter().filter(|tool| tool.withheld().is_some_and(|why| !is_by_choice(why))) {
            by_reason.entry(tool.reason().unwrap_or_default()).or_default().push(tool.name());
        }
        by_reason
            .into_iter()
            .for_each(|(reason, names)| warn(&format!("not serving {}: {reason}", list(names))));
        if self.0.listing.borrow().is_bare {
            warn("no tool is served; choose some with `--toolset`, or with `default` in toolsets.yaml");
        }
    }

    /// Cancels its calls, and ends its processes.
    pub(super) async fn close(&self) {
        self.0.leaving.cancel();
        self.0.parking.clear();
        tokio::join!(self.0.session.close(), self.0.lender.close());
    }
}

impl Visit {
    /// Takes up the rack's current tools, and tells the client if its list is no longer true.
    ///
    /// What is withdrawn must not stay listed while a server starts. So the list is also brought up
    /// to date before any such wait, and at each of the `changes` during it.
    async fn refresh(&self, changes: &mut watch::Receiver<()>) {
        let refreshed = loop {
            // Starting over loses nothing: the session keeps the servers that it has started.
            let mut refreshing = std::pin::pin!(self.session.refresh());
            if let Some(refreshed) = refreshing.as_mut().now_or_never() {
                break refreshed;
            }
            self.show().await;
            tokio::select! {
                refreshed = refreshing => break refreshed,
                Ok(()) = changes.changed() => {}
            }
        };
        if let Err(error) = refreshed {
            (self.server.warn)(&format!("a client gets no new tool from this reload: {error}"));
        }
        self.lender.recall();
        self.show().await;
    }

    /// Lists what a call would be offered now.
    async fn show(&self) {
        let new = Listing::of(&self.session, self.server.dialect);
        let is_changed = self.listing.send_if_modified(|old| {
            **old != new && {
                *old = Arc::new(new);
                true
            }
        });
        let peer = lock(&self.peer).clone();
        if let Some(peer) = peer.filter(|_| is_changed) {
            // One that has gone needs no news.
            peer.notify_tool_list_changed().await.ok();
        }
    }

    /// For a client that has said that it takes no questions.
    pub(super) async fn leave_unattended(&self) {
        self.session.leave_unattended();
        self.refresh(&mut self.server.rack.changes()).await;
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.leaving.cancel();
    }
}

pub(super) async fn open_session(
    server: &Server,
    terms: &Terms,
    lines: &Arc<Lines>,
) -> Result<Session, SessionError> {
    let session = (server.choose)(server.rack.session());
    let session = terms.choose.iter().fold(session, |session, choose| choose(session));
    let audience = if terms.is_strangers { Audience::AnonymousClients } else { Audience::Client };
    let (for_approvals, for_questions, for_events) =
        (Arc::clone(lines), Arc::clone(lines), Arc::clone(lines));
    let (can_remember, listen) = (!terms.is_strangers, terms.listen.clone());
    let session = session.serving(
        audience,
        terms.within.clone(),
        server.known_names.telling(Arc::clone(&server.warn)),
        move |request| Arc::clone(&for_approvals).approve(request, can_remember),
        Arc::new(move |question| Box::pin(Arc::clone(&for_questions).question(question))),
        move |event| {
            for_events.hear(event);
            listen.iter().for_each(|listen| listen(event));
        },
    );
    session.open().await
}

fn is_by_choice(why: Withheld) -> bool {
    matches!(why, Withheld::NotCompiled | Withheld::Disabled | Withheld::NotSelected | Withheld::Denied)
}

async fn follow(visit: Weak<Visit>, mut changes: watch::Receiver<()>) {
    while changes.changed().await.is_ok() {
        let Some(visit) = visit.upgrade() else { return };
        visit.refresh(&mut changes).await;
    }
}

//! One client of a server: its session, its calls, and the tools that it is shown.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use futures_util::FutureExt;
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::in_flight::CallChannels;
use super::listing::Listing;
use super::pool::SessionPool;
use super::suspended::SuspendedCalls;
use super::{Customize, Server};
use crate::engine::ext::{Audience, Listener};
use crate::sys::sync::lock;
use crate::sys::text::show::list;
use crate::{Session, SessionError, Withheld};

/// What sets one client apart from the server's others.
#[derive(Clone, Default)]
pub(super) struct ClientOptions {
    /// Lists of toolsets. The client gets only the tools that are in some toolset of each list.
    pub(super) within: Vec<Vec<String>>,
    /// Whether the requests share no connection, so that one request's handshake says nothing of the next.
    pub(super) is_shared: bool,
    /// Whether this stands for any number of clients that cannot be told apart.
    pub(super) is_anonymous: bool,
    /// Changes the client's sessions, after [`Server::session`] has.
    pub(super) choose: Option<Customize>,
    /// Hears the events of the client's calls, beside any listener that the session already has.
    pub(super) listen: Option<Listener>,
}

/// rmcp's `ServerHandler` for one client. It is cheap to clone, and dropping the last clone ends the client's
/// processes.
#[derive(Clone)]
pub(super) struct ClientHandler(pub(super) Arc<ClientState>);

pub(super) struct ClientState {
    pub(super) server: Server,
    pub(super) options: ClientOptions,
    /// For anonymous clients this session only lists the tools, and their calls run in sessions of the
    /// `pool`.
    pub(super) session: Session,
    pub(super) pool: SessionPool,
    pub(super) channels: Arc<CallChannels>,
    pub(super) suspended: SuspendedCalls,
    /// The tools that the client would be shown now.
    pub(super) listing: watch::Sender<Arc<Listing>>,
    /// Where to announce a new list of tools, under the revisions that have a handshake.
    pub(super) peer: Mutex<Option<Peer<RoleServer>>>,
    pub(super) wants_warnings: AtomicBool,
    /// Ends the subscriptions, which would otherwise keep a server from stopping.
    pub(super) closing: CancellationToken,
}

impl ClientHandler {
    pub(super) async fn open(server: &Server, options: ClientOptions) -> Result<Self, SessionError> {
        // Subscribing comes before the session opens, so that no reload falls between the two.
        let changes = server.rack.changes();
        let channels = Arc::default();
        let session = open_session(server, &options, &channels).await?;
        let client = Arc::new(ClientState {
            listing: watch::Sender::new(Arc::new(Listing::of(&session, server.dialect))),
            server: server.clone(),
            options,
            session,
            pool: SessionPool::default(),
            channels,
            suspended: SuspendedCalls::default(),
            peer: Mutex::default(),
            wants_warnings: AtomicBool::new(false),
            closing: CancellationToken::new(),
        });
        let following = follow_reloads(Arc::downgrade(&client), changes);
        tokio::spawn(client.closing.clone().run_until_cancelled_owned(following));
        Ok(Self(client))
    }

    /// Tells whoever runs the server which chosen tools this client does not get, and why.
    pub(super) fn warn_of_withheld_tools(&self) {
        let tools = self.0.session.availability();
        let warn = &self.0.server.warn;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for tool in tools.iter().filter(|tool| tool.withheld().is_some_and(|why| !is_intended(why))) {
            by_reason.entry(tool.reason().unwrap_or_default()).or_default().push(tool.name());
        }
        for (reason, names) in by_reason {
            warn(&format!("not serving {}: {reason}", list(names)));
        }
        if self.0.listing.borrow().offers_nothing {
            warn("no tool is served; choose some with `--toolset`, or with `default` in toolsets.yaml");
        }
    }

    /// Cancels the client's calls, and ends its processes.
    pub(super) async fn close(&self) {
        self.0.closing.cancel();
        self.0.suspended.clear();
        tokio::join!(self.0.session.close(), self.0.pool.close());
    }
}

impl ClientState {
    /// Takes up the rack's current tools, and tells the client if its list is no longer true.
    ///
    /// A tool that is withdrawn must not stay listed while a mounted server starts. So the list is also
    /// brought up to date before any such wait, and at each of the `changes` during the wait.
    async fn refresh(&self, changes: &mut watch::Receiver<()>) {
        let refreshed = loop {
            // Starting over loses nothing: the session keeps the servers that it has started.
            let mut refreshing = std::pin::pin!(self.session.refresh());
            if let Some(refreshed) = refreshing.as_mut().now_or_never() {
                break refreshed;
            }
            self.update_listing().await;
            tokio::select! {
                refreshed = refreshing => break refreshed,
                Ok(()) = changes.changed() => {}
            }
        };
        if let Err(error) = refreshed {
            (self.server.warn)(&format!("a client gets no new tool from this reload: {error}"));
        }
        self.pool.invalidate();
        self.update_listing().await;
    }

    /// Lists the tools that a call would be offered now, and tells the client if they have changed.
    async fn update_listing(&self) {
        let new = Arc::new(Listing::of(&self.session, self.server.dialect));
        let is_changed = self.listing.send_if_modified(|listing| std::mem::replace(listing, new) != *listing);
        let peer = lock(&self.peer).clone();
        if let Some(peer) = peer.filter(|_| is_changed) {
            // A client that has gone needs no news.
            peer.notify_tool_list_changed().await.ok();
        }
    }

    /// Withdraws the tools that need a user, for a client that has said that it takes no questions.
    pub(super) async fn leave_unattended(&self) {
        self.session.leave_unattended();
        self.refresh(&mut self.server.rack.changes()).await;
    }
}

impl Drop for ClientState {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

/// Opens a session whose approvals, questions and events go to the client through `channels`.
pub(super) async fn open_session(
    server: &Server,
    options: &ClientOptions,
    channels: &Arc<CallChannels>,
) -> Result<Session, SessionError> {
    let mut session = (server.choose)(server.rack.session());
    if let Some(choose) = &options.choose {
        session = choose(session);
    }
    let audience = if options.is_anonymous { Audience::AnonymousClients } else { Audience::Client };
    let [for_approvals, for_questions, for_events] = [channels; 3].map(Arc::clone);
    let can_remember = !options.is_anonymous;
    let listen = options.listen.clone();
    let session = session.serving(
        audience,
        options.within.clone(),
        server.known_names.telling(Arc::clone(&server.warn)),
        move |request| Arc::clone(&for_approvals).approve(request, can_remember),
        Arc::new(move |question| Box::pin(Arc::clone(&for_questions).question(question))),
        move |event| {
            for_events.on_event(event);
            if let Some(listen) = &listen {
                listen(event);
            }
        },
    );
    session.open().await
}

fn is_intended(why: Withheld) -> bool {
    matches!(why, Withheld::NotCompiled | Withheld::Disabled | Withheld::NotSelected | Withheld::Denied)
}

/// Refreshes the client at each change of the rack, for as long as the client is there.
async fn follow_reloads(client: Weak<ClientState>, mut changes: watch::Receiver<()>) {
    while changes.changed().await.is_ok() {
        let Some(client) = client.upgrade() else { return };
        client.refresh(&mut changes).await;
    }
}

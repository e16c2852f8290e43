//! One connection to a server, in whichever revision of MCP it speaks.
//!
//! Requests go past the SDK's helpers, which answer from a cache, and results are read as plain JSON,
//! so that one malformed tool or block does not spoil the rest.

mod as_written;
mod call;
mod client;
mod content;
mod definition;
mod http;
mod http_client;
mod salvage;
mod stdio;
mod structured;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, SubscriptionFilter};
use rmcp::service::{RunningService, Subscription};
use rmcp::{RoleClient, ServiceError};
use serde_json::json;
use tokio::time::{sleep, timeout};

pub(super) use self::call::Link;
use self::client::{Client, Inbox};
use self::stdio::Child;
use super::ServerError;
use super::supervisor::ProcessHandle;
use super::target::{Route, Target};
use crate::engine::ext::Vars;
use crate::engine::ext::source::{Listing, local_name};
use crate::sources::auth::Tokens;
use crate::sys::text::show::visible;

/// The most bytes of one message from a server.
const MAX_MESSAGE: usize = 32 << 20;

/// The most tools of one server, and the most pages that they may come in.
const MAX_TOOLS: usize = 1000;

/// How often a server on HTTP is asked for its tools: nothing else shows that it is gone.
const POLL: Duration = Duration::from_secs(60);

/// The least time between two listings, so that a server cannot keep its client spinning.
const RELIST_PAUSE: Duration = Duration::from_millis(20);

/// How long a subscription that has ended is left before the next is asked for.
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    service: RunningService<RoleClient, Client>,
    link: Arc<Link>,
    child: Option<Child>,
    /// Where list changes come from in the revisions that have no handshake.
    subscription: Option<Subscription>,
    patience: Duration,
    vars: Arc<Vars>,
}

impl Connection {
    /// Connects and lists the tools, within the target's `startup_timeout`.
    pub(super) async fn open(
        target: &Target,
        vars: &Arc<Vars>,
        tokens: &Arc<Tokens>,
        process_handle: &ProcessHandle,
    ) -> Result<(Self, Listing), ServerError> {
        let patience = target.startup_timeout;
        let mut child = None;
        let opening = async {
            let inbox = Arc::new(Inbox::new());
            let service = match &target.route {
                Route::Stdio(program) => {
                    let (started, pipes) = Child::start(program, process_handle)?;
                    let greeting = client::greet(|| pipes.clone(), &inbox);
                    tokio::select! {
                        biased;
                        service = greeting => service?,
                        fault = child.insert(started).ended() => return Err(fault),
                    }
                }
                Route::Http { url, headers, credentials } => {
                    http::greet(url, headers, credentials.as_ref(), tokens, &inbox).await?
                }
            };
            let link = Arc::new(Link::new(&target.name, service.peer().clone(), inbox));
            // The subscription comes first, so that no change falls between it and the list.
            let subscription = subscribe(&link).await;
            Ok((list(&link).await?, service, link, subscription))
        };
        let opened = timeout(patience, opening).await.unwrap_or_else(|_| {
            let patience = humantime::format_duration(patience);
            Err(ServerError::Failed(format!("did not answer within its `startup_timeout` of {patience}")))
        });
        match opened {
            Ok((listing, service, link, subscription)) => {
                Ok((Self { service, link, child, subscription, patience, vars: Arc::clone(vars) }, listing))
            }
            Err(fault) => Err(explained(fault, child.as_mut(), vars).await),
        }
    }

    pub(super) fn link(&self) -> Arc<Link> {
        Arc::clone(&self.link)
    }

    /// Waits until the tools may have changed or the server may have failed, and finds out which.
    pub(super) async fn next_listing(&mut self) -> Result<Listing, ServerError> {
        let Self { link, child, subscription, patience, .. } = self;
        let is_remote = child.is_none();
        let relisting = async {
            sleep(RELIST_PAUSE).await;
            tokio::select! {
                () = link.inbox.recheck.notified() => {}
                () = next_notice(subscription) => {}
                () = sleep(POLL), if is_remote => {}
            }
            let mut listing = std::pin::pin!(async {
                if subscription.is_none() {
                    *subscription = subscribe(link).await;
                }
                list(link).await
            });
            loop {
                match timeout(*patience, &mut listing).await {
                    Ok(listing) => return listing,
                    // A server that does one thing at a time is not hung while a call runs.
                    Err(_) if !link.inbox.callers().is_empty() => {}
                    Err(_) => return Err(ServerError::Failed("has stopped answering".into())),
                }
            }
        };
        let ended = async {
            match child.as_mut() {
                Some(child) => child.ended().await,
                None => std::future::pending().await,
            }
        };
        let fault = tokio::select! {
            listing = relisting => match listing {
                Ok(listing) => return Ok(listing),
                Err(fault) => fault,
            },
            fault = ended => fault,
            () = link.inbox.expiry.notified() => ServerError::Expired,
        };
        if let Some(child) =
            self.child.as_ref().filter(|_| self.link.inbox.has_omitted.load(Ordering::Relaxed))
        {
            child.withhold_side_output();
        }
        Err(explained(fault, self.child.as_mut(), &self.vars).await)
    }

    /// Ends the session on HTTP, or the input of a process, and waits for the server to go.
    pub(super) async fn close(self) {
        let Self { service, child, subscription, .. } = self;
        drop(subscription);
        let stopping = async {
            if let Some(child) = child {
                child.stop().await;
            }
        };
        let _ = tokio::join!(service.cancel(), stopping);
    }
}

/// Adds to `fault` what the process has to say of it, and masks every secret.
async fn explained(fault: ServerError, child: Option<&mut Child>, vars: &Vars) -> ServerError {
    let shown = |mut text: String| {
        vars.mask(&mut text);
        visible(&text).into_owned()
    };
    match (fault, child) {
        (ServerError::Failed(noticed), Some(child)) => {
            ServerError::Failed(shown(child.account(noticed, vars).await))
        }
        (ServerError::Failed(why), None) => ServerError::Failed(shown(why)),
        (ServerError::MissingProgram(name), _) => ServerError::MissingProgram(shown(name)),
        (fault, _) => fault,
    }
}

/// A server that refuses a subscription is used without one.
async fn subscribe(link: &Link) -> Option<Subscription> {
    let server = link.peer.peer_info().filter(|server| !server.protocol_version.has_initialize())?;
    server.capabilities.tools.as_ref().filter(|tools| tools.list_changed == Some(true))?;
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = Some(true);
    timeout(Duration::from_secs(5), link.peer.listen(filter)).await.ok()?.ok()
}

/// Waits for a notice or for the subscription's end, after which there is none.
async fn next_notice(subscription: &mut Option<Subscription>) {
    let Some(open) = subscription else { return std::future::pending().await };
    if !matches!(open.next().await, Ok(Some(_))) {
        *subscription = None;
        sleep(RESUBSCRIBE_PAUSE).await;
    }
}

async fn list(link: &Link) -> Result<Listing, ServerError> {
    let instructions = link.peer.peer_info().and_then(|server| server.instructions.clone());
    let instructions = instructions.filter(|text| !text.trim().is_empty());
    let mut listing = Listing { instructions, ..Listing::default() };
    let mut cursors = HashSet::new();
    let mut cursor = None;
    for _ in 0..MAX_TOOLS {
        let mut params = PaginatedRequestParams::default();
        params.cursor = cursor;
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        let page = json!(link.peer.send_request(request).await.map_err(unlisted)?);
        let tools = page["tools"].as_array();
        let tools = tools.ok_or_else(|| ServerError::Failed("answered `tools/list` with no list".into()))?;
        for tool in tools.iter().filter_map(definition::read) {
            listing.tools.entry(local_name(&link.server, &tool.name)).or_insert(tool);
        }
        // A cursor that has come before leads to no page that has not.
        cursor = page["nextCursor"].as_str().map(str::to_owned).filter(|next| cursors.insert(next.clone()));
        match cursor {
            _ if listing.tools.len() > MAX_TOOLS => break,
            Some(_) => {}
            None => return Ok(listing),
        }
    }
    Err(ServerError::Failed("lists more than 1,000 tools, or pages of them".into()))
}

fn unlisted(error: ServiceError) -> ServerError {
    match client::RequestError::of(&error) {
        client::RequestError::Expired => ServerError::Expired,
        request_error => ServerError::Failed(format!("did not list its tools: {request_error}")),
    }
}

//! Applies the address guard to every request that a page makes.

use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::watch::Sender;
use tokio_util::sync::CancellationToken;

use super::cdp::{CdpClient, Incoming, text};
use super::state::State;
use crate::Context;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::tools::net::socks::{self, Failure};
use crate::tools::net::{Guard, Refusal, Route, resolve_public};

pub(super) struct RequestFilter {
    rules: Mutex<Rules>,
    state: Sender<State>,
}

struct Rules {
    guard: Arc<Guard>,
    allow_hosts: Vec<String>,
    /// Cancelled when a host leaves `allow_hosts`, which cuts the connections that were made before.
    revoked: CancellationToken,
}

impl RequestFilter {
    pub(super) fn new(state: Sender<State>, ctx: &Context) -> Arc<Self> {
        let guard = Arc::new(Guard::of(ctx));
        let allow_hosts = ctx.access().allow_hosts.clone();
        let rules = Mutex::new(Rules { guard, allow_hosts, revoked: CancellationToken::new() });
        Arc::new(Self { rules, state })
    }

    /// Updates the rules from the configuration of the current call.
    pub(super) fn update_rules(&self, ctx: &Context) {
        let mut rules = lock(&self.rules);
        let allow_hosts = &ctx.access().allow_hosts;
        if rules.allow_hosts.iter().any(|host| !allow_hosts.contains(host)) {
            std::mem::take(&mut rules.revoked).cancel();
        }
        rules.allow_hosts.clone_from(allow_hosts);
        rules.guard = Arc::new(Guard::of(ctx));
    }

    pub(super) fn guard(&self) -> Arc<Guard> {
        Arc::clone(&lock(&self.rules).guard)
    }

    /// Serves one connection of a browser that has this filter as its proxy.
    pub(super) async fn relay(self: Arc<Self>, client: TcpStream) {
        let guard = self.guard();
        let revoked = lock(&self.rules).revoked.clone();
        let relay = socks::relay(client, &guard, |place, failure| self.report(place, &failure));
        revoked.run_until_cancelled(relay).await;
    }

    /// Decides on a request that an attached browser has paused. Such a browser may be on another machine,
    /// from where a proxy on our loopback could not be reached.
    pub(super) async fn judge_paused(self: Arc<Self>, paused: Incoming, cdp: Arc<CdpClient>) {
        let Incoming { session_id, params, .. } = paused;
        let id = &params["requestId"];
        let (place, verdict) = match Url::parse(text(&params["request"]["url"])) {
            Ok(url) => {
                (url.authority().rsplit('@').next().unwrap_or_default().to_owned(), self.judge(&url).await)
            }
            Err(cause) => ("an address".to_owned(), Err(Refusal::Malformed(cause.to_string()))),
        };
        match verdict {
            Ok(()) => cdp.post(&session_id, "Fetch.continueRequest", json!({ "requestId": id })),
            Err(refusal) => {
                self.report(&place, &refusal.into());
                let params = json!({ "requestId": id, "errorReason": "AccessDenied" });
                cdp.post(&session_id, "Fetch.failRequest", params);
            }
        }
    }

    async fn judge(&self, url: &Url) -> Result<(), Refusal> {
        match self.guard().route(url).await? {
            Route::Public => resolve_public(url.host_str().unwrap_or_default(), 0).await.map(drop),
            Route::Allowed | Route::Proxy(_) => Ok(()),
        }
    }

    fn report(&self, place: &str, failure: &Failure) {
        let place = excerpt(place);
        self.state.send_modify(|state| match failure {
            Failure::Unreachable(_) | Failure::Refused(Refusal::Unknown(_)) => {
                state.connection_failure = Some(format!("cannot reach {place}: {failure}"));
            }
            Failure::Refused(refusal) => {
                state.connection_failure = Some(format!("a request to {place} was blocked"));
                state.note(format!("blocked a request to {place}: {refusal}"));
            }
        });
    }
}

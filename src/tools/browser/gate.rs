//! Applies the address guard to all that a page requests.

use std::sync::{Arc, Mutex};

use reqwest::Url;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::watch::Sender;
use tokio_util::sync::CancellationToken;

use super::link::{Incoming, Link, text};
use super::state::State;
use crate::Context;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::tools::net::socks::{self, Failure};
use crate::tools::net::{Guard, Refusal, Route, resolve_public};

pub(super) struct Gate {
    rules: Mutex<Rules>,
    state: Sender<State>,
}

struct Rules {
    guard: Arc<Guard>,
    allow_hosts: Vec<String>,
    /// Cuts the connections that were made under this list.
    withdrawn: CancellationToken,
}

impl Gate {
    pub(super) fn new(state: Sender<State>, ctx: &Context) -> Arc<Self> {
        let (guard, allow_hosts) = (Arc::new(Guard::of(ctx)), ctx.access().allow_hosts.clone());
        let rules = Mutex::new(Rules { guard, allow_hosts, withdrawn: CancellationToken::new() });
        Arc::new(Self { rules, state })
    }

    /// Takes up the configuration as it is for this call.
    pub(super) fn follow(&self, ctx: &Context) {
        let (mut rules, allow_hosts) = (lock(&self.rules), &ctx.access().allow_hosts);
        if rules.allow_hosts.iter().any(|host| !allow_hosts.contains(host)) {
            std::mem::take(&mut rules.withdrawn).cancel();
        }
        rules.allow_hosts.clone_from(allow_hosts);
        rules.guard = Arc::new(Guard::of(ctx));
    }

    pub(super) fn guard(&self) -> Arc<Guard> {
        Arc::clone(&lock(&self.rules).guard)
    }

    /// Serves one connection of a browser that has the gate as its proxy.
    pub(super) async fn relay(self: Arc<Self>, client: TcpStream) {
        let (guard, withdrawn) = (self.guard(), lock(&self.rules).withdrawn.clone());
        let relay = socks::relay(client, &guard, |place, failure| self.report(place, &failure));
        withdrawn.run_until_cancelled(relay).await;
    }

    /// Decides on a request that an attached browser has paused. That browser may be on another
    /// machine, where no proxy on this one's loopback could be reached.
    pub(super) async fn rule_on(self: Arc<Self>, paused: Incoming, link: Arc<Link>) {
        let Incoming { session_id, params, .. } = paused;
        let (id, url) = (&params["requestId"], Url::parse(text(&params["request"]["url"])));
        let (place, verdict) = match url {
            Ok(url) => {
                (url.authority().rsplit('@').next().unwrap_or_default().to_owned(), self.judge(&url).await)
            }
            Err(cause) => ("an address".to_owned(), Err(Refusal::Malformed(cause.to_string()))),
        };
        match verdict {
            Ok(()) => link.post(&session_id, "Fetch.continueRequest", json!({ "requestId": id })),
            Err(refusal) => {
                self.report(&place, &refusal.into());
                link.post(
                    &session_id,
                    "Fetch.failRequest",
                    json!({ "requestId": id, "errorReason": "AccessDenied" }),
                );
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

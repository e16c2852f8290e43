//! Calls that wait for an answer under a revision in which a server sends no requests. The client
//! gets a form and an id, and sends the call again with both.
//!
//! The id is random and says nothing. All else stays here, so there is nothing in it to forge.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::asking::{Form, Reply};
use super::flight::Flight;
use crate::ApprovalRequest;
use crate::sys::ids::unguessable;
use crate::sys::sync::lock;

/// How many calls of one guest may wait.
const MAX_PARKED: usize = 256;

/// What a parked call waits for.
pub(super) enum Waiting {
    /// Approval, before it has started.
    ToStart(Box<ApprovalRequest>),
    /// An answer to what it asked as it ran.
    ToGoOn(Flight, oneshot::Sender<Reply>),
}

pub(super) struct Parked {
    pub(super) tool: String,
    /// As a value, since a client may lay them out anew. `None` if they are not JSON.
    pub(super) arguments: Option<Value>,
    pub(super) form: Form,
    pub(super) waiting: Waiting,
}

type Places = Mutex<HashMap<String, (Parked, AbortOnDropHandle<()>)>>;

#[derive(Default)]
pub(super) struct Parking(Arc<Places>);

impl Parking {
    /// Keeps `call` for `patience`, and then cancels it. Gives its id.
    pub(super) fn park(&self, call: Parked, patience: Duration) -> Result<String, ErrorData> {
        let mut places = lock(&self.0);
        if places.len() >= MAX_PARKED {
            let message = format!("{MAX_PARKED} calls are waiting for an answer already: answer those first");
            return Err(ErrorData::internal_error(message, None));
        }
        let id = unguessable() + &unguessable();
        let (all, expired) = (Arc::downgrade(&self.0), id.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(patience).await;
            drop(all.upgrade().and_then(|all| lock(&all).remove(&expired)));
        });
        places.insert(id.clone(), (call, AbortOnDropHandle::new(expiry)));
        Ok(id)
    }

    /// Hands out a call once, and only for a request that repeats it.
    pub(super) fn take(&self, id: &str, tool: &str, arguments: Option<&Value>) -> Result<Parked, ErrorData> {
        let mut places = lock(&self.0);
        let is_repeated = |(call, _): &(Parked, _)| call.tool == tool && call.arguments.as_ref() == arguments;
        let why = match places.get(id).map(is_repeated) {
            Some(false) => "the requestState belongs to another call: repeat that call's name and arguments",
            _ => match places.remove(id) {
                Some((call, _)) => return Ok(call),
                None => {
                    "the requestState has expired, has been used, or is not this server's; nothing was run now"
                }
            },
        };
        Err(ErrorData::invalid_params(why, None))
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
}

//! Serves a script's tool calls. Each message is one line of JSON: first the script and the tools
//! go out, and then each call that comes in is answered with its outcome.

use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::engine::ext;
use crate::sys::process::Channel;
use crate::{Context, Error, ErrorKind, Outcome, Ran, Session};

/// Room for the largest arguments that a call may have, and the rest of its message.
const MAX_MESSAGE: usize = ext::MAX_ARGUMENT_BYTES + 1024;

#[derive(Deserialize)]
struct Request<'a> {
    tool: String,
    #[serde(borrow)]
    arguments: &'a RawValue,
}

pub(super) struct Bridge<'a> {
    channel: Channel,
    ctx: &'a Context,
    calls: usize,
    max_calls: usize,
}

impl<'a> Bridge<'a> {
    pub(super) fn new(channel: Channel, max_calls: usize, ctx: &'a Context) -> Self {
        ctx.give_results_to_program();
        Self { channel, ctx, calls: 0, max_calls }
    }

    /// Goes on until the script has gone.
    pub(super) async fn serve(&mut self, code: &str) -> io::Result<()> {
        self.send(&json!({ "code": code, "tools": self.tools() })).await?;
        while let Some(message) = self.receive().await? {
            let outcome = self.answer(&message).await;
            self.send(&outcome).await?;
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Says that calls were refused, which the model should learn even if the script caught the error.
    pub(super) fn refusal_note(&self) -> Option<String> {
        let refused = self.calls.checked_sub(self.max_calls).filter(|refused| *refused > 0)?;
        Some(format!(
            "a script may make {} tool calls, so {refused} of its calls did not run",
            self.max_calls
        ))
    }

    /// Each offered tool's description, and its parameters in their order.
    fn tools(&self) -> Map<String, Value> {
        let tools = Session::of(self.ctx).map(|session| session.tools()).unwrap_or_default();
        let mut entries = Map::new();
        for tool in tools.iter().filter(|tool| !self.ctx.shares_handler_with(tool.name())) {
            let parameters = tool.input_schema()["properties"].as_object().into_iter().flat_map(Map::keys);
            let entry =
                json!({ "description": tool.description(), "parameters": Vec::from_iter(parameters) });
            entries.insert(tool.name().to_owned(), entry);
        }
        entries
    }

    async fn answer(&mut self, message: &[u8]) -> Outcome {
        let refusal = |kind, why: String| Outcome::failed("".into(), Ran::No, Error::of(kind, why));
        self.calls += 1;
        if self.calls > self.max_calls {
            let why = format!("a script may make only {} tool calls", self.max_calls);
            return refusal(ErrorKind::TooLarge, why);
        }
        if message.len() > MAX_MESSAGE {
            return refusal(ErrorKind::TooLarge, "a call's arguments may be at most 16 MiB".to_owned());
        }
        match serde_json::from_slice::<Request<'_>>(message) {
            Err(cause) => refusal(ErrorKind::InvalidArguments, format!("the call cannot be read: {cause}")),
            // Each script would bring a new allowance of calls.
            Ok(request) if self.ctx.shares_handler_with(&request.tool) => {
                refusal(ErrorKind::NotOffered, "a script cannot start another script".to_owned())
            }
            Ok(request) => self.ctx.call(&request.tool, request.arguments.get()).await,
        }
    }

    /// Reads one message. The script waits for each answer, so nothing follows a message. An overlong message
    /// is kept only far enough to show that it is too long.
    async fn receive(&self) -> io::Result<Option<Vec<u8>>> {
        let mut message = Vec::new();
        while self.channel.read(&mut message).await? > 0 {
            let is_whole = message.ends_with(b"\n");
            message.truncate(MAX_MESSAGE + 1);
            if is_whole {
                return Ok(Some(message));
            }
            tokio::task::consume_budget().await;
        }
        Ok(None)
    }

    async fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        match self.channel.write(&mut &line[..]).await {
            // The script has ended, and its exit status will say how.
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => Ok(()),
            sent => sent,
        }
    }
}

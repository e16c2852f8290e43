//! Reports on calls, through events for the host, `tracing` spans, and the audit log.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tracing::field::Empty;

use crate::engine::tool::{Context, Error, ErrorKind, EventKind, Outcome, Ran, Result, Status};
use crate::sys::ids::unguessable;
use crate::sys::json::verbatim;
use crate::sys::save::{self, Durability};
use crate::sys::text::show::excerpt;

/// A span for one call, as OpenTelemetry's conventions for generative AI name it.
#[inline]
pub(super) fn span(tool: &str, id: &str) -> tracing::Span {
    tracing::info_span!(
        "execute_tool",
        otel.name = %format_args!("execute_tool {}", excerpt(tool)),
        otel.status_code = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        gen_ai.tool.call.id = id,
        gen_ai.tool.r#type = "function",
        error.r#type = Empty,
    )
}

/// Marks the span of a call that failed.
#[inline]
pub(super) fn record(span: &tracing::Span, outcome: &Outcome) {
    if let Some(error) = outcome.error().filter(|_| !span.is_disabled()) {
        span.record("otel.status_code", "ERROR").record("error.type", json!(error.kind()).as_str());
    }
}

/// A file with a JSON line for the start and the end of each call.
#[derive(Clone)]
pub(in crate::engine) struct Audit {
    path: PathBuf,
    /// Tells the lines of this session from those of others, in other processes too.
    session: String,
}

impl Audit {
    pub(in crate::engine) fn new(path: PathBuf) -> Self {
        Self { path, session: unguessable() }
    }

    /// Appends a line. The file is opened each time, so that it can be rotated.
    fn write(
        &self,
        event: &str,
        ctx: &Context,
        fields: Value,
        durability: Durability,
    ) -> std::io::Result<()> {
        let mut line = json!({
            "version": 1,
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "event": event,
            "session": self.session,
            "scope": ctx.scope(),
            "serial": ctx.serial,
            "id": ctx.call_id(),
            "tool": ctx.binding().tool,
        });
        if let (Value::Object(line), Value::Object(fields)) = (&mut line, fields) {
            line.extend(fields);
        }
        let mut line = verbatim::to_string(&line) + "\n";
        ctx.vars().mask(&mut line);
        save::append(&self.path, line.as_bytes(), durability)
    }
}

/// Reports one call from its arrival to its end, which it reports even if it is dropped first.
pub(super) struct CallReporter {
    ctx: Context,
    audit: Option<Audit>,
    has_started: bool,
    has_ended: bool,
}

impl CallReporter {
    pub(super) fn new(ctx: &Context, audit: Option<&Audit>) -> Box<Self> {
        ctx.emit(|| EventKind::Queued);
        Box::new(Self { ctx: ctx.clone(), audit: audit.cloned(), has_started: false, has_ended: false })
    }

    /// Reports that the handler is about to run. For a call that may write, the audit log's line is on the disk
    /// when this returns, so nothing is changed without a record.
    ///
    /// # Errors
    /// If the audit log cannot be written. The call must then not run.
    pub(super) fn started(&mut self, arguments: &str, is_read_only: bool) -> Result<()> {
        let durability = if is_read_only { Durability::Buffered } else { Durability::Synced };
        if let Some(audit) = &self.audit {
            let mut masked = arguments.to_owned();
            self.ctx.vars().mask(&mut masked);
            let fields = json!({ "arguments": verbatim::parse(&masked).unwrap_or(Value::String(masked)) });
            audit.write("start", &self.ctx, fields, durability).map_err(|cause| {
                Error::of(ErrorKind::Internal, "the call was not run, since the audit log cannot be written")
                    .caused_by(format!("cannot write {}: {cause}", audit.path.display()))
            })?;
        }
        self.has_started = true;
        self.ctx.emit(|| EventKind::Started { arguments: arguments.into() });
        Ok(())
    }

    pub(super) fn finished(&mut self, outcome: &Outcome) {
        self.end(outcome.status, outcome.ran, outcome.duration, outcome.error.as_ref());
    }

    fn end(&mut self, status: Status, ran: Ran, duration: Duration, error: Option<&Error>) {
        self.has_ended = true;
        if let Some(audit) = &self.audit {
            let failure = error.map(|error| json!({ "kind": error.kind(), "message": error.message() }));
            let fields = json!({ "status": status, "ran": ran, "duration_ms": duration.as_millis(), "error": failure });
            if let Err(cause) = audit.write("end", &self.ctx, fields, Durability::Buffered) {
                self.ctx.tell_operator(format!(
                    "the end of the call is not in {}: {cause}",
                    audit.path.display()
                ));
            }
        }
        self.ctx.emit(|| EventKind::Finished {
            status,
            ran,
            duration,
            error: error.map(|error| error.message().into()),
        });
    }
}

impl Drop for CallReporter {
    fn drop(&mut self) {
        if !self.has_ended && !std::thread::panicking() {
            let error = Error::of(ErrorKind::Cancelled, "the host stopped waiting for the call");
            let ran = if self.has_started { Ran::Unknown } else { Ran::No };
            self.end(Status::Cancelled, ran, Duration::ZERO, Some(&error));
        }
    }
}

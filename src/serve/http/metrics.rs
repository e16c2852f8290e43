//! A server's answers to monitoring: its health, and its counts in Prometheus' text format.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::sync::Mutex;
use std::time::Duration;

use http::StatusCode;
use serde_json::json;

use super::limiter::Limiter;
use crate::sys::sync::lock;
use crate::{Event, EventKind, Rack, Status};

/// The upper bounds of the histogram of durations, in seconds.
const BUCKETS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0];

/// The label for every tool that the rack does not have, since a client can make up any number of names.
const UNKNOWN: &str = "(unknown)";

pub(super) struct Metrics {
    rack: Rack,
    responses: Mutex<BTreeMap<u16, u64>>,
    tools: Mutex<BTreeMap<String, Calls>>,
}

#[derive(Default, Clone)]
struct Calls {
    by_status: Vec<(Status, u64)>,
    /// How many calls took no longer than each of the `BUCKETS`.
    within: [u64; BUCKETS.len()],
    time: Duration,
}

impl Calls {
    fn add(&mut self, status: Status, duration: Duration) {
        match self.by_status.iter_mut().find(|(known, _)| *known == status) {
            Some((_, count)) => *count += 1,
            None => self.by_status.push((status, 1)),
        }
        for (count, bound) in self.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(duration.as_secs_f64() <= bound);
        }
        self.time += duration;
    }
}

impl Metrics {
    pub(super) fn new(rack: Rack) -> Self {
        Self { rack, responses: Mutex::default(), tools: Mutex::default() }
    }

    pub(super) fn count(&self, status: StatusCode) {
        *lock(&self.responses).entry(status.as_u16()).or_default() += 1;
    }

    pub(super) fn on_event(&self, event: &Event) {
        let &EventKind::Finished { status, duration, .. } = event.kind() else { return };
        let mut tools = lock(&self.tools);
        let calls = match tools.get_mut(event.tool()) {
            Some(calls) => calls,
            None => {
                let label = self.rack.toolset_of(event.tool()).map_or(UNKNOWN, |_| event.tool());
                tools.entry(label.to_owned()).or_default()
            }
        };
        calls.add(status, duration);
    }

    pub(super) fn render(&self, sessions: &Limiter, requests: &Limiter, streams: &Limiter) -> String {
        let is_stale = self.rack.has_failed_to_reload();
        let gauges = [
            ("sessions", "Open sessions.", sessions.count()),
            ("http_requests_in_flight", "Requests under way.", requests.count()),
            ("http_streams", "Streams that wait for notifications.", streams.count()),
            ("config_reload_failed", "1 if the last reload failed.", usize::from(is_stale)),
        ];
        fmt::from_fn(|out| self.write(out, &gauges)).to_string()
    }

    /// No label needs escaping: a tool's name has neither quotes nor backslashes.
    fn write(&self, out: &mut Formatter<'_>, gauges: &[(&str, &str, usize)]) -> fmt::Result {
        for (name, help, value) in gauges {
            describe(out, name, "gauge", help)?;
            writeln!(out, "toolrack_{name} {value}")?;
        }

        describe(out, "http_responses_total", "counter", "Responses, by status code.")?;
        for (code, count) in lock(&self.responses).iter() {
            writeln!(out, r#"toolrack_http_responses_total{{code="{code}"}} {count}"#)?;
        }

        let tools = lock(&self.tools).clone();
        describe(out, "calls_total", "counter", "Tool calls, by how they ended.")?;
        for (tool, calls) in &tools {
            for (status, count) in &calls.by_status {
                writeln!(out, r#"toolrack_calls_total{{tool="{tool}",status={}}} {count}"#, json!(status))?;
            }
        }

        describe(out, "call_duration_seconds", "histogram", "How long tools ran.")?;
        for (tool, Calls { by_status, within, time }) in &tools {
            let name = "toolrack_call_duration_seconds";
            let total: u64 = by_status.iter().map(|(_, count)| count).sum();
            for (count, bound) in within.iter().zip(BUCKETS) {
                writeln!(out, r#"{name}_bucket{{tool="{tool}",le="{bound}"}} {count}"#)?;
            }
            writeln!(out, r#"{name}_bucket{{tool="{tool}",le="+Inf"}} {total}"#)?;
            writeln!(out, r#"{name}_sum{{tool="{tool}"}} {}"#, time.as_secs_f64())?;
            writeln!(out, r#"{name}_count{{tool="{tool}"}} {total}"#)?;
        }
        Ok(())
    }
}

fn describe(out: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP toolrack_{name} {help}\n# TYPE toolrack_{name} {kind}")
}

/// A failed reload leaves a server healthy, since the last good configuration is still served.
pub(super) fn health(rack: &Rack, is_draining: bool) -> String {
    let catalog = rack.catalog();
    // The error is not quoted, since anyone may ask and it could show a part of the configuration.
    let has_failed = rack.has_failed_to_reload();
    let error = has_failed.then_some("the last reload failed; the server's log says why");
    // The hash covers the files' texts and not their paths, so that replicas agree. A `.env` is left out.
    let texts = catalog.texts();
    let hash = crate::sys::ids::stable_hash(texts.flat_map(|text| text.bytes().chain([0])));
    let status = if is_draining { "draining" } else { "ok" };
    format!("{}\n", json!({ "status": status, "config_hash": format!("{hash:016x}"), "reload_error": error }))
}

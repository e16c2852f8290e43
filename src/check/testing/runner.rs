//! Runs one test, and compares what happens with what it expects.

use std::sync::Arc;

use serde_json::{Value, json};

use super::file::Case;
use super::json::{self, Difference};
use super::keys::{Exchange, Expect, ExpectedStatus};
use super::network::StandIn;
use super::report::{Failure, Findings};
use super::sessions::{Limits, Mode, Purpose, Sessions};
use crate::engine::ext::ServerAccess;
use crate::sys::interception::{self, Interceptor};
use crate::sys::text::name::hint;
use crate::sys::text::show::excerpt;
use crate::{Approval, Error, ErrorKind, Outcome, Ran, Session, Withheld};

pub(super) struct Runner {
    pub(super) sessions: Sessions,
    /// Whether the user has answered every request for approval with yes.
    pub(super) assumes_yes: bool,
}

/// A call that has been made.
pub(super) struct Called<I> {
    pub(super) session: Session,
    pub(super) outcome: Outcome,
    pub(super) interceptor: Arc<I>,
}

impl Runner {
    pub(super) async fn run(&mut self, case: Case<'_>) -> Findings {
        let mut findings = Findings::default();
        let Some(expect) = &case.test.expect else { return findings };
        let mode = if case.test.live { Mode::Live } else { Mode::Offline };
        let checked = async {
            if expect.offers().next().is_some() {
                self.check_offers(case, expect, mode, &mut findings).await?;
            }
            // A call whose verdict is not as expected may be one that was meant never to run.
            if expect.needs_verdict() {
                self.check_verdict(case, expect, mode, &mut findings.failures).await?;
            }
            if expect.needs_result() {
                self.check_result(case, expect, mode, &mut findings.failures).await?;
            }
            Ok(())
        };
        if let Err(failure) = checked.await {
            findings.failures.push(failure);
        }
        self.sessions.mask(&mut findings);
        findings
    }

    async fn open(&mut self, case: Case<'_>, mode: Mode, purpose: Purpose<'_>) -> Result<Session, Failure> {
        let opened = self.sessions.open(case.test, mode, purpose).await;
        opened.map_err(|error| Failure::new(case.at(""), format!("its session cannot be opened: {error}")))
    }

    async fn check_offers(
        &mut self,
        case: Case<'_>,
        expect: &Expect,
        mode: Mode,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let names = expect.offers().map(|(name, ..)| name).collect();
        let session = self.open(case, mode, Purpose::Offers(names)).await?;
        let tools = session.availability();
        for (name, pointer, is_wanted) in expect.offers() {
            if !is_wanted && session.catalog().why_left_out(name).is_some() {
                continue;
            }
            if let Err(failure) = ensure_known(&session, name, case, &pointer) {
                findings.failures.push(failure);
                continue;
            }
            // The tools that search the deferred ones are not even listed while there are none.
            let tool = tools.binary_search_by(|tool| tool.name().cmp(name)).ok().map(|index| &tools[index]);
            let reason = tool.map_or_else(|| Some("no tool is deferred".to_owned()), |tool| tool.reason());
            let failure = |state: &str| Failure::new(case.at(&pointer), format!("`{name}` is {state}"));
            match (is_wanted, reason) {
                (true, None) => {}
                (true, Some(reason)) => {
                    findings
                        .failures
                        .push(failure("withheld").comparing("offered", format!("withheld: {reason}")));
                }
                (false, None) => findings.failures.push(failure("offered").comparing("withheld", "offered")),
                (false, Some(reason)) => {
                    if tool.and_then(|tool| tool.withheld()).is_some_and(|why| !holds_anywhere(why, mode)) {
                        findings.notes.push(format!("`{name}` may be offered elsewhere: here {reason}"));
                    }
                }
            }
        }
        Ok(())
    }

    async fn check_verdict(
        &mut self,
        case: Case<'_>,
        expect: &Expect,
        mode: Mode,
        failures: &mut Vec<Failure>,
    ) -> Result<(), Failure> {
        let (tool, arguments) = call_of(case);
        let session = self.open(case, mode, Purpose::Verdict(tool)).await?;
        ensure_known(&session, tool, case, "/call")?;
        // A hook in code may make requests of its own through a tool.
        let network =
            (mode == Mode::Offline).then(|| StandIn::new(&[], session.vars()) as Arc<dyn Interceptor>);
        let (verdict, reason) = match interception::within(network, session.preview(tool, &arguments)).await {
            Ok(preview) => (Some(preview.verdict()), preview.reason().to_owned()),
            Err(outcome) => {
                let reason = outcome.error().map(Error::to_string).unwrap_or_default();
                match outcome.error().map(Error::kind) {
                    Some(ErrorKind::InvalidArguments | ErrorKind::TooLarge) => (None, reason),
                    Some(ErrorKind::Denied) => (Some(Approval::Deny), reason),
                    _ => return Err(stopped_early(case, &outcome)),
                }
            }
        };
        let actual =
            format!("{}: {reason}", verdict.map_or("refused".to_owned(), |verdict| verdict.to_string()));
        if let Some(wanted) = expect.verdict.filter(|wanted| Some(*wanted) != verdict) {
            return Err(
                Failure::new(case.at("/expect/verdict"), "the verdict differs").comparing(wanted, actual)
            );
        }
        if let Some(wanted) = expect.refused.filter(|wanted| *wanted != verdict.is_none()) {
            let (message, wanted) = if wanted {
                ("the arguments fit", "refused")
            } else {
                ("the arguments are refused", "not refused")
            };
            return Err(Failure::new(case.at("/expect/refused"), message).comparing(wanted, actual));
        }
        if !expect.needs_result() {
            check_texts(case, expect, "reason", &[&reason], failures);
        }
        Ok(())
    }

    async fn check_result(
        &mut self,
        case: Case<'_>,
        expect: &Expect,
        mode: Mode,
        failures: &mut Vec<Failure>,
    ) -> Result<(), Failure> {
        let Called { outcome, interceptor, .. } = self.replay(case, mode, case.test.exchanges()).await?;
        if let Some(failure) = interceptor.unexpected(case) {
            return Err(failure);
        }
        failures.extend(interceptor.unused(case));

        // With no `status`, the text of a refusal must not pass for a result, nor an error for one that lacks something.
        let is_described = outcome.ran() != Ran::No && (expect.contains.is_some() || expect.json.is_some());
        let wanted = expect.status.or((!is_described).then_some(ExpectedStatus::Ok));
        if let Some(wanted) =
            wanted.map(|wanted| json!(wanted)).filter(|wanted| *wanted != json!(outcome.status()))
        {
            let actual = format!("{}: {}", word(&json!(outcome.status())), described(&outcome));
            return Err(Failure::new(case.at("/expect/status"), "the status differs")
                .comparing(word(&wanted), actual));
        }
        if let Some(part) = &expect.json {
            failures.extend(check_json(case, part, &outcome));
        }
        // A host may show a model the value as well, which is whole even where the text was cut.
        let texts = Vec::from_iter([outcome.content()].into_iter().chain(outcome.json_text()));
        check_texts(case, expect, "result", &texts, failures);
        Ok(())
    }

    /// Makes the test's call, with `exchanges` standing in for the network unless the test is live.
    pub(super) async fn replay(
        &mut self,
        case: Case<'_>,
        mode: Mode,
        exchanges: &[Exchange],
    ) -> Result<Called<StandIn>, Failure> {
        self.call(case, mode, |session| StandIn::new(exchanges, session.vars())).await
    }

    pub(super) async fn call<I: Interceptor + 'static>(
        &mut self,
        case: Case<'_>,
        mode: Mode,
        interceptor: impl FnOnce(&Session) -> Arc<I>,
    ) -> Result<Called<I>, Failure> {
        let (tool, arguments) = call_of(case);
        let limits = Limits::new(tool);
        let purpose =
            Purpose::Call { tool, approves: self.approves(case, mode), limits: Arc::clone(&limits) };
        let session = self.open(case, mode, purpose).await?;
        ensure_known(&session, tool, case, "/call")?;
        let interceptor = interceptor(&session);
        let network = (mode != Mode::Live).then(|| Arc::clone(&interceptor) as Arc<dyn Interceptor>);
        let outcome = interception::within(network, session.call(tool, &arguments)).await;
        if let Some(refusal) = limits.refusal() {
            let help = "expect a `verdict`, which runs nothing, or give the test `live: true` and run it with `--live`";
            return Err(Failure::new(case.at("/call"), refusal).helping(help));
        }
        let kind = outcome.error().map(Error::kind).filter(|_| outcome.ran() == Ran::No);
        if matches!(kind, Some(ErrorKind::NotOffered | ErrorKind::UnknownTool)) {
            return Err(stopped_early(case, &outcome));
        }
        Ok(Called { session, outcome, interceptor })
    }

    /// Whether to say yes if the call asks. Where it can reach nothing but stand-ins, nobody needs to be asked.
    fn approves(&self, case: Case<'_>, mode: Mode) -> bool {
        let catalog = &self.sessions.catalog;
        let entry = catalog.tool(call_of(case).0);
        let is_harmless =
            mode == Mode::Offline && entry.is_some_and(|entry| catalog.only_sends_requests(entry));
        let status = case.test.expect.as_ref().and_then(|expect| expect.status);
        (is_harmless || self.assumes_yes) && status != Some(ExpectedStatus::Denied)
    }
}

/// The name of the tool that the test calls, and the arguments as JSON.
pub(super) fn call_of(case: Case<'_>) -> (&str, String) {
    let arguments = Value::Object(case.test.arguments.clone().unwrap_or_default());
    (case.test.call.as_deref().unwrap_or_default(), arguments.to_string())
}

/// Whether a tool that is withheld for this reason is so on any machine.
fn holds_anywhere(why: Withheld, mode: Mode) -> bool {
    match why {
        Withheld::Disabled | Withheld::NotSelected | Withheld::NotServed | Withheld::Denied => true,
        Withheld::MissingVariable => mode == Mode::Offline,
        _ => false,
    }
}

/// Fails unless `name` is surely a tool's. Only a mounted tool can be in doubt by now.
fn ensure_known(session: &Session, name: &str, case: Case<'_>, pointer: &str) -> Result<(), Failure> {
    let catalog = session.catalog();
    if catalog.knows(name) {
        return Ok(());
    }
    let shown = excerpt(name);
    if let Some(why) = catalog.why_left_out(name) {
        return Err(Failure::new(case.at(pointer), format!("`{shown}` is no tool, since {why}")));
    }
    let Some((server, access)) = catalog.server_behind(name) else {
        let hint = hint(name, catalog.tools().map(|tool| tool.name()));
        return Err(Failure::new(case.at(pointer), format!("there is no tool called `{shown}`{hint}")));
    };
    let why = match access {
        ServerAccess::Never => "it cannot be started".to_owned(),
        ServerAccess::Network if !case.test.live => "only a live test reaches it".to_owned(),
        _ => catalog.obstacle_of_server(name).unwrap_or("it has not listed them").to_owned(),
    };
    let message = format!("`{shown}` may be no tool, since the tools of `{server}` are not known: {why}");
    Err(Failure::new(case.at(pointer), message).helping("record them with the `lock` command"))
}

/// The failure of a call that ended before the step which the test is about.
fn stopped_early(case: Case<'_>, outcome: &Outcome) -> Failure {
    let failure = Failure::new(case.at("/call"), format!("the call gets no verdict: {}", described(outcome)));
    match outcome.error().map(Error::kind) {
        Some(ErrorKind::NotOffered) => {
            failure.helping("name its toolset in `toolsets`, or expect it under `withheld`")
        }
        _ => failure,
    }
}

/// The content of `outcome`, with the cause that a model is not told.
pub(super) fn described(outcome: &Outcome) -> String {
    let cause = outcome.error().and_then(Error::hidden_cause).map(|cause| format!(" ({cause})"));
    outcome.unmarked_content().trim_end().to_owned() + &cause.unwrap_or_default()
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn check_json(case: Case<'_>, part: &Value, outcome: &Outcome) -> Option<Failure> {
    let text = outcome.json_text().unwrap_or_else(|| outcome.unmarked_content());
    // A tool that returns a string gives it as plain text.
    if outcome.json_text().is_none() && part.as_str() == Some(text) {
        return None;
    }
    let Some(whole) = json::parse(text) else {
        let failure = Failure::new(case.at("/expect/json"), "the result is not JSON");
        return Some(failure.comparing(part, described(outcome)));
    };
    let Difference { pointer, expected, actual } = json::difference(part, &whole)?;
    let place = if pointer.is_empty() { String::new() } else { format!(" at `{pointer}`") };
    let failure =
        Failure::new(case.at(&format!("/expect/json{pointer}")), format!("the JSON differs{place}"));
    Some(
        failure
            .comparing(expected, actual.map_or_else(|| format!("no such key, in {whole}"), Value::to_string)),
    )
}

/// Checks `contains` against the first of `texts`, and `lacks` against them all. `what` says what they are.
fn check_texts(case: Case<'_>, expect: &Expect, what: &str, texts: &[&str], failures: &mut Vec<Failure>) {
    let shown = texts.first().copied().unwrap_or_default();
    for (index, part) in expect.contains.iter().flat_map(|parts| parts.all()).enumerate() {
        if !shown.contains(part) {
            let failure = Failure::new(
                case.at(&format!("/expect/contains/{index}")),
                format!("the {what} lacks a text"),
            );
            failures.push(failure.comparing(format!("holds {}", json!(part)), shown.trim_end()));
        }
    }
    for (index, part) in expect.lacks.iter().flat_map(|parts| parts.all()).enumerate() {
        if let Some(around) = texts.iter().find_map(|text| around(text, part)) {
            let message = format!("the {what} holds a text that it must lack");
            let failure = Failure::new(case.at(&format!("/expect/lacks/{index}")), message);
            failures.push(failure.comparing(format!("lacks {}", json!(part)), around));
        }
    }
}

/// The end of `text` from shortly before `part`, so that a failure which is cut still shows that.
fn around(text: &str, part: &str) -> Option<String> {
    const BEFORE: usize = 200;
    let start = text.floor_char_boundary(text.find(part)?.saturating_sub(BEFORE));
    Some(format!("{}{}", if start > 0 { "…" } else { "" }, text[start..].trim_end()))
}

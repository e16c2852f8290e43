//! Opens the sessions of tests on one rack, and keeps a test that is not live from running what could change something.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::keys::Test;
use super::report::Findings;
use super::stand_ins;
use crate::engine::ext::{Catalog, ServerAccess, Vars};
use crate::sys::interception;
use crate::sys::sync::lock;
use crate::{Context, Hook, Intercept, Rack, Session, SessionBuilder, SessionError};

/// How much of the real world a session gets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// It gets stand-ins for the variables and the network, and runs only tools that change nothing.
    Offline,
    /// It gets the real variables, and runs the same tools.
    Recording,
    Live,
}

/// What a session is opened for.
pub(super) enum Purpose<'a> {
    /// To see whether these tools are offered.
    Offers(Vec<&'a str>),
    /// To find the verdict on a call of this tool.
    Verdict(&'a str),
    /// To call this tool, and to answer a request for approval with yes or no.
    Call { tool: &'a str, approves: bool, limits: Arc<Limits> },
}

/// What decides whether two tests can share the servers that they start.
type ServerKey = (BTreeSet<String>, Vec<(String, String)>, Mode);

pub(super) struct Sessions {
    rack: Rack,
    pub(super) catalog: Arc<Catalog>,
    pub(super) stand_ins: BTreeMap<String, String>,
    offline_vars: Arc<Vars>,
    root: Option<PathBuf>,
    /// Whether the offers are those of a program that drives the command line.
    is_for_an_application: bool,
    /// Sessions that do nothing but keep servers running, so that each starts once.
    holders: HashMap<ServerKey, Session>,
    last: Option<Session>,
}

impl Sessions {
    pub(super) fn new(rack: Rack, root: Option<PathBuf>, is_for_an_application: bool) -> Self {
        let catalog = rack.catalog();
        let stand_ins = stand_ins::of(&catalog);
        let offline_vars = rack.variables_for_tests(stand_ins.clone().into_iter());
        Self {
            rack,
            catalog,
            stand_ins,
            offline_vars,
            root,
            is_for_an_application,
            holders: HashMap::new(),
            last: None,
        }
    }

    pub(super) async fn open(
        &mut self,
        test: &Test,
        mode: Mode,
        purpose: Purpose<'_>,
    ) -> Result<Session, SessionError> {
        let (tools, is_call) = match &purpose {
            Purpose::Offers(tools) => (tools.clone(), false),
            Purpose::Verdict(tool) => (vec![*tool], false),
            Purpose::Call { tool, .. } => (vec![*tool], true),
        };
        let servers: BTreeSet<_> =
            tools.iter().filter_map(|tool| self.server_to_start(tool, mode, is_call)).collect();
        self.hold(test, mode, &servers).await?;

        // Which tools are deferred depends on them all, and a tool in code may look at any other.
        let is_only_listed = matches!(purpose, Purpose::Offers(_));
        let mut entries = tools.iter().filter_map(|tool| self.catalog.tool(tool));
        let needs_all = entries.any(|entry| entry.is_meta() || entry.is_code() && !is_only_listed);
        let mut session = self.builder(test, mode);
        if !needs_all {
            let focus = tools.iter().copied().chain(self.catalog.meta_tool_names());
            session = session.focused_on(focus.map(str::to_owned).collect());
        }
        if !(needs_all && is_call && mode == Mode::Live) {
            session = session.starting(servers);
        }
        if let Some(toolsets) = &test.toolsets {
            session = session.toolsets(toolsets);
        }
        session = match purpose {
            Purpose::Offers(_) if self.is_for_an_application => session.for_an_application(),
            Purpose::Offers(_) | Purpose::Verdict(_) => session,
            Purpose::Call { approves, .. } if mode == Mode::Live => session.assume_yes(approves),
            Purpose::Call { approves, limits, .. } => session.assume_yes(approves).state(limits),
        };
        let session = session.open().await?;
        if let Some(last) = self.last.replace(session.clone()) {
            session.reuse_search_of(&last);
            last.close().await;
        }
        Ok(session)
    }

    fn builder(&self, test: &Test, mode: Mode) -> SessionBuilder {
        let base = (mode == Mode::Offline).then(|| Arc::clone(&self.offline_vars));
        let session = self.rack.session().with_variables(test.variables(), base);
        self.root.iter().fold(session, SessionBuilder::root)
    }

    /// The lock file's record serves for all but a call, so a server is started only if it has to be.
    fn server_to_start(&self, tool: &str, mode: Mode, is_call: bool) -> Option<String> {
        let (server, access) = self.catalog.server_behind(tool)?;
        let may_run = || self.catalog.tool(tool).is_some_and(|entry| entry.is_read_only());
        let starts = match access {
            ServerAccess::Never => false,
            _ if mode == Mode::Live => true,
            ServerAccess::Network => false,
            ServerAccess::Program => !self.catalog.knows(tool) || is_call && may_run(),
        };
        starts.then(|| server.to_owned())
    }

    async fn hold(
        &mut self,
        test: &Test,
        mode: Mode,
        servers: &BTreeSet<String>,
    ) -> Result<(), SessionError> {
        let key = (servers.clone(), test.variables().collect(), mode);
        if !servers.is_empty() && !self.holders.contains_key(&key) {
            let holder = self.builder(test, mode).focused_on(BTreeSet::new()).starting(servers.clone());
            self.holders.insert(key, holder.open().await?);
        }
        Ok(())
    }

    /// Masks what the latest session takes for a secret, since a report often ends up in a public log.
    pub(super) fn mask(&self, findings: &mut Findings) {
        if let Some(session) = &self.last {
            findings.texts().for_each(|text| session.vars().mask(text));
        }
    }

    pub(super) async fn close(self) {
        for session in self.last.iter().chain(self.holders.values()) {
            session.close().await;
        }
    }
}

/// The state of a session whose tools may change nothing.
pub(super) struct Limits {
    /// The tool that the test calls.
    tool: String,
    /// Why a call was kept from running, if one was.
    refusal: Mutex<Option<String>>,
}

impl Limits {
    pub(super) fn new(tool: &str) -> Arc<Self> {
        Arc::new(Self { tool: tool.to_owned(), refusal: Mutex::default() })
    }

    pub(super) fn refusal(&self) -> Option<String> {
        lock(&self.refusal).clone()
    }

    /// Makes the hook that holds each session to its limits. As a hook, it sees the calls that tools make too.
    pub(super) fn hook() -> Hook {
        Hook::before("test", async |_, ctx| {
            let Ok(limits) = ctx.state::<Arc<Self>>() else { return Ok(Intercept::Pass) };
            let Some(objection) = limits.objection(&ctx) else { return Ok(Intercept::Pass) };
            lock(&limits.refusal).get_or_insert_with(|| objection.clone());
            Ok(Intercept::Refuse(objection))
        })
    }

    fn objection(&self, ctx: &Context) -> Option<String> {
        let called = ctx.called().and_then(|(catalog, name)| Some((catalog, catalog.tool(name)?)));
        let Some((catalog, entry)) = called else { return Some("the call names no tool".to_owned()) };
        let why = match catalog.server_behind(entry.name()) {
            _ if !entry.is_read_only() && !catalog.only_sends_requests(entry) => "it is not `read_only`",
            _ if interception::current().is_none() => "it is called from a task that could reach the network",
            Some((_, ServerAccess::Network)) => "its server is reached over the network",
            Some(_) if entry.name() != self.tool => "it is mounted, and is called by another tool",
            _ => return None,
        };
        Some(format!("`{}` was not run, since {why}", entry.name()))
    }
}

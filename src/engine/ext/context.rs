//! What a built-in or declared tool needs of its call, beyond what any tool does.

use std::any::TypeId;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{AccessPolicy, Model, Sink, Vars};
use crate::engine::catalog::needs;
use crate::engine::executor::render;
use crate::engine::result::WITHHELD;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{Context, Error, Output, Result, Settings, read_settings};
use crate::sys::path::follow;
use crate::sys::resource::{Owner, SessionResource};

impl Context {
    /// Whether the tool `name` runs the handler that this is a call of, itself or as a view.
    pub(crate) fn shares_handler_with(&self, name: &str) -> bool {
        let entry = self.binding().catalog.as_ref().and_then(|catalog| catalog.tool(name));
        entry.map_or(name, |entry| entry.handler()) == self.tool_name()
    }

    /// Whether the tool that is called is `read_only`.
    pub(crate) fn is_read_only(&self) -> bool {
        let binding = self.binding();
        let entry = binding.catalog.as_ref().and_then(|catalog| catalog.tool(&binding.tool));
        entry.is_some_and(|entry| entry.policy.read_only)
    }

    /// The session's variables, which also mask its secrets.
    #[inline]
    pub(crate) fn vars(&self) -> &Arc<Vars> {
        &self.binding().vars
    }

    /// The variables that the tool requires, which are the only credentials that its programs get.
    pub(crate) fn required_vars(&self) -> &[String] {
        &self.binding().required
    }

    /// The whole environment of a program that this tool starts.
    pub(crate) fn program_env(&self) -> Vec<(&OsStr, &OsStr)> {
        self.vars().for_program(self.required_vars())
    }

    /// Where the configuration lets a model act.
    pub(crate) fn access(&self) -> &Arc<AccessPolicy> {
        &self.binding().access
    }

    /// The rack's data folder, if it was given one.
    pub(crate) fn data_dir(&self) -> Option<&Path> {
        self.session_state().data_dir.as_deref()
    }

    /// The audit log, which holds what other sessions did too.
    pub(crate) fn audit_file(&self) -> Option<&Path> {
        self.session_state().audit_file.as_deref()
    }

    /// Whether the call comes from a client of a server, who may be someone other than the user.
    pub(crate) fn is_served(&self) -> bool {
        self.session_state().is_served
    }

    /// Whether the user has named the session's root as configuration, or has trusted it.
    pub(crate) fn is_root_trusted(&self) -> bool {
        let is_named = self.access().named_folders.iter().any(|folder| follow(folder).0 == self.root());
        is_named || self.state::<Trust>().is_ok_and(|trust| trust.is_trusted(self.root()).unwrap_or(false))
    }

    /// The `settings:` of another tool, whether that tool is offered or not.
    pub(crate) fn settings_of<T: DeserializeOwned>(&self, tool: &str) -> Result<Settings<T>> {
        let entry = self.binding().catalog.as_ref().and_then(|catalog| catalog.entries.get(tool));
        read_settings(entry.and_then(|entry| needs::settings(entry, self.vars())).as_deref())
    }

    /// The configuration's model, under the session's [`Model`] state, under `over`.
    pub(crate) fn model(&self, over: Option<&Model>) -> Result<Model, String> {
        if self.session_state().states.is_unmade(TypeId::of::<Model>()) {
            return Err("it is given with `lazy_state`; give it with `state`".to_owned());
        }
        let given = self.state::<Model>().ok();
        let configured =
            self.binding().catalog.as_ref().and_then(|catalog| catalog.config.tools.model.as_ref());
        Model::layered(configured, given.as_deref().into_iter().chain(over), self.vars())
    }

    /// The `T` that all sessions share until the next reload, made on first use.
    pub(crate) fn shared_by_rack<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.binding().catalog.as_ref().map_or_else(Arc::default, |catalog| catalog.config.shared.shared())
    }

    /// How long the configuration lets this call run.
    pub(crate) fn timeout(&self) -> Duration {
        self.binding().timeout
    }

    /// Lowers this call's timeout. A handler has to do so before it first waits.
    pub(crate) fn lower_timeout(&self, timeout: Duration) {
        self.call_state().timeout.get_or_init(|| timeout);
    }

    /// Waits until the call has worked for `time` more. Waiting for a person does not count.
    pub(crate) async fn worked_for(&self, time: Duration) {
        self.call_state().worked_for(time).await;
    }

    /// The token that cancels this call and the calls that it has made.
    pub(crate) fn cancellation(&self) -> &CancellationToken {
        &self.call_state().cancel
    }

    /// Says that a program reads the results of this call's inner calls, which then come whole and unmarked.
    pub(crate) fn give_results_to_program(&self) {
        self.call_state().is_program.store(true, Ordering::Relaxed);
    }

    /// Adds a `note` after what a model reads of `output`, and leaves its structured value alone. A program that
    /// reads the result would take the note for data, so the operator is told in its place.
    pub(crate) fn noted(&self, output: Output, note: &str) -> Output {
        if self.call_state().is_for_program() {
            self.warn(format!("`{}`: {note}", self.tool_name()));
            return output;
        }
        let Some(call) = self.shaped() else { return output.with_note(note) };
        call.add_note(note);
        output
    }

    /// Whether the tool has a `result`. A success then has to be JSON alone, and no note may quote the tool.
    pub(crate) fn is_shaped(&self) -> bool {
        self.shaped().is_some()
    }

    /// Whether the tool's `result` omits something.
    pub(crate) fn omits(&self) -> bool {
        self.shaped().is_some_and(|call| call.shaper.omits())
    }

    /// What an error may quote of `text`, which a program or a server wrote. Under `omit` that is its JSON less the
    /// omitted keys, or else a note.
    pub(crate) fn quotable(&self, text: String) -> String {
        match self.shaped().filter(|call| call.shaper.omits()) {
            Some(call) => call.shaper.failure(&text).unwrap_or_else(|| WITHHELD.to_owned()),
            None => text,
        }
    }

    /// Says that `error` is in toolrack's words, and quotes only what is [`quotable`](Self::quotable). Under `omit`,
    /// any other error of a handler that ran is withheld unless it is JSON.
    pub(crate) fn vetted(&self, error: Error) -> Error {
        if self.omits() { error.vetted() } else { error }
    }

    /// Has this call's result marked as data from outside.
    pub(crate) fn mark_untrusted(&self) {
        self.call_state().is_tainted.store(true, Ordering::Relaxed);
    }

    /// A sink beside the call's own, which keeps `limit` bytes and saves the rest as for any long output. It saves
    /// nothing where that would get past a hook or the tool's `result`.
    pub(crate) fn side_sink(&self, limit: usize) -> Sink {
        if self.call_state().may_save() {
            Sink::saving(limit, self)
        } else {
            Sink::new(limit, self.vars(), None)
        }
    }

    /// The text that was written to a [`side_sink`](Self::side_sink), with the way to read whatever is cut.
    pub(crate) fn render(&self, sink: Sink) -> String {
        match self.offer() {
            Some(offer) => render(sink, &self.binding().tool, &offer),
            None => sink.finish(false).render(|_| String::new()),
        }
    }

    #[cfg(test)]
    pub(crate) fn close_session(&self) {
        self.session_state().close();
    }
}

impl Owner for Context {
    fn end_with_session(&self, resource: &Arc<impl SessionResource + 'static>) {
        self.session_state().own(resource);
    }

    fn is_cancelled(&self) -> bool {
        Self::is_cancelled(self)
    }

    fn cancelled(&self) -> impl Future<Output = ()> + Send {
        Self::cancelled(self)
    }
}

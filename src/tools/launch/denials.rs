//! Tells from a command's output that the sandbox may have been in its way. The kernel tells us nothing itself.

use std::path::PathBuf;

use super::{Confinement, StreamMatcher};

/// The signs that count in the output of a command that succeeded, as git does when it cannot replace a file. The
/// others are too common in source code and in logs.
const SURE_SIGNS: &[&str] = &[": Read-only file system\n", ": Device or resource busy\n"];

/// How programs word a refused write, a protected file, a hidden credential, and a process or socket outside.
const DENIED_FILES: &[&str] = &[
    "ead-only file system",
    "EROFS",
    "ermission denied",
    "EACCES",
    "AccessDenied",
    "readonly database",
    "unable to open database",
    "or resource busy",
    "unable to create temporary object",
    "peration not permitted",
    "Host key verification failed",
    "could not read Username",
    "locate credentials",
];

/// How programs word a socket that could not be made, most often to look up a name.
const DENIED_SOCKETS: &[&str] = &[
    "peration not permitted",
    "EPERM",
    "EAI_AGAIN",
    "ENOTFOUND",
    "resolve host",
    "name resolution",
    "Name or service not known",
    "ouldn't connect",
    "ould not connect",
    "Failed to connect",
];

const GUARDS: &str = "guards git's hooks and these tools' configuration";
const HIDES: &str = "hides credentials, and keeps commands from other processes and their sockets";

/// Watches the output of one command for signs that the sandbox denied something.
pub(in crate::tools) struct DenialDetector {
    signs: StreamMatcher,
    writable: Option<Vec<PathBuf>>,
    is_offline: bool,
}

impl DenialDetector {
    /// A sign that occurs in the command's own `text` does not count, since a search for the sign prints it.
    pub(in crate::tools) fn new(Confinement { plan, is_offline, .. }: &Confinement, text: &str) -> Self {
        let of_files = DENIED_FILES.iter().chain(SURE_SIGNS).filter(|_| plan.is_confined);
        let of_sockets = DENIED_SOCKETS.iter().filter(|_| *is_offline);
        // A hidden file seems absent, so only its path in a message tells of it.
        let of_hidden = plan.hidden.iter().filter_map(|path| path.to_str());
        let is_quoted = |sign: &str| text.contains(sign.trim_matches([':', ' ', '\n']));
        let signs = of_files.chain(of_sockets).copied().chain(of_hidden).filter(|sign| !is_quoted(sign));
        let writable = plan.is_confined.then(|| plan.writable.clone());
        Self { signs: StreamMatcher::new(signs), writable, is_offline: *is_offline }
    }

    pub(in crate::tools) fn scan(&mut self, output: &[u8]) {
        self.signs.scan(output);
    }

    /// Like [`advice`](Self::advice), and forgets the signs that led to the advice.
    pub(in crate::tools) fn take_advice(&mut self, has_failed: bool) -> Option<String> {
        self.advice(has_failed).inspect(|_| drop(self.signs.take_seen()))
    }

    /// What to tell the model, if there was a sign.
    pub(in crate::tools) fn advice(&self, has_failed: bool) -> Option<String> {
        if !self.signs.seen().any(|sign| has_failed || SURE_SIGNS.contains(&sign)) {
            return None;
        }
        let mut limits = match self.writable.as_deref() {
            None => Vec::new(),
            Some([]) => vec!["lets nothing be written".to_owned()],
            Some(writable) => {
                let folders =
                    Vec::from_iter(writable.iter().map(|folder| folder.to_string_lossy())).join(", ");
                vec![format!("allows writes only in {folders}"), GUARDS.to_owned()]
            }
        };
        limits.extend(self.writable.is_some().then(|| HIDES.to_owned()));
        limits.extend(self.is_offline.then(|| "cuts the network".to_owned()));
        Some(format!(
            "The sandbox may be why something was refused: it {}. If more is needed, call again with \
             outside_sandbox: true, which needs approval.",
            limits.join("; it ")
        ))
    }
}

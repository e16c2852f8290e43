//! Tells from a command's output that the sandbox may have been in its way. The kernel tells us nothing itself.

use std::path::PathBuf;

use super::Spotter;

/// The signs that count in the output of a command that succeeded, as git does when it cannot replace a file. The
/// others are too common in source code and in logs.
const SURE_SIGNS: &[&str] = &[": Read-only file system\n", ": Device or resource busy\n"];

/// How programs word a refused write, a protected file, a hidden credential, and a process or socket outside.
const REFUSED_FILES: &[&str] = &[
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

/// How they word a socket that could not be made, most often for looking up a name.
const REFUSED_SOCKETS: &[&str] = &[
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

/// Follows the output of one command.
pub(in crate::tools) struct Refusals {
    signs: Spotter,
    writable: Option<Vec<PathBuf>>,
    is_offline: bool,
}

impl Refusals {
    /// A sign that stands in the command's own `text` does not count, since a search for it prints it.
    pub(super) fn new(
        writable: Option<&[PathBuf]>,
        hidden: &[PathBuf],
        is_offline: bool,
        text: &str,
    ) -> Self {
        let of_files = REFUSED_FILES.iter().chain(SURE_SIGNS).filter(|_| writable.is_some());
        let of_sockets = REFUSED_SOCKETS.iter().filter(|_| is_offline);
        // A hidden file seems absent, so only its path in a message tells of it.
        let of_hidden = hidden.iter().filter_map(|path| path.to_str());
        let is_quoted = |sign: &str| text.contains(sign.trim_matches([':', ' ', '\n']));
        let signs = Spotter::new(
            of_files.chain(of_sockets).copied().chain(of_hidden).filter(|sign| !is_quoted(sign)),
        );
        Self { signs, writable: writable.map(<[_]>::to_vec), is_offline }
    }

    pub(in crate::tools) fn scan(&mut self, output: &[u8]) {
        self.signs.scan(output);
    }

    /// Like [`advice`](Self::advice), and the signs so far then count no more.
    pub(in crate::tools) fn take_advice(&mut self, has_failed: bool) -> Option<String> {
        self.advice(has_failed).inspect(|_| drop(self.signs.take_seen()))
    }

    /// What to tell the model, if there was a sign.
    pub(in crate::tools) fn advice(&self, has_failed: bool) -> Option<String> {
        if !self.signs.seen().any(|sign| has_failed || SURE_SIGNS.contains(&sign)) {
            return None;
        }
        let mut limits = Vec::new();
        match self.writable.as_deref() {
            None => {}
            Some([]) => limits.push("lets nothing be written".to_owned()),
            Some(writable) => {
                let folders: Vec<_> = writable.iter().map(|folder| folder.display().to_string()).collect();
                limits.push(format!("allows writes only in {}", folders.join(", ")));
                limits.push("guards git's hooks and these tools' configuration".to_owned());
            }
        }
        if self.writable.is_some() {
            limits.push(
                "hides credentials, and keeps commands from other processes and their sockets".to_owned(),
            );
        }
        if self.is_offline {
            limits.push("cuts the network".to_owned());
        }
        Some(format!(
            "The sandbox may be why something was refused: it {}. If more is needed, call again with \
             outside_sandbox: true, which needs approval.",
            limits.join("; it ")
        ))
    }
}

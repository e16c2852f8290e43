//! Which paths a model may read without asking.

use std::path::{Path, PathBuf};

use super::credentials::{holds_credentials, is_in_home_store};
use super::names::starts_with;
use super::{Concern, Judged, Workspace};
use crate::sys::path::follow;

/// Judges the reading of whatever the absolute `path` leads to, by the names on the way alone.
/// [`Workspace::judge_read`] adds what depends on the session.
#[cfg(feature = "files")]
pub(crate) fn judge_read(path: &Path) -> Judged {
    judge_names(path, holds_credentials)
}

fn judge_names(path: &Path, is_secret: impl Fn(&Path) -> bool) -> Judged {
    let (real, links) = follow(path);
    let is_secret = std::iter::once(&real).chain(&links).any(|name| is_secret(name)) && !real.is_dir();
    Judged { real, concern: is_secret.then_some(Concern::Credentials) }
}

/// The real paths of what a server keeps about all its clients, which none of them may see.
#[derive(Debug, Clone, Default)]
pub(crate) struct Records {
    pub(super) data_dir: Option<PathBuf>,
    pub(super) audit_file: Option<PathBuf>,
}

impl Records {
    pub(crate) fn hold(&self, real: &Path) -> bool {
        self.is_data(real) || self.is_audit_log(real)
    }

    pub(super) fn is_data(&self, real: &Path) -> bool {
        self.data_dir.as_ref().is_some_and(|folder| starts_with(real, folder))
    }

    /// A rotated log, such as `audit.jsonl.1` or `audit.jsonl-20260101.gz`, counts too.
    pub(super) fn is_audit_log(&self, real: &Path) -> bool {
        let Some(log) = &self.audit_file else { return false };
        let log = log.as_os_str().as_encoded_bytes();
        real.as_os_str().as_encoded_bytes().split_at_checked(log.len()).is_some_and(|(head, rest)| {
            head.eq_ignore_ascii_case(log)
                && matches!(rest, [] | [b'.' | b'-', b'0'..=b'9', ..] | b".gz" | b".old")
        })
    }
}

impl Workspace {
    /// Judges the reading of whatever the absolute `path` leads to, by any name on the way.
    pub(crate) fn judge_read(&self, path: &Path) -> Judged {
        let Judged { real, concern } = judge_names(path, |name| self.holds_credentials(name));
        let concern = if self.withheld().is_some_and(|records| records.hold(&real)) {
            Some(Concern::Withheld)
        } else {
            let is_outside = self.is_served && !real.starts_with(&self.root) && !self.holds(&real);
            concern.or(is_outside.then_some(Concern::NotServed))
        };
        Judged { real, concern }
    }

    /// Judges the sending of whatever the absolute `path` leads to, to a server.
    #[cfg(all(feature = "files", feature = "http"))]
    pub(crate) fn judge_upload(&self, path: &Path) -> Judged {
        let Judged { real, concern } = self.judge_read(path);
        let is_inside = self.holds(&real) || !self.is_root_too_wide && real.starts_with(&self.root);
        let of_place = match is_inside {
            true => self.records().hold(&real).then_some(Concern::Data),
            false => Some(Concern::Outside),
        };
        Judged { concern: concern.or(of_place), real }
    }

    /// Whether the file at `path` holds credentials, by that name alone.
    pub(crate) fn holds_credentials(&self, path: &Path) -> bool {
        holds_credentials(path) || self.home.as_deref().is_some_and(|home| is_in_home_store(path, home))
    }

    /// Returns the records that this session may not see at all, if it belongs to a server's client.
    pub(crate) fn withheld(&self) -> Option<&Records> {
        self.is_served.then(|| self.records())
    }
}

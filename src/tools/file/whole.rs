//! Whole files of bytes for other toolsets, under the rules of the file tools.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::access::{Concerns, Reading};
use super::error::reason;
use super::locate::Location;
use super::words::quote;
use crate::sys::transaction::{Change, commit};
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result, Verdict};

/// Judges the paths of one call. They are fit to use once its verdict has been confirmed.
#[derive(Default)]
pub(in crate::tools) struct Paths(Concerns);

impl Paths {
    pub(in crate::tools) fn reading(&mut self, given: &str, ctx: &Context) -> Readable {
        let Reading { resolved, judged, note } = Reading::of(given, ctx);
        Readable { given: given.into(), resolved, real: self.0.note("read", judged), note, ctx: ctx.clone() }
    }

    /// Where `given` really leads.
    pub(in crate::tools) fn writing(&mut self, given: &str, ctx: &Context) -> PathBuf {
        self.0.note("change", Workspace::of(ctx).judge_write(&ctx.resolve(given)))
    }

    pub(in crate::tools) fn verdict(self) -> Verdict {
        self.0.verdict()
    }
}

/// A path that has been judged for reading.
pub(in crate::tools) struct Readable {
    given: String,
    resolved: PathBuf,
    real: PathBuf,
    note: Option<String>,
    ctx: Context,
}

impl Readable {
    pub(in crate::tools) fn read(self, max_mib: usize) -> Result<Vec<u8>> {
        let location = Location::new(&self.given, self.resolved, self.real, &self.ctx);
        let (file, limit, mut bytes) = (location.open()?, (max_mib as u64) << 20, Vec::new());
        let is_small = file.metadata().is_ok_and(|metadata| metadata.len() <= limit);
        // It may grow while it is read.
        if is_small {
            file.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| location.failed(cause))?;
        }
        if !is_small || bytes.len() as u64 > limit {
            return Err(Error::new(format!("it is larger than {max_mib} MiB; make a smaller copy")));
        }
        if let Some(note) = self.note {
            self.ctx.output().push(note);
        }
        Ok(bytes)
    }
}

/// Makes a file and its folders at the link-free `path`, in one step. It replaces nothing.
pub(in crate::tools) fn create(path: &Path, contents: &[u8]) -> Result<()> {
    commit(&[Change { path, expected: None, contents: Some(contents), like: None }])
        .map(drop)
        .map_err(|failure| Error::new(format!("cannot write {}: {}", quote(path), reason(&failure.cause))))
}

//! Whole files of bytes for other toolsets, under the rules of the file tools.

use std::path::{Path, PathBuf};

pub(in crate::tools) use super::access::Concerns;
use super::access::ReadTarget;
use super::error::reason;
use super::locate::Location;
use super::words::quote;
use crate::sys::transaction;

use crate::{Context, Error, Result};

impl Concerns {
    /// Judges the reading of `given`. The path may be used once the verdict has been confirmed.
    pub(in crate::tools) fn reading(&mut self, given: &str, ctx: &Context) -> Readable {
        let ReadTarget { resolved, judged, note } = ReadTarget::of(given, ctx);
        Readable { given: given.into(), resolved, real: self.note("read", judged), note, ctx: ctx.clone() }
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
        let too_large = || Error::new(format!("it is larger than {max_mib} MiB; make a smaller copy"));
        let bytes = location.read_up_to((max_mib as u64) << 20)?.ok_or_else(too_large)?;
        if let Some(note) = self.note {
            self.ctx.output().push(note);
        }
        Ok(bytes)
    }
}

/// Makes a file and its folders at the link-free `path`, in one step. It replaces nothing.
pub(in crate::tools) fn create(path: &Path, contents: &[u8]) -> Result<()> {
    transaction::create(path, contents)
        .map_err(|cause| Error::new(format!("cannot write {}: {}", quote(path), reason(&cause))))
}

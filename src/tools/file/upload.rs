//! The files that a request uploads.
//!
//! They go by the rules for reading, and by two more, since their bytes leave the machine unseen and unmasked: a file
//! outside the workspace needs approval, and one that holds a secret of the session is never sent.

use super::access::Concerns;
use super::locate::Location;
use crate::sources::http::Uploads;
use crate::sys::text;
use crate::sys::text::show::excerpt;
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result, Verdict};

/// The most that the files of one request may be.
const MAX_MIB: usize = 100;

pub(crate) const UPLOADS: Uploads = Uploads { judge: |paths, ctx| judged(paths, ctx).0, read };

fn judged<'a>(paths: &[&'a str], ctx: &Context) -> (Verdict, Vec<Location<'a>>) {
    let workspace = Workspace::of(ctx);
    let mut concerns = Concerns::default();
    let locate = |given: &&'a str| {
        let resolved = ctx.resolve(given);
        let real = concerns.note("upload", workspace.judge_upload(&resolved));
        Location::new(given, resolved, real, ctx)
    };
    let locations = paths.iter().map(locate).collect();
    (concerns.verdict(), locations)
}

fn read(paths: &[String], ctx: &Context) -> Result<Vec<Vec<u8>>> {
    let (verdict, locations) = judged(&Vec::from_iter(paths.iter().map(String::as_str)), ctx);
    ctx.ensure_approved(&verdict)?;
    let mut room = (MAX_MIB as u64) << 20;
    let mut files = Vec::new();
    for (given, location) in paths.iter().zip(locations) {
        let too_large = || Error::new(format!("the files of one request may have {MAX_MIB} MiB: send less"));
        let bytes = location.read_up_to(room)?.ok_or_else(too_large)?;
        if holds_secret(&bytes, ctx) {
            return Err(Error::new(format!(
                "`{}` holds one of this session's secrets, so it is not sent",
                excerpt(given)
            )));
        }
        room -= bytes.len() as u64;
        files.push(bytes);
    }
    Ok(files)
}

fn holds_secret(bytes: &[u8], ctx: &Context) -> bool {
    let is_in = |bytes: &[u8]| ctx.vars().holds_secret(&String::from_utf8_lossy(bytes));
    // In UTF-16 and UTF-32, a key is its ASCII with zeros between.
    let is_wide = !matches!(text::mark(bytes), Ok(None));
    is_in(bytes) || is_wide && is_in(&Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0)))
}

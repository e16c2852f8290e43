//! The file tools' editing and decoding, for a toolset that judges its paths by rules of its own.

use std::fs::Metadata;
use std::path::Path;

use super::document::Document;
use super::editor::Editor;
use super::error::{EditError, Refusal};
use super::request::Action;
use crate::sys::text::NotText;
use crate::tools::file::access::EditTarget;
use crate::tools::file::matcher::{LineEnds, STRAY_BYTES, unix};
use crate::tools::file::seen::{FileVersion, Seen};
use crate::tools::workspace::holds_credentials;
use crate::{Context, Error, Result};

/// Checks or rewrites an edited text before it is saved. Every line break in the text is `\n`.
pub(in crate::tools) type PostEdit<'a> = &'a mut dyn FnMut(&str) -> Result<String>;

/// Makes one change to the link-free `real`, and gives the report. After `post_edit`, a file is saved as UTF-8
/// with no byte-order mark.
pub(in crate::tools) fn change(
    real: &Path,
    shown: &str,
    action: &Action,
    mut post_edit: Option<PostEdit>,
    max_bytes: usize,
    ctx: &Context,
) -> Result<String> {
    let is_confidential = holds_credentials(real);
    let entry = real.to_owned();
    let target = EditTarget { shown: shown.into(), real: real.into(), entry, is_confidential, note: None };
    let refused = |refusal| EditError::Refused { path: shown.to_owned(), refusal };
    let edited = Editor::transact(&[&target], ctx, |editor| {
        editor.perform(action, &target).map_err(refused)?;
        let slot = editor.plan.slot(&target).map_err(refused)?;
        let file = slot.file().and_then(|file| file.ok_or(Refusal::Absent)).map_err(refused)?;
        if file.bytes.len() > max_bytes {
            let fix = "split it into several files";
            let message = format!("nothing was changed: {shown} would be over {max_bytes} bytes; {fix}");
            return Err(EditError::Rejected(Error::new(message)));
        }
        let Some(post_edit) = &mut post_edit else { return Ok(()) };
        let text = Document::decode(&file.bytes).map_err(refused)?.text;
        if str::from_utf8(&file.bytes).is_err() && text.contains(|c| STRAY_BYTES.contains(&c)) {
            return Err(refused(Refusal::Irreversible("UTF-8")));
        }
        if file.bytes[..] != *text.as_bytes() {
            editor.report.insert(0, format!("{shown} is now plain UTF-8."));
        }
        let revised = post_edit(&unix(&text)).map_err(EditError::Rejected)?;
        let is_crlf = LineEnds::of(&text) == LineEnds::Crlf;
        file.bytes = if is_crlf { revised.replace('\n', "\r\n") } else { revised }.into_bytes().into();
        Ok(())
    });
    edited.map_err(|error| match error {
        EditError::Rejected(error) => error,
        error => error.into(),
    })
}

/// Decodes a file, with `\n` for CRLF and U+FFFD for invalid bytes. The error names what the file is instead
/// of text.
pub(in crate::tools) fn text_of(bytes: &[u8]) -> std::result::Result<String, String> {
    // Nearly every file is plain UTF-8, which needs no buffers.
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
        return Ok(unix(text.trim_start_matches('\u{feff}')).into_owned());
    }
    match Document::decode(bytes) {
        Ok(document) => Ok(unix(&document.text).replace(|c| STRAY_BYTES.contains(&c), "\u{fffd}")),
        Err(Refusal::NotText(format)) => Err(format.to_string()),
        Err(_) => Err(NotText::Binary(None).to_string()),
    }
}

/// Notes what the session has read at `real`, or with `None` that it knows nothing of the file there.
/// `write_file` refuses a file that has changed since it was read.
pub(in crate::tools) fn note_seen(real: &Path, read: Option<(&Metadata, &[u8])>, ctx: &Context) {
    let seen = ctx.shared::<Seen>();
    match read {
        Some((metadata, bytes)) => {
            // Half of a result leaves room for whatever the other toolset shows around the text.
            let fits = bytes.len() <= ctx.max_output() / 2;
            let is_whole = fits && str::from_utf8(bytes).is_ok_and(|text| !ctx.vars().holds_secret(text));
            seen.record(real, FileVersion::of(metadata, bytes), is_whole);
        }
        None => seen.forget(real),
    }
}

//! Reads a text file as people really save it.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

use super::Code;
use crate::sys::text::{self, Decoded, NotText};

/// The most that one configuration file may be.
pub(crate) const MAX_MIB: u64 = 16;

/// Why a file gave no text: the code, the cause and the fix.
pub(in crate::engine) type Unreadable = (Code, String, &'static str);

/// The text of `path`, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Unreadable> {
    read_up_to(path, MAX_MIB)
}

/// Does what [`read`] does, for a file that may have `max_mib` mebibytes.
pub(in crate::engine) fn read_up_to(path: &Path, max_mib: u64) -> Result<Option<String>, Unreadable> {
    let max_bytes = max_mib << 20;
    let failed = |error: io::Error| {
        (Code::Unreadable, format!("cannot read the file: {error}"), "check its permissions")
    };
    match path.metadata() {
        // Opening a FIFO would wait for ever.
        Ok(file) if !file.is_file() => {
            Err((Code::Unreadable, "this is not a regular file".into(), "put a text file there"))
        }
        Ok(_) => {
            let mut bytes = Vec::new();
            std::fs::File::open(path)
                .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
                .map_err(failed)?;
            if bytes.len() as u64 > max_bytes {
                let cause = format!("the file is larger than {max_mib} MiB");
                return Err((Code::TooLarge, cause, "split it over several folders"));
            }
            decode(&bytes).map(Some)
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error)),
        Err(_) if path.is_symlink() => {
            Err((Code::Unreadable, "this link leads nowhere".into(), "repair or remove it"))
        }
        Err(_) => Ok(None),
    }
}

/// Returns text with no byte-order mark and with `\n` for every line break. No encoding is guessed.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let refuse = |what: NotText| (Code::Unreadable, format!("the file is {what}"), what.advice());
    let Decoded { text, encoding, is_lossy } = text::decode(bytes, None).map_err(refuse)?;
    if (is_lossy || text.contains('\0'))
        && encoding == UTF_8
        && let Some(what) = text::identify(bytes)
    {
        return Err(refuse(what));
    }
    if is_lossy {
        let line = text.chars().take_while(|&c| c != '\u{fffd}').filter(|&c| c == '\n').count() + 1;
        let cause =
            format!("line {line} is not {}, and nothing says which other encoding it is", encoding.name());
        return Err((Code::Unreadable, cause, "save the file as UTF-8"));
    }
    let text = if text.contains(['\r', '\u{feff}']) {
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    };
    let Some(index) = text.lines().position(|line| line.contains('\0')) else { return Ok(text) };
    let cause = format!("line {} holds a NUL byte", index + 1);
    Err((Code::Unreadable, cause, "remove it, or save the file again"))
}

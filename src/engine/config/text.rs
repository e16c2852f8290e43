//! Reads a text file as people really save it.

use std::io::{self, Read};
use std::path::Path;
use std::string::FromUtf8Error;

use encoding_rs::UTF_8;

use super::Code;
use crate::sys::text::{self, Decoded, NotText};

/// The most that one configuration file may be.
pub(crate) const MAX_MIB: u64 = 16;

/// Why a file gave no text: the code, the cause and the fix.
pub(crate) type Unreadable = (Code, String, &'static str);

/// The text of `path`, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Unreadable> {
    read_up_to(path, MAX_MIB)
}

/// Does what [`read`] does, for a file that may have `max_mib` mebibytes.
pub(crate) fn read_up_to(path: &Path, max_mib: u64) -> Result<Option<String>, Unreadable> {
    let max_bytes = max_mib << 20;
    let failed = |error: io::Error| {
        (Code::Unreadable, format!("cannot read the file: {error}"), "check its permissions")
    };
    let too_large = || {
        (Code::TooLarge, format!("the file is larger than {max_mib} MiB"), "split it over several folders")
    };
    match path.metadata() {
        // Opening a FIFO would wait for ever.
        Ok(file) if !file.is_file() => {
            Err((Code::Unreadable, "this is not a regular file".into(), "put a text file there"))
        }
        Ok(file) if file.len() > max_bytes => Err(too_large()),
        Ok(file) => {
            let mut bytes = Vec::with_capacity(file.len() as usize + 1);
            std::fs::File::open(path)
                .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
                .map_err(failed)?;
            // The file may have grown since.
            if bytes.len() as u64 > max_bytes {
                return Err(too_large());
            }
            match String::from_utf8(bytes) {
                Ok(text) if is_clean(&text) => Ok(Some(text)),
                other => decode(&other.map_or_else(FromUtf8Error::into_bytes, String::into_bytes)).map(Some),
            }
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error)),
        Err(_) if path.is_symlink() => {
            Err((Code::Unreadable, "this link leads nowhere".into(), "repair or remove it"))
        }
        Err(_) => Ok(None),
    }
}

/// Whether [`decode`] would leave `text` as it is, so that a large file need not be copied.
fn is_clean(text: &str) -> bool {
    !text.starts_with('\u{feff}') && memchr::memchr2(b'\r', 0, text.as_bytes()).is_none()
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

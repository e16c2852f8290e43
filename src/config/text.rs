//! Reads a text file as people really save it.

use std::io::{self, Read};
use std::path::Path;

use super::Code;

/// The most that one configuration file may be.
const MAX_MIB: u64 = 16;

/// Why a file gave no text: the code, the cause and the fix.
pub(crate) type Unreadable = (Code, String, &'static str);

/// The text of `path`, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Unreadable> {
    read_up_to(path, MAX_MIB)
}

/// The same, for a file that may have `max_mib` mebibytes.
pub(crate) fn read_up_to(path: &Path, max_mib: u64) -> Result<Option<String>, Unreadable> {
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
                return Err((
                    Code::TooLarge,
                    format!("the file is larger than {max_mib} MiB"),
                    "split it over several folders",
                ));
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

/// Text from UTF-8 or UTF-16, with no byte-order mark and with `\n` for every line break.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok()
            .filter(|_| rest.is_empty())
            .ok_or_else(|| "the file starts as UTF-16, but is not whole".to_owned())
    };
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] => Err("the file is UTF-32, or not text".to_owned()),
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(u16::from_be_bytes),
        _ => std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let line = bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8, and nothing says which other encoding it is")
        }),
    };
    let text = text.map_err(|cause| (Code::Unreadable, cause, "save the file as UTF-8"))?;
    let text = if text.contains(['\r', '\u{feff}']) {
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    };
    match text.lines().position(|line| line.contains('\0')) {
        Some(index) => Err((
            Code::Unreadable,
            format!("line {} holds a NUL byte", index + 1),
            "remove it, or save the file again",
        )),
        None => Ok(text),
    }
}

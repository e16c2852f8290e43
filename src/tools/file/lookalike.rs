//! Finds the file whose name only looks like the one that was asked for.
//!
//! A model cannot see that a screenshot's name has a narrow no-break space, or that an accent is a
//! character of its own, and so cannot type the name.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// If nothing is at the absolute `path`, returns the only path that exists and looks the same.
pub(super) fn find(path: &Path) -> Option<PathBuf> {
    if !is_missing(path) {
        return None;
    }
    let mut found = PathBuf::new();
    for name in path {
        let next = found.join(name);
        found = if is_missing(&next) { found.join(only_look_alike(&found, name)?) } else { next };
    }
    Some(found)
}

pub(super) fn look_the_same(a: &OsStr, b: &OsStr) -> bool {
    a.to_str().zip(b.to_str()).is_some_and(|(a, b)| {
        if a.is_ascii() && b.is_ascii() { a == b } else { appearance(a).eq(appearance(b)) }
    })
}

/// Writes `path` as a JSON string of ASCII, which shows how it differs and can be copied into a call.
pub(super) fn spelt_out(path: &Path) -> String {
    let json = serde_json::Value::from(path.to_string_lossy()).to_string();
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).collect()
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

fn only_look_alike(folder: &Path, wanted: &OsStr) -> Option<OsString> {
    let names = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    let mut look_alikes = names.filter(|name| look_the_same(name, wanted));
    look_alikes.next().filter(|_| look_alikes.next().is_none())
}

/// The characters of `name`, with one form for all those that a reader cannot tell apart.
fn appearance(name: &str) -> impl Iterator<Item = char> {
    name.nfd().filter_map(|character| match character {
        '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' => None,
        '\u{FE0E}' | '\u{FE0F}' | '\u{FEFF}' => None,
        '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => Some(' '),
        '\u{2BC}' | '\u{2018}'..='\u{201B}' => Some('\''),
        '\u{201C}'..='\u{201F}' => Some('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        other => Some(other),
    })
}

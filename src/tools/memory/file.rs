//! Finds a memory file, reads it, and saves it without losing what anyone else wrote.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::notes::Notes;
use crate::engine::ext::{scope, text_file};
use crate::sys::ids::unguessable;
use crate::sys::save::{self, Draft};
use crate::{Context, Error, Result};

const MAX_MIB: u64 = 4;

/// How long to wait for other writers.
const LOCK_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns the folder of the session's own stored data, without opening anything.
pub(super) fn home(ctx: &Context) -> Result<PathBuf> {
    let data_dir = ctx.data_dir().ok_or_else(|| {
        Error::new("there is no data folder to keep it in: set TOOLRACK_HOME, or give the rack a `data_dir`")
    })?;
    Ok(scope::home(data_dir, ctx.scope()))
}

/// Where a memory file is, or will be.
pub(super) struct Location {
    pub(super) path: PathBuf,
    /// A note that names a second file, which is ignored.
    pub(super) remark: Option<String>,
}

impl Location {
    pub(super) fn of(name: &str, ctx: &Context) -> Result<Self> {
        let home = home(ctx)?;
        let usual = home.join("memories").join(name);
        let beside = home.join(name);
        let is_there = |path: &Path| path.symlink_metadata().is_ok();
        Ok(match (is_there(&usual), is_there(&beside)) {
            (false, true) => Self { path: beside, remark: None },
            (true, true) if usual.canonicalize().ok() != beside.canonicalize().ok() => {
                let used = usual.display();
                let other = beside.display();
                let remark = format!("{used} is used, and {other} is not: move its entries over.");
                Self { path: usual, remark: Some(remark) }
            }
            _ => Self { path: usual, remark: None },
        })
    }

    /// Runs `edit` on the file's notes, and saves the result if it differs. If a person saves the file
    /// meanwhile, this starts over. Returns what `edit` gave, the new notes, and any remark for the user.
    pub(super) fn update<T>(
        &self,
        ctx: &Context,
        edit: impl Fn(&mut Notes) -> Result<T>,
    ) -> Result<(T, Notes, Option<String>)> {
        let path = &*self.path;
        let started = Instant::now();
        let gives_up = || started.elapsed() > LOCK_TIMEOUT || ctx.is_cancelled();
        let failed = |cause: io::Error| Error::new(format!("cannot save {}: {cause}", path.display()));
        let busy = format!("nothing was changed: another program is writing {}", path.display());
        let busy = || Error::new(&busy).retryable();
        path.parent().map_or(Ok(()), save::private_folder).map_err(failed)?;
        let _alone = save::lock_unless(path, gives_up).map_err(failed)?.ok_or_else(busy)?;
        loop {
            let mut stored = Stored::read(path)?;
            let mut notes = stored.notes()?;
            let before = notes.render();
            let result = edit(&mut notes)?;
            let after = notes.render();
            if after == before {
                return Ok((result, notes, None));
            }
            if stored.save(&after).map_err(failed)? {
                let remark = stored.rescue().unwrap_or_else(|cause| {
                    Some(format!("An edit made to the file at the same moment may be lost: {cause}."))
                });
                return Ok((result, notes, remark));
            }
            if gives_up() {
                return Err(busy());
            }
        }
    }
}

/// A file as it was read.
pub(super) struct Stored<'a> {
    path: &'a Path,
    /// The file stays open, to show what is written to it even after it has been replaced.
    file: Option<File>,
    bytes: Vec<u8>,
}

impl<'a> Stored<'a> {
    pub(super) fn read(path: &'a Path) -> Result<Self> {
        Self::open(path).map_err(|cause| unreadable(path, cause))
    }

    fn open(path: &'a Path) -> io::Result<Self> {
        match path.metadata() {
            // Opening a FIFO would wait for ever.
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file: move it away")),
            Ok(_) => {
                let file = File::open(path)?;
                Ok(Self { path, bytes: contents(&file)?, file: Some(file) })
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) if path.is_symlink() => {
                Err(io::Error::other("this link leads nowhere: repair or remove it"))
            }
            Err(_) => Ok(Self { path, file: None, bytes: Vec::new() }),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn notes(&self) -> Result<Notes> {
        let text = text_file::decode(&self.bytes)
            .map_err(|(_, cause, fix)| unreadable(self.path, format!("{cause}: {fix}")))?;
        Notes::parse(&text).map_err(|newer| unreadable(self.path, newer))
    }

    /// Puts `text` in the file's place, unless the file has changed since it was read.
    fn save(&self, text: &str) -> io::Result<bool> {
        if self.path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let draft = Draft::write(self.path, &encoded_like(&self.bytes, text), &mut save::private_file())?;
        if Self::open(self.path)?.bytes != self.bytes {
            return Ok(false);
        }
        draft.commit().map(|()| true)
    }

    /// Keeps what a program that had the old file open has written to it since the file was last read.
    fn rescue(&mut self) -> io::Result<Option<String>> {
        let Some(late) = self.file.take().map(|file| contents(&file)).transpose()? else { return Ok(None) };
        let (mut file, bytes, remark) = match late.strip_prefix(&*self.bytes) {
            Some([]) => return Ok(None),
            Some(appended) => (File::options().append(true).open(self.path)?, appended, None),
            None => {
                let copy = self.path.with_added_extension(format!("edited-{}", unguessable()));
                let remark = format!("An edit made to the file at the same moment is in {}.", copy.display());
                (save::private_file().create_new(true).open(copy)?, &*late, Some(remark))
            }
        };
        file.write_all(bytes)?;
        file.sync_all().map(|()| remark)
    }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read {}: {cause}", path.display()))
}

fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    if file.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_MIB} MiB: shorten it by hand")));
    }
    Ok(bytes)
}

/// Encodes `text` with the encoding, the byte-order mark and the line endings of `old`.
fn encoded_like(old: &[u8], text: &str) -> Vec<u8> {
    type Encode = fn(&str) -> Vec<u8>;
    let (mark, encode): (_, Encode) = match old {
        [0xFF, 0xFE, ..] => ("\u{feff}", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        [0xFE, 0xFF, ..] => ("\u{feff}", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        [0xEF, 0xBB, 0xBF, ..] => ("\u{feff}", |text| text.into()),
        _ => ("", |text| text.into()),
    };
    let crlf = encode("\r\n");
    let ending = if old.windows(crlf.len()).any(|bytes| bytes == crlf) { "\r\n" } else { "\n" };
    encode(&format!("{mark}{}", text.replace('\n', ending)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;

    use super::*;

    #[test]
    fn an_edit_saved_between_the_read_and_the_rename_is_built_on() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location { path: folder.path().join("M"), remark: None };
        let is_first = Cell::new(true);
        fs::write(&location.path, "old").unwrap();
        let edit = |notes: &mut Notes| {
            if is_first.replace(false) {
                fs::write(&location.path, "new")?;
            }
            notes.add("ours");
            Ok(())
        };
        location.update(&Context::test(), edit).unwrap();
        assert_eq!(Stored::read(&location.path).unwrap().notes().unwrap().entries(), ["new", "ours"]);
    }

    #[test]
    fn what_is_written_to_the_old_file_just_after_the_rename_is_kept() {
        for appends in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("M");
            fs::write(&path, "old\n").unwrap();
            let mut editor = File::options().write(true).append(appends).open(&path).unwrap();
            let mut stored = Stored::read(&path).unwrap();
            assert!(stored.save("ours\n").unwrap());
            editor.write_all(b"theirs\n").unwrap();
            let (kept, expected) = match stored.rescue().unwrap() {
                None => (path, "ours\ntheirs\n"),
                Some(remark) => {
                    (remark.split_once(" is in ").unwrap().1.trim_end_matches('.').into(), "theirs\n")
                }
            };
            assert_eq!(fs::read_to_string(kept).unwrap(), expected);
            assert_eq!(expected.starts_with("ours"), appends);
        }
    }
}

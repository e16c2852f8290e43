//! Lets commands track a branch, while git's `config` stays out of their reach.
//!
//! That file can name programs, so a command must not write it. But `git push -u` and `git switch` record the
//! tracked branch there. Commands therefore see a link to a copy in its place, which git follows, and a change
//! to the copy is taken over only if it cannot make git run anything.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::sys::exchange::Exchange;
use crate::sys::repository::{self, settings};
use crate::sys::sync::lock;
use crate::sys::text::show::list;

const NAME: &str = "config";

pub(super) struct GitConfig {
    pub(super) real: PathBuf,
    /// The folder of the copy, which commands may write.
    pub(super) folder: Exchange,
    /// A link to the copy. Commands may not change the link.
    pub(super) link: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What both files held when they were last the same. It is `None` before there is a copy.
    agreed: Option<Vec<u8>>,
    /// Why changes were not kept, until the model is told.
    notes: Vec<String>,
}

impl GitConfig {
    /// Keeps the copy in a new folder of `scratch`.
    pub(super) fn new(real: &Path, scratch: &Path) -> io::Result<Self> {
        let folder = Exchange::new(scratch.join(format!("git-{}", crate::sys::ids::unguessable())))?;
        let link = folder.path.with_extension("link");
        crate::sys::path::link(&folder.path.join(NAME), &link)?;
        Ok(Self { real: real.to_owned(), folder, link, state: Mutex::default() })
    }

    /// Like [`reconcile`](Self::reconcile), and returns the notes that the model has not had yet.
    pub(super) fn take_notes(&self) -> Vec<String> {
        self.reconcile();
        std::mem::take(&mut lock(&self.state).notes)
    }

    /// Makes the two files equal. The copy wins if only the copy has changed, and harmlessly. Otherwise the
    /// real file wins.
    pub(super) fn reconcile(&self) {
        let mut state = lock(&self.state);
        let Some(mut real) = repository::read_bytes(&self.real) else { return };
        let copy = self.folder.read(NAME).ok();
        let changed = copy.as_ref().filter(|copy| **copy != real && Some(*copy) != state.agreed.as_ref());
        if let Some(changed) = changed {
            match self.keep(changed, &real, state.agreed.as_deref()) {
                Ok(()) => real.clone_from(changed),
                Err(why) => state.notes.push(format!(
                    "{} was not kept as the command left it, but put back whole, since {why}",
                    self.real.display()
                )),
            }
        }
        if copy.as_ref() != Some(&real)
            && let Err(cause) = self.folder.replace(NAME, &real)
        {
            state.notes.push(format!("git's settings are not up to date in the sandbox: {cause}"));
        }
        state.agreed = Some(real);
    }

    fn keep(&self, changed: &[u8], real: &[u8], agreed: Option<&[u8]>) -> Result<(), String> {
        if agreed != Some(real) {
            return Err("the file was changed outside the sandbox meanwhile; make it again".to_owned());
        }
        let [before, after] = [real, changed].map(|bytes| settings::risky(&String::from_utf8_lossy(bytes)));
        if before != after {
            let is_in_both = |setting: &&String| before.contains(setting) && after.contains(setting);
            let differing = after.iter().chain(&before).filter(|setting| !is_in_both(setting));
            return Err(format!(
                "a change is not among those that are known to run no program ({}); to make that, call again with outside_sandbox: true",
                list(differing)
            ));
        }
        self.write_real(changed).map_err(|cause| format!("it cannot be written: {cause}"))
    }

    /// Writes in place, under git's own lock. A new file would lose the mounts that protect it from the commands
    /// that are still running.
    fn write_real(&self, text: &[u8]) -> io::Result<()> {
        let lock = self.real.with_extension("lock");
        File::create_new(&lock)?;
        let written = File::options().write(true).open(&self.real).and_then(|mut file| {
            file.write_all(text)?;
            file.set_len(text.len() as u64)?;
            file.sync_all()
        });
        fs::remove_file(lock).and(written)
    }
}

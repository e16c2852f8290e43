//! The part of a lock file that holds at run time: each mounted server's tools.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::engine::config::{ConfigFile, Folder, start_of, text};
use crate::engine::ext::source::Listing;
use crate::{Code, Diagnostic};

pub(crate) const LOCK_FILE: &str = "tools.lock.json";

/// The tools that mounted servers may offer.
#[derive(Default, Deserialize)]
pub(crate) struct Records {
    /// Each server's tools, by the server's name.
    #[serde(default)]
    pub(in crate::engine) mounted: BTreeMap<String, Listing>,
    /// The user's own `tools.yaml` under this project's, as messages name it, with the lock beside it.
    #[serde(skip)]
    own: Option<(Arc<str>, Option<Box<Records>>)>,
}

impl Records {
    /// A lock spells out what YAML abbreviates, so it may be far larger than its configuration.
    const MAX_MIB: u64 = 1024;

    /// The format that this release writes. It reads the earlier ones too.
    pub(in crate::engine) const VERSION: u64 = 2;

    /// Reads the text of the lock at `path`, if there is one, and refuses one that a later release wrote. A lock
    /// with no version is for its reader to call damaged.
    pub(crate) fn read_text(path: &Path) -> Result<Option<String>, Diagnostic> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }

        let text = text::read_up_to(path, Self::MAX_MIB)
            .map_err(|(code, message, help)| Diagnostic::error(code, start_of(path), message, help))?;
        match text.as_deref().map(serde_json::from_str) {
            Some(Ok(Header { version })) if version > Self::VERSION => {
                let message = format!(
                    "this release reads the lock file up to version {}, not {version}",
                    Self::VERSION
                );
                Err(Diagnostic::error(Code::Version, start_of(path), message, "upgrade toolrack"))
            }
            _ => Ok(text),
        }
    }

    /// Returns the lock that binds the server `name`, which the file `declared_in` is the last to mention. A project's
    /// lock knows nothing of the user's own servers, so they go by the user's lock, if there is one.
    pub(in crate::engine) fn binding(&self, name: &str, declared_in: &str) -> Option<&Self> {
        match &self.own {
            Some((file, own)) if **file == *declared_in && !self.mounted.contains_key(name) => own.as_deref(),
            _ => Some(self),
        }
    }

    /// Reads the records of the last folder that has a lock file. One that cannot be read is an error, since to
    /// go on without it would offer whatever a server lists.
    pub(in crate::engine) fn read(folders: &[Folder]) -> Result<Option<Self>, Diagnostic> {
        if let [.., own, project] = folders
            && project.was_found
            && let Some(records) = Self::read_last(std::slice::from_ref(project))?
        {
            let file = start_of(&own.file(ConfigFile::Tools.name())).file;
            let own = Self::read_last(std::slice::from_ref(own))?.map(Box::new);
            return Ok(Some(Self { own: Some((file, own)), ..records }));
        }
        Self::read_last(folders)
    }

    fn read_last(folders: &[Folder]) -> Result<Option<Self>, Diagnostic> {
        for path in folders.iter().rev().map(|folder| folder.file(LOCK_FILE)) {
            let Some(text) = Self::read_text(&path)? else { continue };
            return serde_json::from_str(&text).map(Some).map_err(|cause| {
                let help = "restore it from version control, or write it again with the `lock` command";
                let message = format!("the lock file is damaged, at line {}", cause.line());
                Diagnostic::error(Code::LockDamaged, start_of(&path), message, help)
            });
        }
        Ok(None)
    }
}

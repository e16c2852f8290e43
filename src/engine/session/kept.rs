//! The part of a session that can outlive its process.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;
use crate::sys::sync::lock;
use crate::sys::version::Version;

/// What a session's tools have declared worth [keeping](crate::Context::keep), and its current
/// folder. Store it with serde, as privately as the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptState {
    version: Version<1>,
    /// From the root, if it lies inside that.
    folder: Option<String>,
    tools: BTreeMap<String, Value>,
}

impl Session {
    /// What a later session needs to go on where this one is. Processes, a browser and a shell's
    /// variables are no part of it.
    pub fn export_state(&self) -> KeptState {
        let session_state = &self.inner.session_state;
        let written =
            |folder: &Path| folder.strip_prefix(self.root()).unwrap_or(folder).to_str().map(str::to_owned);
        let folder = lock(&session_state.moved_to).as_deref().and_then(written);
        KeptState { version: Version, folder, tools: lock(&session_state.kept).clone() }
    }

    /// Takes up `state` in place of this session's own. If its folder has gone, the current folder
    /// is the root.
    pub fn restore_state(&self, state: KeptState) {
        let session_state = &self.inner.session_state;
        let folder = state.folder.filter(|folder| !folder.is_empty()).map(|folder| self.root().join(folder));
        *lock(&session_state.moved_to) = folder.filter(|folder| folder.is_dir());
        *lock(&session_state.kept) = state.tools;
    }
}

//! The operations that a call's arguments ask for.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_PATHS;
use super::error::ArgumentError;
use super::v4a::{self, Hunk};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    #[default]
    Replace,
    Patch,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Operation<'a> {
    pub(super) path: &'a str,
    pub(super) action: Action<'a>,
    /// Where the file goes afterwards.
    pub(super) move_to: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
pub(in crate::tools) enum Action<'a> {
    Write(&'a str),
    Replace { old: &'a str, new: &'a str, all: bool },
    Update(Vec<Hunk<'a>>),
    Add(String),
    Delete,
}

impl<'a> Operation<'a> {
    pub(crate) fn write(path: &'a str, content: &'a str) -> Result<Vec<Self>, ArgumentError> {
        checked(vec![Self { path, action: Action::Write(content), move_to: None }])
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        std::iter::once(self.path).chain(self.move_to)
    }
}

/// The arguments of `patch`.
#[derive(Deserialize)]
pub(crate) struct PatchArguments {
    pub(crate) mode: Option<Mode>,
    pub(crate) path: Option<String>,
    pub(crate) old_string: Option<String>,
    pub(crate) new_string: Option<String>,
    pub(crate) replace_all: Option<bool>,
    pub(crate) patch: Option<String>,
}

impl PatchArguments {
    pub(crate) fn operations(&self) -> Result<Vec<Operation<'_>>, ArgumentError> {
        // Some models fill every parameter, so an empty parameter of the other mode counts as left out.
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let all = self.replace_all.unwrap_or_default();
        let is_patch_alone =
            is_given(&self.patch) && !is_given(&self.old_string) && !is_given(&self.new_string);
        if self.mode == Some(Mode::Patch) || is_patch_alone {
            let patch =
                self.patch.as_deref().filter(|patch| !patch.is_empty()).ok_or(ArgumentError::NoPatch)?;
            let operations = checked(v4a::parse(patch)?)?;
            let paths = HashSet::<&str>::from_iter(operations.iter().flat_map(Operation::paths)).len();
            if paths > MAX_PATHS {
                return Err(ArgumentError::TooManyFiles(paths));
            }
            // A path that the patch names as well contradicts nothing.
            let is_named = operations.iter().any(|operation| Some(operation.path) == self.path.as_deref());
            let extras = [
                ("path", is_given(&self.path) && !is_named),
                ("old_string", is_given(&self.old_string)),
                ("new_string", is_given(&self.new_string)),
                ("replace_all", all),
            ];
            let extra = extras.into_iter().find(|(_, is_given)| *is_given);
            return extra.map_or(Ok(operations), |(name, _)| Err(ArgumentError::NotForPatchMode(name)));
        }
        if is_given(&self.patch) {
            return Err(ArgumentError::PatchInReplaceMode);
        }
        let path = self.path.as_deref().ok_or(ArgumentError::Missing("path"))?;
        let old = self.old_string.as_deref().ok_or(ArgumentError::Missing("old_string"))?;
        let new = self.new_string.as_deref().ok_or(ArgumentError::Missing("new_string"))?;
        match old {
            "" => Err(ArgumentError::EmptyOld),
            _ if old == new => Err(ArgumentError::Same),
            _ => checked(vec![Operation { path, action: Action::Replace { old, new, all }, move_to: None }]),
        }
    }
}

/// Refuses a path that names no file. Resolving drops a final slash, which would turn a folder's path into a
/// file's.
fn checked(operations: Vec<Operation>) -> Result<Vec<Operation>, ArgumentError> {
    let is_nameless =
        |path: &&str| matches!(path.rsplit('/').next(), Some("" | "." | "..")) || path.contains('\0');
    let nameless = operations.iter().flat_map(Operation::paths).find(is_nameless);
    nameless.map_or(Ok(operations), |path| Err(ArgumentError::NotAFileName(path.to_owned())))
}

//! Where a new file goes. That is settled before the work, which may cost money.

use std::path::PathBuf;

use super::blocking;
use crate::engine::ext::scope;
use crate::sys::ids::unguessable;
use crate::sys::path::follow;
use crate::sys::save::private_folder;
use crate::sys::text::show::excerpt;
use crate::tools::file::whole::{Paths, create};
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result, Verdict};

pub(super) enum Destination {
    /// The real path that the model has chosen.
    Chosen(PathBuf),
    /// A real path that nothing else will take. It lacks its extension.
    Fresh(PathBuf),
}

/// Where writing `path` leads, and whether that needs approval.
pub(super) fn judge(path: &str, ctx: &Context) -> (PathBuf, Verdict) {
    let mut paths = Paths::default();
    (paths.writing(path, ctx), paths.verdict())
}

impl Destination {
    pub(super) fn chosen(path: &str, ctx: &Context) -> Result<Self> {
        let (real, verdict) = judge(path, ctx);
        ctx.ensure_approved(&verdict)?;
        match real.symlink_metadata() {
            Ok(_) => Err(Error::invalid_arguments(format!(
                "{} exists already, and is not replaced: give another `output_path`",
                excerpt(path)
            ))),
            Err(_) => Ok(Self::Chosen(real)),
        }
    }

    /// In the scope's own part of the data folder, or else in the workspace. Its name starts with `kind`.
    pub(super) fn fresh(kind: &str, ctx: &Context) -> Result<Self> {
        let name = format!("{kind}-{}", unguessable());
        if let Some(data_dir) = ctx.data_dir() {
            let folder = scope::home(data_dir, ctx.scope()).join("media");
            private_folder(&folder).map_err(|cause| {
                Error::new(format!("cannot make the folder {}: {cause}", folder.display()))
            })?;
            return Ok(Self::Fresh(follow(&folder).0.join(name)));
        }
        let workspace = Workspace::of(ctx);
        let folders = std::iter::once(&workspace.root).chain(&workspace.writable);
        let mut places = folders.map(|folder| workspace.judge_write(&folder.join(&name)));
        places.find(|place| place.concern.is_none()).map(|place| Self::Fresh(place.real)).ok_or_else(|| {
            Error::new(
                "there is nowhere to save it: the user has to give a data folder or `workspace.writable`",
            )
        })
    }

    /// Writes the file, and gives its path.
    pub(super) async fn save(self, extension: &str, bytes: Vec<u8>) -> Result<String> {
        let path = match self {
            Self::Chosen(path) => path,
            Self::Fresh(path) => path.with_extension(extension),
        };
        blocking(move || create(&path, &bytes).map(|()| path.display().to_string())).await
    }
}

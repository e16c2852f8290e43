//! Where a new file goes. This is settled before the work, which may cost money.

use std::path::{Path, PathBuf};

use super::blocking;
use crate::engine::ext::scope;
use crate::sys::disk::{MIB, space_taken};
use crate::sys::ids::unguessable;
use crate::sys::path::real_path;
use crate::sys::save::private_folder;
use crate::sys::text::show::excerpt;
use crate::tools::file::whole::{Concerns, create};
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result, Verdict};

/// How many MiB the files of one kind may take in their folder, unless the tool's settings say otherwise.
const MAX_STORED_MIB: u64 = 2048;

pub(super) enum Destination {
    /// The real path that the model has chosen.
    Chosen(PathBuf),
    /// A real path that nothing else will take. It lacks its extension.
    Fresh(PathBuf),
}

/// Where writing `path` leads, and whether that needs approval.
pub(super) fn judge(path: &str, ctx: &Context) -> (PathBuf, Verdict) {
    let mut concerns = Concerns::default();
    let real = concerns.note("change", Workspace::of(ctx).judge_write(&ctx.resolve(path)));
    (real, concerns.verdict())
}

impl Destination {
    pub(super) fn chosen(path: &str, ctx: &Context) -> Result<Self> {
        let (real, verdict) = judge(path, ctx);
        ctx.ensure_approved(&verdict)?;
        if real.symlink_metadata().is_ok() {
            let why = "exists already, and is not replaced: give another `output_path`";
            return Err(Error::invalid_arguments(format!("{} {why}", excerpt(path))));
        }
        Ok(Self::Chosen(real))
    }

    /// Chooses a new name that starts with `kind`, in the scope's part of the data folder or else in the
    /// workspace. It fails if the files of that kind there take `most_mib` already.
    pub(super) fn fresh(kind: &str, most_mib: Option<u64>, ctx: &Context) -> Result<Self> {
        let name = format!("{kind}-{}", unguessable());
        if let Some(data_dir) = ctx.data_dir() {
            let folder = scope::home(data_dir, ctx.scope()).join("media");
            private_folder(&folder).map_err(|cause| {
                Error::new(format!("cannot make the folder {}: {cause}", folder.display()))
            })?;
            ensure_room(&folder, kind, most_mib, ctx)?;
            return Ok(Self::Fresh(real_path(&folder).join(name)));
        }
        let workspace = Workspace::of(ctx);
        let folders = std::iter::once(&workspace.root).chain(&workspace.writable);
        let mut places = folders.map(|folder| workspace.judge_write(&folder.join(&name)));
        let nowhere =
            "there is nowhere to save it: the user has to give a data folder or `workspace.writable`";
        let place = places.find(|place| place.concern.is_none()).ok_or_else(|| Error::new(nowhere))?;
        ensure_room(place.real.parent().unwrap_or(&place.real), kind, most_mib, ctx)?;
        Ok(Self::Fresh(place.real))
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

/// Refuses to add to a full folder. Nothing is removed to make room, since a file may be the only copy of
/// what someone has paid for.
fn ensure_room(folder: &Path, kind: &str, most_mib: Option<u64>, ctx: &Context) -> Result<()> {
    let prefix = format!("{kind}-");
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let of_kind = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let taken = of_kind.map(|entry| space_taken(&entry.path())).sum::<u64>() / MIB;
    let most = most_mib.unwrap_or(MAX_STORED_MIB);
    if taken < most {
        return Ok(());
    }
    Err(Error::new(format!(
        "nothing was made, since the {kind} files in {} take {taken} MiB, and the limit is {most} MiB; the user \
         can move some away, or raise `max_stored_mib` in the `settings:` of `{}`",
        folder.display(),
        ctx.tool_name()
    )))
}

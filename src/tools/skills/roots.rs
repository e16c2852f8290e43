//! The folders in which one session looks for skills, and those that it must stay out of.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Context;
use crate::engine::ext::scope;
use crate::sys::path::real_path;
use crate::tools::workspace::configured_path;

/// Where the hosts of the format agree to look, in a project and in the home folder.
const SHARED: &str = ".agents/skills";

/// The `settings:` of `skills_list`, which the other skills tools go by as well.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct SkillsSettings {
    /// More folders of skills, after the usual ones: absolute, from `~`, or from the session's root.
    folders: Vec<String>,
    /// How many bytes the index at the start of a conversation may take. 0 leaves it out.
    pub(super) index_bytes: usize,
    /// How many MiB a folder's bin may hold before nothing more is deleted there.
    pub(super) max_bin_mib: u64,
}

impl Default for SkillsSettings {
    fn default() -> Self {
        Self { folders: Vec::new(), index_bytes: 8000, max_bin_mib: 256 }
    }
}

impl SkillsSettings {
    /// Returns the settings without the folders that depend on a variable which is not set.
    pub(super) fn without_variables(&self) -> Self {
        let folders = self.folders.iter().filter(|folder| !folder.contains("${")).cloned().collect();
        Self { folders, ..*self }
    }
}

/// A folder of skills.
pub(super) struct SkillRoot {
    /// The folder's path, free of links. The folder may not exist.
    pub(super) real: PathBuf,
    /// The settings name the folder, so its absence is a mistake.
    pub(super) is_named: bool,
    /// The folder came with a project that nobody has trusted.
    pub(super) is_untrusted: bool,
}

pub(super) struct Roots {
    /// Of two skills with one name, the skill in the earlier root is used.
    pub(super) all: Vec<SkillRoot>,
    /// The session's root in the data folder, which new skills go to.
    pub(super) own: Option<PathBuf>,
    /// The parts of the data folder that hold the skills of any scope, or of none.
    private: Vec<PathBuf>,
}

impl Roots {
    pub(super) fn of(settings: &SkillsSettings, ctx: &Context) -> Self {
        let real = |path: PathBuf| real_path(&path);
        let data = ctx.data_dir();
        let home = ctx.var("HOME").map(Path::new).filter(|home| home.is_absolute());
        let own = data.map(|data| real(scope::home(data, ctx.scope()).join("skills")));
        let of_project = real(ctx.root().join(SHARED));
        let is_untrusted = of_project.exists() && !ctx.is_root_trusted();
        let project = SkillRoot { real: of_project, is_named: false, is_untrusted };
        let usual = [own.clone(), home.map(|home| home.join(SHARED))].into_iter().flatten();
        let usual = usual.map(|path| SkillRoot { real: real(path), is_named: false, is_untrusted: false });
        let named = settings.folders.iter().filter(|folder| !folder.trim().is_empty());
        let named = named.map(|folder| real(configured_path(folder, ctx.root(), home)));
        let named = named.map(|real| SkillRoot { real, is_named: true, is_untrusted: false });
        let private = data.iter().flat_map(|data| ["skills", "scopes"].map(|part| real(data.join(part))));
        let mut all: Vec<_> = std::iter::once(project).chain(usual).chain(named).collect();
        // An untrusted skill must not shadow one of the user's. If the session works in the home folder, the
        // same skills are then found as the user's own first.
        all.sort_by_key(|root| root.is_untrusted);
        Self { all, own, private: private.collect() }
    }

    pub(super) fn is_own(&self, real: &Path) -> bool {
        self.own.as_ref().is_some_and(|own| real.starts_with(own))
    }

    /// Whether `real` is another scope's, however a link or a setting led there.
    pub(super) fn is_foreign(&self, real: &Path) -> bool {
        !self.is_own(real) && self.private.iter().any(|folder| real.starts_with(folder))
    }
}

/// Returns `given` as plain names that lead down from a folder, or `None` if it is anything else.
pub(super) fn downward(given: &Path) -> Option<PathBuf> {
    let parts = given.components().filter(|part| *part != Component::CurDir);
    let is_name =
        |part: &Component| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().contains(&0));
    parts.map(|part| Some(part).filter(is_name)).collect()
}

//! Gives package managers caches of their own in the sandbox.
//!
//! They fail without a cache that they can write. The user's own will not do, since what a command put there
//! would later run unconfined. So each project has a folder that only its confined commands use.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::cache_limit;
use super::layout::hints_at_credentials;
use crate::Context;
use crate::engine::ext::secrets;
use crate::sys::path::{link, real_path};
use crate::sys::sandbox::Confiner;
use crate::sys::save::private_folder;
use crate::sys::scratch::Scratch;
use crate::tools::workspace::Workspace;

/// How the name of a session's own folder starts, in its project's.
pub(super) const SESSION_PREFIX: &str = "session-";

const XDG: &str = "XDG_CACHE_HOME";
const CARGO: &str = "CARGO_HOME";

/// Each variable that names a cache, that cache's usual path in the home folder, and its name in the
/// project's folder.
const CACHES: &[(&str, &str, &str)] = &[
    (XDG, ".cache", "xdg"),
    (CARGO, ".cargo", "cargo"),
    ("npm_config_cache", ".npm", "npm"),
    ("UV_CACHE_DIR", ".cache/uv", "uv"),
    ("PIP_CACHE_DIR", ".cache/pip", "pip"),
    ("PRE_COMMIT_HOME", ".cache/pre-commit", "pre-commit"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "bun"),
    ("GOCACHE", ".cache/go-build", "go-build"),
    ("GOPATH", "go", "go"),
    ("GRADLE_USER_HOME", ".gradle", "gradle"),
];

/// What is installed in the user's `~/.cache` and is too large to fetch again. It stays in reach, read-only.
const INSTALLED: &[&str] =
    &["ms-playwright", "puppeteer", "Cypress", "huggingface", "torch", "pypoetry", "node", "nix"];

/// What cargo needs from the user's own home to find its registries, and to build what is fetched already.
const CARGO_SETTINGS: &[&str] = &["config.toml", "config"];
const CARGO_DOWNLOADS: &[&str] = &["registry/cache", "registry/index"];

pub(super) struct Caches {
    /// The folder that holds the caches, which commands may write.
    pub(super) folder: PathBuf,
    /// Cargo's own home, if an overlay keeps the changes that commands make there.
    pub(super) overlaid: Option<PathBuf>,
    /// A copy of npm's settings without credentials, since the user's own file is hidden.
    npm_settings: Option<PathBuf>,
    /// A folder of the session's own, in which commands write only where a layout says so.
    pub(super) scratch: Scratch,
}

impl Caches {
    /// Opens the project's caches. With no home folder to keep them in, they last as long as the session.
    pub(super) fn open(workspace: &Workspace, confiner: &mut Confiner, ctx: &Context) -> io::Result<Self> {
        let own = |variable: &str| named_cache(variable, workspace, ctx).map(|path| real_path(&path));
        let all = own(XDG).map(|cache| cache.join("toolrack"));
        let lasting = all.inspect(|all| cache_limit::apply(all, ctx)).map(|all| all.join(project_name(ctx)));
        let lasting = lasting.filter(|folder| private_folder(folder).is_ok());
        let scratch = match &lasting {
            Some(folder) => Scratch::new(folder, SESSION_PREFIX)?,
            None => Scratch::new(&workspace.temp, "toolrack-session-")?,
        };
        let project = lasting.as_deref().unwrap_or(scratch.path());
        let folder = project.join("caches");

        // Cargo builds everything again when its home moves, so the real one is overlaid where that can be done.
        let cargo = own(CARGO).filter(|cargo| cargo.is_dir() && !workspace.is_open_to_commands(cargo));
        let overlaid = cargo.clone().filter(|cargo| confiner.overlay(cargo, &project.join("cargo")).is_ok());
        // Links are made only in a new folder, where no command can have put one to lead them elsewhere.
        if fs::create_dir(&folder).is_ok() {
            if let Some(cache) = own(XDG) {
                link_each(&cache, INSTALLED, &folder.join("xdg"))?;
            }
            if let Some(cargo) = cargo {
                link_each(&cargo, CARGO_SETTINGS, &folder.join("cargo"))?;
                let is_rust = workspace.root.ancestors().any(|folder| folder.join("Cargo.toml").exists());
                for name in CARGO_DOWNLOADS.iter().filter(|_| is_rust && overlaid.is_none()) {
                    link_files(&cargo.join(name), &folder.join("cargo").join(name))?;
                }
            }
        }
        let npm_settings = npm_settings(workspace, scratch.path(), ctx)?;
        Ok(Self { folder, overlaid, npm_settings, scratch })
    }

    /// Returns the variables that point programs at these caches. A cache that the user has made writable is
    /// left alone.
    pub(super) fn variables(&self, workspace: &Workspace, ctx: &Context) -> Vec<(OsString, OsString)> {
        let is_moved = |variable: &str| {
            let is_writable =
                |cache: PathBuf| workspace.writable.iter().any(|folder| cache.starts_with(folder));
            let is_overlaid = variable == CARGO && self.overlaid.is_some();
            !is_overlaid && !named_cache(variable, workspace, ctx).is_some_and(is_writable)
        };
        let moved = CACHES.iter().filter(|(variable, ..)| is_moved(variable));
        let mut variables: Vec<_> =
            moved.map(|(variable, _, name)| (variable.into(), self.folder.join(name).into())).collect();
        if is_moved("UV_CACHE_DIR") {
            // No hard link can lead from the cache to the workspace, and uv would warn of that.
            variables.push(("UV_LINK_MODE".into(), "copy".into()));
        }
        if is_moved("GOPATH") && ctx.var("GOMODCACHE").is_some() {
            variables.push(("GOMODCACHE".into(), self.folder.join("go/pkg/mod").into()));
        }
        variables.extend(self.npm_settings.iter().map(|file| ("npm_config_userconfig".into(), file.into())));
        variables
    }
}

/// Returns the path of the user's own cache for `variable`.
fn named_cache(variable: &str, workspace: &Workspace, ctx: &Context) -> Option<PathBuf> {
    let named = ctx.var(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let (_, usual, _) = CACHES.iter().find(|(known, ..)| *known == variable)?;
    named.or_else(|| Some(workspace.home.as_ref().filter(|home| home.parent().is_some())?.join(usual)))
}

/// Names the folder of caches by root and scope, so that no project or scope can leave anything in another's.
fn project_name(ctx: &Context) -> String {
    let root = ctx.root().as_os_str().as_encoded_bytes();
    let scope = ctx.scope().unwrap_or_default().as_bytes();
    format!("{:.16x}", Sha256::digest([root, scope].join(&0)))
}

fn link_each(from: &Path, names: &[&str], to: &Path) -> io::Result<()> {
    for name in names.iter().filter(|name| from.join(name).exists()) {
        fs::create_dir_all(to)?;
        link(&from.join(name), &to.join(name))?;
    }
    Ok(())
}

/// Makes the folders of `from` under `to`, with a link for each file, so that files can be added beside them.
fn link_files(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(entries) = fs::read_dir(from) else { return Ok(()) };
    fs::create_dir_all(to)?;
    for entry in entries {
        let entry = entry?;
        let target = to.join(entry.file_name());
        let add = if entry.file_type()?.is_dir() { link_files } else { link };
        add(&entry.path(), &target)?;
    }
    Ok(())
}

/// Writes the settings of `~/.npmrc` that hold no credential, such as the registry, to a file in `scratch`.
fn npm_settings(workspace: &Workspace, scratch: &Path, ctx: &Context) -> io::Result<Option<PathBuf>> {
    let is_named =
        ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].iter().any(|name| ctx.var(name).is_some());
    let is_named = is_named || workspace.readable().any(|shown| shown.ends_with(".npmrc"));
    let own =
        workspace.home.as_ref().filter(|_| !is_named).and_then(|home| fs::read(home.join(".npmrc")).ok());
    let Some(own) = own else { return Ok(None) };
    let text = String::from_utf8_lossy(&own);
    let is_plain = |line: &&str| {
        let Some((key, value)) = line.split_once('=') else { return false };
        let key = key.trim().to_ascii_lowercase();
        let is_of_a_login = key.starts_with(['/', '_', '#', ';']) || hints_at_credentials(&key);
        !is_of_a_login && secrets::judge(&key, value.trim()).is_none()
    };
    let file = scratch.join("npmrc");
    fs::write(&file, text.lines().filter(is_plain).collect::<Vec<_>>().join("\n"))?;
    Ok(Some(file))
}

//! Which paths a model may write or read without asking.

use std::fmt;
use std::path::{Path, PathBuf};

use super::path::follow;
use crate::tool::Context;

/// The files of a configuration folder.
const CONFIG_FILES: [&str; 4] = ["tools.yaml", "toolsets.yaml", "tools.lock.json", ".env"];

/// Files and folders in the home folder that decide what runs when the user logs in or opens a shell.
const STARTUP: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".ssh",
    ".config/fish",
    ".config/git",
    ".config/autostart",
    ".config/systemd",
    ".config/toolrack",
    "Library/LaunchAgents",
];

/// Files and folders that hold credentials, wherever they are found.
const CREDENTIALS: &[&str] = &[
    ".envrc",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    ".vault-token",
    ".gnupg",
    ".azure",
    ".oci",
    ".aws/credentials",
    ".aws/sso",
    ".aws/cli",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".kube/config",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".terraform.d/credentials.tfrc.json",
    "application_default_credentials.json",
    "etc/shadow",
    "etc/gshadow",
];

/// What editors and people add to the name of a copy.
const BACKUP_ENDINGS: [&str; 8] = ["~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp"];

/// Why a path needs approval. It displays as words that follow the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Concern {
    Outside,
    Configuration,
    Data,
    Git,
    Startup,
    Credentials,
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Outside => "is outside the workspace",
            Self::Configuration => "is part of the configuration of these tools",
            Self::Data => "is in the data folder of these tools, where their grants are kept",
            Self::Git => "is one of git's own files, which can make git run programs",
            Self::Startup => "decides what runs when the user logs in",
            Self::Credentials => "is the kind of file that holds credentials",
        })
    }
}

/// A path with every link and `..` in it resolved, and what is to be said against using it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Judged {
    pub(crate) real: PathBuf,
    pub(crate) concern: Option<Concern>,
}

/// A session's folders, as they are on disk when this is made. All its paths are real ones.
#[derive(Debug)]
#[cfg_attr(
    not(feature = "terminal"),
    expect(dead_code, reason = "only commands may write to the temporary folder")
)]
pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) home: Option<PathBuf>,
    /// The system's temporary folder, which commands may write as well.
    pub(crate) temp: PathBuf,
    config_folders: Vec<PathBuf>,
    data_dir: Option<PathBuf>,
}

impl Workspace {
    pub(crate) fn of(ctx: &Context) -> Self {
        let (bounds, root) = (&ctx.binding().bounds, ctx.root().to_owned());
        let folder = |name: &str| ctx.var(name).map(Path::new).filter(|path| path.is_absolute()).map(real);
        let home = folder("HOME");
        let place = |given: &String| match (Path::new(given).strip_prefix("~"), &home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => root.join(given),
        };
        let mut writable: Vec<_> = bounds
            .writable
            .as_ref()
            .map_or_else(|| vec![root.clone()], |all| all.iter().map(|given| real(&place(given))).collect());
        // A link in a writable folder is the model's to point anywhere, so it cannot widen the workspace.
        if let Some(given) = &bounds.writable {
            let all = writable.clone();
            let is_movable = |link: &PathBuf| all.iter().any(|folder| link.starts_with(folder));
            let mut is_firm = given.iter().map(|given| !follow(&place(given)).1.iter().any(is_movable));
            writable.retain(|_| is_firm.next().unwrap_or(true));
        }
        Self {
            writable,
            temp: folder("TMPDIR").unwrap_or_else(|| real(Path::new("/tmp"))),
            // The command line reads the root's files too, whenever it is given no other folder.
            config_folders: bounds.config_folders.iter().cloned().chain([root.clone()]).collect(),
            data_dir: ctx.environment().data_dir.clone(),
            root,
            home,
        }
    }

    /// Judges a change to whatever the absolute `path` leads to.
    pub(crate) fn judge_write(&self, path: &Path) -> Judged {
        let (real, links) = follow(path);
        // A link called `.git/hooks/pre-commit` makes a hook of whatever it leads to.
        let concern = std::iter::once(&real).chain(&links).find_map(|name| self.protects(name));
        Judged { concern: concern.or_else(|| (!self.holds(&real)).then_some(Concern::Outside)), real }
    }

    /// Judges the removal or renaming of the absolute `path` itself: a link at its end is not followed.
    pub(crate) fn judge_entry(&self, path: &Path) -> Judged {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return self.judge_write(path);
        };
        let real = real(folder).join(name);
        Judged {
            concern: self.protects(&real).or_else(|| (!self.holds(&real)).then_some(Concern::Outside)),
            real,
        }
    }

    fn holds(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    fn protects(&self, path: &Path) -> Option<Concern> {
        // In any letter case, as some disks ignore it.
        let lower = |path: &Path| PathBuf::from(path.as_os_str().to_ascii_lowercase());
        let lowered = lower(path);
        let is_config =
            |folder: &PathBuf| CONFIG_FILES.iter().any(|file| lower(&real(&folder.join(file))) == lowered);
        let is_startup =
            |home: &PathBuf| STARTUP.iter().any(|name| lowered.starts_with(lower(&home.join(name))));
        if self.config_folders.iter().any(is_config) {
            Some(Concern::Configuration)
        } else if self.data_dir.as_deref().is_some_and(|folder| lowered.starts_with(lower(&real(folder)))) {
            Some(Concern::Data)
        } else if lowered.iter().any(|part| part == ".git") {
            Some(Concern::Git)
        } else if self.home.as_ref().is_some_and(is_startup) {
            Some(Concern::Startup)
        } else {
            None
        }
    }
}

/// Judges the reading of whatever the absolute `path` leads to, by any name on the way.
pub(crate) fn judge_read(path: &Path) -> Judged {
    let (real, links) = follow(path);
    let is_secret =
        std::iter::once(&real).chain(&links).any(|name| holds_credentials(name)) && !real.is_dir();
    Judged { real, concern: is_secret.then_some(Concern::Credentials) }
}

/// Whether a file at `path` is, by its name alone, one that holds credentials.
pub(crate) fn holds_credentials(path: &Path) -> bool {
    let text = path.to_string_lossy().to_ascii_lowercase();
    let mut text = &*text;
    while let Some(original) = BACKUP_ENDINGS.iter().find_map(|ending| text.strip_suffix(ending)) {
        text = original;
    }
    let (folder, name) = text.rsplit_once('/').unwrap_or(("", text));
    let is_sample =
        || ["example", "sample", "template", "dist", "defaults"].iter().any(|word| name.contains(word));
    let variant = name.strip_prefix(".envrc").or_else(|| name.strip_prefix(".env"));
    let is_variant = variant.is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    let is_dotenv = (name.ends_with(".env") || is_variant) && !is_sample();
    let is_public = name.ends_with(".pub") || name.starts_with("known_hosts") || name == "config";
    let is_key = folder.as_bytes().split(|byte| *byte == b'/').any(|part| part == b".ssh")
        || ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key))
        || name.starts_with("ssh_host_");
    // A search asks this of every file, so the list is compared only where a name starts.
    let mut tails = std::iter::successors(Some(text), |tail| Some(tail.split_once('/')?.1));
    let is_listed = |tail: &str| {
        let likely = CREDENTIALS.iter().filter(|entry| entry.as_bytes().first() == tail.as_bytes().first());
        likely
            .filter_map(|entry| tail.strip_prefix(entry))
            .any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let is_memory = folder.starts_with("/proc/") && ["environ", "mem"].contains(&name);
    is_dotenv || is_key && !is_public || is_memory || tails.any(is_listed)
}

fn real(path: &Path) -> PathBuf {
    follow(path).0
}

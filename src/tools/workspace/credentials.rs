//! Which files hold credentials.
//!
//! Most are known by their names. A few names are shared with harmless files, such as a project's `.npmrc`
//! or a certificate's `.pem`, and for those the start of the file decides.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use crate::sys::path::is_dotenv;

use super::names::{starts_with, tails};

/// The credential stores of the home folder, as paths from it. A folder stands for all that is in it.
pub(crate) const HOME_CREDENTIALS: &[&str] = &[
    // Keys and password stores.
    ".ssh",
    ".gnupg",
    ".netrc",
    ".authinfo",
    ".password-store",
    ".pki/nssdb",
    ".vault-token",
    ".config/age",
    ".config/sops",
    ".config/op",
    ".config/Bitwarden CLI",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".local/share/python_keyring",
    "Library/Keychains",
    // Version control.
    ".git-credentials",
    ".config/git/credentials",
    ".config/gh/hosts.yml",
    ".config/glab-cli",
    ".config/hub",
    ".subversion/auth",
    // Clouds and clusters.
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".boto",
    ".s3cfg",
    ".databrickscfg",
    ".terraformrc",
    ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json",
    ".docker/config.json",
    ".fly/config.yml",
    ".sentryclirc",
    ".config/gcloud",
    ".config/doctl",
    ".config/hcloud",
    ".config/rclone",
    ".config/stripe",
    ".config/netlify",
    ".config/.wrangler",
    ".config/configstore/firebase-tools.json",
    ".config/containers/auth.json",
    ".config/helm/registry",
    ".local/share/com.vercel.cli",
    // Package registries.
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pypirc",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".bundle/config",
    ".composer/auth.json",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".gradle/gradle.properties",
    ".config/composer/auth.json",
    ".config/pypoetry/auth.toml",
    ".local/share/gem/credentials",
    ".local/share/uv/credentials",
    // Databases.
    ".pgpass",
    ".pg_service.conf",
    ".my.cnf",
    ".mylogin.cnf",
    ".dbt/profiles.yml",
    ".snowflake",
    ".snowsql/config",
    // Models and other agents.
    ".codex/auth.json",
    ".claude.json",
    ".claude/.credentials.json",
    ".gemini/oauth_creds.json",
    ".qwen/oauth_creds.json",
    ".hermes/auth.json",
    ".mcp-auth",
    ".kaggle/kaggle.json",
    ".huggingface/token",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".config/github-copilot",
    ".local/share/opencode/auth.json",
    // Browsers keep cookies and passwords.
    ".mozilla/firefox",
    ".thunderbird",
    ".config/google-chrome",
    ".config/chromium",
    ".config/microsoft-edge",
    ".config/BraveSoftware",
    "Library/Cookies",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    // Histories keep whatever was typed, passwords too.
    ".bash_history",
    ".zsh_history",
    ".psql_history",
    ".mysql_history",
    ".local/share/fish/fish_history",
];

/// The stores whose names projects also use for plain files. The other stores count wherever they are found.
const ALSO_IN_PROJECTS: &[&str] = &[
    ".ssh",
    ".aws",
    ".kube",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bundle/config",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    "Library/Cookies",
    "Library/Keychains",
];

/// More files and folders that hold credentials, wherever they are found.
const ANYWHERE: &[&str] = &[
    ".aws/credentials",
    ".aws/sso",
    ".aws/cli",
    ".kube/config",
    ".htpasswd",
    ".dev.vars",
    ".streamlit/secrets.toml",
    "application_default_credentials.json",
    "etc/shadow",
    "etc/gshadow",
    "etc/ssl/private",
    COPIED_CREDENTIALS,
];

/// The name of a folder for copies of credential files, which are then judged as the originals were.
pub(crate) const COPIED_CREDENTIALS: &str = "copied-credentials";

/// The extensions of private keys and of files that bundle them.
const KEY_EXTENSIONS: &[&str] =
    &["key", "p8", "p12", "pfx", "pkcs12", "ppk", "jks", "keystore", "keytab", "kdbx", "tfstate"];

/// How the names of SSH's private keys start.
const KEY_NAMES: [&str; 5] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "ssh_host_"];

/// What editors and people add to the name of a copy.
const BACKUP_ENDINGS: [&str; 8] = ["~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp"];

/// How much of a file is looked at, where its name does not decide.
const SAMPLE_BYTES: u64 = 64 << 10;

/// Whether the file at `path` holds credentials, in whichever folder it lies.
pub(crate) fn holds_credentials(path: &Path) -> bool {
    let lowered = path.to_string_lossy().to_ascii_lowercase();
    let text = without_backup_endings(&lowered);
    let (folder, name) = text.rsplit_once('/').unwrap_or(("", text));
    let is_memory = folder.starts_with("/proc/") && ["environ", "mem"].contains(&name);
    is_dotenv(name)
        || text.starts_with("/run/secrets/")
        || is_private_key(folder, name)
        || is_memory
        || is_listed(text)
        || telling_words(text, name).is_some_and(|words| mentions(path, words))
}

/// Whether the file at `path` is in one of the stores of `home` that [`holds_credentials`] leaves out.
pub(super) fn is_in_home_store(path: &Path, home: &Path) -> bool {
    let Ok(below) = path.strip_prefix(home) else { return false };
    let lowered = below.to_string_lossy().to_ascii_lowercase();
    let text = without_backup_endings(&lowered);
    // Some of what `.ssh` holds is public, and `holds_credentials` knows which.
    !text.starts_with(".ssh/") && ALSO_IN_PROJECTS.iter().any(|store| starts_with(text, store))
}

fn without_backup_endings(mut text: &str) -> &str {
    while let Some(original) = BACKUP_ENDINGS.iter().find_map(|ending| text.strip_suffix(ending)) {
        text = original;
    }
    text
}

fn is_private_key(folder: &str, name: &str) -> bool {
    let is_key = match name.rsplit_once('.') {
        Some((_, extension)) if KEY_EXTENSIONS.contains(&extension) => true,
        Some((stem, "pem" | "der")) if stem.contains("key") || stem.contains("priv") => true,
        _ => KEY_NAMES.iter().any(|key| name.starts_with(key)),
    };
    if folder.split('/').any(|part| part == ".ssh") {
        return !(name.ends_with(".pub") || name.starts_with("known_hosts") || name == "config");
    }
    let says_public = |word: &str| ["pub", "pubkey", "public", "publickey"].contains(&word);
    is_key && !name.split(['.', '-', '_']).any(says_public)
}

fn is_listed(text: &str) -> bool {
    // A search asks this of every file, so a name is compared only with the entries that start as it does.
    static BY_FIRST_BYTE: LazyLock<[Vec<&str>; 256]> = LazyLock::new(|| {
        let mut table = [const { Vec::new() }; 256];
        for entry in HOME_CREDENTIALS.iter().chain(ANYWHERE).filter(|entry| !ALSO_IN_PROJECTS.contains(entry))
        {
            table[usize::from(entry.as_bytes()[0].to_ascii_lowercase())].push(*entry);
        }
        table
    });
    tails(text).any(|tail| {
        let entries = tail.bytes().next().map_or(&[][..], |first| &BY_FIRST_BYTE[usize::from(first)]);
        entries.iter().any(|entry| starts_with(tail, entry))
    })
}

/// For a name that does not decide, the words that give a credential away. All are in lower case.
fn telling_words(text: &str, name: &str) -> Option<&'static [&'static str]> {
    let suggests_secret = || {
        ["auth", "cred", "secret", "token", "account", "key", "admin"].iter().any(|word| name.contains(word))
    };
    match name.rsplit_once('.') {
        Some((_, "pem" | "asc" | "ovpn")) => Some(&["private key"]),
        Some((_, "json")) if suggests_secret() => Some(&[
            "private key-----",
            "\"refresh_token\": \"",
            "\"refresh_token\":\"",
            "\"http-basic\"",
            "\"github-oauth\"",
        ]),
        _ if [".npmrc", ".yarnrc", ".yarnrc.yml"].contains(&name) => {
            Some(&["_auth", "_password", "npmauthtoken", "npmauthident"])
        }
        _ if text.ends_with(".m2/settings.xml") => Some(&["<password>"]),
        _ if name == "kubeconfig" || name.ends_with(".kubeconfig") => Some(&["client-key-data", "token:"]),
        _ => None,
    }
}

/// Whether a line near the start of the file has one of `words`, and does not take its value from a variable.
fn mentions(path: &Path, words: &[&str]) -> bool {
    // Merely opening a device can act on it, and opening a FIFO would wait.
    if !path.is_file() {
        return false;
    }
    let mut sample = Vec::new();
    let opened = crate::sys::file::open_without_waiting(path);
    if opened.and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample)).is_err() {
        // What cannot be read here cannot be shown either.
        return false;
    }
    let sample = String::from_utf8_lossy(&sample).to_ascii_lowercase();
    sample.lines().any(|line| words.iter().any(|word| line.contains(word)) && !line.contains("${"))
}

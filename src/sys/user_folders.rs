//! The folders in which this system keeps a user's configuration and data.

use std::path::PathBuf;

/// The folder for configuration, or `None` if the user has no home folder.
pub(crate) fn config() -> Option<PathBuf> {
    from_variable_or_home("XDG_CONFIG_HOME", ".config")
}

/// The folder for data, or `None` if the user has no home folder.
pub(crate) fn data() -> Option<PathBuf> {
    let in_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    from_variable_or_home("XDG_DATA_HOME", in_home)
}

/// The XDG specification says to ignore a variable that holds a relative path.
fn from_variable_or_home(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(in_home)))
}

//! The files that decide what runs without anyone being asked, by their names.

use std::path::Path;

/// The files of a configuration folder.
pub(crate) const CONFIG_FILES: [&str; 6] =
    ["tools.yaml", "toolsets.yaml", "tools.lock.json", "tools.accepted", "tools.test.yaml", ".env"];

/// Files and folders in the home folder that decide what runs when the user logs in or opens a shell.
pub(crate) const STARTUP: &[&str] = &[
    ".bashrc",
    ".bash_aliases",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".cshrc",
    ".tcshrc",
    ".kshrc",
    ".xinitrc",
    ".xprofile",
    ".xsessionrc",
    ".pam_environment",
    ".tmux.conf",
    ".gitconfig",
    ".ssh",
    ".config/fish",
    ".config/nushell",
    ".config/direnv",
    ".config/git",
    ".config/autostart",
    ".config/environment.d",
    ".config/systemd",
    ".config/toolrack",
    "Library/LaunchAgents",
];

/// Files and folders, in any folder, whose commands are run by another program without a question.
pub(crate) const AUTORUN: &[&str] = &[
    // Shells run these on entering the folder.
    ".envrc",
    ".envrc.local",
    ".direnv",
    ".autoenv",
    ".autoenv.zsh",
    "mise.toml",
    "mise.local.toml",
    ".mise.toml",
    ".mise.local.toml",
    // Editors and debuggers run these on opening it.
    ".vscode/tasks.json",
    ".vscode/settings.json",
    ".vscode/launch.json",
    ".vscode/mcp.json",
    ".zed/settings.json",
    ".zed/tasks.json",
    ".idea/workspace.xml",
    ".idea/watcherTasks.xml",
    ".idea/runConfigurations",
    ".helix/languages.toml",
    ".devcontainer.json",
    "devcontainer.json",
    ".exrc",
    ".vimrc",
    ".lvimrc",
    ".nvimrc",
    ".nvim.lua",
    ".lazy.lua",
    ".dir-locals.el",
    ".gdbinit",
    ".lldbinit",
    // Other agents start the servers and hooks in these.
    ".mcp.json",
    ".claude.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/rules",
    ".cursor/mcp.json",
    ".cursor/cli.json",
    ".cursor/environment.json",
    ".cursor/hooks.json",
    ".cursor/hooks",
    ".gemini/settings.json",
    ".qwen/settings.json",
    ".windsurf/hooks.json",
    ".continue/mcpServers",
    ".roo/mcp.json",
    ".kiro/settings",
    ".kiro/hooks",
    ".amazonq/mcp.json",
    ".clinerules/hooks",
    ".aider.conf.yml",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
    // Version control runs these on a commit.
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook.yaml",
    "lefthook-local.yml",
    ".lefthook.yml",
    ".hg/hgrc",
    ".jj/repo/config.toml",
];

/// Whether another program runs what is at `path`, or would run what a folder brings that is moved there.
pub(super) fn is_autorun(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let name = text.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let is_first_part = |entry: &&str| entry.split_once('/').is_some_and(|(folder, _)| folder == name);
    name.ends_with(".code-workspace")
        || AUTORUN.iter().any(|entry| tails(&text).any(|tail| starts_with(tail, entry)))
        || AUTORUN.iter().any(is_first_part) && !path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Returns `path`, and then what follows each of its slashes.
pub(super) fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |tail| Some(tail.split_once('/')?.1))
}

/// Whether `path` is `start` or lies below it. Letter case is ignored, as some disks ignore it.
pub(super) fn starts_with(path: impl AsRef<Path>, start: impl AsRef<Path>) -> bool {
    let path = path.as_ref().as_os_str().as_encoded_bytes();
    let start = start.as_ref().as_os_str().as_encoded_bytes();
    path.split_at_checked(start.len()).is_some_and(|(head, rest)| {
        head.eq_ignore_ascii_case(start) && (matches!(rest, [] | [b'/', ..]) || start.ends_with(b"/"))
    })
}

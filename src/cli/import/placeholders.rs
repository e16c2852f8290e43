//! Rewrites the placeholders in a client's text as our variables.

use super::values::variable_name;
use crate::engine::ext::variables;
use crate::sys::text::show::excerpt;

/// The clients' names for the project's folder.
const PROJECT_FOLDERS: [&str; 4] =
    ["workspaceFolder", "workspaceRoot", "workspacePath", "CLAUDE_PROJECT_DIR"];

/// How a client writes a variable.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Syntax {
    /// It has none, so all text is meant as written.
    Literal,
    /// `${NAME}`, `${env:NAME}` or `{env:NAME}`.
    #[default]
    Braces,
    /// Those, and `$NAME`, which Gemini CLI expands. Its file looks like that of clients that do not.
    Bare,
}

#[derive(Default)]
pub(super) struct Placeholders {
    pub(super) syntax: Syntax,
    /// Whether the server runs elsewhere than in the project's folder, so that `.` is not that folder.
    pub(super) runs_elsewhere: bool,
}

/// Whether `text` is the project's folder and no more.
pub(super) fn is_project_folder(text: &str) -> bool {
    let text = text.trim_end_matches('/');
    text == "." || PROJECT_FOLDERS.iter().any(|name| text == format!("${{{name}}}"))
}

impl Placeholders {
    /// The `notes` may quote the text.
    pub(super) fn rewrite(&self, given: &str, notes: &mut Vec<String>) -> String {
        if self.syntax == Syntax::Literal {
            notes.extend(given.contains("${").then(|| format!("`{}` is kept as plain text", excerpt(given))));
            return given.replace("${", "$${");
        }
        let mut text = String::new();
        let mut rest = given;
        while let Some(at) = rest.find(['$', '{']) {
            text.push_str(&rest[..at]);
            let (ours, after) = self.first(given, &text, &rest[at..], notes);
            text.push_str(&ours);
            rest = after;
        }
        text + rest
    }

    /// Rewrites the start of `rest`, which is a `$` or a `{`, and returns what follows that start.
    fn first<'a>(
        &self,
        given: &str,
        before: &str,
        rest: &'a str,
        notes: &mut Vec<String>,
    ) -> (String, &'a str) {
        let braced = |start: &str| rest.strip_prefix(start)?.split_once('}');
        if let Some(unclosed) = rest.strip_prefix("${") {
            let ours = braced("${")
                .and_then(|(inside, after)| Some((self.braced(inside, before, after, notes)?, after)));
            return ours.unwrap_or_else(|| ("$${".into(), unclosed));
        }
        if let Some((name, after)) = braced("{env:").filter(|(name, _)| variables::is_name(name)) {
            return (format!("${{{name}}}"), after);
        }
        if let Some((path, after)) =
            braced("{file:").filter(|(path, _)| !path.trim().is_empty() && !path.contains('{'))
        {
            if !path.starts_with(['/', '~']) {
                notes.push(format!("`{}` is now read from the folder of the YAML file", excerpt(path)));
            }
            return (format!("${{file:{path}}}"), after);
        }
        let (sign, after) = rest.split_at(1);
        let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        if sign != "$" || !variables::is_name(name) {
            return (sign.into(), after);
        }
        // A password, a pattern and a script with variables of its own also have dollar signs.
        let is_set_by_script = before.contains(&format!("{name}=")) && given.contains([';', '&', '\n']);
        let is_variable = self.syntax == Syntax::Bare
            && !name.contains(|c: char| c.is_ascii_lowercase())
            && !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
            && !is_set_by_script;
        let name_shown = excerpt(name);
        if is_variable {
            notes.push(format!("`${name_shown}` is taken for a variable, as Gemini CLI takes it"));
            return (format!("${{{name}}}"), &after[name.len()..]);
        }
        notes.push(format!(
            "`${name_shown}` is kept as plain text: if it is a variable, write `${{{name_shown}}}`"
        ));
        (sign.into(), after)
    }

    fn braced(&self, inside: &str, before: &str, after: &str, notes: &mut Vec<String>) -> Option<String> {
        if PROJECT_FOLDERS.contains(&inside) {
            let starts_path = before.is_empty()
                || before.starts_with("--") && before.ends_with('=') && !before.contains(',');
            let is_path = starts_path && (after.is_empty() || after.starts_with('/')) && !after.contains(':');
            if is_path && !self.runs_elsewhere {
                return Some(".".into());
            }
            notes.push(format!(
                "set WORKSPACE_FOLDER in `.env` to the project's absolute path, for `${{{inside}}}`"
            ));
            return Some("${WORKSPACE_FOLDER}".into());
        }
        match (inside, inside.strip_prefix("input:")) {
            ("userHome", _) => Some("${HOME}".into()),
            ("pathSeparator" | "/", _) => Some("/".into()),
            (_, Some(input)) => {
                let name = variable_name(input);
                let input = excerpt(input);
                notes.push(format!("set {name} in `.env` to what the client asked for as `{input}`"));
                Some(format!("${{{name}}}"))
            }
            _ => {
                let plain = inside.strip_prefix("env:").unwrap_or(inside);
                let variable = format!("${{{plain}}}");
                let name = plain.split(":-").next().unwrap_or_default();
                if !variables::is_name(name) || variables::pieces(&variable).is_err() {
                    notes.push(format!("`{}` is kept as plain text", excerpt(&variable)));
                    return None;
                }
                let is_clients_own =
                    name.contains(|c: char| c.is_ascii_lowercase()) || name.starts_with("CLAUDE_PLUGIN_");
                if is_clients_own && name == inside {
                    notes.push(format!(
                        "set {} in `.env`, if the client was what gave it a value",
                        excerpt(name)
                    ));
                }
                Some(variable)
            }
        }
    }
}

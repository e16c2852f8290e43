//! Finds credentials that are written in `tools.yaml` rather than read from a variable.

use crate::config::variables::{self, Piece};
use crate::config::{Code, Config, Diagnostic};
use crate::tool::name::is_credential;
use crate::tool::secrets::password_in;

/// How the keys of some well-known services start.
const PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "hf_",
    "npm_",
];

pub(super) fn find(config: &Config, diagnostics: &mut Vec<Diagnostic>) {
    let mut previous = String::new();
    config.tools_yaml.each_text(&mut |pointer, text| {
        let steps: Vec<_> = pointer.split('/').collect();
        let is_schema = matches!(steps[..], ["", "tools", _, "parameters" | "input_schema", ..]);
        let name = match steps[..] {
            [.., parameter, "default"] if is_schema => parameter,
            _ if is_schema => "",
            // In a command, a value follows the option that names it.
            [.., _, last] if last.parse::<usize>().is_ok() && previous.starts_with("--") && !previous.contains('=') => &previous,
            [.., last] => last,
            [] => "",
        };
        let is_prose = pointer.ends_with("/description");
        if has_known_key(&written_part(text)) || !is_prose && is_written_credential(name, text) {
            let help = "put it in a variable or in `.env`, write `${NAME}` here, and replace it if this file was ever shared";
            diagnostics.push(Diagnostic::error(Code::LiteralSecret, config.tools_yaml.at(pointer), "this looks like a credential", help));
        }
        text.clone_into(&mut previous);
    });
}

/// Whether `text`, as the value of something called `name`, spells out a credential.
pub(crate) fn is_written_credential(name: &str, text: &str) -> bool {
    let written = written_part(text);
    has_known_key(&written) || is_credential(name) && is_secret(&written) || holds_named_secret(&written)
}

/// `text` with each variable replaced by its default, or else by a mark that no secret has.
fn written_part(text: &str) -> String {
    let piece = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Variable { default, .. } => default.unwrap_or("{}"),
    };
    variables::pieces(text).map_or_else(|_| text.to_owned(), |pieces| pieces.into_iter().map(piece).collect())
}

/// Whether a value that is said to be a credential is really there.
fn is_secret(value: &str) -> bool {
    let value = value.trim();
    let value = ["Bearer ", "Basic ", "Token ", "token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme))
        .unwrap_or(value);
    value.len() >= 6
        && !value.contains(['{', ' '])
        && !value.starts_with(['/', '.', '~', '$', '-'])
        && !value.contains("://")
}

fn has_known_key(text: &str) -> bool {
    let is_key = |word: &str| {
        let rest = PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
        rest.is_some_and(|rest| {
            rest.len() >= 16 && rest.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
        })
    };
    text.contains("PRIVATE KEY-----")
        || text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').any(is_key)
}

/// `user:password@` in a URL, `token=value` in a query or an option, or a whole header.
fn holds_named_secret(text: &str) -> bool {
    let is_named = |(name, value): (&str, &str)| is_credential(name) && is_secret(value);
    password_in(text).is_some_and(|password| !password.contains('{'))
        || text.split(['?', '&', ' ']).filter_map(|pair| pair.split_once('=')).any(is_named)
        || text.split_once(": ").is_some_and(|header| !header.0.contains(' ') && is_named(header))
}

//! Finds a model's text that is put into the middle of a query, where a quote in it would change the query.
//!
//! A parameter that is a whole query is the author's choice, and so is allowed.

use super::binder::Binder;
use super::template::Template;
use crate::Code;

/// Stands for a parameter while a template's language is guessed.
const MARK: &str = "\u{1}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    /// SQL, or another language of a database.
    Sql,
    Jq,
    GraphQl,
    Json,
}

impl Language {
    /// Tells the language from the author's own text. The query may follow a name, as in `query=…`.
    pub(super) fn of(template: &Template) -> Option<Self> {
        template.slots().find(|slot| slot.is_free_text)?;
        let text = template.outline(MARK).to_ascii_lowercase();
        let after_name = text.split_once('=').filter(|(name, _)| !name.contains(char::is_whitespace));
        [Some(&*text), after_name.map(|(_, value)| value)].into_iter().flatten().find_map(|text| {
            match text.trim_start() {
                text if is_json(text) => Some(Self::Json),
                text if is_graphql(text) => Some(Self::GraphQl),
                text if is_sql(text) => Some(Self::Sql),
                _ => None,
            }
        })
    }

    /// Flags the first string of a model's in `template`, unless that string is all of it but for `prefix`.
    pub(super) fn refuse(self, template: &Template, prefix: &str, at: &str, binder: &mut Binder<'_>) {
        let Some(slot) = template.slots().find(|slot| slot.is_free_text) else { return };
        let is_whole = template.outline(MARK).strip_prefix(prefix).is_some_and(|rest| rest.trim() == MARK);
        if is_whole || binder.flaws.iter().any(|flaw| flaw.code == Code::ShellInjection && flaw.pointer == at)
        {
            return;
        }
        let name = &slot.name;
        let (what, way) = match self {
            Self::Sql => (
                "a database's query",
                format!(
                    "have it bound: psql takes `-v, \"value={{{{ {name} }}}}\"`, and `:'value'` in a query on `stdin`"
                ),
            ),
            Self::Jq => (
                "a filter",
                format!("pass `--arg, value, \"{{{{ {name} }}}}\"`, and write `$value` in the filter"),
            ),
            Self::GraphQl => (
                "a GraphQL query",
                format!(
                    "write `$value` in the query, and send `variables: {{ value: \"{{{{ {name} }}}}\" }}`"
                ),
            ),
            Self::Json => (
                "JSON text",
                "have the JSON made for you, by a mapping in `body` or by `stdin: \"{{ . }}\"`".to_owned(),
            ),
        };
        let message = format!("`{name}` is put inside {what}, which a model's text could then rewrite");
        binder.flag(Code::ShellInjection, at, message, format!("{way}; or list its values in `enum`"));
    }
}

/// Whether `text` starts as a JSON object does, or an array of objects or strings.
pub(super) fn is_json(text: &str) -> bool {
    text.starts_with(['{', '['])
        && text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"')
}

fn is_graphql(text: &str) -> bool {
    let first = text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let is_operation = ["query", "mutation", "subscription", "fragment"].contains(&first);
    let is_shorthand = text.starts_with('{') && text.contains('(') && text.contains(':');
    (is_operation && text.contains('{') || is_shorthand) && text.trim_end().ends_with('}')
}

/// English has these keywords too, so a statement must also show some of SQL's punctuation or clauses.
fn is_sql(text: &str) -> bool {
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c == '(').collect();
    let has = |word| words.contains(&word);
    let has_pair = |pair: [&str; 2]| words.windows(2).any(|found| found == pair);
    let has_condition = has("where") && (text.contains(['=', '<', '>', '\'', '(']) || has("like"));
    match words[..] {
        ["select" | "with", ..] => {
            has("select")
                && has("from")
                && (has_condition || has("*") || has_pair(["order", "by"]) || has_pair(["group", "by"]))
        }
        ["insert", "into", ..] => text.contains('('),
        ["update", _, "set", ..] => text.contains('='),
        ["delete", "from", ..] => has_condition,
        _ => false,
    }
}

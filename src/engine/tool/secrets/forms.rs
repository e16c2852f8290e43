//! Finds the secret parts of a value: all of it, or what its form gives away under any name.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::names::{Hint, is_among};
use super::strength::{is_random, is_repetitive, is_word, is_wordy};
use super::{Part, PartOrigin, Strength};

/// How the keys of well-known services start.
const PREFIXES: &str = "AGE-SECRET-KEY- AIza AKIA ASIA ATATT GOCSPX- PMAK- SG. dapi dckr_pat_ doo_v1_ dop_v1_ dp.st. figd_ gho_ \
    ghp_ ghr_ ghs_ ghu_ github_pat_ glpat- glrt- glsa_ gsk_ hf_ hvs. lin_api_ npm_ ntn_ nvapi- pplx- pypi- r8_ re_ rk_live_ \
    rk_test_ sb_secret_ sbp_ shpat_ shpss_ sk- sk_live_ sk_test_ sntrys_ sntryu_ sqa_ sqp_ squ_ tskey- tvly- whsec_ xai- xapp- xoxa- xoxb- \
    xoxp- xoxr- ya29.";

/// The addresses whose path is all that it takes to use them.
const SECRET_PATHS: &str = "hooks.slack.com/ discord.com/api/webhooks/ discordapp.com/api/webhooks/ .webhook.office.com/ \
    hooks.zapier.com/ api.telegram.org/bot .infura.io/ .alchemy.com/v2/ .quiknode.pro/ hc-ping.com/";

/// The values that only turn something on or off, or choose a way to sign in.
const SWITCHES: &str = "0 1 AUTO BASIC BEARER DIGEST DISABLED ENABLED FALSE LDAP LOGIN N NIL NO NONE NULL OAUTH OAUTH2 OFF OIDC \
    ON OPTIONAL PLAIN REQUIRED TRUE UNDEFINED Y YES";

const KEY_FILES: &str =
    "asc cer conf crt der env gpg ini jks json key keystore p12 p8 pem pfx ppk pub toml txt yaml yml";

/// What goes before the credential in an `Authorization` header.
const SCHEMES: &str = "APIKEY BASIC BEARER BOT KEY TOKEN";

/// A shorter value turns up in ordinary text too often to be masked there, whoever says that it is secret.
const MIN_DECLARED: usize = 4;

/// The secret parts of `value`, whose name gives `hint`. There are none if it is no credential.
pub(super) fn parts(value: &str, hint: Hint) -> Vec<Part> {
    let value = value.trim();
    if is_plain(value) {
        return Vec::new();
    }
    let mut parts = Vec::new();
    if let Some(json) = json_in(value) {
        add_from_json(&json, None, hint, &mut parts);
        return parts;
    }
    add_private_keys(value, &mut parts);
    parts.extend(known_keys(value).map(|key| Part::new(key, Strength::Strong)));
    add_from_urls(value, hint, &mut parts);
    add_from_fields(value, &mut parts);
    let hint = if is_encoded_credential(value) { Hint::Sure } else { hint };
    let is_public_block = value.starts_with("-----BEGIN") && parts.is_empty();
    if hint >= Hint::Possible && !is_url(value) && !is_public_block {
        add_whole(without_scheme(value), hint, &mut parts);
    }
    parts
}

/// The secret parts of a value that someone has said is secret: all of it, and what could be shown alone.
pub(super) fn declared_parts(value: &str) -> Vec<Part> {
    let value = value.trim();
    let declared = |text: &str| match Strength::of(text, Hint::Sure) {
        Strength::Weak if text.len() >= MIN_DECLARED => Part::new(text, Strength::Declared),
        strength => Part::new(text, strength),
    };
    let mut all = parts(value, Hint::Sure);
    all.extend((!value.is_empty()).then(|| declared(value)));
    if value.contains('\n') && json_in(value).is_none() {
        // A line with a blank in it is a setting or a sentence, and has given its secret as a field.
        let is_secret = |line: &&str| line.len() >= 8 && !line.contains(' ') && !line.ends_with(':');
        all.extend(value.lines().map(str::trim).filter(is_secret).map(declared));
    }
    all
}

/// Whether `text` holds a private key, or a key whose start says which service made it.
pub(crate) fn holds_known_key(text: &str) -> bool {
    text.contains("PRIVATE KEY-----") || known_keys(text).next().is_some()
}

/// Whether `value` is no secret under any name: a switch, or something that says where the secret is.
fn is_plain(value: &str) -> bool {
    let brackets = [("${", "}"), ("$(", ")"), ("{{", "}}"), ("{}", "{}"), ("<", ">")];
    let is_between =
        |(open, close)| value.starts_with(open) && value.ends_with(close) && !is_random_inside(value);
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'));
    value.is_empty()
        || value.len() < 10 && is_among(&value.to_ascii_uppercase(), SWITCHES)
        || is_variable
        || brackets.into_iter().any(is_between)
        || value.starts_with("arn:")
        || is_path(value)
}

/// Whether any word of `value` is random, whatever brackets and signs are around it.
fn is_random_inside(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}

/// Whether `value` names a file. Base64 can start with a slash too, but hardly with a slash and a word.
fn is_path(value: &str) -> bool {
    if value.contains(['=', '+', '@', ':', '\n']) {
        return false;
    }
    let is_folder = |name: &str| {
        name.len() >= 3 && name.bytes().all(|byte| byte.is_ascii_lowercase())
            || is_among(name, "Library Users Volumes")
    };
    match value.split_once('/') {
        _ if value.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, KEY_FILES)) => true,
        Some(("." | ".." | "~" | "$HOME" | "${HOME}", _)) => true,
        Some(("", rest)) => {
            rest.split('/').next().is_some_and(is_folder) || !is_random(rest) && rest.contains('/')
        }
        Some((first, rest)) => is_folder(first) && rest.contains('/') && !is_random(value),
        None => false,
    }
}

fn is_url(value: &str) -> bool {
    let is_scheme = |scheme: &str| {
        !scheme.is_empty()
            && scheme.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"+:-".contains(&b))
    };
    value.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, rest)) if is_among(&scheme.to_ascii_uppercase(), SCHEMES) => rest.trim_start(),
        _ => value,
    }
}

/// Adds `value` itself, and each strong item if it is a list of keys or a pair such as `user:password`.
fn add_whole(value: &str, hint: Hint, parts: &mut Vec<Part>) {
    let strength = Strength::of(value, hint);
    let is_setting = match hint {
        Hint::Setting | Hint::Nothing | Hint::Possible => strength == Strength::Weak || value.contains(' '),
        Hint::Qualified => strength == Strength::Weak && is_wordy(value),
        Hint::Likely => value.len() <= 2 && value.bytes().all(|byte| byte.is_ascii_digit()),
        Hint::Sure => false,
    };
    if is_setting || is_plain(value) {
        return;
    }
    parts.push(Part::new(value, strength));
    let is_item = |item: &&str| item.len() >= 12 && item.len() < value.len() && is_random_inside(item);
    let items = value.split(|c: char| c.is_whitespace() || ",;:|/\"'".contains(c)).filter(is_item);
    parts.extend(items.filter(|item| !item.contains("--")).map(|item| Part::new(item, Strength::Strong)));
}

/// Whether `value` is the Base64 of a file that holds a strong secret, as CI systems are given one.
fn is_encoded_credential(value: &str) -> bool {
    let decoded = (value.len() >= 64).then(|| BASE64_STANDARD.decode(value).ok()).flatten();
    let text = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    text.is_some_and(|text| parts(&text, Hint::Nothing).iter().any(|part| part.strength == Strength::Strong))
}

fn json_in(value: &str) -> Option<Value> {
    value.starts_with(['{', '[']).then(|| serde_json::from_str(value).ok()).flatten()
}

/// Judges each string by its own key, so that the rest of the document can be shown and stays valid.
fn add_from_json(json: &Value, key: Option<&str>, hint: Hint, found: &mut Vec<Part>) {
    match json {
        Value::String(text) => found.extend(parts(text, hint).into_iter().map(|part| in_field(part, key))),
        Value::Array(items) => items.iter().for_each(|item| add_from_json(item, key, hint, found)),
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_id = key.to_ascii_lowercase().ends_with("id");
                let inner = match Hint::of(key) {
                    Hint::Nothing if hint >= Hint::Possible && !is_id => Hint::Possible,
                    own => own,
                };
                add_from_json(value, Some(key), inner, found);
            }
        }
        _ => {}
    }
}

fn in_field(part: Part, name: Option<&str>) -> Part {
    match (name, &part.place) {
        (Some(name), PartOrigin::Value) => Part { place: PartOrigin::Field(name.to_owned()), ..part },
        _ => part,
    }
}

/// Adds each line of each private key, since a tool may show only some of them, or number them.
fn add_private_keys(value: &str, parts: &mut Vec<Part>) {
    for block in value.split("-----BEGIN ").skip(1) {
        let Some((label, rest)) = block.split_once("-----") else { continue };
        if !label.contains("PRIVATE KEY") {
            continue;
        }
        let body = rest.split("-----END").next().unwrap_or_default().replace("\\r", " ").replace("\\n", " ");
        let is_base64 =
            |line: &&str| line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        for line in body.split_whitespace().filter(is_base64) {
            match line.len() {
                12.. => parts.push(Part::new(line, Strength::Strong)),
                MIN_DECLARED.. if !is_word(line) => parts.push(Part::new(line, Strength::Declared)),
                _ => {}
            }
        }
    }
}

/// The words of `text` that are a well-known service's key, or a signed JSON web token.
fn known_keys(text: &str) -> impl Iterator<Item = &str> {
    let is_key = |word: &&str| {
        let rest = PREFIXES.split(' ').find_map(|prefix| word.strip_prefix(prefix));
        let is_generated = |rest: &str| {
            let is_one_piece = rest.bytes().all(|byte| byte.is_ascii_alphanumeric()) && !is_word(rest);
            let is_crossed_out = rest.contains("xxxxxxxx") || rest.contains("XXXXXXXX");
            rest.len() >= 16 && (is_random(rest) || is_one_piece) && !is_crossed_out
        };
        word.starts_with("eyJ") && word.split('.').count() >= 3 || rest.is_some_and(is_generated)
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    words.map(|word| word.trim_end_matches('.')).filter(|word| word.len() >= 19).filter(is_key)
}

fn add_from_urls(value: &str, hint: Hint, parts: &mut Vec<Part>) {
    for url in value.split("://").skip(1).filter_map(|rest| rest.split_whitespace().next()) {
        match user_of(url).map(|user| user.split_once(':').unwrap_or((user, ""))) {
            Some((user, password)) => {
                add_password(password, parts);
                // Git hosts and Sentry take the token in place of the user.
                if user.len() >= 20 && is_random(user) && !user.contains(['.', '@', '%']) {
                    parts.push(Part::new(user, Strength::Strong));
                }
            }
            None => add_path_secrets(url, hint, parts),
        }
    }
    // The drivers for MySQL in Go and for Oracle in Java have forms of their own.
    if let Some((user, _)) = value.split_once("@tcp(").or_else(|| value.split_once("@unix(")) {
        let user = user.rsplit("://").next().unwrap_or(user);
        add_password(user.split_once(':').unwrap_or_default().1, parts);
    }
    // Without a scheme, only a strong password tells this from the likes of `npm:name@1` and `mailto:me@host`.
    if let Some((user, rest)) = value.split_once(':').filter(|_| !is_url(value) && !value.contains(' '))
        && let Some((password, host)) = rest.rsplit_once('@')
        && !user.contains(['/', '='])
        && !host.starts_with("sha")
        && !password.contains('/')
        && is_random(password)
    {
        add_password(password, parts);
    }
    if let Some((user, _)) = value.strip_prefix("jdbc:oracle:thin:").and_then(|rest| rest.rsplit_once('@')) {
        add_password(user.split_once('/').unwrap_or_default().1, parts);
    }
}

/// What stands before the `@` in `url`, which has lost its scheme. People leave a `/` or a `#` in a password
/// unescaped, and many drivers take that.
fn user_of(url: &str) -> Option<&str> {
    let authority = url.split(['/', '?', '#']).next()?;
    if let Some((user, _)) = authority.rsplit_once('@') {
        return Some(user);
    }
    let (host, port) = authority.split_once(':')?;
    let is_address = host.starts_with('[') || port.starts_with(['$', '{']) || port.contains([';', ',']);
    let is_port = !port.is_empty() && port.len() <= 5 && port.bytes().all(|byte| byte.is_ascii_digit());
    url.split_once('@').map(|(user, _)| user).filter(|_| !is_address && !is_port)
}

fn add_password(password: &str, parts: &mut Vec<Part>) {
    if password.is_empty() || password.starts_with(['$', '{', '<']) && is_plain(password) {
        return;
    }
    let strength = Strength::of(password, Hint::Sure);
    let decoded = percent_decode_str(password).decode_utf8().unwrap_or(password.into());
    for text in [password, &decoded] {
        parts.push(Part { place: PartOrigin::UrlPassword, ..Part::new(text, strength) });
    }
}

/// Adds the steps of a path that are its key, as in the address of a webhook.
fn add_path_secrets(url: &str, hint: Hint, parts: &mut Vec<Part>) {
    let address = url.split(['?', '#']).next().unwrap_or_default();
    let is_known = SECRET_PATHS.split(' ').any(|start| address.contains(start));
    let is_key = |step: &&str| {
        step.len() >= 16 && !is_repetitive(step) && !step.bytes().all(|byte| byte.is_ascii_digit())
    };
    let steps = address.split('/').skip(1).filter(is_key);
    let keys = steps.filter(|step| is_known || hint >= Hint::Possible && is_random(step));
    parts.extend(keys.map(|key| Part::new(key, Strength::Strong)));
}

/// Adds the values that have a credential's name inside `text`: in a connection string, a query, a list of
/// options, a header or a line of settings.
fn add_from_fields(text: &str, parts: &mut Vec<Part>) {
    let mut rest = text;
    while let Some(at) = rest.find(['=', ':', ' ']) {
        let before = &rest[..at];
        let after = &rest[at + 1..];
        let sign = rest.as_bytes()[at];
        rest = after;
        let before = before.trim_end_matches(['"', '\'']);
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let name = &before[lead.len()..];
        let start = after.trim_start_matches([' ', '=']);
        let is_assigned = sign == b'=' || sign == b' ' && after.trim_start_matches(' ').starts_with('=');
        let is_labelled = sign == b':' && after.starts_with([' ', '"']);
        let is_option =
            sign == b' ' && (name.starts_with("--") || name == "Bearer") && !start.starts_with('-');
        let hint = if is_assigned || is_labelled || is_option { Hint::of(name) } else { Hint::Nothing };
        // After `token=` and a blank comes the next field.
        if hint < Hint::Possible || sign == b'=' && after.starts_with(' ') {
            continue;
        }
        let (value, remainder) = field_value(without_scheme(start), lead.chars().next_back());
        // In a sentence such as "fix token: refresh it", a word is no value.
        let is_sentence =
            !is_assigned && !name.starts_with('-') && is_word(value) && remainder.starts_with(' ');
        if !is_sentence && !is_url(value) {
            let mut found = Vec::new();
            add_whole(value, hint, &mut found);
            parts.extend(found.into_iter().map(|part| in_field(part, Some(name))));
        }
        rest = remainder;
    }
}

/// The value at the start of `text`, and what follows it. The `separator` that came before its name ends it.
fn field_value(text: &str, separator: Option<char>) -> (&str, &str) {
    let ends: &[char] = match (text.chars().next(), separator) {
        (Some('"'), _) => return text[1..].split_once('"').unwrap_or((&text[1..], "")),
        (Some('\''), _) => return text[1..].split_once('\'').unwrap_or((&text[1..], "")),
        (Some('{'), Some(';')) => return text[1..].split_once('}').unwrap_or((&text[1..], "")),
        (_, Some(';')) => &[';', '\n', '\r'],
        (_, Some('?' | '&')) => &['&', '#', ' ', '\n', '\r', '"', '\''],
        (_, Some(',')) => &[',', ' ', '\n', '\r'],
        _ => &[';', ',', ' ', '\n', '\r', '"', '\''],
    };
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_gives_parts_that_are_not_empty(
            value in "(://|@tcp\\(|-----BEGIN PRIVATE KEY-----|token|pwd|Bearer|%é|%4|[=:;&@/ \n'\"{}$é]|[a-z0-9]{1,20}){0,14}",
        ) {
            for part in parts(&value, Hint::Nothing).into_iter().chain(declared_parts(&value)) {
                prop_assert!(!part.text.is_empty());
            }
        }
    }
}

//! Where a document says that its requests go. An address here has no slash at its end, and one that is relative
//! starts with a slash or is empty.

use super::document::{At, Document};
use super::listing::Located;

/// Returns the document's first server.
pub(super) fn usual(document: &Document) -> String {
    let root = document.root();
    if !document.is_swagger {
        return first(root).unwrap_or_default();
    }
    let path =
        root.text_of("basePath").and_then(|path| normal(&format!("/{}", path.trim_start_matches('/'))));
    let is_plain = root.texts_of("schemes").any(|scheme| scheme == "http")
        && root.texts_of("schemes").all(|scheme| scheme != "https");
    let scheme = if is_plain { "http" } else { "https" };
    let host = root
        .text_of("host")
        .filter(|host| !host.is_empty())
        .and_then(|host| normal(&format!("{scheme}://{host}")));
    host.unwrap_or_default() + &path.unwrap_or_default()
}

/// Returns the server of an operation or of its path, if either has its own.
pub(super) fn own(Located { operation, path }: Located<'_>) -> Option<String> {
    first(operation).or_else(|| first(path))
}

/// Returns the first of the `servers` of `holder`, with the default of each variable.
fn first(holder: At<'_>) -> Option<String> {
    let server = holder.get("servers")?.items().next()?;
    let mut url = server.text_of("url")?;
    for (name, variable) in server.get("variables").into_iter().flat_map(At::fields) {
        if let Some(value) = variable.text_of("default").or_else(|| variable.texts_of("enum").next()) {
            url = url.replace(&format!("{{{name}}}"), &value);
        }
    }
    normal(&url)
}

/// Returns `url` in the form that this module gives, unless no request could be sent by it.
fn normal(url: &str) -> Option<String> {
    let url = url.trim().trim_end_matches('/');
    if url.contains(['{', '}', '?', '#', ' ']) {
        return None;
    }
    let relative = url.strip_prefix("./").unwrap_or(url);
    match url.split_once("//") {
        Some(("", rest)) => Some(format!("https://{rest}")),
        Some((scheme, rest)) if ["http:", "https:"].contains(&&*scheme.to_ascii_lowercase()) => {
            Some(format!("{}//{rest}", scheme.to_ascii_lowercase()))
        }
        _ if matches!(url, "" | ".") => Some(String::new()),
        _ if url.starts_with('/') => Some(url.to_owned()),
        // A first step with a dot or a colon in it was meant as a host.
        _ if relative.split('/').next().is_some_and(|step| step.contains(['.', ':'])) => None,
        _ => Some(format!("/{relative}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_absolute_or_starts_with_a_slash_or_is_of_no_use() {
        for (url, expected) in [
            ("HTTPS://a.example/v1/", Some("https://a.example/v1")),
            ("//a.example", Some("https://a.example")),
            ("/", Some("")),
            ("./v1", Some("/v1")),
            ("a.example/v1", None),
            ("https://{tenant}.example", None),
            ("wss://a.example", None),
        ] {
            assert_eq!(normal(url).as_deref(), expected, "{url}");
        }
    }
}

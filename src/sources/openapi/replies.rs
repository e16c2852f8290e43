//! What a document says of an operation's replies.

use foldhash::HashSet;

use super::document::At;
use super::listing::Located;
use crate::engine::ext::source::Returned;

/// Lists the replies that are successes.
fn successes(Located { operation, .. }: Located<'_>) -> impl Iterator<Item = At<'_>> {
    let all = operation.get("responses").into_iter().flat_map(At::fields);
    all.filter(|(status, _)| status.starts_with('2')).filter_map(|(_, reply)| reply.resolved("").ok())
}

/// Returns the type of JSON that the first kind of success may have, if it has one.
pub(super) fn json_type(located: Located<'_>) -> Option<String> {
    let operation = located.operation;
    let names: Vec<_> = if operation.document.is_swagger {
        let producer =
            if operation.get("produces").is_some() { operation } else { operation.document.root() };
        producer.texts_of("produces").collect()
    } else {
        let content = successes(located).find_map(|reply| reply.get("content"));
        content.into_iter().flat_map(At::fields).map(|(name, _)| name.to_owned()).collect()
    };
    let is_json = |name: &&String| {
        name.contains("json")
            && !name.contains('*')
            && name.bytes().all(|b| b.is_ascii_graphic() || b == b' ')
    };
    names.iter().filter(is_json).min_by_key(|name| *name != "application/json").cloned()
}

/// Lists the schemas that a success may have.
pub(super) fn schemas(located: Located<'_>) -> Vec<At<'_>> {
    let holders = successes(located).flat_map(|reply| {
        let contents = reply.get("content").into_iter().flat_map(At::fields);
        contents.map(|(_, content)| content).chain([reply])
    });
    holders.filter_map(|holder| holder.get("schema")).collect()
}

/// Lists the keys of what a value of one of `schemas` has at the dotted `path`, which goes through arrays.
///
/// The schemas are read as they are written, since a converted one lacks the fields that only a reply has.
pub(super) fn look_up<'a>(schemas: Vec<At<'a>>, path: &str) -> Returned<'a> {
    let mut found = if schemas.is_empty() { Returned::Unknown } else { Returned::Nothing };
    let mut keys = None::<Vec<_>>;
    let mut pending: Vec<_> = schemas.into_iter().map(|schema| (schema, path, false)).collect();
    let mut seen = HashSet::default();
    while let Some((written, path, is_part)) = pending.pop() {
        let Ok(schema) = written.resolved("") else {
            found = Returned::Unknown;
            continue;
        };
        if !seen.insert((schema.identity(), path.len())) {
            continue;
        }
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema.get(keyword));
        let parts: Vec<_> = lists.flat_map(At::items).collect();
        let (fields, items) = (schema.get("properties"), schema.get("items"));
        let is_scalar = schema.text_of("type").is_some_and(|kind| kind != "object" && kind != "array");
        // A part often only adds words or `required` to the others.
        let says_nothing = fields.is_none() && items.is_none() && parts.is_empty() && !is_scalar && !is_part;
        let is_open = schema.get("additionalProperties").is_some_and(|others| others.written() != "false")
            || ["discriminator", "patternProperties"].iter().any(|keyword| schema.get(keyword).is_some());
        if says_nothing || is_open {
            found = Returned::Unknown;
        }
        pending.extend(parts.into_iter().map(|part| (part, path, true)));
        // A `pick` may name one item by its number.
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let in_item = if first.parse::<usize>().is_ok() { rest } else { path };
        pending.extend(items.map(|item| (item, in_item, false)));
        let fields = fields.into_iter().flat_map(At::fields);
        if path.is_empty() {
            keys.get_or_insert_default().extend(fields.map(|(name, _)| name));
            continue;
        }
        for (name, field) in fields {
            let rest = path.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with('.'));
            pending.extend(rest.map(|rest| (field, rest.strip_prefix('.').unwrap_or(rest), false)));
        }
    }
    keys.map_or(found, Returned::Value)
}

//! Names for generated tools. They share prefixes and lengths as real names do, which is what makes
//! a `match` on them slow.

const VERBS: [&str; 10] =
    ["get", "list", "create", "update", "delete", "search", "export", "archive", "count", "add"];
const OWNERS: [&str; 10] =
    ["user", "team", "order", "ticket", "project", "invoice", "account", "device", "branch", "vendor"];
const THINGS: [&str; 10] =
    ["note", "tag", "file", "event", "label", "member", "report", "comment", "address", "record"];

/// The last `count` of 1,000 names, so that lists of any length end alike.
pub fn last(count: usize) -> impl Iterator<Item = String> {
    (1000 - count..1000).map(|n| format!("{}_{}_{}", VERBS[n % 10], OWNERS[n / 10 % 10], THINGS[n / 100]))
}

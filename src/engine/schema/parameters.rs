//! Looks a parameter up in a tool's schema by its dotted path, as a template names it.

use serde_json::Value;

use super::graph::{Graph, Node, OtherKeys};
use super::types::{JsonType, Types};

/// What a schema says of one key on a path.
pub(crate) struct SchemaField<'a> {
    pub(crate) key: &'a str,
    /// The key's schema in each branch that lists the key.
    pub(crate) schemas: Vec<&'a Value>,
    pub(crate) default: Option<&'a Value>,
    /// Whether some branch requires the key.
    pub(crate) is_required: bool,
    /// The type of the value, null apart, if the schema states just one.
    pub(crate) json_type: Option<JsonType>,
    /// Whether the schema lists every value that the key, or an item under the key, can have.
    pub(crate) lists_values: bool,
}

/// A key that no call can have, with the keys that the schema lists in its place.
pub(crate) struct UnknownField<'a> {
    pub(crate) key: &'a str,
    pub(crate) known: Vec<&'a str>,
}

/// The names of the parameters that a schema of arguments lists, in any branch.
pub(crate) fn parameter_names(root: &Value) -> Vec<&str> {
    let graph = Graph::new(root);
    let branches = graph.alternatives(&[Graph::START]);
    branches.into_iter().flat_map(|id| graph[id].properties.keys()).copied().collect()
}

/// Follows `path`, such as `filter.status`, and describes each of its keys.
pub(crate) fn parameter_path<'a>(
    root: &'a Value,
    path: &'a str,
) -> Result<Vec<SchemaField<'a>>, UnknownField<'a>> {
    let graph = Graph::new(root);
    let alternatives =
        |ids: &[_]| graph.alternatives(ids).into_iter().map(|id| &graph[id]).collect::<Vec<_>>();
    let mut fields = Vec::new();
    let mut nodes = alternatives(&[Graph::START]);
    for key in path.split('.') {
        let listed: Vec<_> = nodes.iter().filter_map(|node| node.properties.get(key).copied()).collect();
        let is_required = nodes.iter().any(|node| node.required.contains(&key));
        if listed.is_empty() && !is_required && !takes_other_keys(&nodes, fields.is_empty()) {
            let known = nodes.iter().flat_map(|node| node.properties.keys()).copied().collect();
            return Err(UnknownField { key, known });
        }
        nodes = alternatives(&listed);
        // What one branch of a union says is no promise about the value.
        let sole = nodes.first().filter(|_| nodes.len() == 1);
        fields.push(SchemaField {
            key,
            schemas: listed.iter().map(|&id| graph[id].source).collect(),
            default: nodes.iter().find_map(|node| node.default),
            is_required,
            json_type: sole.and_then(|node| node.types?.sole_name()),
            lists_values: sole.is_some_and(|node| node.items.map_or(*node, |id| &graph[id]).values.is_some()),
        });
    }
    Ok(fields)
}

fn takes_other_keys(nodes: &[&Node<'_>], is_arguments: bool) -> bool {
    let says = |node: &Node<'_>, answer| node.other_keys(is_arguments) == answer;
    let is_free = |node: &&Node<'_>| says(node, OtherKeys::Free) && node.admitted_types().has(Types::OBJECT);
    // A model would never learn of a parameter that the arguments leave unlisted.
    nodes.iter().any(|node| says(node, OtherKeys::Allowed)) || !is_arguments && nodes.iter().all(is_free)
}

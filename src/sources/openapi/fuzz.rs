//! What the fuzzer, and a property test, ask of any text as a document.

use std::path::Path;
use std::sync::Arc;

use super::document::Document;
use super::listing;
use super::operation::{Api, Operation};
use super::types::Types;
use crate::engine::ext::source::Generated;
use crate::engine::ext::{compiled_schema, with_types};
use crate::sys::text::name::is_legal;

/// A document is refused, or each of its operations has a legal name of its own, and either a valid schema or a
/// reason with a place.
pub(crate) fn fuzz(text: &str) {
    let Ok(document) = Document::new(Path::new("/nonexistent/api"), text.to_owned(), &mut |_, _| Ok(None))
    else {
        return;
    };
    let api = Arc::new(Api::bare(Types::new(document)));
    let all = listing::operations(&api.types.document);
    let names = listing::names("api", &all);
    assert_eq!(names.iter().collect::<std::collections::BTreeSet<_>>().len(), all.len(), "{names:?}");
    for (name, listed) in names.iter().zip(all) {
        assert!(is_legal(name) && !listed.description().trim().is_empty(), "{name}");
        let operation = Operation::new(&api, listed.route);
        match operation.schema() {
            Ok(root) => {
                let types = operation.types(root);
                let whole = with_types(root, types.iter().map(|(name, schema)| (&**name, &**schema)));
                assert_eq!(compiled_schema(&whole).err(), None, "{whole}");
                assert!(operation.record().is_object());
            }
            Err(reason) => assert!(reason.contains("/nonexistent/api:"), "{reason}"),
        }
    }
}

impl Api {
    fn bare(types: Types) -> Self {
        Self {
            types: Arc::new(types),
            base_url: Some("https://api.example".into()),
            server: String::new(),
            headers: Vec::new(),
            query: Vec::new(),
            auth_header: None,
            auth_query: None,
            allow_slash: Vec::new(),
            service: Arc::new(crate::sources::http::Service::new(
                &Default::default(),
                Vec::new(),
                Arc::default(),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use serde_json::{Value, json};

    const SEEDS: [&str; 2] = [
        include_str!("../../../tests/seeds/documents/openapi"),
        include_str!("../../../tests/seeds/documents/swagger"),
    ];

    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            pointers(inner, format!("{at}/{}", crate::sys::json::pointer::step(key)), all);
        }
        for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
            pointers(inner, format!("{at}/{index}"), all);
        }
        all.push(at);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_document_with_any_parts_swapped_or_spoilt_keeps_the_promises(
            seed in select(&SEEDS[..]),
            edits in prop::collection::vec((any::<Index>(), any::<Index>(), 0..16_usize), 1..6),
        ) {
            let mut document: Value = serde_json::from_str(seed).unwrap();
            let junk = json!([null, true, -1, "", "{", [], {}, [[]], { "$ref": "#" }, { "$ref": "#/paths" }]);
            for (place, source, choice) in edits {
                let mut all = Vec::new();
                pointers(&document, String::new(), &mut all);
                let value = junk.get(choice).or(document.pointer(&all[source.index(all.len())])).cloned().unwrap();
                *document.pointer_mut(&all[place.index(all.len())]).unwrap() = value;
            }
            super::fuzz(&document.to_string());
        }
    }
}

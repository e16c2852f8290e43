//! Looks at a JSON array without holding its items.

use serde::de::{Deserializer as _, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The most items of one array that are held as objects. Each takes many times the memory of its text.
pub(crate) const MAX_OBJECTS: usize = 10_000;

/// Whether `json` is an array of more than [`MAX_OBJECTS`] items.
pub(crate) fn is_too_long(json: &str) -> bool {
    // An item and its comma take two bytes at least, and a list of `IgnoredAny` takes no memory.
    json.len() > 2 * MAX_OBJECTS
        && serde_json::from_str::<Vec<IgnoredAny>>(json).is_ok_and(|items| items.len() > MAX_OBJECTS)
}

/// Counts the items of the array `json` whose text `fits`. Anything but an array has none.
pub(crate) fn count(json: &str, fits: impl Fn(&str) -> bool) -> usize {
    struct Counter<F>(F);

    impl<'de, F: Fn(&str) -> bool> Visitor<'de> for Counter<F> {
        type Value = usize;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<usize, A::Error> {
            let mut count = 0;
            while let Some(item) = items.next_element::<&RawValue>()? {
                count += usize::from(self.0(item.get()));
            }
            Ok(count)
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_seq(Counter(fits)).unwrap_or_default()
}

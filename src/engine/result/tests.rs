use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{LockedResult, ResultShape};

fn locked(json: Value) -> LockedResult {
    serde_json::from_value(json).unwrap()
}

fn stages() -> impl Strategy<Value = LockedResult> {
    let path = "[ab0](\\.[ab0]){0,2}";
    let fields = prop::option::of(prop::collection::vec(path, 1..4));
    ("(/[ab0])?(/(a|b|0|a\\.b))?", any::<bool>(), fields, prop::collection::btree_set(path, 0..3)).prop_map(
        |(pick, has_pick, fields, omit)| {
            LockedResult::stage(if has_pick { &pick } else { "" }, fields.as_deref(), omit)
        },
    )
}

/// Two results that are often near each other, so that many pairs are judged harmless.
fn pairs() -> impl Strategy<Value = (LockedResult, LockedResult)> {
    let chains = || prop::collection::vec(stages(), 0..3);
    (chains(), chains(), 0..16_u8).prop_map(|(old, mut new, copied)| {
        for (new, old) in new.iter_mut().zip(&old) {
            if copied & 1 == 1 {
                new.pick.clone_from(&old.pick);
            }
            if copied & 2 == 2 {
                new.fields.clone_from(&old.fields);
            }
            if copied & 12 != 0 {
                new.omit.extend(old.omit.iter().cloned());
            }
        }
        (LockedResult::chain(old.into_iter()), LockedResult::chain(new.into_iter()))
    })
}

/// A document in which every key that a path can name stands at every depth, and every leaf is a number of its
/// own. The bits of `arrays` say which levels are arrays.
fn document(arrays: u8, depth: u8, leaves: &mut u64) -> Value {
    if depth == 0 {
        *leaves += 1;
        return (*leaves).into();
    }
    let mut inner = |depth| document(arrays >> 1, depth, leaves);
    if arrays & 1 == 1 {
        return json!([inner(depth - 1), inner(0)]);
    }
    let deep = depth - 1;
    json!({ "a": inner(deep), "b": inner(deep), "0": inner(deep), "a.b": inner(deep / 2), "c": inner(0) })
}

fn numbers(json: &str) -> BTreeSet<u64> {
    json.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .filter(|n| *n > 0)
        .collect()
}

/// The leaves that `result` shows of `json`, as a success and as a failure.
fn shown(result: &LockedResult, json: &str) -> [BTreeSet<u64>; 2] {
    let Some(shaper) = ResultShape::from(result.clone()).0 else { return [numbers(json), numbers(json)] };
    [shaper.success(json.to_owned()).ok(), shaper.failure(json)]
        .map(|shown| numbers(&shown.unwrap_or_default()))
}

#[test]
fn a_change_that_is_called_harmless_shows_nothing_new_to_the_real_shaper() {
    let documents = [0, 1, 2, 3, 4, 5, 10].map(|arrays| document(arrays, 5, &mut 0).to_string());
    let config = proptest::test_runner::Config { cases: 3000, ..crate::seeded() };
    let judged = std::cell::Cell::new(0);
    let sound = |(old, new): (LockedResult, LockedResult)| {
        if new.may_show_more(&old) || new == old || old == LockedResult::default() {
            return Ok(());
        }
        judged.set(judged.get() + 1);
        for json in &documents {
            for (before, after) in shown(&old, json).iter().zip(&shown(&new, json)) {
                prop_assert!(after.is_subset(before), "{} to {}", json!(old), json!(new));
            }
        }
        Ok(())
    };
    proptest::test_runner::TestRunner::new(config).run(&pairs(), sound).unwrap();
    assert!(judged.get() > 200, "only {} changes were harmless", judged.get());
}

#[test]
fn a_tighter_result_is_harmless_and_the_way_back_is_not() {
    for (loose, tight) in [
        (json!({}), json!({ "pick": "/data" })),
        (json!({ "pick": "/data" }), json!({ "pick": "/data/0" })),
        (json!({ "fields": ["a", "b"] }), json!({ "fields": ["a"] })),
        (json!({ "fields": ["a"] }), json!({ "fields": ["a.b"] })),
        (json!({ "fields": ["a", "b"] }), json!({ "pick": "/a" })),
        (json!({ "omit": ["a"] }), json!({ "omit": ["a", "b"] })),
        (json!({ "omit": ["a.b"] }), json!({ "pick": "/a", "omit": ["b"] })),
        (json!({ "fields": ["a"] }), json!({ "fields": ["a"], "omit": ["b"] })),
        (json!({ "omit": ["a"] }), json!({ "omit": ["a"], "then": { "fields": ["b"] } })),
    ] {
        let [loose, tight] = [loose, tight].map(locked);
        assert!(!tight.may_show_more(&loose), "{tight:?}");
        assert!(loose.may_show_more(&tight), "{loose:?}");
    }
}

#[test]
fn order_repeats_and_stages_that_do_nothing_leave_no_trace() {
    let fields = ["b", "a.x", "a", "b"].map(str::to_owned);
    let stage = LockedResult::stage("/data", Some(&fields), BTreeSet::new());
    let chained = LockedResult::chain([LockedResult::default(), stage, LockedResult::default()].into_iter());
    assert_eq!(json!(chained).to_string(), r#"{"pick":"/data","fields":["a","b"]}"#);
}

//! Whatever a model sends, the handler gets nothing that the shaping forbids.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolrack::{Hook, Intercept, Ran, Tool};

use super::Shop;
use crate::support::seeded;

const SHAPING: &str = "tools:
  t:
    unknown_arguments: UNKNOWN
    arguments:
      amount: { minimum: 0, maximum: 500 }
      region: { value: '${REGION}' }
      acct_no: { name: account, pattern: '^DE', default: DE0 }
      tags: { items: { enum: [a, b] }, maxItems: 2, default: [a] }
    rules: [{ when: { amount: { minimum: 13, maximum: 13 } }, approval: deny }]
  small: { from: t, arguments: { amount: { maximum: 20 } } }";

const KEYS: &str = r#"amount Amount \u0061mount sum region Region r\u0065gion zone account acct_no ACCT_NO iban tags TAGS other"#;

const VALUES: &str = r#"0 7 20 21 500 501 -1 13 13.0 1.3e1 1e9 99999999999999999999999 "7" "13" "013" "501" "5e3" "$900" "1_000" "inf"
    null true "" "us" "eu" "DE1" "FR1" "de1" ["DE1"] ["a"] ["A","b"] ["a","b","a"] ["c"] "a" "c" "[\"c\"]" [501] {"amount":501} 'us' None"#;

/// Arguments that start right, and get more keys, other values and slips of syntax.
fn arguments() -> impl Strategy<Value = String> {
    let words = |all: &'static str| select(Vec::from_iter(all.split_whitespace()));
    let amount = prop_oneof![words("0 7 20 \"7\""), words(VALUES)];
    let others = prop::collection::vec((words(KEYS), words(VALUES)), 0..3);
    (amount, others, 0..5).prop_map(|(amount, others, form)| {
        let others: String = others.iter().map(|(key, value)| format!(r#","{key}":{value}"#)).collect();
        let text = format!(r#"{{"amount":{amount}{others}}}"#);
        match form {
            0 => format!("```json\n{text}\n```"),
            1 => Value::from(text).to_string(),
            _ => text,
        }
    })
}

/// Judges by itself what the handler `got`, with no schema.
#[track_caller]
fn assert_within(got: &Value, most: f64) {
    let amount = got["amount"].as_f64().or_else(|| got["amount"].as_str()?.parse().ok()).unwrap();
    assert!((0.0..=most).contains(&amount) && amount != 13.0, "{got}");
    assert_eq!(got["region"], "eu");
    assert!(got["acct_no"].as_str().unwrap().starts_with("DE"), "{got}");
    let tags = got["tags"].as_array().unwrap();
    assert!(tags.len() <= 2 && tags.iter().all(|tag| tag == "a" || tag == "b"), "{got}");
}

#[test]
fn a_handler_gets_only_the_pinned_value_and_values_within_the_constraints() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (is_open, unknown, is_hooked) in
        [(false, "refuse", false), (false, "ignore", false), (true, "refuse", false), (false, "ignore", true)]
    {
        let properties = json!({
            "amount": { "type": ["number", "string", "null"], "default": 9000, "x-toolrack-aliases": ["sum"] },
            "region": { "type": "string", "default": "us", "x-toolrack-aliases": ["zone"] },
            "acct_no": { "x-toolrack-aliases": ["iban"] },
            "tags": { "type": ["array", "null"] },
        });
        let schema = json!({ "type": "object", "properties": properties, "additionalProperties": is_open });
        let tool = Tool::new("t", "Echo.", schema, async |arguments, _| Ok(arguments));
        // This hook puts the text of the call's id in the place of its arguments.
        let hook = Hook::before("h", async |_, ctx: toolrack::Context| {
            Ok(Intercept::Rewrite(ctx.call_id().to_owned()))
        });
        let session =
            runtime.block_on(async {
                let tools = SHAPING.replace("UNKNOWN", unknown);
                let shop = Shop::new("t", &tools, |rack| {
                    if is_hooked { rack.tool(tool).hook(hook) } else { rack.tool(tool) }
                })
                .await;
                shop.builder().toolsets(["all", "admin"]).var("REGION", "eu").open().await.unwrap()
            });
        let (ran, refused) = (Cell::new(0), Cell::new(0));
        let tried = TestRunner::new(seeded(1000)).run(
            &(arguments(), select(&[("t", 500.0), ("small", 20.0)][..])),
            |(text, (tool, most))| {
                let call =
                    toolrack::Call::new(&*text, tool, if is_hooked { r#"{"amount":1}"# } else { &text });
                let batch = runtime.block_on(session.run([call]));
                let outcome = &batch.outcomes()[0];
                if outcome.ran() == Ran::No {
                    refused.set(refused.get() + 1);
                    return Ok(());
                }
                ran.set(ran.get() + 1);
                let got = outcome.structured().unwrap();
                assert_within(&got, most);
                let listed = ["amount", "region", "acct_no", "tags", "other"];
                prop_assert!(
                    got.as_object().unwrap().keys().all(|key| listed.contains(&key.as_str())),
                    "{got}"
                );
                Ok(())
            },
        );
        tried.unwrap();
        assert!(ran.get() > 100 && refused.get() > 100, "{ran:?} {refused:?}");
    }
}

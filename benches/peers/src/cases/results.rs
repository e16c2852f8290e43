//! `result` on 10 MB of JSON from a command, against `jq` with the same filter.

use std::process::Command;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use serde_json::{Value, json};

const BYTES: usize = 10_000_000;

/// Each shape in YAML and for `jq`. The first keeps a fifth of the input, and the second nearly all.
const FILTERS: [(&str, &str, &str); 2] = [
    (
        "fields",
        "{ pick: /data, fields: [id, status, customer], omit: [customer.ssn] }",
        ".data | map({id, status, customer: (.customer | del(.ssn))})",
    ),
    ("omit", "{ omit: [data.customer.ssn] }", ".data |= map(del(.customer.ssn))"),
];

fn orders() -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let mut word = |length| std::iter::repeat_with(|| random.alphabetic()).take(length).collect::<String>();
    let mut orders = Vec::new();
    let mut size = 0;
    while size < BYTES {
        let customer = json!({ "name": word(12), "ssn": word(11) });
        let lines: Vec<_> =
            (1..4).map(|count| json!({ "sku": word(8), "count": count, "price": 9.5 })).collect();
        let note = format!("{} \"{}\"\n{} é", word(40), word(10), word(40));
        let order = json!({ "id": orders.len(), "status": "paid", "customer": customer, "lines": lines, "note": note });
        size += order.to_string().len() + 1;
        orders.push(order);
    }
    json!({ "data": orders, "next": null }).to_string()
}

pub fn run() -> Result<()> {
    let (program, folder) = (programs::toolrack()?, tempfile::tempdir()?);
    let input = orders();
    let digest = |printed: &str| {
        let text = serde_json::from_str::<Value>(printed)?.to_string();
        Ok(format!("{} bytes, summing to {}", text.len(), text.bytes().map(u64::from).sum::<u64>()))
    };
    for (name, shape, filter) in FILTERS {
        let tool = format!(
            "{{ description: Orders., command: [cat, orders.json], max_output: 20000000, result: {shape} }}"
        );
        std::fs::write(folder.path().join("tools.yaml"), format!("tools: {{ orders: {tool} }}"))?;
        let mut ours = Command::new(&program);
        ours.current_dir(&folder).env("TOOLRACK_HOME", folder.path().join("data"));
        ours.args(["call", "orders", "--quiet", "--config", "."]);
        let mut jq = Command::new("jq");
        jq.current_dir(&folder).args(["--compact-output", filter, "orders.json"]);

        let size = input.len() as f64;
        let mut peak = Side::peak("toolrack", &ours)?;
        std::fs::write(folder.path().join("orders.json"), r#"{"data":[]}"#)?;
        let (idle, _) = peak.sample()?;
        std::fs::write(folder.path().join("orders.json"), &input)?;
        let (busy, printed) = peak.sample()?;
        ensure!(printed.len() > BYTES / 10, "the result is {printed}");
        for (what, bytes) in [("the process", busy), ("over no input", busy - idle)] {
            let sides = [("toolrack", bytes), ("the input", size)]
                .map(|(name, bytes)| Side::new(name, Unit::Bytes, move || Ok((bytes, "shaped".to_owned()))));
            compare(&format!("10 MB, {name}, {what}"), 1, Target::AtMost(3.0), sides)?;
        }
        let sides = [Side::time("toolrack", ours), Side::time("jq", jq)];
        compare(
            &format!("10 MB, {name}, time"),
            5,
            Target::Faster(3.0),
            sides.map(|side| side.answer(digest)),
        )?;
    }
    Ok(())
}

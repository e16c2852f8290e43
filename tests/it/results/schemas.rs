//! The output schema of a compiled tool follows its `result`.

use serde_json::{Value, json};
use toolrack::{Format, Rack, Session, data, tool};

use super::SSN;
use crate::support::{Sandbox, opened};

#[data]
struct Page {
    orders: Vec<Order>,
    first: Order,
}

#[data]
struct Order {
    id: u32,
    customer: Option<Customer>,
    replaces: Option<Box<Order>>,
}

#[data]
struct Customer {
    name: String,
    ssn: String,
}

/// Lists the orders.
#[tool]
fn orders() -> Page {
    let customer = || Some(Customer { name: "Ada".into(), ssn: SSN.into() });
    let order = |customer| Order { id: 7, customer, replaces: None };
    Page { orders: vec![order(customer()), order(None)], first: order(customer()) }
}

toolrack::registry!(Orders);

async fn session_with(result: &str) -> Session {
    let sandbox = Sandbox::configured(&format!("tools: {{ orders: {{ result: {result} }} }}"), "");
    opened(Rack::builder().tools(Orders).config_dir(sandbox.dir().join("conf"))).await
}

fn listed(session: &Session) -> Value {
    let tools = session.definitions(Format::Mcp);
    tools.iter().find(|tool| tool["name"] == "orders").unwrap()["outputSchema"].clone()
}

#[tokio::test]
async fn the_listed_schema_has_what_is_shown_and_accepts_it() {
    let session = session_with("{ pick: /first, fields: [id, customer], omit: [customer.ssn] }").await;
    let schema = listed(&session);
    assert_eq!(Vec::from_iter(schema["properties"].as_object().unwrap().keys()), ["id", "customer"]);
    assert!(!schema.to_string().contains("ssn"), "{schema}");
    let shown = session.call("orders", "{}").await.structured().unwrap();
    assert_eq!(shown, json!({ "id": 7, "customer": { "name": "Ada" } }));
    assert!(jsonschema::is_valid(&schema, &shown));
    assert!(!jsonschema::is_valid(&schema, &json!({ "id": 7, "customer": {} })));
}

#[tokio::test]
async fn a_picked_list_has_a_schema_for_the_host_and_none_for_mcp() {
    let session = session_with("{ pick: /orders, fields: [customer.name] }").await;
    assert_eq!(listed(&session), Value::Null);
    let tools = session.tools();
    let schema = tools.iter().find(|tool| tool.name() == "orders").unwrap().output_schema().unwrap();
    let shown = session.call("orders", "{}").await.structured().unwrap();
    assert_eq!(shown, json!([{ "customer": { "name": "Ada" } }, { "customer": null }]));
    assert!(schema["type"] == "array" && jsonschema::is_valid(schema, &shown));
}

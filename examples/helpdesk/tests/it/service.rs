use toolrack::serde_json::{Value, from_str, json};

use crate::support::{Client, Folder, Service, problem};

async fn tenants(service: &Service) -> (Client, Client) {
    (service.connect("acme-key").await.unwrap(), service.connect("globex-key").await.unwrap())
}

#[tokio::test]
async fn tenants_do_not_see_each_others_tickets() {
    let folder = Folder::new();
    let service = Service::start(&folder).await;
    let (acme, globex) = tenants(&service).await;

    assert_eq!(acme.call("open_ticket", problem("Charged twice")).await, "Opened ticket 1.");
    assert_eq!(globex.call("list_tickets", json!({})).await, "No open ticket was found.");
    assert_eq!(globex.call("read_ticket", json!({ "id": 1 })).await, "Error: there is no ticket 1");
    assert_eq!(globex.call("open_ticket", problem("Lost parcel")).await, "Opened ticket 1.");

    let acme_again = service.connect("acme-key").await.unwrap();
    assert_eq!(acme_again.call("list_tickets", json!({})).await, "1: Charged twice");
    assert!(service.connect("nobodys-key").await.is_err());
}

#[tokio::test]
async fn each_tenant_has_its_own_tools_and_variables() {
    let folder = Folder::new();
    folder.edit("toolsets.yaml", "search_faq]", "search_faq, reply, order_status]");
    let service = Service::start(&folder).await;
    let (acme, globex) = tenants(&service).await;

    for (client, address) in [(&acme, "support@acme.example"), (&globex, "support@globex.example")] {
        client.call("open_ticket", problem("Charged twice")).await;
        assert_eq!(client.call("reply", json!({ "id": 1, "text": "Sorry." })).await, "Replied to Ada Park.");
        let ticket: Value = from_str(&client.call("read_ticket", json!({ "id": 1 })).await).unwrap();
        assert_eq!(ticket["replies"], json!([{ "from": address, "text": "Sorry." }]));
    }
    assert_eq!(acme.call("order_status", json!({ "order": "A7" })).await, "A7 is shipped");
    // `close_ticket` is not in its toolset, and it has no token for `order_status`.
    assert_eq!(globex.tools().await, ["list_tickets", "open_ticket", "read_ticket", "reply", "search_faq"]);
}

#[tokio::test]
async fn an_edit_to_the_toolsets_reshapes_the_running_service() {
    let folder = Folder::new();
    let mut service = Service::start(&folder).await;
    let (_, globex) = tenants(&service).await;
    globex.call("open_ticket", problem("Lost parcel")).await;
    let before = globex.tools().await;
    assert_eq!(before, ["list_tickets", "open_ticket", "read_ticket", "search_faq"]);

    folder.edit("toolsets.yaml", "[open_ticket,", "[close_tickt,");
    let complaint = service.logs("not reloaded").await;
    assert!(complaint.contains("toolsets.yaml:9") && complaint.contains("`close_ticket`"), "{complaint}");
    assert_eq!(globex.tools().await, before);

    folder.edit("toolsets.yaml", "close_tickt", "close_ticket");
    globex.gets("close_ticket").await;
    assert_eq!(globex.tools().await, ["close_ticket", "list_tickets", "read_ticket", "search_faq"]);
    assert_eq!(globex.call("close_ticket", json!({ "id": 1 })).await, "Closed ticket 1.");
    let refusal = globex.call("open_ticket", problem("Another")).await;
    assert!(refusal.contains("-32602") && refusal.contains("`open_ticket`"), "{refusal}");
}

#[tokio::test]
async fn a_command_and_a_request_become_tools_without_a_rebuild() {
    let folder = Folder::new();
    let service = Service::start(&folder).await;
    let (acme, _) = tenants(&service).await;

    let declared = r#"tools:
  first_answers:
    description: Show the first answers of the FAQ.
    toolset: tickets
    parameters: { count: { type: integer, minimum: 1 } }
    command: [head, -n, "{{ count }}", faq.txt]
  stock:
    description: Tell how many of an item are left.
    toolset: tickets
    parameters: { item: { type: string } }
    http: { url: "${SHOP_URL}/stock/{{ item }}" }
"#;
    folder.edit("tools.yaml", "tools:\n", declared);
    acme.gets("stock").await;

    assert_eq!(acme.call("stock", json!({ "item": "red mug" })).await, "3 of red mug");
    let first = acme.call("first_answers", json!({ "count": 1 })).await;
    assert_eq!(first.trim_end(), include_str!("../../faq.txt").lines().next().unwrap());
}

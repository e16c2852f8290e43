use toolrack::serde_json::json;

use crate::support::{Folder, Model, Service, problem, run};

/// It gets the nested argument wrong, puts that right, and then uses the command tool.
async fn model() -> Model {
    let no_address = json!({ "subject": "Charged twice", "customer": { "name": "Ada Park" } });
    Model::calling([
        ("open_ticket", no_address),
        ("open_ticket", problem("Charged twice")),
        ("search_faq", json!({ "word": "refund" })),
    ])
    .await
}

fn assert_answered(model: &Model) {
    let [refused, opened, found] = &model.results()[..] else { panic!("{:?}", model.results()) };
    assert!(refused.starts_with("Error:") && refused.contains("customer.email"), "{refused}");
    assert_eq!(opened, "Opened ticket 1.");
    assert!(found.starts_with("A refund reaches"), "{found}");
}

#[tokio::test]
async fn the_rig_agent_works_in_its_tenants_tickets() {
    let (folder, model) = (Folder::new(), model().await);
    let service = Service::start(&folder).await;

    let mut agent = folder.command(env!("CARGO_BIN_EXE_rig-agent"));
    agent
        .args([&service.url, "scripted", "Help Ada."])
        .envs(model.variables())
        .env("HELPDESK_KEY", "globex-key");
    assert_eq!(run(&mut agent).await, (0, "Done.\n".into()));

    assert_eq!(model.tools(), ["list_tickets", "open_ticket", "read_output", "read_ticket", "search_faq"]);
    assert_answered(&model);
    let globex = service.connect("globex-key").await.unwrap();
    assert_eq!(globex.call("list_tickets", json!({})).await, "1: Charged twice");
}

#[tokio::test]
async fn the_openai_loop_answers_every_call() {
    let (folder, model) = (Folder::new(), model().await);

    let mut agent = folder.command(env!("CARGO_BIN_EXE_openai-loop"));
    agent.args(["scripted", "Help Ada."]).envs(model.variables());
    assert_eq!(run(&mut agent).await, (0, "Done.\n".into()));

    // `reply` and `order_status` lack their variables.
    assert_eq!(model.tools(), ["close_ticket", "list_tickets", "open_ticket", "read_ticket", "search_faq"]);
    assert_answered(&model);
}

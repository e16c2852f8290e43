//! What tools tell a model at the start of a conversation.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use toolrack::{Context, Error, EventKind, Rack, Result, Tool};

use crate::support::Sandbox;

fn briefed(name: &str, brief: impl Fn(&Context) -> Result<String> + Send + Sync + 'static) -> Tool {
    Tool::new(name, "A tool.", json!({ "type": "object" }), async |_, _| Ok(())).brief(brief)
}

#[tokio::test]
async fn a_session_gathers_once_and_from_the_offered_tools_only() {
    let count = AtomicU32::new(0);
    let rack = Rack::builder()
        .tool(briefed("steady", |_| Ok("Steady.".into())))
        .tool(briefed("counted", move |_| Ok(format!("Time {}.", count.fetch_add(1, Ordering::Relaxed)))))
        .tool(briefed("disabled", |_| Ok("Disabled.".into())))
        .tool(briefed("unfit", |_| Ok("Unfit.".into())).check(|_| Err(Error::new("no kettle"))));
    let session = rack.build().await.unwrap().session().disable(["disabled"]).open().await.unwrap();
    assert_eq!([session.briefing(), session.briefing()], ["Time 0.\n\nSteady."; 2]);
    assert_eq!(session.briefing_beyond(&session.briefing()), "Time 1.");
}

#[tokio::test]
async fn a_failure_is_told_to_the_model_and_the_host_and_a_text_is_masked_and_limited() {
    let rack = Rack::builder()
        .tool(briefed("failing", |_| Err(Error::new("no kettle"))))
        .tool(briefed("leaky", |_| Ok("The key is hunter22.".into())))
        .tool(briefed("panicking", |_| panic!("a bug")))
        .tool(briefed("wordy", |_| Ok("é".repeat(40_000))));
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&warnings);
    let session = rack.build().await.unwrap().session().secret("KEY", "hunter22").on_event(move |event| {
        if let EventKind::Warning { .. } = event.kind() {
            heard.lock().unwrap().push(event.tool().to_owned());
        }
    });
    let session = session.open().await.unwrap();
    for expected in ["failing failed: no kettle", "is [secret:KEY].", "panicking failed", "briefing is cut"] {
        assert!(session.briefing().contains(expected), "{expected}");
    }
    assert!(session.briefing().len() < 51_000);
    assert_eq!(*warnings.lock().unwrap(), ["failing", "panicking", "wordy"]);
}

#[tokio::test]
async fn a_refresh_that_changes_the_tools_changes_the_briefing() {
    let sandbox = Sandbox::configured("tools: { late: { enabled: false } }", "");
    let count = AtomicU32::new(0);
    let rack = Rack::builder()
        .tool(briefed("counted", move |_| Ok(format!("Time {}.", count.fetch_add(1, Ordering::Relaxed)))))
        .tool(briefed("late", |_| Ok("Late.".into())));
    let rack = rack.config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    assert_eq!(session.briefing(), "Time 0.");
    assert!(!session.refresh().await.unwrap());
    assert_eq!(session.briefing(), "Time 0.");

    sandbox.write("conf/tools.yaml", "");
    rack.reload().await.unwrap();
    assert!(session.refresh().await.unwrap());
    assert_eq!(session.briefing(), "Time 1.\n\nLate.");
}

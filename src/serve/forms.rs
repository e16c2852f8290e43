//! Turns approvals and questions into the forms that a client shows its user, and reads the answers.

use rmcp::model::{ClientCapabilities, ElicitRequest};
use serde_json::{Value, json};

use crate::engine::ext;
use crate::sys::text::show::one_line;
use crate::{Answer, ApprovalRequest, Error, Question, Result};

/// What a user filled in, or else why there is no answer, in words for the model.
pub(super) type FormReply = Result<Value, String>;

/// The name of every form that asks for approval.
pub(super) const APPROVAL: &str = "approval";

#[derive(Clone)]
pub(super) struct Form {
    /// The key under which the form's answer comes back.
    pub(super) name: String,
    pub(super) request: ElicitRequest,
}

impl Form {
    fn new(name: &str, message: &str, schema: &Value) -> Result<Self, String> {
        let params =
            serde_json::from_value(json!({ "mode": "form", "message": message, "requestedSchema": schema }));
        let params =
            params.map_err(|_| "MCP takes only forms of texts, numbers, booleans and choices".to_owned())?;
        Ok(Self { name: name.into(), request: ElicitRequest::new(params) })
    }

    /// A form that allows the call if it is accepted. The model's text is kept to one line, so that it cannot
    /// forge another part of the message.
    pub(super) fn for_approval(request: &ApprovalRequest, can_remember: bool) -> Result<Self, String> {
        let [tool, reason, arguments, rule] =
            [request.tool(), request.reason(), request.arguments(), request.rule()].map(one_line);
        let action =
            request.action().map(|action| format!("\nRuns: {}", one_line(action))).unwrap_or_default();
        let message = format!("Allow {tool}? It needs approval: {reason}\nArguments: {arguments}{action}");
        let remember = json!({ "type": "boolean", "title": "Do not ask again", "description": format!("Allows {rule}"), "default": false });
        let fields = if can_remember { json!({ "remember": remember }) } else { json!({}) };
        Self::new(APPROVAL, &message, &json!({ "type": "object", "properties": fields }))
    }

    pub(super) fn for_question(question: &Question) -> Result<Self, String> {
        let choices: String = question.choices().iter().map(|choice| format!("\n- {choice}")).collect();
        let plain = json!({ "type": "object", "properties": { "answer": { "type": "string", "title": "Answer" } }, "required": ["answer"] });
        let message = format!("{}{choices}", question.text());
        Self::new(question.name().unwrap_or("question"), &message, question.form().unwrap_or(&plain))
    }
}

pub(super) fn takes_forms(capabilities: Option<&ClientCapabilities>) -> bool {
    // Before the protocol had modes, an empty capability meant forms.
    let modes = capabilities.and_then(|capabilities| capabilities.elicitation.as_ref());
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Reads the result of an `elicitation/create`. Only a clear yes counts as one.
pub(super) fn reply(result: &Value) -> FormReply {
    match result["action"].as_str() {
        Some("accept") if result["content"].is_object() => Ok(result["content"].clone()),
        Some("accept") => Ok(json!({})),
        Some("decline") => Err("the user declined".into()),
        Some("cancel") => Err("the user dismissed the request".into()),
        _ => Err("the client's answer was none of accept, decline and cancel".into()),
    }
}

pub(super) fn verdict(reply: FormReply, can_remember: bool) -> Answer {
    match reply {
        Ok(filled) if can_remember && filled["remember"] == true => Answer::Session,
        Ok(_) => Answer::Once,
        Err(why) => Answer::No(why),
    }
}

pub(super) fn answer(reply: FormReply, question: &Question) -> Result<String> {
    let filled = reply.map_err(|why| Error::new(format!("there is no answer: {why}")))?;
    match question.form() {
        Some(schema) => ext::filled_form(schema, &filled),
        None => Ok(filled["answer"].as_str().ok_or("the user gave no answer")?.to_owned()),
    }
}

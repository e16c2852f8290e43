//! A loop on async-openai that runs the tools in its own process: `openai-loop MODEL PROMPT`.
//!
//! It reads `OPENAI_API_KEY` and `OPENAI_BASE_URL`.

use anyhow::{Context, Result, bail};
use async_openai::Client;
use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequest};
use helpdesk::tickets::Desk;
use toolrack::Format;
use toolrack::serde_json::{from_value, to_value};

const MAX_TURNS: usize = 10;

#[tokio::main]
async fn main() -> Result<()> {
    let [_, model, prompt] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: openai-loop MODEL PROMPT");
    };
    helpdesk::set_up_tls();

    let rack = helpdesk::rack().build().await?;
    let session = rack.session().state(Desk::default()).open().await?;

    let client = Client::new();
    let mut request = CreateChatCompletionRequest {
        model: model.clone(),
        messages: vec![ChatCompletionRequestUserMessage::from(prompt.as_str()).into()],
        tools: from_value(session.definitions(Format::OpenAi).into())?,
        ..Default::default()
    };
    for _ in 0..MAX_TURNS {
        let response = client.chat().create(request.clone()).await?;
        // The whole response, since only that shows whether the token limit cut a call off.
        let results = session.respond(Format::OpenAi, &response).await?;
        let reply = &response.choices.first().context("the model gave no reply")?.message;
        if results.is_empty() {
            println!("{}", reply.content.as_deref().unwrap_or_default());
            return Ok(());
        }
        for message in std::iter::once(to_value(reply)?).chain(results) {
            request.messages.push(from_value(message)?);
        }
    }
    bail!("the model was still calling tools after {MAX_TURNS} turns")
}

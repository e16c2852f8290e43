//! A rig agent that gets its tools from the service, over MCP: `rig-agent URL MODEL PROMPT`.
//!
//! It reads `HELPDESK_KEY`, which is a tenant's key, `OPENAI_API_KEY` and `OPENAI_BASE_URL`.

use anyhow::{Context, Result, bail};
use rig_agent::AgentBuilder;
use rig_core::message::ToolName;
use rig_core::providers::openai::OpenAI;
use rig_core::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use rmcp::model::{CallToolRequestParams, Tool};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceExt};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, url, model, prompt] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: rig-agent URL MODEL PROMPT");
    };
    let key = std::env::var("HELPDESK_KEY").context("set HELPDESK_KEY to a tenant's key")?;
    helpdesk::set_up_tls();

    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).auth_header(key);
    let mcp = ().serve(StreamableHttpClientTransport::from_config(config)).await?;
    let tools = mcp.list_all_tools().await?.into_iter().map(|tool| adapt(tool, mcp.peer().clone()));

    let agent = AgentBuilder::new(OpenAI::from_env()?.chat(model))
        .preamble("You work at a help desk.")
        .dynamic_tools(tools.collect::<Result<_>>()?)
        .build();
    println!("{}", agent.prompt(prompt.as_str()).max_turns(10).await?.output());

    mcp.cancel().await?;
    Ok(())
}

/// One of the server's tools, as rig's.
fn adapt(tool: Tool, server: Peer<RoleClient>) -> Result<DynamicTool> {
    let (name, schema) = (ToolName::new(&*tool.name)?, tool.schema_as_json_value());
    Ok(DynamicTool::new(name, tool.description.unwrap_or_default(), schema, move |arguments| {
        let server = server.clone();
        let mut call = CallToolRequestParams::new(tool.name.clone());
        call.arguments = arguments.as_object().cloned();
        Box::pin(async move {
            let result = server.call_tool(call).await.map_err(ToolExecutionError::from_error)?;
            let text: String =
                result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect();
            match result.is_error {
                Some(true) => Err(ToolExecutionError::other(&text).with_model_feedback(text)),
                _ => Ok(ToolOutput::text(text)),
            }
        })
    }))
}

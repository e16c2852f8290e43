//! `cargo build` of a crate with one tool, from an empty target folder, against rmcp's macros.

use std::fs;
use std::process::Command;

use anyhow::Result;
use peers::compare::{Target, compare};
use peers::programs::{self, output};
use peers::side::{Side, Unit, timed};

/// Each program prints its tool's name and description. With an argument, it takes calls instead.
const WITH_TOOLRACK: &str = r#"
/// Add two numbers.
#[toolrack::tool]
async fn add(a: i64, b: i64) -> String {
    (a + b).to_string()
}

toolrack::registry!(Tools);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = toolrack::Rack::builder().tools(Tools).build().await?.session().open().await?;
    for reply in std::env::args().skip(1) {
        println!("{:?}", session.respond(toolrack::Format::Mcp, &reply).await?);
    }
    let tool = &session.tools()[0];
    println!("{} {}", tool.name(), tool.description());
    Ok(())
}
"#;

const WITH_RMCP: &str = r#"
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServiceExt, schemars};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Operands {
    a: i64,
    b: i64,
}

#[derive(Clone)]
struct Tools;

#[rmcp::tool_router]
impl Tools {
    /// Add two numbers.
    #[rmcp::tool]
    async fn add(&self, Parameters(Operands { a, b }): Parameters<Operands>) -> String {
        (a + b).to_string()
    }
}

#[rmcp::tool_handler]
impl rmcp::ServerHandler for Tools {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().len() > 1 {
        Tools.serve(rmcp::transport::stdio()).await?.waiting().await?;
    }
    let tool = &Tools::tool_router().list_all()[0];
    println!("{} {}", tool.name, tool.description.as_deref().unwrap_or_default());
    Ok(())
}
"#;

pub fn run() -> Result<()> {
    let toolrack = format!("toolrack = {{ path = {:?}, default-features = false }}", programs::checkout()?);
    let rmcp = r#"rmcp = { version = "3.16", features = ["transport-io"] }
serde = { version = "1", features = ["derive"] }"#;
    let sides = [side("toolrack", &toolrack, WITH_TOOLRACK)?, side("rmcp", rmcp, WITH_RMCP)?];
    compare("a cold build of one tool", 2, Target::AtMost(2.0), sides)
}

fn side(name: &str, dependencies: &str, source: &str) -> Result<Side<'static>> {
    let folder = tempfile::tempdir()?;
    let tokio = r#"tokio = { version = "1", features = ["macros", "rt"] }"#;
    let mut cargo = programs::new_crate(folder.path(), "one-tool", &format!("{dependencies}\n{tokio}"))?;
    fs::write(folder.path().join("src/main.rs"), source)?;
    output(Command::new("cargo").current_dir(&folder).arg("fetch"))?;
    Ok(Side::new(name, Unit::Seconds, move || {
        let target = tempfile::tempdir_in(&folder)?;
        let (seconds, _) = timed(cargo.env("CARGO_TARGET_DIR", target.path()))?;
        Ok((seconds, output(&mut Command::new(target.path().join("debug/one-tool")))?))
    }))
}

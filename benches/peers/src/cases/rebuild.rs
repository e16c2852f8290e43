//! `cargo build` after an edit to one of 100 tools, against the same crate written by hand.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use peers::add::ADD;
use peers::compare::{Target, compare};
use peers::names;
use peers::programs::{self, output};
use peers::side::{Side, Unit, timed};

const TOOLS: usize = 100;
const ARGUMENTS: &str = r#"{"name":"Ada","count":2}"#;
const TOKIO: &str = r#"tokio = { version = "1", features = ["rt", "time"] }"#;

/// Each crate prints how many definitions it has, and the result of one call.
const WITH_TOOLRACK: &str = r#"
toolrack::registry!(Tools);

async fn run(name: &str, arguments: &str) -> Result<(usize, String), Box<dyn std::error::Error>> {
    let session = toolrack::Rack::builder().tools(Tools).build().await?.session().open().await?;
    let definitions = session.definitions(toolrack::Format::Anthropic);
    Ok((definitions.len(), session.call(name, arguments).await.content().to_owned()))
}
"#;

const BY_HAND: &str = r#"
async fn run(name: &str, arguments: &str) -> Result<(usize, String), Box<dyn std::error::Error>> {
    let definitions: Vec<(&str, &str, schemars::Schema)> = vec![DEFINITIONS];
    let content = match name {
        ARMS
        _ => return Err("unknown tool".into()),
    };
    Ok((definitions.len(), content))
}
"#;

const MAIN: &str = r#"
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (definitions, content) = runtime.block_on(run(&arguments[1], &arguments[2]))?;
    println!("{definitions} {content}");
    Ok(())
}
"#;

pub fn run() -> Result<()> {
    // Kept between runs, so that the dependencies are compiled once.
    let folder = programs::target_dir()?.join("rebuild");
    let toolrack = format!("toolrack = {{ path = {:?}, default-features = false }}", programs::checkout()?);
    let derives =
        "schemars = \"1\"\nserde = { version = \"1\", features = [\"derive\"] }\nserde_json = \"1\"";
    let ours = side("toolrack", &folder, &toolrack, with_toolrack)?;
    let theirs = side("derives", &folder, derives, by_hand)?;
    compare("one of 100 tools edited", 16, Target::AtMost(1.5), [ours, theirs])
}

/// A crate with Cargo's default profile, whose source is `source(edit)` for one edit after another.
fn side(name: &str, folder: &Path, dependencies: &str, source: fn(usize) -> String) -> Result<Side<'static>> {
    let package = format!("with-{name}");
    let (root, target) = (folder.join(&package), folder.join("target"));
    let mut cargo = programs::new_crate(&root, &package, &format!("{dependencies}\n{TOKIO}"))?;
    cargo.arg("--target-dir").arg(&target);
    let mut program = Command::new(target.join("debug").join(&package));
    program.args([ADD, ARGUMENTS]);

    let mut edit = 0;
    let mut rebuild = move || {
        edit += 1;
        fs::write(root.join("src/main.rs"), source(edit) + MAIN)?;
        let (seconds, _) = timed(&mut cargo)?;
        let answer = output(&mut program)?;
        ensure!(answer.trim_end().ends_with(&format!("#{edit}")), "the edit did not take effect: {answer}");
        Ok((seconds, answer))
    };
    // The first build starts from nothing.
    rebuild()?;
    Ok(Side::new(name, Unit::Seconds, rebuild))
}

fn body(name: &str, edit: usize) -> String {
    let edit = if name == ADD { edit } else { 0 };
    format!(r#"format!("{name} {{name}} {{count}} {{force:?}} #{edit}")"#)
}

fn with_toolrack(edit: usize) -> String {
    let tool = |name: String| {
        format!(
            "/// Describe a record.
            #[toolrack::tool]
            async fn {name}(
                /// Its name.
                name: String,
                /// How many.
                count: u32,
                /// Whether to insist.
                force: Option<bool>,
            ) -> String {{ {} }}\n",
            body(&name, edit)
        )
    };
    names::last(TOOLS).map(tool).collect::<String>() + WITH_TOOLRACK
}

fn by_hand(edit: usize) -> String {
    let [mut functions, mut definitions, mut arms] = [const { String::new() }; 3];
    for (index, name) in names::last(TOOLS).enumerate() {
        functions += &format!(
            "#[derive(serde::Deserialize, schemars::JsonSchema)]
            struct Arguments{index} {{
                /// Its name.
                name: String,
                /// How many.
                count: u32,
                /// Whether to insist.
                force: Option<bool>,
            }}
            async fn {name}(name: String, count: u32, force: Option<bool>) -> String {{ {} }}\n",
            body(&name, edit)
        );
        definitions +=
            &format!("({name:?}, \"Describe a record.\", schemars::schema_for!(Arguments{index})),\n");
        arms += &format!(
            "{name:?} => {{
                let Arguments{index} {{ name, count, force }} = serde_json::from_str(arguments)?;
                {name}(name, count, force).await
            }}\n"
        );
    }
    functions + &BY_HAND.replace("DEFINITIONS", &definitions).replace("ARMS", &arms)
}

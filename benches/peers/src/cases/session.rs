//! `Session::call`, against rig's `ToolSet::execute`.

use std::convert::Infallible;
use std::hint::black_box;

use anyhow::Result;
use peers::add::{ARGUMENTS, Operands};
use peers::compare::{Target, compare};
use peers::side::Side;
use rig_agent::tool::{Tool, ToolContext, ToolSet};
use serde_json::{Value, json};
use toolrack::Rack;

/// Add two numbers.
#[toolrack::tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

toolrack::registry!(Tools);

struct Add;

impl Tool for Add {
    const NAME: &'static str = "add";
    type Args = Operands;
    type Output = i64;
    type Error = Infallible;

    fn description(&self) -> String {
        "Add two numbers.".to_owned()
    }

    fn parameters(&self) -> Value {
        let integer = json!({ "type": "integer" });
        json!({ "type": "object", "properties": { "a": integer, "b": integer }, "required": ["a", "b"] })
    }

    async fn call(&self, _: &mut ToolContext, Operands { a, b }: Operands) -> Result<i64, Infallible> {
        Ok(add(a, b).await)
    }
}

pub fn run() -> Result<()> {
    let runtime = peers::add::runtime()?;
    let rack = runtime.block_on(Rack::builder().tools(Tools).build())?;
    let session = runtime.block_on(rack.session().open())?;
    let call = async || session.call(black_box("add"), black_box(ARGUMENTS)).await;
    let ours = Side::call("toolrack", &runtime, call, |outcome| Ok(outcome.content().to_owned()));

    // rig keeps its context between calls, and is spared writing its result as text.
    let (tools, mut context) = (ToolSet::from_tools(vec![Add]), ToolContext::default());
    let execute = async || tools.execute(black_box("add"), black_box(ARGUMENTS), &mut context).await;
    let theirs = Side::call("rig", &runtime, execute, |result| Ok(result.output().render()));

    compare("one call", 1000, Target::Faster(3.0), [ours, theirs])
}

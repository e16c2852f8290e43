use toolrack::tool;

/// Doc.
#[tool(readonly)]
fn unknown_option() {}

/// Doc.
#[tool(name = "get weather")]
fn illegal_name() {}

/// Doc.
#[tool]
fn größe() {}

#[tool]
fn no_description() {}

/// Doc.
#[tool(timeout = 30, approval = maybe, requires_env = "KEY", parallel = true)]
fn wrong_values() {}

/// Doc.
#[tool(toolset = "all", toolset = "b")]
fn given_twice() {}

/// Doc.
#[tool(read_only)]
fn parameters(
    #[arg(defualt = 1)] _a: u8,
    #[arg(min = 5, max = 1)] _b: u8,
    #[arg(default = 0, min = 1)] _c: u8,
    #[arg(writes)] _d: String,
    #[arg(name = "_a")] _e: u8,
    #[arg(default)] _ctx: &toolrack::Context,
) {
}

/// Doc.
#[tool]
struct NotAFunction;

/// Doc.
#[tool(toolset = "a,b")]
fn odd_names(#[arg(name = "a\\n")] _a: u8) {}

/// Doc.
#[tool(toolset = "billing.v2")]
fn dotted_toolset() {}

toolrack::registry!(Tools);

fn main() {}

//! The `toolrack` command: the command line over the built-in tools.

use toolrack::{Builtins, Rack};

fn main() -> std::process::ExitCode {
    toolrack::cli::run(Rack::builder().tools(Builtins))
}

//! One tool, and the whole command line over it:
//! `cargo run --example convert -- call to_fahrenheit '{"celsius": 20}'`

use toolrack::{Builtins, Rack, tool};

/// Convert a temperature.
#[tool(read_only)]
async fn to_fahrenheit(
    /// Degrees Celsius.
    #[arg(min = -273.15)]
    celsius: f64,
) -> f64 {
    celsius * 1.8 + 32.0
}

toolrack::registry!(Tools); // finds every #[tool] in this module and below it

fn main() -> std::process::ExitCode {
    toolrack::cli::run(Rack::builder().tools(Tools).tools(Builtins))
}

//! Writes registries of 10 and 1,000 tools as source files, for `registry!` to scan like any other.

#[path = "src/names.rs"]
mod names;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/names.rs");
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    for count in [10, 1000] {
        let mut source = String::new();
        for (name, extra) in names::last(count).zip((0..count).rev()) {
            // No two bodies are alike, or the optimiser would merge the arms of the match.
            let body = if extra == 0 { "a + b".to_owned() } else { format!("a + b + {extra}") };
            writeln!(source, "/// Add numbers.\n#[toolrack::tool]")?;
            writeln!(source, "async fn {name}(a: i64, b: i64) -> i64 {{ {body} }}")?;
        }
        source.push_str("toolrack::registry!(pub Tools);\n");
        std::fs::write(folder.join(format!("tools_{count}.rs")), source)?;
    }
    Ok(())
}

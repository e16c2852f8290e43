//! `add(a, b)` from JSON text to JSON text, for the programs that time it and count its allocations.

/// A registry of 10 tools.
pub mod ten {
    include!(concat!(env!("OUT_DIR"), "/tools_10.rs"));
}

/// A registry of 1,000 tools.
pub mod thousand {
    include!(concat!(env!("OUT_DIR"), "/tools_1000.rs"));
}

/// The tool that adds. It is last in both registries, and many names are as long.
pub const ADD: &str = "add_vendor_record";

pub const ARGUMENTS: &str = r#"{"a":20,"b":22}"#;

#[derive(serde::Deserialize)]
pub struct Operands {
    pub a: i64,
    pub b: i64,
}

/// The least that a call can do with serde: it looks up no name, and ignores unknown keys.
#[inline]
pub async fn hand_written(text: &str) -> serde_json::Result<String> {
    let Operands { a, b } = serde_json::from_str(text)?;
    serde_json::to_string(&(a + b))
}

pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()
}

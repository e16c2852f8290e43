//! The `vision`, `image_gen` and `tts` toolsets.

mod images;
mod mock;
mod speech;
mod vision;

use std::io::Cursor;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::Value;

use crate::support::Sandbox;

/// Red on the left, and blue on the right.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let colour = |x, _| Rgb(if x < width / 2 { [255, 0, 0] } else { [0, 0, 255] });
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, colour).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn png() -> Vec<u8> {
    picture(8, 4, ImageFormat::Png)
}

fn data_url(png: &[u8]) -> String {
    format!("data:image/png;base64,{}", STANDARD.encode(png))
}

fn call(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    sandbox.pipe(&["call", tool, "-", "--json"], arguments.to_string()).json()
}

#[track_caller]
fn assert_fails(outcome: &Value, words: &str) {
    let message = outcome["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(words), "no {words:?} in {outcome}");
}

/// The contents of the file that `field` of a result names.
#[track_caller]
fn saved(outcome: &Value, field: &str) -> Vec<u8> {
    std::fs::read(outcome["structured"][field].as_str().unwrap_or_else(|| panic!("{outcome}"))).unwrap()
}

/// Why `tool` is not offered; empty if it is.
fn lack(sandbox: &Sandbox, tool: &str) -> String {
    let entry = sandbox.row(tool, &[]);
    if entry["offered"] == true { String::new() } else { entry["reason"].as_str().unwrap().to_owned() }
}

fn with_settings(tool: &str, settings: &str) -> Sandbox {
    Sandbox::configured(&format!("version: 1\ntools: {{ {tool}: {{ settings: {settings} }} }}"), "")
}

#![deny(dead_code)]

/// Doc.
#[toolrack::tool]
pub fn forgotten() {}

fn main() {
    forgotten();
}

/// Doc.
#[toolrack::tool]
fn search() {}

/// Doc.
#[toolrack::tool(name = "search")]
fn find() {}

toolrack::registry!(Tools = [search, find]);

fn main() {}

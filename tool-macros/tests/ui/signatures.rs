use toolrack::tool;

/// Doc.
#[tool]
fn generic<T>(_value: T) {}

/// Doc.
#[tool]
unsafe fn dangerous() {}

/// Doc.
#[tool]
fn references(_a: &mut String, _b: Option<&str>, (_x, _y): (u8, u8)) {}

struct Counter;

impl Counter {
    /// Doc.
    #[tool]
    fn bump(&mut self) {}
}

impl Drop for Counter {
    /// Doc.
    #[tool]
    fn drop(&mut self) {}
}

toolrack::registry!(Tools);

fn main() {}

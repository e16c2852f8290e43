use std::net::TcpStream;

use toolrack::tool;

/// Doc.
#[tool]
fn by_value(_sock: TcpStream) {}

/// Doc.
#[tool]
async fn by_reference(_sock: &TcpStream) {}

struct Report;

/// Doc.
#[tool]
async fn result() -> Report {
    Report
}

/// Doc.
#[tool]
async fn error() -> Result<u8, Report> {
    Err(Report)
}

/// Doc.
#[tool]
async fn wrong_default(#[arg(default = 1.5)] _days: u8) {}

toolrack::registry!(Tools);

fn main() {}

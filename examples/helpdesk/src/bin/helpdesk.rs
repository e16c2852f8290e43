//! toolrack's whole command line over the help desk's tools: `list`, `call`, `exec`, `check`, `lock`.

use helpdesk::tickets::Desk;

fn main() -> std::process::ExitCode {
    toolrack::cli::run(helpdesk::rack().state(Desk::default()))
}

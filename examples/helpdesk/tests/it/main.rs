//! Runs the real programs, each in a copy of this folder's configuration, against loopback servers.

mod agents;
mod command_line;
mod service;
mod support;

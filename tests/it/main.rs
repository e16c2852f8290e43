//! Tests through the public library and the real binary. They are one program, to link only once.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]

#[cfg(feature = "agent-cli")]
mod agent;
mod api;
#[cfg(feature = "http")]
mod apis;
mod approval;
#[cfg(feature = "mount")]
mod auth;
mod briefing;
#[cfg(feature = "browser")]
mod browser;
mod check;
mod cli;
mod config;
mod declared;
mod deferred;
mod discovery;
mod docs;
#[cfg(feature = "files")]
mod edits;
#[cfg(feature = "files")]
mod files;
mod floors;
mod gate;
mod guards;
mod hermes;
mod hooks;
mod import;
mod interruption;
#[cfg(all(feature = "memory", feature = "terminal"))]
mod limits;
mod lock;
#[cfg(feature = "http")]
mod loopback;
#[cfg(all(feature = "files", feature = "terminal"))]
mod losses;
#[cfg(feature = "media")]
mod media;
#[cfg(feature = "memory")]
mod memory;
#[cfg(feature = "mount")]
mod mount;
mod output;
mod oversight;
#[cfg(all(feature = "files", feature = "http"))]
mod real_apis;
mod real_calls;
mod reference;
mod reload;
mod results;
mod returns;
mod scheduling;
mod schemas;
mod secrets;
#[cfg(feature = "serve")]
mod serve;
mod session;
mod shaping;
#[cfg(all(feature = "files", feature = "terminal"))]
mod shell;
mod signatures;
#[cfg(feature = "skills")]
mod skills;
mod slips;
#[cfg(all(target_os = "linux", feature = "files", feature = "http", feature = "terminal"))]
mod soak;
#[cfg(all(feature = "agent-cli", feature = "cron", feature = "memory", feature = "skills"))]
mod stored;
mod support;
#[cfg(feature = "memory")]
mod todo;
mod toolsets;
mod trust;
#[cfg(feature = "web")]
mod web;
#[cfg(feature = "files")]
mod workspace;

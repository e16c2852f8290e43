//! The tools of a help desk. The programs in `src/bin` offer them in four ways.

pub mod tickets;

toolrack::registry!(pub Tools);

/// The compiled tools, under the YAML in `config/`. Whoever uses it adds a [`tickets::Desk`].
pub fn rack() -> toolrack::RackBuilder {
    toolrack::Rack::builder().tools(Tools).config_dir("config")
}

/// Call this before making an HTTP client: reqwest is built without a default TLS provider.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is a far larger C build")]
pub fn set_up_tls() {
    // This fails only if there is one already.
    rustls::crypto::ring::default_provider().install_default().ok();
}

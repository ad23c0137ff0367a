//! TLS for the HTTP sink, without choosing a provider for the whole process.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

/// Uses the application's provider if it has installed one, and otherwise ring, which needs less
/// of a C toolchain than the other.
pub fn config(is_https: bool) -> Result<ClientConfig, rustls::Error> {
    let installed = CryptoProvider::get_default().cloned();
    #[allow(deprecated)] // For its lack of post-quantum algorithms.
    let provider = installed.unwrap_or_else(|| Arc::new(ring::default_provider()));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // Loading the system's roots fails in an image that has none, and plain HTTP needs none.
    let builder = if is_https {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}

//! The choice of rustls's provider: the application's if it has installed one, and otherwise ring.

use rustls::crypto::{CryptoProvider, ring};

/// For a client that takes the process's provider, and panics if none is chosen.
#[doc(hidden)]
pub fn install_tls_provider() {
    // It fails only if a provider is installed already.
    let _ = fallback().install_default();
}

/// For the HTTP sink, which needs to install no provider.
#[cfg(feature = "http")]
pub fn config(is_https: bool) -> Result<rustls::ClientConfig, rustls::Error> {
    use rustls::{ClientConfig, RootCertStore};
    use rustls_platform_verifier::BuilderVerifierExt;

    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| fallback().into());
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

#[allow(
    deprecated,
    reason = "ring has no post-quantum algorithms, but needs less of a C toolchain"
)]
fn fallback() -> CryptoProvider {
    ring::default_provider()
}

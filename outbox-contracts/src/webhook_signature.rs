//! The signature of <https://www.standardwebhooks.com>, for the HTTP sink and for its receivers.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The shortest key that the standard allows.
const MIN_KEY_BYTES: usize = 24;

#[derive(Clone)]
pub struct Signer(Hmac<Sha256>);

impl Signer {
    /// Reads a secret, which is `whsec_` and base64.
    pub fn new(secret: &str) -> Option<Self> {
        let encoded = secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=');
        let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() >= MIN_KEY_BYTES)?;
        Hmac::new_from_slice(&key).ok().map(Self)
    }

    #[cfg(feature = "http")]
    pub fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        format!("v1,{}", STANDARD.encode(self.digest(id, timestamp, body).finalize().into_bytes()))
    }

    /// Whether one of `signatures`, which spaces separate, is this signer's. Comparing takes the
    /// same time wherever they differ.
    pub fn has_signed(&self, signatures: &str, id: &str, timestamp: i64, body: &[u8]) -> bool {
        let digest = self.digest(id, timestamp, body);
        let encoded = signatures.split(' ').filter_map(|signature| signature.strip_prefix("v1,"));
        let mut decoded = encoded.filter_map(|signature| STANDARD.decode(signature).ok());
        decoded.any(|signature| digest.clone().verify_slice(&signature).is_ok())
    }

    fn digest(&self, id: &str, timestamp: i64, body: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body)
    }
}

#[cfg(all(test, feature = "http"))]
mod tests {
    use super::*;

    #[test]
    fn the_signature_matches_the_standard_webhooks_test_vector() {
        let signer = Signer::new("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let (id, body) = ("msg_p5jXN8AQM9LWM0D4loKWxJek", br#"{"test": 2432232314}"#);
        let signature = signer.sign(id, 1_614_265_330, body);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
        assert!(signer.has_signed(&format!("v2,x v1,! {signature}"), id, 1_614_265_330, body));
        assert!(!signer.has_signed(&signature, id, 1_614_265_331, body));
    }
}

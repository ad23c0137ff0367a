//! The check of a Kafka login that the relay's sink and the consumer share.

use rdkafka::ClientConfig;

/// Why this login could never succeed. librdkafka itself would wait for a token in silence.
pub fn fault(config: &ClientConfig) -> Option<&'static str> {
    let is = |name: &str, wanted: &str| {
        config.get(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted))
    };
    let needs_token = is("sasl.mechanism", "OAUTHBEARER") || is("sasl.mechanisms", "OAUTHBEARER");
    let gets_token =
        is("sasl.oauthbearer.method", "oidc") || is("enable.sasl.oauthbearer.unsecure.jwt", "true");
    (needs_token && !gets_token).then_some(
        "OAUTHBEARER has no way to get a token; set sasl.oauthbearer.method to oidc, with a client \
         id, a secret and a token endpoint (Amazon MSK's IAM login is not supported)",
    )
}

//! The polling relay, for delivery without Kafka Connect.

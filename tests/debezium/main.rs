//! From commit to consumer through real Debezium and Kafka, on generated SQL and configuration.

mod delivery;
mod faults;
mod kills;
mod stack;

//! The debezium suite.

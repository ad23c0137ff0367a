//! The rehearsals suite.

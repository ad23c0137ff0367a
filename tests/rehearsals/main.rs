//! Things going wrong, on real PostgreSQL, with real processes killed and paused.

mod delivery;
mod fault_run;
mod remote;

//! Services that already exist: their tables, their wire, their traces and their types.

mod cloud_events;
mod diesel_service;
mod old_consumer;
mod page;
mod recipes;
mod sqlx_service;
mod traces;

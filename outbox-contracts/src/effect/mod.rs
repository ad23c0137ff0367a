//! Effects on remote systems, which no local transaction can cover.

//! The Python and TypeScript consumers, with models generated from the published schemas.

mod consumers;
mod evolution;
mod manual;
mod python;
mod typescript;

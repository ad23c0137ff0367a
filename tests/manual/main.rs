//! The README and the pages that belong to no other suite, followed as a reader would.

mod page;
mod reference;
mod walkthrough;

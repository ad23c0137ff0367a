//! The manual's Rust examples, as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    adopting: "../../docs/adopting.md",
    checking: "../../docs/checking.md",
    consumers: "../../docs/consumers.md",
    dispatcher: "../../docs/dispatcher.md",
    enqueue: "../../docs/enqueue.md",
    events: "../../docs/events.md",
    evolving: "../../docs/evolving.md",
    getting_started: "../../docs/getting-started.md",
    rules: "../../docs/rules.md",
}

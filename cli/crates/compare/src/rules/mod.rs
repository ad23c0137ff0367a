//! The rules that findings are filed under, with their explanations.

mod table;

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

pub use self::table::Rule;

/// What a finding under a rule does to a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// It passes.
    Additive,
    /// It passes, and something should be tidied.
    Warning,
    /// It fails until a file or a declaration is put right.
    Housekeeping,
    /// It fails because the comparison cannot tell.
    Undecided,
    /// It fails because somebody stops working.
    Breaking,
}

impl fmt::Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Additive => "additive",
            Self::Warning => "warning",
            Self::Housekeeping => "error",
            Self::Undecided => "undecided",
            Self::Breaking => "breaking",
        })
    }
}

/// Declares `Rule` and an accessor for each column of the table.
macro_rules! rules {
    ($($name:ident {
        id: $id:literal,
        level: $level:ident,
        summary: $summary:literal,
        before: $before:literal,
        after: $after:literal,
        safe_way: $safe_way:literal,
    })*) => {
        /// A kind of finding. The comparison raises those up to [`Rule::Undecided`]; the rest
        /// concern whole contracts, their consumers and their source.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $summary] $name,)*
        }

        impl Rule {
            /// Every rule, in the manual's order.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The stable name that reports and waivers use.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id),* }
            }

            /// What a finding does to a check of both directions.
            pub fn level(self) -> Level {
                match self { $(Self::$name => Level::$level),* }
            }

            /// What happened, in a sentence or two.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$name => $summary),* }
            }

            /// A fragment of code before such a change.
            pub fn before(self) -> &'static str {
                match self { $(Self::$name => $before),* }
            }

            /// The same fragment after it.
            pub fn after(self) -> &'static str {
                match self { $(Self::$name => $after),* }
            }

            /// How to ship the change safely, worded to follow `help: `.
            pub fn safe_way(self) -> &'static str {
                match self { $(Self::$name => $safe_way),* }
            }
        }
    };
}
use rules;

impl Rule {
    /// Every rule with its summary, one to a line.
    pub fn listing() -> String {
        let width = Self::ALL.iter().map(|rule| rule.id().len()).max().unwrap_or_default();
        Self::ALL.iter().map(|rule| format!("{rule:width$}  {}\n", rule.summary())).collect()
    }

    /// The rule in full, as Markdown that also reads well in a terminal.
    pub fn explanation(self) -> String {
        format!(
            "## {self}\n\n{} Level: {}.\n\nBefore:\n```text\n{}\n```\nAfter:\n```text\n{}\n```\n\
             The safe way: {}.\n",
            self.summary(),
            self.level(),
            self.before(),
            self.after(),
            self.safe_way(),
        )
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let rules = || Self::ALL.iter().copied();
        rules().find(|rule| rule.id() == id).ok_or_else(|| {
            let likeness = |rule: &Self| strsim::jaro_winkler(id, rule.id());
            let nearest = rules().max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
            match nearest.filter(|rule| likeness(rule) > 0.8) {
                Some(rule) => format!("unknown rule {id:?}; did you mean `{rule}`?"),
                None => format!("unknown rule {id:?}; `outbox-contracts explain` lists them all"),
            }
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.id())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

//! A Markdown file of the manual.

use std::path::PathBuf;

use outbox_contracts_tests::repository;

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

impl Page {
    pub fn read(path: impl Into<PathBuf>) -> Self {
        let path = repository().join(path.into());
        Self { text: std::fs::read_to_string(&path).unwrap(), path }
    }

    pub fn all() -> Vec<Self> {
        let docs = std::fs::read_dir(repository().join("docs")).unwrap();
        let pages = docs.map(|entry| entry.unwrap().path());
        let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
        let others =
            ["README.md", "outbox-contracts/attributes.md", "outbox-contracts/features.md"];
        pages.chain(others.map(PathBuf::from)).map(Self::read).collect()
    }

    /// The language and the text of each fenced block.
    pub fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    pub fn block(&self, language: &str) -> &str {
        self.blocks().find(|block| block.0.starts_with(language)).unwrap().1
    }

    pub fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }
}

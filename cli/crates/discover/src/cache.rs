//! Probing is most of a run in which nothing changed, so its results are kept beside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use outbox_probe::{Examined, Export};

use crate::captured::Captured;
use outbox_store::files;

/// By the order of the exports. Events that only tests have are not examined.
pub type Results = Vec<Option<Examined>>;

pub struct Cache {
    file: PathBuf,
    key: u64,
}

impl Cache {
    /// The results hold for one build of the tests, one build of this program, the captured
    /// payloads, and the schemas that the tests gave just now.
    pub fn of(executable: &Path, exports: &[Export], captured: &Captured) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        for program in [executable, &env::current_exe().ok()?] {
            let metadata = fs::metadata(program).ok()?;
            (program, metadata.len(), metadata.modified().ok()?).hash(&mut hasher);
        }
        captured.hash(&mut hasher);
        for export in exports {
            (&export.name, export.version, &export.written, &export.read).hash(&mut hasher);
        }
        Some(Self { file: executable.with_extension("outbox-probes"), key: hasher.finish() })
    }

    pub fn load(&self) -> Option<Results> {
        let (key, results): (u64, _) = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        (key == self.key).then_some(results)
    }

    /// A failure only costs the next run time.
    pub fn store(&self, results: &Results) {
        if let Ok(text) = serde_json::to_vec(&(self.key, results)) {
            let _ = files::write_atomically(&self.file, text);
        }
    }
}

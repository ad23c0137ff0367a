//! A user's crate in a temporary folder, and the real binary run on it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::{binary, repository};

/// The imports that every event needs. They take one line.
pub const PRELUDE: &str = "use outbox_contracts::OutboxEvent; use schemars::JsonSchema; \
                           use serde::{Deserialize, Serialize};";

/// The prefixes of variables that would make a run depend on the machine's CI, git or terminal.
const SCRUBBED: [&str; 20] = [
    "BUILD_SOURCEBRANCH",
    "CODEBUILD_",
    "DRONE",
    "JENKINS_",
    "SEMAPHORE",
    "TF_BUILD",
    "TRAVIS",
    "CI",
    "GIT_",
    "GITHUB_",
    "GITLAB_",
    "BITBUCKET_",
    "BUILDKITE",
    "SYSTEM_PULLREQUEST",
    "CHANGE_TARGET",
    "OUTBOX_",
    "DATABASE_URL",
    "CLICOLOR",
    "NO_COLOR",
    "CARGO_TERM_",
];

pub struct Project {
    folder: TempDir,
    name: String,
}

/// A finished command.
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A library whose `src/lib.rs` is `source`, with [`PRELUDE`] at the start of its first line.
    ///
    /// All projects share one target folder, so `name` must be unique among all tests.
    pub fn new(name: &str, source: &str) -> Self {
        let project = Self::empty(name);
        project.write("Cargo.toml", format!("{}\n{}", Self::package(name), Self::workspace(&[])));
        project.set_source(source);
        project
    }

    /// A folder with nothing but the lockfile, which keeps dependencies at the cached versions.
    pub fn empty(name: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("outbox-project-").tempdir().unwrap();
        fs::copy(repository().join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
        Self { folder, name: name.to_owned() }
    }

    /// A package's manifest. It ends inside `[dependencies]`, so that more can be appended.
    pub fn package(name: &str) -> String {
        let library = toml::Value::from(repository().join("outbox-contracts").to_str().unwrap());
        format!(
            r#"[package]
name = "{name}"
version = "0.0.0"
edition = "2024"

[dependencies]
outbox-contracts = {{ path = {library}, default-features = false }}
chrono = {{ version = "0.4", default-features = false, features = ["serde", "std"] }}
schemars = {{ version = "1", features = ["chrono04", "uuid1"] }}
serde = {{ version = "1", features = ["derive", "rc"] }}
serde_json = "1"
uuid = {{ version = "1", features = ["serde"] }}
"#
        )
    }

    /// The tables of a root manifest.
    pub fn workspace(members: &[&str]) -> String {
        format!(
            "[workspace]\nresolver = \"3\"\nmembers = {members:?}\n\n\
             [profile.dev]\ndebug = false\nincremental = false\n"
        )
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    /// Replaces `src/lib.rs`, keeping the line numbers of `source`.
    pub fn set_source(&self, source: &str) {
        self.write("src/lib.rs", format!("{PRELUDE} {source}"));
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Replaces text that must be in the file.
    #[track_caller]
    pub fn edit(&self, relative: &str, from: &str, to: &str) {
        let text = self.read(relative);
        assert!(text.contains(from), "{relative} does not hold {from:?}:\n{text}");
        self.write(relative, text.replace(from, to));
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        let text = fs::read_to_string(self.path(relative));
        text.unwrap_or_else(|error| panic!("cannot read {relative}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap()
    }

    /// The files under a folder, sorted, as paths from that folder.
    pub fn files(&self, relative: &str) -> Vec<String> {
        let folder = self.path(relative);
        let entries = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|file| file.path().strip_prefix(&folder).unwrap().display().to_string()).collect()
    }

    /// Runs `outbox-contracts` in the project's root.
    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(self.command().args(arguments))
    }

    /// `outbox-contracts`, for a test that sets variables or another folder. See [`Run::of`].
    pub fn command(&self) -> Command {
        self.program(binary())
    }

    /// Runs git in the project's root, and returns its trimmed output. It must succeed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        Run::of(self.program("git").args(arguments)).expect(0).stdout.trim().to_owned()
    }

    /// Any program, in the project's root and a clean environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if SCRUBBED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command
            .current_dir(self.root())
            .env("CARGO_TARGET_DIR", binary().parent().unwrap().with_file_name("projects"))
            // Building the tests has already fetched every crate that a project uses.
            .env("CARGO_NET_OFFLINE", "true")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.root().parent().unwrap());
        command
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code().unwrap_or(-1), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.holds(text), "expected {text:?} in:\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.holds(text), "did not expect {text:?} in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{self}"))
    }

    fn holds(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { code, stdout, stderr } = self;
        write!(formatter, "exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

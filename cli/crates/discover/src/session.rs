//! The conversation with a test binary. The other side is the library's `export` module.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::cargo::TestBinary;
use outbox_store::contract::Kind;

const PROTOCOL: u64 = 1;
const SWITCH: &str = "OUTBOX_CONTRACTS_EXPORT";
const MARK: &str = "@outbox-contracts ";
const TEST_PREFIX: &str = "__outbox_export_";
/// How long one schema or one payload may take. They normally take under a millisecond.
const PATIENCE: Duration = Duration::from_secs(60);
const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// An event as its test reports it.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Export {
    pub origin: Origin,
    pub name: String,
    pub aggregate: String,
    pub topic: String,
    pub version: u32,
    pub key: String,
    pub kind: Kind,
    pub sequence: Option<String>,
    pub deprecated: Option<String>,
    pub written: RawSchema,
    pub read: RawSchema,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Origin {
    pub ident: String,
    pub module: String,
    pub file: PathBuf,
    pub line: usize,
}

#[derive(Debug, PartialEq, Hash, Deserialize)]
pub struct RawSchema {
    pub root: Value,
    pub definitions: Map<String, Value>,
}

/// What the real `Deserialize`, then the real `Serialize`, made of a payload.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// `path` is in serde's notation, such as `lines[0].sku`.
    Rejected {
        path: String,
        reason: String,
    },
    Unwritable {
        reason: String,
    },
    /// `reread` is the rejection, if what was written cannot be read again.
    Written {
        payload: String,
        reread: Option<Box<Answer>>,
    },
}

impl Answer {
    pub fn is_accepted(&self) -> bool {
        self.reason().is_none()
    }

    /// Why it was rejected.
    pub fn reason(&self) -> Option<&str> {
        let Self::Rejected { reason, .. } = self else { return None };
        Some(reason)
    }

    pub fn written(&self) -> Option<Value> {
        let Self::Written { payload, .. } = self else { return None };
        serde_json::from_str(payload).ok()
    }

    /// Positions would make equal refusals of different payloads look different.
    fn drop_position(&mut self) {
        match self {
            Self::Rejected { reason, .. } => {
                reason.truncate(reason.find(" at line ").unwrap_or(reason.len()));
            }
            Self::Written { reread: Some(refusal), .. } => refusal.drop_position(),
            _ => {}
        }
    }
}

pub struct Session {
    child: Child,
    questions: Option<ChildStdin>,
    messages: Receiver<String>,
    /// Ends with the harness's own output, which explains a failure.
    reader: Option<JoinHandle<String>>,
    is_in_event: bool,
}

impl Session {
    /// Every event of the binary, with no questions asked.
    pub fn exports(binary: &TestBinary) -> Result<Vec<Export>> {
        let mut session = Self::start(binary)?;
        session.questions = None;
        std::iter::from_fn(|| session.next_event().transpose()).collect()
    }

    pub fn start(binary: &TestBinary) -> Result<Self> {
        let inherited: Vec<_> =
            env::var_os(LIBRARY_PATH).iter().flat_map(env::split_paths).collect();
        let mut child = Command::new(&binary.executable)
            .args([TEST_PREFIX, "--test-threads=1", "--quiet"])
            .current_dir(&binary.folder)
            .env(SWITCH, "1")
            .env("CARGO_MANIFEST_DIR", &binary.folder)
            .env(LIBRARY_PATH, env::join_paths(binary.library_folders.iter().chain(&inherited))?)
            .env_remove("RUST_TEST_NOCAPTURE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| {
                let executable = binary.executable.display();
                format!("cannot run {executable}; build for this machine, not for another target")
            })?;
        let (sender, messages) = mpsc::channel();
        let reader = child.stdout.take().map(|output| thread::spawn(move || read(output, &sender)));
        Ok(Self { questions: child.stdin.take(), child, messages, reader, is_in_event: false })
    }

    /// Leaves the current event, and reads the next.
    pub fn next_event(&mut self) -> Result<Option<Export>> {
        if std::mem::replace(&mut self.is_in_event, true) {
            self.send("");
        }
        let Some(message) = self.receive()? else { return Ok(None) };
        let message: Value = serde_json::from_str(&message)
            .context("a schema is unreadable, or nests deeper than the limit of 128 levels")?;
        match message["protocol"].as_u64() {
            Some(PROTOCOL) => Ok(Some(serde_json::from_value(message)?)),
            Some(newer) if newer > PROTOCOL => bail!(
                "the outbox-contracts library is newer than this command; \
                 upgrade the command with `cargo install outbox-contracts-cli`"
            ),
            _ => bail!(
                "the outbox-contracts library is older than this command; \
                 upgrade the dependency to {}",
                env!("CARGO_PKG_VERSION")
            ),
        }
    }

    /// Passes one line of JSON through the current event's types.
    pub fn ask(&mut self, payload: &str) -> Result<Answer> {
        self.send(payload);
        let message = self.receive()?.context("the event's own code ended the process")?;
        let mut answer: Answer = serde_json::from_str(&message)?;
        answer.drop_position();
        Ok(answer)
    }

    /// A failed write means that the process ended, which `receive` then explains.
    fn send(&mut self, line: &str) {
        if let Some(questions) = &mut self.questions {
            let _ = questions.write_all(format!("{line}\n").as_bytes());
        }
    }

    fn receive(&mut self) -> Result<Option<String>> {
        match self.messages.recv_timeout(PATIENCE) {
            Ok(message) => Ok(Some(message)),
            Err(RecvTimeoutError::Timeout) => bail!(
                "no answer within the limit of {} s; look for a loop or a wait in a default \
                 function or a hand-written serde or JsonSchema impl",
                PATIENCE.as_secs()
            ),
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.child.wait()?;
                if status.success() {
                    return Ok(None);
                }
                let output = self.reader.take().and_then(|reader| reader.join().ok());
                Err(anyhow!("the export failed ({status}):\n{}", output.unwrap_or_default().trim()))
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(output: ChildStdout, messages: &Sender<String>) -> String {
    let mut rest = String::new();
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some(message) = line.strip_prefix(MARK) {
            let _ = messages.send(message.to_owned());
        } else if !line.trim_matches('.').is_empty() {
            rest.extend([&*line, "\n"]);
        }
    }
    rest
}

//! Child processes that a test can kill and pause.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::run::new_folder;
use crate::wait::block_until;
use crate::{Output, eventually_some};

const LOG_LINES_SHOWN: usize = 40;

/// A child whose output goes to files. Dropping it kills it, and shows the end of its output if
/// the test is failing. Signals reach the child alone, so start a program and not a wrapper.
pub struct Process {
    child: Child,
    name: String,
    logs: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let logs = new_folder("process");
        let log = |name| File::create(logs.join(name)).unwrap();
        let child = command.stdin(Stdio::null()).stdout(log("out")).stderr(log("err")).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, name: command.get_program().to_string_lossy().into_owned(), logs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has written to stdout so far.
    pub fn stdout(&self) -> String {
        self.log("out")
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.log("err")
    }

    /// SIGKILL. Returns once it is gone.
    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.child.wait().unwrap();
    }

    /// SIGSTOP.
    pub fn pause(&mut self) {
        self.signal(Signal::SIGSTOP);
    }

    /// SIGCONT.
    pub fn resume(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    /// SIGTERM, then waits for it to end.
    pub async fn terminate(&mut self) -> Output {
        self.signal(Signal::SIGTERM);
        self.wait().await
    }

    /// Waits for it to end by itself.
    pub async fn wait(&mut self) -> Output {
        let what = format!("{} ends", self.name);
        let status = eventually_some(&what, async || self.child.try_wait().unwrap()).await;
        Output { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Does nothing once the child has ended, since its id may be another process's by then.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
        }
    }

    /// Blocks until the child has written `text` to stderr.
    pub fn block_until_logged(&mut self, text: &str) {
        block_until(&format!("{} logs {text:?}", self.name), || {
            assert!(self.is_running(), "{} ended early", self.name);
            self.stderr().contains(text)
        });
    }

    fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            for (stream, log) in [("stdout", self.stdout()), ("stderr", self.stderr())] {
                let skipped = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
                for line in log.lines().skip(skipped) {
                    eprintln!("[{} {stream}] {line:.400}", self.name);
                }
            }
        }
    }
}

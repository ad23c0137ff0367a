//! What belongs to one `tests/run`: its folder, its ports and its shared servers.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::repository;

/// `prefix` and a random suffix: fit to name a database, role, slot, topic or group.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{}", &uuid::Uuid::now_v7().simple().to_string()[20..])
}

/// A loopback port that nothing listens on and that this run has not handed out before.
pub fn free_port() -> u16 {
    // Below the ports of outgoing connections, so that none takes it while a server restarts.
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .filter(|port| File::create_new(run_folder().join(format!("port-{port}"))).is_ok())
        .take(1000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("a free port")
}

/// A client for servers on loopback.
#[allow(deprecated, reason = "reqwest needs some provider, though no test uses its TLS")]
pub fn http_client() -> reqwest::Client {
    // Fails only if a provider is already installed.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// A new folder, which is deleted when the run ends.
pub(crate) fn new_folder(prefix: &str) -> PathBuf {
    let folder = run_folder().join(unique(prefix));
    fs::create_dir(&folder).unwrap();
    folder
}

/// The port of the run's one server called `name`. The first caller, in any suite, starts it.
pub(crate) fn shared_port(name: &str, start: impl FnOnce() -> u16) -> u16 {
    let note = run_folder().join(format!("shared-{name}"));
    let _lock = lock(&note.with_extension("lock"));
    if let Ok(port) = fs::read_to_string(&note) {
        return port
            .parse()
            .unwrap_or_else(|_| panic!("{name} failed to start in an earlier test"));
    }
    fs::write(&note, "starting").unwrap();
    let port = start();
    fs::write(&note, port.to_string()).unwrap();
    port
}

/// Runs a script of `tests/install`, and returns the folder that it prints.
pub(crate) fn installed(script: &str, what: &str) -> PathBuf {
    let _lock = lock(&variable("OUTBOX_TEST_CACHE").join(format!("{script}-{what}.lock")));
    let mut install = Command::new(repository().join("tests/install").join(script));
    let output = install.arg(what).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "`tests/install/{script} {what}` failed; see above");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// Runs slow, blocking work without stalling the test's other tasks.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let result = tokio::task::spawn_blocking(work).await;
    result.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}

fn run_folder() -> PathBuf {
    variable("OUTBOX_TEST_RUN")
}

fn variable(name: &str) -> PathBuf {
    std::env::var_os(name).expect("this test needs servers; run it with `tests/run SUITE`").into()
}

fn lock(path: &Path) -> File {
    let file = File::create(path).unwrap();
    file.lock().unwrap();
    file
}

//! Throwaway PostgreSQL servers.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};

use crate::run::{blocking, installed, new_folder, shared_port};
use crate::wait::block_until;
use crate::{Database, Process, free_port, output};

/// No test cuts the power, so what the server has written need not reach the disk.
const SETTINGS: &[&str] = &[
    "listen_addresses = '127.0.0.1'",
    "unix_socket_directories = ''",
    "wal_level = logical",
    "fsync = off",
    "dynamic_shared_memory_type = mmap",
];
const SHARED_SETTINGS: &[&str] = &[
    "max_connections = 400",
    "max_replication_slots = 100",
    "max_wal_senders = 50",
    "max_prepared_transactions = 20",
];

/// The major version under test.
pub fn postgres_version() -> u32 {
    let version = std::env::var("OUTBOX_TEST_POSTGRES").ok().filter(|version| !version.is_empty());
    version.map_or(15, |version| version.parse().expect("OUTBOX_TEST_POSTGRES is a major version"))
}

/// A program of the version under test, such as `psql` or `pg_dump`.
pub fn postgres_program(name: &str) -> Command {
    static FOLDER: LazyLock<PathBuf> =
        LazyLock::new(|| installed("postgres", &postgres_version().to_string()));
    Command::new(FOLDER.join(name))
}

/// The port of the server that tests share.
pub(crate) async fn shared_server() -> u16 {
    let start = || {
        let cluster = Cluster::create(&SHARED_SETTINGS.join("\n"));
        // It outlives this suite, and `tests/run` stops it.
        std::mem::ManuallyDrop::new(cluster).port
    };
    blocking(move || shared_port(&format!("postgres-{}", postgres_version()), start)).await
}

/// A server of one test's own, stopped on drop. It trusts every user; `postgres` is the superuser.
pub struct Cluster {
    data: PathBuf,
    port: u16,
    server: Option<Process>,
}

impl Cluster {
    /// Starts a server with `wal_level = logical` and these lines of `postgresql.conf`.
    pub async fn start(settings: &[&str]) -> Self {
        let settings = settings.join("\n");
        blocking(move || Self::create(&settings)).await
    }

    fn create(settings: &str) -> Self {
        let data = new_folder("postgres");
        if let Some(user) = server_user() {
            chown(&data, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
        let mut initdb = server_program("initdb", &data);
        initdb.args(["--username=postgres", "--auth=trust", "--no-sync", "-EUTF8", "--locale=C"]);
        output(&mut initdb).exits(0);
        let mut cluster = Self { data, port: free_port(), server: None };
        cluster.configure(SETTINGS);
        cluster.configure(&[&format!("port = {}", cluster.port), settings]);
        cluster.server = Some(launch(&cluster.data));
        cluster
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The data folder, which holds `pg_hba.conf`.
    pub fn data(&self) -> &Path {
        &self.data
    }

    /// A new, empty database.
    pub async fn database(&self) -> Database {
        Database::on(self.port).await
    }

    /// Adds lines to `postgresql.conf`. They take effect at the next restart.
    pub fn configure(&self, settings: &[&str]) {
        let file = OpenOptions::new().append(true).open(self.data.join("postgresql.conf"));
        writeln!(file.unwrap(), "{}", settings.join("\n")).unwrap();
    }

    /// A fast shutdown: sessions are ended, and a checkpoint is written.
    pub async fn stop(&mut self) {
        self.end(Signal::SIGINT).await;
    }

    /// An immediate shutdown: the next start recovers from the WAL.
    pub async fn crash(&mut self) {
        self.end(Signal::SIGQUIT).await;
    }

    /// Stops the server if it is running, and starts it on the same port.
    pub async fn restart(&mut self) {
        self.stop().await;
        let data = self.data.clone();
        self.server = Some(blocking(move || launch(&data)).await);
    }

    async fn end(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take() {
            server.signal(signal);
            server.wait().await;
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            // SIGKILL would leave its shared memory behind.
            server.signal(Signal::SIGQUIT);
            block_until("PostgreSQL stops", || !server.is_running());
        }
        let _ = fs::remove_dir_all(&self.data);
    }
}

fn launch(data: &Path) -> Process {
    let mut server = Process::spawn(&mut server_program("postgres", data));
    server.block_until_logged("ready to accept");
    server
}

fn server_program(name: &str, data: &Path) -> Command {
    let mut command = postgres_program(name);
    command.arg("-D").arg(data).current_dir(data).env("LC_ALL", "C");
    if let Some(user) = server_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

/// PostgreSQL refuses to run as root.
pub(crate) fn server_user() -> Option<User> {
    let nobody = || User::from_name("nobody").unwrap().expect("a user called nobody");
    Uid::effective().is_root().then(nobody)
}

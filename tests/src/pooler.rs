//! A real PgBouncer in front of one test's database.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::postgres::server_user;
use crate::run::{blocking, installed, new_folder};
use crate::{Database, Output, Process, free_port, output};

/// Few, so that clients take turns on them and a test can look at every one.
pub const SERVER_CONNECTIONS: usize = 3;

/// PgBouncer with its stock settings, stopped on drop.
pub struct Pooler {
    url: String,
    command: Command,
    process: Process,
}

impl Pooler {
    /// `mode` is `transaction` or `session`.
    pub async fn start(database: &Database, mode: &str) -> Self {
        let (folder, port, name) = (new_folder("pooler"), free_port(), database.name());
        let settings = format!(
            "[databases]
{name} = host=127.0.0.1 port={} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = {SERVER_CONNECTIONS}
",
            database.port()
        );
        fs::write(folder.join("pgbouncer.ini"), settings).unwrap();
        let url = format!("postgres://postgres@127.0.0.1:{port}/{name}");
        blocking(move || {
            let programs = installed("pgbouncer", "stock");
            let mut command = Command::new(programs.join("pgbouncer"));
            command.arg("pgbouncer.ini").current_dir(folder);
            command.env("LD_LIBRARY_PATH", programs.join("lib"));
            if let Some(user) = server_user() {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            Self { url, process: launch(&mut command), command }
        })
        .await
    }

    /// The superuser's URL, through the pooler.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Runs `outbox-contracts ARGS…` in the database's folder, through the pooler.
    pub async fn run(&self, database: &Database, args: &[&str]) -> Output {
        let mut command = database.command(args);
        command.env("DATABASE_URL", &self.url);
        blocking(move || output(&mut command)).await
    }

    /// Kills it, and starts it again on the same port.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = launch(&mut self.command);
    }
}

fn launch(command: &mut Command) -> Process {
    let mut process = Process::spawn(command);
    process.block_until_logged("process up");
    process
}

//! A real Kafka Connect worker that runs Debezium.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::kafka::java;
use crate::run::{blocking, installed, new_folder};
use crate::{Kafka, Process, eventually, free_port, http_client};

/// A standalone worker with one connector, killed on drop. Its offsets outlive a restart.
pub struct Connect {
    folder: PathBuf,
    connector_url: String,
    process: Process,
}

impl Connect {
    /// What the worker finds in `OUTBOX_DB_PASSWORD`.
    pub const PASSWORD: &str = "test-only-password";

    /// Starts `connector`, the JSON that `outbox-contracts connector` prints, and waits until its
    /// task is running.
    pub async fn start(kafka: &Kafka, connector: &Value) -> Self {
        let (folder, port) = (new_folder("connect"), free_port());
        let plugins = folder.join("plugins");
        fs::create_dir(&plugins).unwrap();
        let jars = blocking(|| installed("jars", "debezium")).await;
        std::os::unix::fs::symlink(jars, plugins.join("debezium")).unwrap();
        // The converters are those of a stock worker, which a connector has to override.
        let settings = format!(
            "bootstrap.servers={}
             listeners=http://127.0.0.1:{port}
             plugin.path={}
             plugin.discovery=service_load
             key.converter=org.apache.kafka.connect.json.JsonConverter
             value.converter=org.apache.kafka.connect.json.JsonConverter
             config.providers=env
             config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
             offset.storage.file.filename=offsets
             offset.flush.interval.ms=1000",
            kafka.bootstrap(),
            plugins.display(),
        );
        fs::write(folder.join("worker.properties"), settings).unwrap();
        fs::write(folder.join("connector.json"), connector.to_string()).unwrap();
        let name = connector["name"].as_str().unwrap();
        let connector_url = format!("http://127.0.0.1:{port}/connectors/{name}");
        let mut worker = Self { process: launch(&folder), folder, connector_url };
        worker.wait_until_running().await;
        worker
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the worker if it is running, and starts it again.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = launch(&self.folder);
        self.wait_until_running().await;
    }

    /// The worker's process, to pause, terminate or read the log of.
    pub fn process(&mut self) -> &mut Process {
        &mut self.process
    }

    /// The connector's address in the REST API.
    pub fn connector_url(&self) -> &str {
        &self.connector_url
    }

    /// The task's `state` and, if it has failed, its `trace`. Null until there is a task.
    pub async fn task(&self) -> Value {
        let request = http_client().get(format!("{}/status", self.connector_url));
        let Ok(response) = request.send().await else { return Value::Null };
        response.json::<Value>().await.unwrap_or_default()["tasks"][0].clone()
    }

    async fn wait_until_running(&mut self) {
        eventually("the connector's task runs", async || {
            assert!(self.process.is_running(), "the Connect worker ended");
            let task = self.task().await;
            assert_ne!(task["state"], "FAILED", "{}", task["trace"].as_str().unwrap_or_default());
            task["state"] == "RUNNING"
        })
        .await;
    }
}

fn launch(folder: &std::path::Path) -> Process {
    let mut worker = java("org.apache.kafka.connect.cli.ConnectStandalone");
    worker.args(["worker.properties", "connector.json"]).current_dir(folder);
    Process::spawn(worker.env("OUTBOX_DB_PASSWORD", Connect::PASSWORD))
}

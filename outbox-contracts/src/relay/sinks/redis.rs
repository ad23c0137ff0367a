//! Redis Streams. An event's topic is the stream's key, and Redis makes a stream that is missing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, FromRedisValue, InfoDict};
use redis::{RedisError, RedisResult, TlsCertificates, Value};

use super::broker::endpoint::Endpoint;
use super::broker::{Broker, BrokerSink, Connection, Limits, Published, failure};
use super::tls::install_tls_provider;
use crate::broker_fields::{self, PAYLOAD};
use crate::relay::{BrokerSettings, Hazard, Message, RelayError, Risk, SinkError, SinkName, lock};

/// A run is one transaction on one stream, so it is stored whole or not at all.
const LIMITS: Limits =
    Limits { is_by_topic: false, batches_in_flight: 8, events: 2000, bytes: 2 << 20, run: 500 };
const SYNC_TIMEOUT_MILLIS: u32 = 10_000;
const DEFAULT_LARGEST_VALUE: usize = 512 << 20;
/// Redis remembers ids for each producer, so all relays must be the same one.
const PRODUCER: &str = "outbox-contracts";

impl BrokerSink {
    /// A sink for `redis://` or `rediss://`, with the login and the database's number in the URL.
    ///
    /// # Errors
    ///
    /// Fails if a setting is not valid. Nothing connects yet.
    pub fn redis(settings: &BrokerSettings) -> Result<Self, RelayError> {
        let endpoint = Endpoint::new(SinkName::Redis, settings, ["redis", "rediss"])?;
        let url = endpoint.url();
        let client = if url.scheme() == "rediss" {
            install_tls_provider();
            let identity = endpoint.identity.clone();
            let client_tls = identity
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
            let root_cert = endpoint.authority.clone();
            Client::build_with_tls(url.as_str(), TlsCertificates { client_tls, root_cert })
        } else {
            Client::open(url.as_str())
        };
        let client = client.map_err(|it| RelayError::settings(format!("[relay.redis] {it}")))?;
        Ok(Self::new(Redis { client, accepts_loss: endpoint.accepts_loss }, &endpoint, LIMITS))
    }
}

struct Redis {
    client: Client,
    accepts_loss: bool,
}

struct Connected {
    client: Client,
    /// `WAITAOF` blocks a connection, so each batch has one to itself.
    idle: Mutex<Vec<MultiplexedConnection>>,
    server: Server,
    waits_for_disk: bool,
}

/// What the server shows of itself. A hosted one, or a user with few rights, may show little.
struct Server {
    settings: HashMap<String, String>,
    info: Option<InfoDict>,
    /// The answer to `WAITAOF`, which came with Redis 7.2.
    sync: RedisResult<Value>,
    allows_transactions: bool,
    /// `XADD … IDMP` came with Redis 8.6, and Valkey has none.
    deduplicates: bool,
}

impl Broker for Redis {
    fn connect(&self) -> BoxFuture<'_, Result<Arc<dyn Connection>, SinkError>> {
        Box::pin(async {
            let mut connection = connect(&self.client).await?;
            let server = Server::read(&mut connection).await?;
            let syncs = server.sync.is_ok() && server.setting("appendfsync") != Some("no");
            let (client, idle) = (self.client.clone(), Mutex::new(vec![connection]));
            let waits_for_disk = syncs && !self.accepts_loss;
            Ok(Arc::new(Connected { client, idle, server, waits_for_disk }) as _)
        })
    }
}

impl Connection for Connected {
    fn publish<'a>(&'a self, runs: &'a [&'a [Message]]) -> BoxFuture<'a, Published> {
        Box::pin(async move {
            // The server hangs up on a larger value.
            let stated = self.server.setting("proto-max-bulk-len").and_then(|it| it.parse().ok());
            let largest = stated.unwrap_or(DEFAULT_LARGEST_VALUE);
            let (mut pipeline, mut replies_of_runs) = (redis::pipe(), Vec::new());
            for run in runs {
                let before = pipeline.len();
                match run {
                    [message] if message.size() > largest => {}
                    [message] => _ = pipeline.add_command(self.add(message)),
                    _ if run.iter().any(|message| message.size() > largest) => {}
                    _ => {
                        pipeline.cmd("MULTI");
                        run.iter().for_each(|message| _ = pipeline.add_command(self.add(message)));
                        pipeline.cmd("EXEC");
                    }
                }
                replies_of_runs.push(before..pipeline.len());
            }
            if self.waits_for_disk {
                pipeline.cmd("WAITAOF").arg(1).arg(0).arg(SYNC_TIMEOUT_MILLIS);
            } else {
                pipeline.cmd("PING");
            }

            let mut connection = self.connection().await?;
            let replies = pipeline.ignore_errors().query_async(&mut connection).await;
            let Value::Array(replies) = replies.map_err(|it| failure::down(&it))? else {
                return Err(SinkError::unavailable("Redis gave no list of answers"));
            };
            lock(&self.idle).push(connection);
            if self.waits_for_disk {
                require_synced(replies.last())?;
            }
            let judge = |(run, range): (&&[Message], std::ops::Range<usize>)| {
                let topic = run.first().map_or("", Message::topic);
                match replies.get(range) {
                    Some([]) => Err(failure::invalid(topic, "it is over `proto-max-bulk-len`")),
                    Some(replies) => {
                        first_error(replies).map_or(Ok(()), |it| Err(blame(topic, &it)))
                    }
                    None => Err(SinkError::unavailable("Redis gave too few answers")),
                }
            };
            let outcomes: Vec<_> = runs.iter().zip(replies_of_runs).map(judge).collect();
            // A primary that has become a replica is left only by connecting again.
            match outcomes.first() {
                Some(Err(outage)) if outage.is_of_whole_sink() => Err(outage.clone()),
                _ => Ok(outcomes),
            }
        })
    }

    fn hazards<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Vec<Hazard>, SinkError>> {
        Box::pin(async {
            let mut connection = self.connection().await?;
            let server = Server::read(&mut connection).await?;
            lock(&self.idle).push(connection);
            Ok(server.hazards())
        })
    }
}

impl Connected {
    async fn connection(&self) -> Result<MultiplexedConnection, SinkError> {
        let idle = lock(&self.idle).pop();
        match idle {
            Some(connection) => Ok(connection),
            None => connect(&self.client).await,
        }
    }

    fn add(&self, message: &Message) -> Cmd {
        let mut add = redis::cmd("XADD");
        add.arg(message.topic());
        if self.server.deduplicates {
            add.arg("IDMP").arg(PRODUCER).arg(message.delivery_id());
        }
        add.arg("*");
        let fits = |name: &str, _: &str| name != PAYLOAD;
        for (name, value) in broker_fields::pack(broker_fields::of(message), usize::MAX, fits) {
            add.arg(&*name).arg(&*value);
        }
        add.arg(PAYLOAD).arg(message.payload());
        add
    }
}

impl Server {
    async fn read(connection: &mut MultiplexedConnection) -> Result<Self, SinkError> {
        let mut questions = redis::pipe();
        questions.cmd("HELLO").cmd("INFO").cmd("WAITAOF").arg(1).arg(0).arg(1);
        // Before Redis 7, `CONFIG GET` takes one pattern.
        questions.cmd("CONFIG").arg("GET").arg("appendfsync");
        questions.cmd("CONFIG").arg("GET").arg("proto-max-bulk-len");
        questions.cmd("MULTI").cmd("EXEC");
        type Settings = RedisResult<HashMap<String, String>>;
        type Answers = (
            RedisResult<HashMap<String, Value>>,
            RedisResult<InfoDict>,
            RedisResult<Value>,
            Settings,
            Settings,
            Value,
            RedisResult<Value>,
        );
        let answers = questions.ignore_errors().query_async::<Answers>(connection).await;
        let (hello, info, sync, fsync, largest, _, exec) =
            answers.map_err(|it| failure::down(&it))?;
        if let Some(error) = sync.as_ref().err().filter(|error| is_outage(error)) {
            return Err(failure::down(error));
        }
        let hello = hello.unwrap_or_default();
        let said = |name| String::from_redis_value_ref(hello.get(name)?).ok();
        let version = said("version").unwrap_or_default();
        let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        Ok(Self {
            settings: [fsync, largest].into_iter().flatten().flatten().collect(),
            info: info.ok(),
            sync,
            allows_transactions: exec.is_ok(),
            deduplicates: said("server").as_deref() == Some("redis") && version >= vec![8, 6],
        })
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    fn hazards(&self) -> Vec<Hazard> {
        let info = |name| self.info.as_ref().and_then(|info| info.get::<String>(name));
        let is_on = |name| info(name).is_some_and(|value| value != "0");
        let says_so = |error: &RedisError| error.to_string().contains("appendonly is disabled");
        let has_no_file =
            info("aof_enabled").as_deref() == Some("0") || self.sync.as_ref().is_err_and(says_so);
        let evicts = is_on("maxmemory")
            && info("maxmemory_policy").is_some_and(|policy| policy.starts_with("allkeys"));
        let syncs_first = match self.setting("appendfsync") {
            Some("always") => true,
            Some("no") => false,
            _ => self.sync.is_ok(),
        };
        let known = [
            (has_no_file, Risk::Refused, "has no append-only file", "set `appendonly yes`"),
            (
                evicts,
                Risk::Refused,
                "evicts whole streams when full",
                "set `maxmemory-policy noeviction`",
            ),
            (
                !has_no_file && !syncs_first,
                Risk::Warning,
                "may acknowledge an entry before it is on disk",
                "set `appendfsync always`, or use Redis 7.2 or later and allow `WAITAOF`",
            ),
            (
                is_on("connected_slaves"),
                Risk::Warning,
                "has a replica, which may lack the last entries when it takes over",
                "keep the relay's archive, and resend after a failover",
            ),
            (
                is_on("cluster_enabled"),
                Risk::Warning,
                "is in a cluster, whose other nodes the relay does not use",
                "use a server of its own",
            ),
            (
                !self.allows_transactions,
                Risk::Refused,
                "allows this user no transaction, so a key's events could be stored out of order",
                "allow `MULTI` and `EXEC`",
            ),
            (
                self.info.is_none() || self.settings.is_empty(),
                Risk::Note,
                "does not show all its settings",
                "allow `INFO` and `CONFIG GET`",
            ),
        ];
        Hazard::among("Redis", known)
    }
}

async fn connect(client: &Client) -> Result<MultiplexedConnection, SinkError> {
    // The client's own timeouts are a second or less. The sink has one for every broker.
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    let connection = client.get_multiplexed_async_connection_with_config(&config).await;
    connection.map_err(|error| failure::down(&error))
}

fn require_synced(reply: Option<&Value>) -> Result<(), SinkError> {
    match reply {
        Some(Value::Array(counts)) if counts.first() == Some(&Value::Int(1)) => Ok(()),
        Some(Value::ServerError(error)) => Err(failure::down(error)),
        _ => Err(SinkError::timed_out(
            "Redis has not synced its append-only file; set `appendfsync` to `always` or `everysec`",
        )),
    }
}

/// `EXEC` answers with a list, in which each command can have failed.
fn first_error(replies: &[Value]) -> Option<RedisError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error.clone().into()),
        Value::Array(replies) => first_error(replies),
        _ => None,
    })
}

fn is_outage(error: &RedisError) -> bool {
    const CODES: [&str; 7] =
        ["BUSY", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "MISCONF", "NOAUTH", "READONLY"];
    error.code().is_some_and(|code| CODES.contains(&code))
}

fn blame(topic: &str, error: &RedisError) -> SinkError {
    match error.code() {
        _ if is_outage(error) => failure::down(error),
        Some("OOM" | "NOREPLICAS") => failure::full(topic, error),
        _ => failure::unroutable(topic, error),
    }
}

//! The settings of the relay's broker that lose acknowledged events.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use outbox_contracts::Topics;
use outbox_contracts::relay::{BrokerSettings, Hazard, Risk, Settings, Sink, SinkName, expand};
use outbox_diagnostics::{Diagnostic, Rule, Severity};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;

pub async fn check(settings: &Settings, topics: &Topics) -> Vec<Diagnostic> {
    use SinkName::{Nats, Rabbitmq, Redis, Sqs};
    let Some(name @ (Nats | Rabbitmq | Redis | Sqs)) = settings.sink else { return Vec::new() };
    let read = async {
        let mut hazards = settings.sink(topics)?.hazards(topics).await?;
        if name == Rabbitmq {
            hazards.extend(rabbitmq_queues(&settings.rabbitmq).await?);
        }
        anyhow::Ok(hazards)
    };
    match read.await {
        Ok(hazards) => hazards.into_iter().map(finding).collect(),
        Err(error) => vec![Diagnostic::warning(
            Rule::BrokerUnread,
            format!("cannot read the settings of the {name} sink's broker: {error:#}"),
            format!("check [relay.{name}], and that the broker can be reached from here"),
        )],
    }
}

fn finding(Hazard { risk, cause, help, .. }: Hazard) -> Diagnostic {
    let finding = Diagnostic::warning(Rule::BrokerLosesEvents, cause, help);
    match risk {
        Risk::Refused => (finding.with_severity(Severity::Error))
            .help("until then a relay does not start, unless its sink has `accept-loss = true`"),
        Risk::Note => finding.with_severity(Severity::Note),
        _ => finding,
    }
}

#[derive(Deserialize)]
struct Binding {
    source: String,
    destination: String,
    destination_type: String,
}

#[derive(Deserialize)]
struct Exchange {
    name: String,
    arguments: Map<String, Value>,
}

#[derive(Deserialize)]
struct Queue {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    durable: bool,
    auto_delete: bool,
    exclusive: bool,
    arguments: Map<String, Value>,
    /// RabbitMQ gives an empty one as a list, or not at all.
    #[serde(default)]
    effective_policy_definition: Value,
}

/// The queues that the exchange leads to, which only the management API shows.
async fn rabbitmq_queues(settings: &BrokerSettings) -> Result<Vec<Hazard>> {
    let Some(management) = Management::new(settings)? else {
        let cause = "AMQP does not show whether RabbitMQ's queues keep their messages";
        return Ok(vec![Hazard::new(
            Risk::Note,
            cause,
            "set `management-url` in [relay.rabbitmq]",
        )]);
    };
    let bindings: Vec<Binding> = management.get("bindings").await?;
    let (mut exchanges, mut reached, mut next) = (vec![settings.exchange()], Vec::new(), 0);
    while let Some(&exchange) = exchanges.get(next) {
        for binding in bindings.iter().filter(|binding| binding.source == exchange) {
            let list =
                if binding.destination_type == "queue" { &mut reached } else { &mut exchanges };
            if !list.contains(&binding.destination.as_str()) {
                list.push(&binding.destination);
            }
        }
        next += 1;
    }
    let all: Vec<Exchange> = management.get("exchanges").await?;
    let has_alternate = (all.iter()).any(|it| {
        it.name == settings.exchange() && it.arguments.contains_key("alternate-exchange")
    });
    let known = [
        (reached.is_empty(), Risk::Warning, "leads to no queue", "bind one"),
        (
            has_alternate,
            Risk::Warning,
            "has an alternate exchange, so an event that no consumer's queue takes counts as delivered",
            "use an exchange without one",
        ),
    ];
    let mut hazards = Hazard::among(&format!("the exchange {}", settings.exchange()), known);
    let queues: Vec<Queue> = management.get("queues").await?;
    hazards
        .extend(queues.iter().filter(|it| reached.contains(&&*it.name)).flat_map(Queue::hazards));
    Ok(Hazard::accepted_if(settings.accept_loss, hazards))
}

impl Queue {
    /// Its own argument, and then its policies' value.
    fn values(&self, name: &str) -> impl Iterator<Item = &Value> {
        let argument = self.arguments.get(&format!("x-{name}"));
        argument.into_iter().chain(self.effective_policy_definition.get(name))
    }

    /// Dead-lettering mends none of these: the consumer still misses the event, and goes on.
    fn hazards(&self) -> Vec<Hazard> {
        let has = |name| self.values(name).next().is_some();
        let text = |name| self.values(name).next().and_then(Value::as_str);
        let least = |name| self.values(name).filter_map(Value::as_u64).min();
        let is_temporary = !self.durable || self.auto_delete || self.exclusive || has("expires");
        let rejects = text("overflow") == Some("reject-publish")
            || text("overflow") == Some("reject-publish-dlx") && self.kind == "classic";
        let discards =
            (has("max-length") || has("max-length-bytes")) && !rejects && self.kind != "stream";
        // A stream's age is a number and a unit, of which `s`, `m` and `h` are below a day.
        let age = text("max-age").filter(|age| age.ends_with(['s', 'm', 'h']));
        let is_brief = (least("message-ttl").map(Duration::from_millis).into_iter())
            .chain(age.and_then(|age| humantime::parse_duration(age).ok()))
            .any(|lifetime| lifetime < Hazard::SHORTEST_RETENTION);
        // The default is 20. With no limit, what a consumer leaves goes to the back.
        let gives_up = self.kind == "quorum" && least("delivery-limit").is_none_or(|it| it < 1000);
        let known = [
            (
                is_temporary,
                Risk::Warning,
                "can be deleted with its messages",
                "make it durable, with no auto-delete or expiry",
            ),
            (
                discards,
                Risk::Warning,
                "discards its oldest messages when full",
                "set `overflow` to `reject-publish`",
            ),
            (
                is_brief,
                Risk::Warning,
                "keeps a message for less than a day",
                "raise `message-ttl` or `max-age`",
            ),
            (
                gives_up,
                Risk::Warning,
                "drops or reorders a message that consumers fail to acknowledge",
                "set `delivery-limit` to a large number, such as 1000000",
            ),
        ];
        Hazard::among(&format!("the queue {}", self.name), known)
    }
}

struct Management {
    /// Its login, or else that of the sink, is sent as HTTP's.
    base: Url,
    virtual_host: String,
}

impl Management {
    fn new(settings: &BrokerSettings) -> Result<Option<Self>> {
        let (Some(base), Some(amqp)) = (&settings.management_url, &settings.url) else {
            return Ok(None);
        };
        let amqp = Url::parse(&expand(amqp)?)?;
        let mut base = Url::parse(&expand(base)?).context("management-url is not valid")?;
        if base.username().is_empty() {
            // The default login of every client.
            let user = Some(amqp.username()).filter(|user| !user.is_empty()).unwrap_or("guest");
            (base.set_username(user).and(base.set_password(amqp.password().or(Some("guest")))))
                .map_err(|()| anyhow!("management-url has no host"))?;
        }
        let name = Some(amqp.path().trim_start_matches('/')).filter(|name| !name.is_empty());
        Ok(Some(Self { base, virtual_host: name.unwrap_or("%2F").to_owned() }))
    }

    async fn get<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        outbox_contracts::relay::install_tls_provider();
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/api/{what}/{}",
            url.path().trim_end_matches('/'),
            self.virtual_host
        ));
        let fetch = async {
            let client = reqwest::Client::builder().timeout(Duration::from_secs(30)).build()?;
            client.get(url).send().await?.error_for_status()?.bytes().await
        };
        let body = fetch.await.map_err(reqwest::Error::without_url).context("management-url")?;
        serde_json::from_slice(&body).context("management-url is not RabbitMQ's management API")
    }
}

//! The names of topics.

use std::collections::BTreeMap;

use serde::Deserialize;

/// What Debezium's router puts before the aggregate.
const TOPIC_PREFIX: &str = "outbox.event.";
const AGGREGATE: &str = "{aggregate}";
const TYPE: &str = "{type}";
const MAX_KAFKA_LENGTH: usize = 249;

/// Which topic each event goes to. The default is `outbox.event.{aggregate}`.
///
/// ```
/// use outbox_contracts::Topics;
///
/// let topics = Topics::new("shop.{aggregate}.events")?
///     .with_override("payment", "billing.payments")?
///     .with_prefix("staging.")?;
/// assert_eq!(topics.name("order"), "staging.shop.order.events");
/// assert_eq!(topics.name("payment"), "staging.billing.payments");
/// assert_eq!(Topics::new("shop:{type}")?.of("order", "Paid"), "shop:Paid");
/// # Ok::<(), outbox_contracts::InvalidTopic>(())
/// ```
///
/// It deserializes from the `[topics]` section of `outbox.toml`, whose keys are `template`,
/// `overrides` and `prefix`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Section")]
pub struct Topics {
    template: String,
    /// By aggregate.
    overrides: BTreeMap<String, String>,
    prefix: String,
}

/// A template, override or prefix that cannot give a name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {role} {text:?} {fault}")]
pub struct InvalidTopic {
    role: &'static str,
    text: String,
    fault: String,
}

impl Default for Topics {
    fn default() -> Self {
        let template = format!("{TOPIC_PREFIX}{AGGREGATE}");
        Self { template, overrides: BTreeMap::new(), prefix: String::new() }
    }
}

impl Topics {
    /// Topics named by `template`, in which `{aggregate}` stands for the aggregate and `{type}` for
    /// the event's type. A template with neither sends every event to one topic. Which names are
    /// legal is for the sink to say.
    ///
    /// # Errors
    ///
    /// Fails if the template is empty, or holds a placeholder twice or an unknown one.
    pub fn new(template: &str) -> Result<Self, InvalidTopic> {
        refuse("topic template", template, name_fault(template, &[AGGREGATE, TYPE]))?;
        Ok(Self { template: template.to_owned(), ..Self::default() })
    }

    /// Sends the events of `aggregate` to `topic`, whatever the template says. It may hold `{type}`.
    ///
    /// # Errors
    ///
    /// Fails if `aggregate` or `topic` is no name.
    pub fn with_override(mut self, aggregate: &str, topic: &str) -> Result<Self, InvalidTopic> {
        refuse("aggregate", aggregate, name_fault(aggregate, &[]))?;
        refuse("topic", topic, name_fault(topic, &[TYPE]))?;
        self.overrides.insert(aggregate.to_owned(), topic.to_owned());
        Ok(self)
    }

    /// Puts `prefix` before every name, as one deployment may need. It replaces an earlier
    /// prefix, and is no part of any contract.
    ///
    /// # Errors
    ///
    /// Fails if no name can start with it.
    pub fn with_prefix(mut self, prefix: &str) -> Result<Self, InvalidTopic> {
        refuse("topic prefix", prefix, name_fault(&format!("{prefix}a"), &[]))?;
        prefix.clone_into(&mut self.prefix);
        Ok(self)
    }

    /// The topic of an event in this deployment. `event_type` is what its `type` column holds.
    #[must_use]
    pub fn of(&self, aggregate: &str, event_type: &str) -> String {
        self.fill(self.overrides.get(aggregate).unwrap_or(&self.template), aggregate, event_type)
    }

    /// The topic of `aggregate` in this deployment, with any `{type}` left as it is.
    #[must_use]
    pub fn name(&self, aggregate: &str) -> String {
        self.of(aggregate, TYPE)
    }

    /// The prefix and the template, with `placeholder` where the aggregate goes.
    #[must_use]
    pub fn pattern(&self, placeholder: &str) -> String {
        self.fill(&self.template, placeholder, TYPE)
    }

    /// Each aggregate that does not follow the template, with its topic in this deployment.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, String)> {
        self.overrides.iter().map(|(aggregate, topic)| (aggregate.as_str(), self.prefixed(topic)))
    }

    /// The one of the `known` aggregates that every event on `topic` belongs to.
    ///
    /// It is `None` if the topic is another aggregate's, or is shared by several.
    pub fn aggregate_of<'a>(
        &self,
        topic: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        if !self.template.contains(AGGREGATE) && self.pattern("") == topic {
            return None;
        }
        let mut on_topic = known.into_iter().filter(|aggregate| self.name(aggregate) == topic);
        let first = on_topic.next()?;
        let is_shared = on_topic.any(|other| other != first)
            || self.overrides().any(|(other, name)| other != first && name == topic);
        (!is_shared).then_some(first)
    }

    fn prefixed(&self, topic: &str) -> String {
        [&self.prefix, topic].concat()
    }

    /// In one pass, so that a placeholder in a row's own text stays text.
    fn fill(&self, template: &str, aggregate: &str, event_type: &str) -> String {
        let mut name = String::with_capacity(self.prefix.len() + template.len() + aggregate.len());
        name.push_str(&self.prefix);
        for piece in template.split_inclusive('}') {
            match (piece.strip_suffix(AGGREGATE), piece.strip_suffix(TYPE)) {
                (Some(before), _) => name.extend([before, aggregate]),
                (_, Some(before)) => name.extend([before, event_type]),
                _ => name.push_str(piece),
            }
        }
        name
    }
}

/// The topic of an event as its contract states it, without the deployment's prefix.
pub fn contract_name(topics: &Topics, aggregate: &str, event_type: &str) -> String {
    topics.of(aggregate, event_type).split_off(topics.prefix.len())
}

/// The topic that a contract names, with the deployment's prefix.
pub fn deployed_name(topics: &Topics, contract_name: &str) -> String {
    topics.prefixed(contract_name)
}

/// Whether an event's aggregate can change its topic.
pub fn depends_on_aggregate(topics: &Topics) -> bool {
    topics.template.contains(AGGREGATE) || !topics.overrides.is_empty()
}

/// Whether an event's type can change its topic.
pub fn depends_on_type(topics: &Topics) -> bool {
    topics.overrides.values().chain([&topics.template]).any(|name| name.contains(TYPE))
}

/// The prefix and the template, with `placeholder` for both the aggregate and the type.
pub fn template_with(topics: &Topics, placeholder: &str) -> String {
    topics.fill(&topics.template, placeholder, placeholder)
}

/// How many characters Kafka leaves for the template's placeholders.
pub fn room_in_kafka(topics: &Topics) -> usize {
    let fixed = template_with(topics, "");
    let has_placeholder = fixed != template_with(topics, "a");
    MAX_KAFKA_LENGTH.saturating_sub(if has_placeholder { fixed.len() } else { 0 })
}

/// Whether Kafka takes `name` for a topic.
pub fn is_kafka_name(name: &str) -> bool {
    kafka_fault(name).is_none()
}

/// Refuses settings that give names which Kafka does not take.
pub fn check_for_kafka(topics: &Topics) -> Result<(), InvalidTopic> {
    topics.overrides.values().chain([&topics.template]).try_for_each(|template| {
        refuse("topic", &topics.prefixed(template), kafka_fault(&topics.fill(template, "a", "a")))
    })
}

fn kafka_fault(name: &str) -> Option<String> {
    let is_allowed =
        |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '_' | '-');
    Some(match name.chars().find(|letter| !is_allowed(*letter)) {
        Some(letter) => format!(
            "holds {letter:?}, which Kafka refuses; under [topics], use ASCII letters, digits, \
             `.`, `_` and `-`"
        ),
        None if name.len() > MAX_KAFKA_LENGTH => {
            format!("has more than Kafka's {MAX_KAFKA_LENGTH} characters; shorten it")
        }
        None if matches!(name, "" | "." | "..") => "is no name in Kafka; write a word".to_owned(),
        None => return None,
    })
}

fn refuse(role: &'static str, text: &str, fault: Option<String>) -> Result<(), InvalidTopic> {
    match fault {
        Some(fault) => Err(InvalidTopic { role, text: text.to_owned(), fault }),
        None => Ok(()),
    }
}

/// What no sink would take, or nobody would mean.
fn name_fault(name: &str, placeholders: &[&str]) -> Option<String> {
    if let Some(repeated) = placeholders.iter().find(|it| name.matches(*it).count() > 1) {
        return Some(format!("holds {repeated} more than once; keep one"));
    }
    let filled = placeholders.iter().fold(name.to_owned(), |name, it| name.replace(it, "a"));
    if filled.contains(['{', '}']) {
        Some(match placeholders {
            [] => "cannot hold braces; only a template has placeholders".to_owned(),
            _ => format!("can hold braces only as {}", placeholders.join(" or ")),
        })
    } else if filled.contains(char::is_control) || filled.trim() != filled {
        Some("cannot hold a control character, or start or end with a space".to_owned())
    } else if filled.is_empty() {
        Some("is not a name; write a word".to_owned())
    } else {
        None
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    template: Option<String>,
    overrides: BTreeMap<String, String>,
    prefix: String,
}

impl TryFrom<Section> for Topics {
    type Error = InvalidTopic;

    fn try_from(section: Section) -> Result<Self, InvalidTopic> {
        let mut topics = match &section.template {
            Some(template) => Self::new(template)?,
            None => Self::default(),
        };
        for (aggregate, topic) in &section.overrides {
            topics = topics.with_override(aggregate, topic)?;
        }
        topics.with_prefix(&section.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_names_its_aggregate_only_if_no_other_shares_it() -> Result<(), InvalidTopic> {
        let known = ["order", "order", "payment", "stock"];
        let topics = Topics::new("shop.{aggregate}.events")?
            .with_override("payment", "money")?
            .with_override("return", "shop.stock.events")?
            .with_prefix("eu.")?;
        assert_eq!(topics.aggregate_of("eu.shop.order.events", known), Some("order"));
        assert_eq!(topics.aggregate_of("eu.money", known), Some("payment"));
        for topic in ["shop.order.events", "eu.shop.payment.events", "eu.shop.stock.events"] {
            assert_eq!(topics.aggregate_of(topic, known), None, "{topic}");
        }
        assert_eq!(Topics::new("everything")?.aggregate_of("everything", ["order"]), None);
        Ok(())
    }

    #[test]
    fn each_placeholder_is_filled_once() -> Result<(), InvalidTopic> {
        let topics = Topics::new("{type}/{aggregate}")?.with_override("user", "users:{type}")?;
        assert_eq!(topics.of("order", "Paid.v2"), "Paid.v2/order");
        assert_eq!(topics.of("{type}", "{aggregate}"), "{aggregate}/{type}");
        assert_eq!(contract_name(&topics.with_prefix("eu:")?, "user", "Left"), "users:Left");
        Ok(())
    }

    #[test]
    fn what_is_no_name_anywhere_is_refused() {
        for template in ["", "shop.{name}", " a", "a\n", "{aggregate}.{aggregate}", "{type}{type}"]
        {
            assert!(Topics::new(template).is_err(), "{template}");
        }
        assert!(Topics::default().with_override("order", "{aggregate}").is_err());
        assert!(Topics::default().with_override("order", "").is_err());
        assert!(Topics::default().with_prefix("{type}").is_err());
    }

    #[test]
    fn kafkas_rules_hold_for_kafka_alone() -> Result<(), InvalidTopic> {
        let long = "a".repeat(250);
        for template in ["..", "shop:events", "a b", &long] {
            assert!(check_for_kafka(&Topics::new(template)?).is_err(), "{template}");
        }
        assert!(check_for_kafka(&Topics::default().with_prefix("eu/")?).is_err());
        let longest = Topics::new("{type}")?.with_override("order", &long[1..])?;
        check_for_kafka(&longest)?;
        assert!(check_for_kafka(&longest.with_prefix("x")?).is_err());
        assert!(is_kafka_name("a.b-c_") && !is_kafka_name("") && !is_kafka_name("."));
        assert_eq!(room_in_kafka(&Topics::default()), 236);
        Ok(())
    }
}

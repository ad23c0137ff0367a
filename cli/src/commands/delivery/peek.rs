//! `outbox-contracts peek`

use anyhow::Result;
use outbox_ops::database;
use outbox_ops::repair::Selection;
use outbox_ops::repair::peek::Peek;

use super::{DatabaseArgs, Outcome, block_on};
use crate::context::{Context, Format};

#[derive(clap::Args)]
pub struct Args {
    /// Only this kind of aggregate, such as `order`
    #[arg(long, value_name = "NAME")]
    aggregate: Option<String>,
    /// Only the events of this key
    #[arg(long)]
    key: Option<String>,
    /// Only this event, such as `OrderPlaced`
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// How many of the oldest to print
    #[arg(long, default_value_t = 20, value_name = "EVENTS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Go on to print each new event that waits long enough to be seen
    #[arg(long, short, conflicts_with = "format")]
    follow: bool,
    /// `human` is a line of JSON for each event, and `json` one document with their total
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    database: DatabaseArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let Args { aggregate, key, event_type, limit, follow, format, database } = args;
    let config = context.project()?.config;
    let selection =
        Selection { aggregate, key, event_type, limit: Some(limit), ..Selection::default() };
    block_on(async {
        let db = &mut database::connect(&database.options()?).await?;
        let peek = Peek::open(db, &config.declaration, &config.debezium, &selection).await?;
        if follow {
            return peek.follow(db, |lines| context.print_if_read(lines)).await;
        }
        let events = peek.oldest(db).await?;
        format.print(context, &events)?;
        if let (Format::Human, Some(remark)) = (format, events.remark()) {
            context.note(remark);
        }
        Ok(())
    })?;
    Ok(Outcome::Fine)
}

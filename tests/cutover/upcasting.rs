//! Reading old versions as the newest, inside the inbox and outside it.

use outbox_contracts::inbox::{Outcome, Reason};
use outbox_contracts::{Batch, DecodeError, OutboxEvent, Upcaster};

use crate::events::plain::{V1, V2, V3, charge};
use crate::events::{charged, consumer, database, record, send};

fn payload(event: &impl OutboxEvent) -> String {
    event.encode().unwrap().payload().to_owned()
}

#[test]
fn each_version_decodes_as_any_later_one() {
    let upcaster = Upcaster::new().upcast::<V2, V3>().upcast::<V1, V2>();
    let (v1, v2, v3) = charge("a", 7);
    for payload in [payload(&v1), payload(&v2), payload(&v3)] {
        assert_eq!(upcaster.decode::<V3>(payload).unwrap().cents, 700);
    }
    assert_eq!(upcaster.decode::<V2>(payload(&v1)).unwrap().cents, 700);
    let error = upcaster.decode::<V1>(payload(&v2)).unwrap_err();
    assert!(matches!(error, DecodeError::WrongVersion { .. }), "{error}");
}

#[tokio::test]
async fn a_conversion_that_fails_parks_the_message_with_its_reason() {
    let db = database().await;
    let dispatcher = consumer(&db).on(record::<V3>).upcast::<V1, V2>().upcast::<V2, V3>();
    let (good, bad) = (charge("a", 1).0, V1 { euros: -1, ..charge("a", 2).0 });
    let messages = send(&db, Batch::new().push(&good).unwrap().push(&bad).unwrap()).await;

    assert_eq!(dispatcher.dispatch(&messages[0]).await.unwrap(), Outcome::Applied);
    let outcome = dispatcher.dispatch(&messages[1]).await.unwrap();
    assert_eq!(outcome, Outcome::Parked(Reason::Undecodable));
    let parked = dispatcher.parked(0, 1).await.unwrap().remove(0);
    assert!(parked.detail.ends_with("a charge cannot be negative"), "{}", parked.detail);
    assert_eq!(parked.message.payload(), messages[1].payload());
    assert_eq!(charged(&db, "a").await, [100]);
}

#[tokio::test]
async fn a_conversion_that_leads_to_no_handler_reads_nothing() {
    let db = database().await;
    let dispatcher = consumer(&db).on(record::<V3>).upcast::<V1, V2>();
    let messages = send(&db, Batch::new().push(&charge("a", 1).0).unwrap()).await;
    let outcome = dispatcher.dispatch(&messages[0]).await.unwrap();
    assert_eq!(outcome, Outcome::Parked(Reason::OlderVersion));
}

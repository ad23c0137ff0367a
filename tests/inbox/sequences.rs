//! Deltas are applied in order, and stale snapshots are not applied.

use futures_util::future::join_all;
use outbox_contracts::OutboxEvent;
use outbox_contracts::inbox::Outcome::{Applied, Duplicate, Ignored, Parked, Stale};
use outbox_contracts::inbox::{InboxError, Message, Reason, Received};
use uuid::Uuid;

use crate::fixture::*;

#[tokio::test]
async fn early_deltas_of_any_type_follow_their_predecessor() {
    let db = database().await;
    let bank = bank(&db);
    let early = [numbered::<Deposited>(3), numbered::<Withdrawn>(2), numbered::<Deposited>(5)];
    assert_eq!(dispatch_all(&bank, &early).await, [WAITING; 3]);
    assert_eq!(
        bank.parked(0, 1).await.unwrap()[0].detail,
        r#"number 3 of account "a" waits for number 1"#
    );

    assert_eq!(bank.dispatch(&numbered::<Deposited>(1)).await.unwrap(), Applied);
    assert_eq!(effects(&db).await, ["Deposited 1", "Withdrawn 2", "Deposited 3"]);
    assert_eq!(dispatch_all(&bank, &early).await, [Duplicate, Duplicate, WAITING]);
    assert_eq!(bank.dispatch(&numbered_in::<Deposited>("b", 1)).await.unwrap(), Applied);
}

#[tokio::test]
async fn a_snapshot_is_stale_only_beside_its_own_type() {
    let db = database().await;
    let bank = bank(&db).on(record::<Renamed>).on(record::<Moved>);
    let mut messages = [5, 3, 5, 9].map(numbered::<Renamed>).to_vec();
    messages.extend([numbered::<Moved>(4), numbered::<Deposited>(2), numbered::<Deposited>(1)]);
    assert_eq!(
        dispatch_all(&bank, &messages).await,
        [Applied, Stale, Stale, Applied, Applied, WAITING, Applied],
    );
    assert_eq!(
        effects(&db).await,
        ["Renamed 5", "Renamed 9", "Moved 4", "Deposited 1", "Deposited 2"]
    );
    assert_eq!(db.value::<i64>("SELECT count(*) FROM inbox WHERE outcome = 'stale'").await, 2);
}

#[tokio::test]
async fn a_snapshot_on_the_deltas_counter_takes_its_turn() {
    let db = database().await;
    let bank = bank(&db).on(record::<Balanced>);
    let (delta, snapshot) = (numbered::<Deposited>, numbered::<Balanced>);
    let messages = [snapshot(2), delta(3), delta(1), delta(4), snapshot(3), snapshot(4)];
    assert_eq!(
        dispatch_all(&bank, &messages).await,
        [WAITING, WAITING, Applied, Applied, Stale, Applied],
    );
    let expected = ["Deposited 1", "Balanced 2", "Deposited 3", "Deposited 4", "Balanced 4"];
    assert_eq!(effects(&db).await, expected);
}

#[tokio::test]
async fn a_late_delta_is_not_applied_on_top_of_a_snapshot_that_holds_it() {
    let db = database().await;
    let late = bank(&db).on(record::<Balanced>).on(record::<Renamed>).join_midstream(true);
    let delta = numbered::<Deposited>;
    let messages = [numbered::<Renamed>(99), numbered::<Balanced>(40), delta(39), delta(41)];
    let outcomes = dispatch_all(&late, &messages).await;
    assert_eq!(outcomes, [Applied, Applied, Parked(Reason::OutOfSequence), Applied]);
    assert_eq!(effects(&db).await, ["Renamed 99", "Balanced 40", "Deposited 41"]);
}

#[tokio::test]
async fn ignored_and_unknown_types_leave_no_gap() {
    let db = database().await;
    let deposits = bare(&db).on(record::<Deposited>).ignore::<Withdrawn>().ignore_other_types(true);
    let unknown = |topic| numbered::<Balanced>(3).with_topic(topic);
    let messages = [
        numbered::<Deposited>(4),
        numbered::<Withdrawn>(2),
        numbered::<Deposited>(1),
        unknown("outbox.event.other"),
        numbered::<Renamed>(3).with_topic("outbox.event.account"),
    ];
    assert_eq!(
        dispatch_all(&deposits, &messages).await,
        [WAITING, WAITING, Applied, Ignored, Ignored]
    );
    assert_eq!(effects(&db).await, ["Deposited 1"]);

    assert_eq!(deposits.dispatch(&unknown("outbox.event.account")).await.unwrap(), Ignored);
    assert_eq!(effects(&db).await, ["Deposited 1", "Deposited 4"]);
    assert!(reasons(&deposits).await.is_empty());
}

#[tokio::test]
async fn two_versions_of_one_change_may_share_a_number() {
    let db = database().await;
    let newest = bare(&db).on(record::<DepositedV2>).ignore::<Deposited>();
    let (old, new) = (numbered::<Deposited>, numbered::<DepositedV2>);
    let outcomes = dispatch_all(&newest, &[old(1), new(1), new(2), old(2)]).await;
    assert_eq!(outcomes, [Ignored, Applied, Applied, Ignored]);

    // The ignored copy does not stand in for the one that is still to be applied.
    assert_eq!(dispatch_all(&newest, &[old(3), new(4), new(3)]).await, [Ignored, WAITING, Applied]);
    assert_eq!(effects(&db).await, [1, 2, 3, 4].map(|entry| format!("Deposited {entry}")));
}

#[tokio::test]
async fn a_parked_delta_holds_back_its_successors_until_it_is_retried() {
    let db = database().await;
    let messages = [numbered::<DepositedV2>(1), numbered::<Withdrawn>(2)];
    assert_eq!(dispatch_all(&bank(&db), &messages).await, [Parked(Reason::NewerVersion), WAITING]);

    assert_eq!(bank(&db).on(record::<DepositedV2>).retry_all().await.unwrap(), 0);
    assert_eq!(effects(&db).await, ["Deposited 1", "Withdrawn 2"]);
}

#[tokio::test]
async fn a_successor_that_fails_is_tried_again_with_the_next_delivery() {
    let db = database().await;
    let (bank, first) = (bank(&db), numbered::<Deposited>(1));
    let second = numbered::<Deposited>(2);
    db.execute("INSERT INTO broken VALUES ('Deposited 2')").await;
    bank.dispatch(&second).await.unwrap();

    let error = bank.dispatch(&first).await.unwrap_err();
    assert!(matches!(error, InboxError::Handler { event_id, .. } if Some(event_id) == second.id()));
    db.execute("DELETE FROM broken").await;
    assert_eq!(bank.dispatch(&first).await.unwrap(), Duplicate);
    assert_eq!(effects(&db).await, ["Deposited 1", "Deposited 2"]);
}

#[tokio::test]
async fn a_consumer_can_join_midstream() {
    let db = database().await;
    let late = bank(&db).join_midstream(true);
    let outcomes = dispatch_all(&late, &[40, 42, 41, 39].map(numbered::<Deposited>)).await;
    assert_eq!(outcomes, [Applied, WAITING, Applied, Parked(Reason::OutOfSequence)]);
    assert_eq!(effects(&db).await, ["Deposited 40", "Deposited 41", "Deposited 42"]);
}

#[tokio::test]
async fn forcing_closes_a_gap_and_never_moves_the_position_back() {
    let db = database().await;
    let bank = bank(&db);
    let force_first = async || bank.force(bank.parked(0, 1).await.unwrap()[0].id).await.unwrap();
    dispatch_all(&bank, &[1, 3, 4].map(numbered::<Deposited>)).await;
    assert_eq!(force_first().await, Some(Applied));

    let late = numbered::<Deposited>(2);
    assert_eq!(bank.dispatch(&late).await.unwrap(), Parked(Reason::OutOfSequence));
    assert_eq!(force_first().await, Some(Applied));
    assert_eq!(bank.dispatch(&numbered::<Deposited>(5)).await.unwrap(), Applied);
    assert_eq!(effects(&db).await, [1, 3, 4, 2, 5].map(|entry| format!("Deposited {entry}")));
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "meter", version = 1)]
struct Ticked {
    #[outbox(key)]
    id: u128,
    #[outbox(sequence)]
    tick: i64,
}

#[tokio::test]
async fn keys_and_numbers_at_their_limits() {
    let db = database().await;
    let meters = bare(&db).on(async |_, _: Received<Ticked>| Ok(())).join_midstream(true);
    let messages =
        [(u128::MAX, i64::MAX), (u128::MAX, i64::MAX), (u128::MAX - 1, 0)].map(|(id, tick)| {
            Message::new(Uuid::now_v7(), Ticked { id, tick }.encode().unwrap().payload())
        });
    let outcomes = dispatch_all(&meters, &messages).await;
    assert_eq!(outcomes, [Applied, Parked(Reason::OutOfSequence), Applied]);
}

#[tokio::test]
async fn shuffled_and_repeated_deliveries_to_four_consumers_apply_in_order() {
    const ENTRIES: u64 = 25;
    let db = database().await;
    let accounts = ["a", "b", "c"];
    let mut messages: Vec<Message> = accounts
        .iter()
        .flat_map(|account| (1..=ENTRIES).map(|entry| numbered_in::<Deposited>(account, entry)))
        .flat_map(|message| [message.clone(), message])
        .collect();
    fastrand::Rng::with_seed(4).shuffle(&mut messages);

    let bank = bank(&db);
    join_all(messages.chunks(messages.len().div_ceil(4)).map(|share| dispatch_all(&bank, share)))
        .await;

    let expected: Vec<_> = (1..=ENTRIES).map(|entry| format!("Deposited {entry}")).collect();
    for account in accounts {
        let applied = format!("SELECT what FROM effects WHERE account = '{account}' ORDER BY line");
        assert_eq!(db.column::<String>(&applied).await, expected);
    }
    assert!(reasons(&bank).await.is_empty());
}

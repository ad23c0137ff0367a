//! The rules of the remote-effect helper. The rehearsals run it in a real worker.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use outbox_contracts::effect::{self, Answer, EffectError, Effects, Remote, State};
use outbox_contracts_tests::Database;
use tokio::sync::Notify;

/// Gives one answer to whatever it is asked, when allowed to.
struct Scripted {
    answer: Answer,
    calls: Mutex<Vec<String>>,
    called: Notify,
    may_answer: Option<Notify>,
}

impl Scripted {
    fn answering(answer: fn(String) -> Answer) -> Self {
        let answer = answer("de\0tail".to_owned());
        Self { answer, calls: Mutex::default(), called: Notify::new(), may_answer: None }
    }

    async fn call(&self, call: String) -> Answer {
        self.calls.lock().unwrap().push(call);
        self.called.notify_one();
        if let Some(may_answer) = &self.may_answer {
            may_answer.notified().await;
        }
        self.answer.clone()
    }
}

impl Remote for Scripted {
    const NAME: &'static str = "pay";
    type Request = f64;

    async fn perform(&self, key: &str, amount: &f64) -> Answer {
        self.call(format!("perform {key} {amount}")).await
    }

    async fn look_up(&self, key: &str, _: &f64) -> Answer {
        self.call(format!("look up {key}")).await
    }
}

async fn with_requests(causes: impl IntoIterator<Item = u32>) -> (Database, Effects) {
    let (db, effects) = (Database::new().await, Effects::default().patience(Duration::MAX));
    db.execute(&effect::setup_sql(effects.table()).repeat(2)).await;
    let mut tx = db.pool().begin().await.unwrap();
    for (amount, cause) in (1..).zip(causes) {
        effects.request::<Scripted>(&mut tx, cause, &f64::from(amount)).await.unwrap();
    }
    tx.commit().await.unwrap();
    (db, effects)
}

async fn let_time_pass(db: &Database) {
    db.execute("UPDATE remote_effect SET due_at = '2020-01-01'").await;
}

#[tokio::test]
async fn only_a_look_up_that_finds_nothing_allows_a_second_call() {
    // Requested twice: the first request stands.
    let (db, effects) = with_requests([7, 7]).await;
    for (answer, call, state) in [
        (Answer::Unknown as fn(_) -> _, "perform pay:7 1", State::Unknown),
        (Answer::Unknown, "look up pay:7", State::Unknown),
        (Answer::NotDone, "look up pay:7", State::Pending),
        (Answer::Refused, "perform pay:7 1", State::Refused),
    ] {
        let remote = Scripted::answering(answer);
        let effect = effects.advance(db.pool(), &remote).await.unwrap().unwrap();
        assert_eq!((effect.state, effect.detail.as_str()), (state, "detail"));
        if state == State::Unknown {
            assert_eq!(effects.advance(db.pool(), &remote).await.unwrap(), None);
        }
        assert_eq!(*remote.calls.lock().unwrap(), [call]);
        let_time_pass(&db).await;
    }
    assert_eq!(effects.advance(db.pool(), &Scripted::answering(Answer::Done)).await.unwrap(), None);
}

#[tokio::test]
async fn of_a_late_workers_answers_only_done_counts() {
    for (late_answer, state) in
        [(Answer::NotDone as fn(_) -> _, State::Unknown), (Answer::Done, State::Done)]
    {
        let (db, effects) = with_requests([1]).await;
        let slow = Scripted { may_answer: Some(Notify::new()), ..Scripted::answering(late_answer) };
        let overtake = async {
            slow.called.notified().await;
            let during_the_call = effects.find(db.pool(), "pay:1").await.unwrap().unwrap();
            assert_eq!(during_the_call.state, State::Unknown);
            let_time_pass(&db).await;
            effects
                .advance(db.pool(), &Scripted::answering(Answer::Unknown))
                .await
                .unwrap()
                .unwrap();
            slow.may_answer.as_ref().unwrap().notify_one();
        };
        let (late, ()) = tokio::join!(effects.advance(db.pool(), &slow), overtake);
        assert_eq!(late.unwrap().unwrap().state, state);
    }
}

#[tokio::test]
async fn workers_share_the_effects_and_perform_each_once() {
    let (db, effects) = with_requests(0..60).await;
    let remote = std::sync::Arc::new(Scripted::answering(Answer::Done));
    let workers = (0..4).map(|_| {
        let (pool, effects, remote) = (db.pool().clone(), effects.clone(), remote.clone());
        tokio::spawn(
            async move { while effects.advance(&pool, &*remote).await.unwrap().is_some() {} },
        )
    });
    join_all(workers).await.into_iter().for_each(Result::unwrap);
    assert_eq!(
        db.value::<i64>("SELECT count(*) FROM remote_effect WHERE state = 'done'").await,
        60
    );
    assert_eq!(remote.calls.lock().unwrap().len(), 60);
}

#[tokio::test]
async fn a_bad_request_leaves_the_transaction_usable_and_a_rollback_leaves_nothing() {
    let (db, effects) = with_requests([]).await;
    let mut tx = db.pool().begin().await.unwrap();
    for cause in ["line\r\nbreak".to_owned(), "x".repeat(255)] {
        let refused = effects.request::<Scripted>(&mut tx, cause, &1.0).await;
        assert!(matches!(refused, Err(EffectError::Key { .. })));
    }
    let refused = effects.request::<Scripted>(&mut tx, 1, &f64::NAN).await;
    assert!(matches!(refused, Err(EffectError::Request { .. })));
    let key = effects.request::<Scripted>(&mut tx, 1, &1.0).await.unwrap();
    tx.rollback().await.unwrap();
    assert_eq!(effects.find(db.pool(), &key).await.unwrap(), None);
}

#[tokio::test]
async fn a_request_that_cannot_be_read_waits_and_holds_up_no_other() {
    let (db, effects) = with_requests([1, 2]).await;
    let spoil =
        "UPDATE remote_effect SET request = '[]', due_at = '2020-01-01' WHERE key = 'pay:1'";
    db.execute(spoil).await;
    let remote = Scripted::answering(Answer::Done);
    let first = effects.advance(db.pool(), &remote).await.unwrap().unwrap();
    assert!(first.state == State::Pending && first.detail.contains("cannot be read"), "{first:?}");
    effects.advance(db.pool(), &remote).await.unwrap();
    assert_eq!(*remote.calls.lock().unwrap(), ["perform pay:2 2"]);
}

#[tokio::test]
async fn format_1_is_advanced_and_a_newer_format_is_refused() {
    let (db, effects) = (Database::new().await, Effects::default());
    db.execute(include_str!("effects-format-1.sql")).await;
    db.execute(&effect::setup_sql(effects.table())).await;
    let remote = Scripted::answering(Answer::Done);
    while effects.advance(db.pool(), &remote).await.unwrap().is_some() {}
    for (key, state) in [("pay:3", State::Done), ("pay:4", State::Refused)] {
        assert_eq!(effects.find(db.pool(), key).await.unwrap().unwrap().state, state);
    }

    db.execute(
        "INSERT INTO remote_effect (key, name, request, format) VALUES ('pay:5', 'pay', '5', 2)",
    )
    .await;
    let error = effects.advance(db.pool(), &remote).await.unwrap_err();
    assert!(matches!(error, EffectError::NewerFormat { found: 2, .. }), "{error}");
    assert_eq!(*remote.calls.lock().unwrap(), ["perform pay:1 1.5", "look up pay:2"]);
}

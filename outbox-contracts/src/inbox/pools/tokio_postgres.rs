//! tokio-postgres. Handlers take `&Transaction`.

use futures_util::FutureExt;
use tokio_postgres::{Client, Error, Transaction as Tx};

use super::connections::{Borrowed, PointsTo};
use super::{BoxFuture, Connections, Open, Pending, Pool, Transaction};
use crate::Statement;
use crate::clients::tokio_postgres::Texts;
use crate::inbox::HandlerError;
use crate::inbox::handler::{BoxError, Running};

type Clients = Connections<Client>;
type Job = Box<dyn for<'a> FnOnce(&'a Tx<'a>) -> Running<'a> + Send>;

handlers_take!(Connections<Client>, 'a => &'a Tx<'a>, &Tx<'_>);

impl Connections<Client> {
    /// Takes each connection from `pool` by `get`, as in `|pool| async move { pool.get().await }`.
    /// That gives a `Client`, or anything that dereferences to one.
    pub fn tokio_postgres<P, F, T, E, Via>(
        pool: P,
        get: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: PointsTo<Client, Via> + Send,
        E: Into<BoxError>,
    {
        Self::new(pool, get)
    }
}

impl Pool for Clients {
    type Error = Error;
    type Job = Job;
    type Connection = Borrowed<Client>;

    fn connect(&self) -> BoxFuture<'_, Result<Self::Connection, BoxError>> {
        (self.get)()
    }

    fn begin(client: &mut Self::Connection) -> Pending<'_, Open<'_, Self>, Self> {
        async { Ok(Box::new(client.connection().transaction().await?) as Open<'_, Self>) }.boxed()
    }

    fn sqlstate(error: &Error) -> Option<String> {
        Some(error.code()?.code().to_owned())
    }
}

impl<'c> Transaction<'c, Clients> for Tx<'c> {
    fn select<'a>(&'a mut self, call: &'a Statement<'_>) -> Pending<'a, String, Clients> {
        Box::pin(async {
            self.query_typed_one(call.sql(), &Texts::of(call).typed()).await?.try_get(0)
        })
    }

    fn execute(&mut self, sql: &'static str) -> Pending<'_, (), Clients> {
        self.batch_execute(sql).boxed()
    }

    fn run(&mut self, job: Job) -> Running<'_> {
        job(self)
    }

    fn commit(self: Box<Self>) -> Pending<'c, (), Clients> {
        Tx::commit(*self).boxed()
    }

    fn rollback(self: Box<Self>) -> Pending<'c, (), Clients> {
        Tx::rollback(*self).boxed()
    }
}

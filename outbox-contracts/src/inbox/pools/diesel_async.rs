//! diesel-async. Handlers take `&mut AsyncPgConnection`, which is in the transaction.

use diesel::result::Error;
use diesel_async::{
    AnsiTransactionManager as Manager, AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection,
    TransactionManager,
};
use futures_util::FutureExt;

use super::connections::{Borrowed, PointsTo};
use super::diesel::{Selected, sqlstate};
use super::{BoxFuture, Connections, Open, Pending, Pool, Transaction};
use crate::Statement;
use crate::clients::diesel::query;
use crate::inbox::HandlerError;
use crate::inbox::handler::{BoxError, Running};

type Diesel = Connections<AsyncPgConnection>;
type Job = Box<dyn for<'a> FnOnce(&'a mut AsyncPgConnection) -> Running<'a> + Send>;

handlers_take!(Connections<AsyncPgConnection>, 'a => &'a mut AsyncPgConnection, &mut AsyncPgConnection);

impl Connections<AsyncPgConnection> {
    /// Takes each connection from `pool` by `get`, as in `|pool| async move { pool.get().await }`.
    /// That gives an `AsyncPgConnection`, or anything that dereferences to one.
    pub fn diesel_async<P, F, T, E, Via>(
        pool: P,
        get: impl Fn(P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: Clone + Send + Sync + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: PointsTo<AsyncPgConnection, Via> + Send,
        E: Into<BoxError>,
    {
        Self::new(pool, get)
    }
}

impl Pool for Diesel {
    type Error = Error;
    type Job = Job;
    type Connection = Borrowed<AsyncPgConnection>;

    fn connect(&self) -> BoxFuture<'_, Result<Self::Connection, BoxError>> {
        (self.get)()
    }

    /// Diesel's pools drop a connection that comes back in a transaction.
    fn begin(borrowed: &mut Self::Connection) -> Pending<'_, Open<'_, Self>, Self> {
        let connection = borrowed.connection();
        Box::pin(async {
            Manager::begin_transaction(&mut *connection).await?;
            Ok(Box::new(connection) as Open<'_, Self>)
        })
    }

    fn sqlstate(error: &Error) -> Option<String> {
        sqlstate(error)
    }
}

impl<'c> Transaction<'c, Diesel> for &'c mut AsyncPgConnection {
    fn select<'a>(&'a mut self, call: &'a Statement<'_>) -> Pending<'a, String, Diesel> {
        Box::pin(async { Ok(query(call).get_result::<Selected>(&mut **self).await?.0) })
    }

    fn execute(&mut self, sql: &'static str) -> Pending<'_, (), Diesel> {
        Box::pin(async { self.batch_execute(sql).await })
    }

    fn run(&mut self, job: Job) -> Running<'_> {
        job(self)
    }

    fn commit(self: Box<Self>) -> Pending<'c, (), Diesel> {
        Manager::commit_transaction(*self).boxed()
    }

    fn rollback(self: Box<Self>) -> Pending<'c, (), Diesel> {
        Manager::rollback_transaction(*self).boxed()
    }
}

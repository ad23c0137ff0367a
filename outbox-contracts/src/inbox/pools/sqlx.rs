//! sqlx, in each major version. Handlers take `&mut PgTransaction`.

macro_rules! sqlx_pool {
    ($module:ident, $sqlx:ident) => {
        mod $module {
            use ::$sqlx::{Error, Executor, PgPool, Postgres, Row};
            use futures_util::FutureExt;

            use crate::Statement;
            use crate::clients::sqlx::$module::query;
            use crate::inbox::HandlerError;
            use crate::inbox::handler::{BoxError, Running};
            use crate::inbox::pools::{BoxFuture, Open, Pending, Pool, Transaction};

            type Tx = ::$sqlx::Transaction<'static, Postgres>;
            type Job = Box<dyn for<'a> FnOnce(&'a mut Tx) -> Running<'a> + Send>;

            handlers_take!(PgPool, 'a => &'a mut Tx, &mut Tx);

            impl Pool for PgPool {
                type Error = Error;
                type Job = Job;
                type Connection = Self;

                fn connect(&self) -> BoxFuture<'_, Result<Self, BoxError>> {
                    async { Ok(self.clone()) }.boxed()
                }

                fn begin(pool: &mut Self) -> Pending<'_, Open<'_, Self>, Self> {
                    async { Ok(Box::new(PgPool::begin(pool).await?) as Open<'_, Self>) }.boxed()
                }

                fn sqlstate(error: &Error) -> Option<String> {
                    Some(error.as_database_error()?.code()?.into_owned())
                }
            }

            impl<'c> Transaction<'c, PgPool> for Tx {
                fn select<'a>(&'a mut self, call: &'a Statement<'_>) -> Pending<'a, String, PgPool> {
                    let row = query(self, call).fetch_one(&mut **self);
                    row.map(|row| row?.try_get(0)).boxed()
                }

                fn execute(&mut self, sql: &'static str) -> Pending<'_, (), PgPool> {
                    Executor::execute(&mut **self, sql).map(|done| done.map(drop)).boxed()
                }

                fn run(&mut self, job: Job) -> Running<'_> {
                    job(self)
                }

                fn commit(self: Box<Self>) -> Pending<'c, (), PgPool> {
                    Tx::commit(*self).boxed()
                }

                fn rollback(self: Box<Self>) -> Pending<'c, (), PgPool> {
                    Tx::rollback(*self).boxed()
                }
            }
        }
    };
}

#[cfg(feature = "postgres")]
sqlx_pool!(v09, sqlx);
#[cfg(feature = "sqlx-0_8")]
sqlx_pool!(v08, sqlx08);

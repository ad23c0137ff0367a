//! sqlx, in each major version. They differ in how they take SQL and its parameters.

/// The SQLSTATE with which [`super::PROVE_TRANSACTION`] fails outside a transaction.
const NO_TRANSACTION: &str = "25P01";

/// `$wrap` makes what this version takes as SQL. The module gives `bound`.
macro_rules! sqlx_client {
    ($sqlx:ident, $marker:ident, $wrap:expr) => {
        use ::$sqlx::{Connection, Error, Executor, PgConnection, Postgres, Transaction};

        use super::NO_TRANSACTION;
        use crate::Statement;
        use crate::clients::adapter::{Awaited, Client, Pending, Readable};
        use crate::clients::{InTransaction, OutboxConnection, PROVE_TRANSACTION};

        type Query<'q> = ::$sqlx::query::Query<'q, Postgres, ::$sqlx::postgres::PgArguments>;

        /// `statement` with its parameters bound.
        pub fn query<'q>(connection: &PgConnection, statement: &'q Statement<'_>) -> Query<'q> {
            // An application that keeps no prepared statement may be behind a pooler that cannot.
            bound(statement).persistent(connection.cached_statements_size() > 0)
        }

        impl Client for &mut Transaction<'_, Postgres> {
            type Error = Error;
            type Style = Awaited;

            async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
                Ok(query(self, statement).execute(&mut ***self).await?.rows_affected())
            }
        }

        impl Client for &mut InTransaction<'_, PgConnection> {
            type Error = Error;
            type Style = Awaited;

            async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
                Ok(query(self.0, statement).execute(&mut *self.0).await?.rows_affected())
            }
        }

        impl OutboxConnection for PgConnection {
            type Error = Error;

            async fn __is_in_transaction(&mut self) -> Result<bool, Error> {
                if self.is_in_transaction() {
                    return Ok(true);
                }
                match self.execute(PROVE_TRANSACTION).await {
                    Err(Error::Database(it)) if it.code() == Some(NO_TRANSACTION.into()) => {
                        Ok(false)
                    }
                    answer => answer.map(|_| true),
                }
            }
        }

        pub struct $marker;

        impl<'a, 'c, E: Executor<'c, Database = Postgres> + 'a> Readable<'a, $marker> for E {
            type Error = Error;
            type Style = Awaited;

            fn __select_text(self, sql: String) -> Pending<'a, Result<String, Error>> {
                Box::pin(async move {
                    let select = ::$sqlx::query_scalar($wrap(sql.as_str()));
                    select.persistent(false).fetch_one(self).await
                })
            }
        }
    };
}

#[cfg(feature = "sqlx-0_8")]
pub mod v08 {
    sqlx_client!(sqlx08, Sqlx08, std::convert::identity);

    fn bound<'q>(statement: &'q Statement<'_>) -> Query<'q> {
        let texts = statement.parameters().iter().map(crate::Parameter::to_text);
        texts.fold(sqlx08::query(statement.sql()), Query::bind)
    }
}

#[cfg(feature = "postgres")]
pub mod v09 {
    use sqlx::AssertSqlSafe;

    use crate::Parameter;

    sqlx_client!(sqlx, Sqlx09, AssertSqlSafe);

    fn bound<'q>(statement: &'q Statement<'_>) -> Query<'q> {
        let mut query = sqlx::query(AssertSqlSafe(statement.sql.clone()));
        for parameter in statement.parameters() {
            query = match parameter {
                Parameter::Text(text) => query.bind(text.as_deref()),
                Parameter::TextArray(texts) => {
                    query.bind(texts.iter().map(Option::as_deref).collect::<Vec<_>>())
                }
                Parameter::Uuid(id) => query.bind(id),
                Parameter::UuidArray(ids) => query.bind(ids),
            };
        }
        query
    }
}

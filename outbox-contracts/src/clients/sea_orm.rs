//! SeaORM 2.

use std::borrow::Cow;

use sea_orm::{ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, Value};

use super::OutboxTransaction;
use crate::Statement;

impl OutboxTransaction for &DatabaseTransaction {
    type Error = DbErr;

    async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, DbErr> {
        let texts = statement.parameters().iter().map(|parameter| parameter.to_text());
        let values: Vec<Value> = texts.map(|text| text.map(Cow::into_owned).into()).collect();
        let statement =
            sea_orm::Statement::from_sql_and_values(DbBackend::Postgres, statement.sql(), values);
        Ok(self.execute_raw(statement).await?.rows_affected())
    }
}

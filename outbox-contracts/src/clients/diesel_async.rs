//! diesel-async 0.10.

use diesel::result::Error;
use diesel_async::{
    AnsiTransactionManager, AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection,
    TransactionManager,
};

use super::diesel::{has_begun, is_proven, query};
use super::{InTransaction, OutboxConnection, OutboxTransaction, PROVE_TRANSACTION};
use crate::Statement;

impl OutboxTransaction for &mut InTransaction<'_, AsyncPgConnection> {
    type Error = Error;

    async fn __execute(&mut self, statement: &Statement<'_>) -> Result<u64, Error> {
        Ok(query(statement).execute(self.0).await? as u64)
    }
}

impl OutboxConnection for AsyncPgConnection {
    type Error = Error;

    async fn __is_in_transaction(&mut self) -> Result<bool, Error> {
        Ok(has_begun(AnsiTransactionManager::transaction_manager_status_mut(self))
            || is_proven(self.batch_execute(PROVE_TRANSACTION).await)?)
    }
}

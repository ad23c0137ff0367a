//! Makes one sale in the database that `DATABASE_URL` names.

use anyhow::{Context, Result};
use shop::checkout;

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL").context("set DATABASE_URL")?;
    let pool = sqlx::PgPool::connect(&url).await?;
    checkout::create_tables(&pool).await?;
    let order_id = checkout::sample_sale(&pool).await?;
    println!("placed, paid and partly refunded order {}", order_id.0);
    Ok(())
}

//! `peer-jsoncompat CORPUS`: judges each pair of schema texts both ways, over and over for a
//! second, and prints the verdicts a second.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jsoncompat::{Role, SchemaDocument, check_compat};

fn main() -> Result<()> {
    let corpus = std::fs::read(std::env::args().nth(1).context("expected CORPUS")?)?;
    let pairs: Vec<(String, String)> = serde_json::from_slice(&corpus)?;
    let read = |text: &str| anyhow::Ok(SchemaDocument::from_json(&serde_json::from_str(text)?)?);

    let started = Instant::now();
    let mut verdicts = 0;
    while started.elapsed() < Duration::from_secs(1) {
        for (old, new) in &pairs {
            std::hint::black_box(check_compat(&read(old)?, &read(new)?, Role::Both)?);
            verdicts += 1;
        }
    }
    println!("{}", f64::from(verdicts) / started.elapsed().as_secs_f64());
    Ok(())
}

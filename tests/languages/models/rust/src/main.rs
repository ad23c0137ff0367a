//! Reads each message on stdin into its generated model, and writes the model out again.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

macro_rules! models {
    ($($module:ident: $file:literal,)*) => {$(
        mod $module {
            typify::import_types!($file);
        }
    )*};
}

models! {
    placed_1: "exported/order/OrderPlaced.v1.json",
    placed_2: "exported/order/OrderPlaced.v2.json",
    changed_1: "exported/order/OrderStatusChanged.v1.json",
    captured_1: "exported/payment/PaymentCaptured.v1.json",
    refunded_1: "exported/payment/PaymentRefunded.v1.json",
}

fn rewrite<Model: DeserializeOwned + Serialize>(payload: &str) -> serde_json::Result<String> {
    serde_json::to_string(&serde_json::from_str::<Model>(payload)?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for payload in std::io::stdin().lines() {
        let payload = payload?;
        let envelope: Value = serde_json::from_str(&payload)?;
        let rewrite = match (envelope["type"].as_str(), envelope["version"].as_u64()) {
            (Some("OrderPlaced"), Some(1)) => rewrite::<placed_1::OrderPlaced>,
            (Some("OrderPlaced"), Some(2)) => rewrite::<placed_2::OrderPlaced>,
            (Some("OrderStatusChanged"), Some(1)) => rewrite::<changed_1::OrderStatusChanged>,
            (Some("PaymentCaptured"), Some(1)) => rewrite::<captured_1::PaymentCaptured>,
            (Some("PaymentRefunded"), Some(1)) => rewrite::<refunded_1::PaymentRefunded>,
            _ => return Err(format!("no model for {payload}").into()),
        };
        println!("{}", rewrite(&payload)?);
    }
    Ok(())
}

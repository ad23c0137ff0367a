//! The payment provider, as a remote system whose replies can be lost.

use std::time::Duration;

use outbox_contracts::effect::{Answer, Remote};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use shop::events::Money;
use uuid::Uuid;

/// What the provider is asked to give back.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refund {
    pub payment_id: Uuid,
    pub amount: Money,
}

/// `POST /refunds` makes a refund, and `GET /refunds/KEY` finds it by its idempotency key.
/// Both reply with the provider's reference.
pub struct Provider {
    client: Client,
    url: String,
}

impl Provider {
    pub fn new(url: String, timeout: Duration) -> reqwest::Result<Self> {
        Ok(Self { client: Client::builder().timeout(timeout).build()?, url })
    }
}

impl Remote for Provider {
    const NAME: &'static str = "refund";
    type Request = Refund;

    async fn perform(&self, key: &str, refund: &Refund) -> Answer {
        let post = self.client.post(format!("{}/refunds", self.url));
        let post = post.header("Idempotency-Key", key).header(CONTENT_TYPE, "application/json");
        match send(post.body(serde_json::json!(refund).to_string())).await {
            Ok((status, reference)) if status.is_success() => Answer::Done(reference),
            Ok((StatusCode::UNPROCESSABLE_ENTITY, reason)) => Answer::Refused(reason),
            Err(error) if error.is_connect() => Answer::NotDone(error.to_string()),
            // Even a 500 may come after the money has moved.
            Ok((status, _)) => Answer::Unknown(status.to_string()),
            Err(error) => Answer::Unknown(error.to_string()),
        }
    }

    async fn look_up(&self, key: &str, _refund: &Refund) -> Answer {
        match send(self.client.get(format!("{}/refunds/{key}", self.url))).await {
            Ok((StatusCode::OK, reference)) => Answer::Done(reference),
            Ok((StatusCode::NOT_FOUND, _)) => Answer::NotDone("no such refund".to_owned()),
            // A look-up that fails says nothing about the refund.
            Ok((status, _)) => Answer::Unknown(status.to_string()),
            Err(error) => Answer::Unknown(error.to_string()),
        }
    }
}

async fn send(request: RequestBuilder) -> reqwest::Result<(StatusCode, String)> {
    // The URL may hold a password, and errors are stored.
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    Ok((response.status(), response.text().await.map_err(reqwest::Error::without_url)?))
}

//! What an endpoint's answer says about an event.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, Utc};
use reqwest::header::{self, HeaderValue};
use reqwest::{Response, StatusCode};

use crate::relay::SinkError;

/// A connection is reused only once its answer is read. A longer one is not worth that.
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// The body stays out of the error, since it may echo a credential.
pub async fn judge(mut response: Response) -> Result<(), SinkError> {
    let status = response.status();
    let wait = response.headers().get(header::RETRY_AFTER).and_then(retry_after);
    let mut read = 0;
    while let (true, Ok(Some(chunk))) = (read < MAX_ANSWER_BYTES, response.chunk().await) {
        read += chunk.len();
    }
    if status.is_success() {
        return Ok(());
    }
    let error = blame(status);
    Err(match wait {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    })
}

fn blame(status: StatusCode) -> SinkError {
    let text = format!("HTTP {status}");
    match status.as_u16() {
        // Any of these may be meant for one event or one tenant, or for all.
        300..=399 | 401 | 405 | 407 | 408 | 421 | 425 | 426 | 429 | 502 | 503 => {
            SinkError::busy(text)
        }
        413 | 422 => SinkError::rejected(text),
        // A wrong URL or signing secret gives 400, 403 or 404 for every event, and must not
        // quarantine them all. A receiver gives 409 while it is still working on the same event.
        _ => SinkError::unclear(text),
    }
}

/// Reads either form: seconds, or a date.
fn retry_after(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?.trim();
    text.parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| (http_date(text)? - Utc::now()).to_std().ok())
}

/// RFC 9110 has a recipient accept its two obsolete formats as well.
fn http_date(text: &str) -> Option<DateTime<Utc>> {
    let obsolete = |format| Some(NaiveDateTime::parse_from_str(text, format).ok()?.and_utc());
    (DateTime::parse_from_rfc2822(text).ok().map(|date| date.to_utc()))
        .or_else(|| obsolete("%A, %d-%b-%y %T GMT"))
        .or_else(|| obsolete("%a %b %e %T %Y"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_in_each_of_the_three_formats() {
        for text in [
            "Tue, 05 Jan 2027 10:20:30 GMT",
            "Tuesday, 05-Jan-27 10:20:30 GMT",
            "Tue Jan  5 10:20:30 2027",
        ] {
            assert_eq!(http_date(text), Some("2027-01-05T10:20:30Z".parse().unwrap()), "{text}");
        }
    }
}

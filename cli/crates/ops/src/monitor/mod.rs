//! What a running relay serves over HTTP: metrics, a health check and a dashboard.
//!
//! Requests are answered from memory. Only the sampler reads the database, so no number of
//! scrapers or open tabs adds to its load.

mod chart;
mod dashboard;
mod metrics;
mod sampler;

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{RawQuery, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use outbox_contracts::Table;
use outbox_contracts::internal::RelayTables;
use outbox_contracts::relay::{Snapshot, Stats};
use sqlx::postgres::PgConnectOptions;
use tokio::net::TcpListener;
use tokio::sync::watch;

use self::sampler::Readings;
use crate::status::text;

/// The page needs its own styles and nothing else.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// A bound address that is not serving yet.
pub struct Monitor {
    listener: TcpListener,
    address: SocketAddr,
}

/// What the handlers share.
struct Watched {
    table: String,
    stats: Stats,
    readings: watch::Receiver<Readings>,
}

impl Monitor {
    /// Binds `PORT` on loopback, or `HOST:PORT`.
    pub async fn bind(address: &str) -> Result<Self> {
        let listener = match address.parse::<u16>() {
            Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
            Err(_) => TcpListener::bind(address).await,
        };
        let listener = listener.with_context(|| {
            format!("cannot listen on {address:?}; give a free PORT or HOST:PORT")
        })?;
        let address = listener.local_addr()?;
        tracing::info!("monitor listening on http://{address}");
        if !address.ip().is_loopback() {
            tracing::warn!("the monitor has no login, and shows aggregate keys and sink errors");
        }
        Ok(Self { listener, address })
    }

    /// Serves until it is dropped, with one database connection of its own.
    pub async fn serve(
        self,
        options: &PgConnectOptions,
        outbox: &Table,
        stats: Stats,
    ) -> Infallible {
        let (publisher, readings) = watch::channel(Readings::default());
        let watched = Watched { table: text::table_name(outbox), stats: stats.clone(), readings };
        let mut pages = Router::new().route("/", get(dashboard));
        if self.address.ip().is_loopback() {
            pages = pages.route_layer(middleware::from_fn(refuse_foreign_host));
        }
        let routes = pages
            .route("/metrics", get(metrics))
            .route("/health", get(health))
            .layer(middleware::map_response(add_safety_headers))
            .with_state(Arc::new(watched));
        // Neither ends: axum waits out errors in accepting, and the sampler reconnects.
        let sampling = sampler::run(options, RelayTables::of(outbox), stats, publisher);
        tokio::join!(axum::serve(self.listener, routes).into_future(), sampling).1
    }
}

/// Why this relay cannot deliver, if it cannot.
fn sickness(relay: &Snapshot) -> Option<&'static str> {
    if !relay.database_up {
        Some("The relay cannot reach the database.")
    } else if !relay.sink_up {
        Some("The sink is unavailable. Events wait, and none is quarantined for it.")
    } else {
        None
    }
}

async fn health(State(watched): State<Arc<Watched>>) -> (StatusCode, String) {
    match sickness(&watched.stats.snapshot()) {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

async fn metrics(State(watched): State<Arc<Watched>>) -> impl IntoResponse {
    let body =
        metrics::render(&watched.table, &watched.stats.snapshot(), &watched.readings.borrow());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body)
}

async fn dashboard(State(watched): State<Arc<Watched>>, RawQuery(query): RawQuery) -> Response {
    let minutes = query.and_then(|query| query.strip_prefix("minutes=")?.parse().ok());
    let relay = watched.stats.snapshot();
    match dashboard::render(&watched.table, sickness(&relay), &watched.readings.borrow(), minutes) {
        Ok(page) => Html(page).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// A web page can point its own host name at 127.0.0.1 and so read a loopback server.
async fn refuse_foreign_host(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    let is_local =
        host.and_then(|host| Authority::try_from(host.as_bytes()).ok()).is_some_and(|host| {
            let name = host.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
        });
    if is_local {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "Open the dashboard as localhost or by IP address.\n")
            .into_response()
    }
}

async fn add_safety_headers(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

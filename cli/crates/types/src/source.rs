//! Reads published contracts from a folder, or from a catalogue's address.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use outbox_store::contract::{Contract, Id};
use outbox_store::files;
use outbox_store::folder::{self, Entry};
use reqwest::{Client, Url};
use serde::Deserialize;

/// The newest format of a catalogue's `index.json` that this release reads.
const INDEX_FORMAT: u64 = 1;
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Index {
    contracts: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    path: String,
}

/// Every contract, retired ones too. An address may hold `user:password@`, which no error repeats.
pub fn read(source: &str) -> Result<Vec<Contract>> {
    let Some((scheme, _)) = source.split_once("://") else {
        return folder::read(Path::new(source));
    };
    let address = Url::parse(source).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let Some(mut address) = address else {
        bail!("the {scheme} address is not valid; name a folder, or https://HOST/PATH");
    };
    let path = address.path().trim_end_matches("/index.html").trim_end_matches("/index.json");
    address.set_path(&format!("{}/", path.trim_end_matches('/')));
    let shown = format!("{}{}", address.origin().ascii_serialization(), address.path());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let contracts = runtime.block_on(download(&address));
    contracts.with_context(|| format!("cannot read the catalogue at {shown}"))
}

async fn download(base: &Url) -> Result<Vec<Contract>> {
    // It fails only if a provider is installed already.
    #[allow(deprecated)] // For its lack of post-quantum algorithms.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = || Client::builder().timeout(TIMEOUT);
    // Loading the system's authorities fails in an image that has none, and HTTP needs none.
    let client = client().build().or_else(|_| client().tls_certs_only([]).build())?;

    let index = async {
        let index: serde_json::Value =
            serde_json::from_str(&get(&client, base, "index.json").await?)?;
        if let Some(format) = index["format"].as_u64().filter(|format| *format > INDEX_FORMAT) {
            bail!(
                "it has format {format}, and this release reads {INDEX_FORMAT}; upgrade outbox-contracts"
            );
        }
        Ok(Index::deserialize(index)?)
    };
    let mut entries = Vec::new();
    for Listed { path } in index.await.context("index.json")?.contracts {
        // Such a path cannot lead out of the catalogue.
        let id = Id::from_file(&path).with_context(|| format!("{path:?} is no contract's path"))?;
        let text = get(&client, base, &path).await.with_context(|| path.clone())?;
        entries.push(Entry::new(path, id, Ok(text)));
    }
    let contracts = folder::contracts(entries)?;
    ensure!(!contracts.is_empty(), "it lists no contracts");
    Ok(contracts)
}

async fn get(client: &Client, base: &Url, path: &str) -> Result<String> {
    let response = client.get(base.join(path)?).send().await;
    let mut response = response.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    let mut bytes = Vec::new();
    while bytes.len() as u64 <= files::MAX_FILE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)?
    {
        bytes.extend(chunk);
    }
    files::text(&*bytes)
}

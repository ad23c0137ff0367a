//! The programs in `benches/peers`, each of which prints one number.

use std::path::PathBuf;
use std::process::Command;

use cargo_metadata::{CargoOpt, MetadataCommand};
use outbox_contracts_tests::{output, repository};

pub fn figure(peer: &str, arguments: &[&str]) -> f64 {
    let program = repository().join(format!("benches/peers/target/release/peer-{peer}"));
    output(Command::new(program).args(arguments)).exits(0).stdout.trim().parse().unwrap()
}

/// The folder of migrations that a peer's crate ships.
pub fn migrations(peer: &str) -> PathBuf {
    let manifest = repository().join("benches/peers/Cargo.toml");
    let mut command = MetadataCommand::new();
    let metadata = command.manifest_path(manifest).features(CargoOpt::AllFeatures).exec().unwrap();
    let package = metadata.packages.iter().find(|package| package.name == peer).unwrap();
    package.manifest_path.with_file_name("migrations").into()
}

//! Folders of contracts and manifests to run the binary in.

use std::fs;
use std::path::{Path, PathBuf};

use outbox_contracts_tests::{Output, cli, output, repository};
use outbox_store::contract::Contract;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(contracts: &[Contract]) -> Self {
        let folder = Self::empty();
        contracts.iter().for_each(|contract| folder.publish(contract));
        folder
    }

    /// The example shop's contracts, and manifests that name fields of them.
    pub fn shop() -> Self {
        let folder = Self::empty();
        for (from, to) in [("schemas", "schemas"), ("tests/catalog/consumers", "consumers")] {
            let from = repository().join(from);
            for file in files_in(&from) {
                folder.write(&format!("{to}/{file}"), fs::read(from.join(&file)).unwrap());
            }
        }
        folder
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    pub fn url(&self, file: &str) -> String {
        format!("file://{}", self.path(file).display())
    }

    pub fn publish(&self, contract: &Contract) {
        self.write(&format!("schemas/{}", contract.file()), contract.render(None));
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    pub fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        output(&mut cli(self.root(), arguments))
    }

    /// Builds the catalogue in `site/`.
    #[track_caller]
    pub fn build(&self, arguments: &[&str]) -> Output {
        self.run(&[&["catalog", "--out", "site"], arguments].concat()).exits(0)
    }
}

pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

/// A manifest that reads version 1 of `Parcel`.
pub fn manifest(fields: &[&str]) -> String {
    let fields = json!(fields);
    format!("owner = \"Depot\"\n[[reads]]\nevent = \"Parcel\"\nversions = [1]\nfields = {fields}\n")
}

/// An event with the key `id`, these further optional properties, and these definitions.
pub fn contract(name: &str, version: u32, mut properties: Value, definitions: Value) -> Contract {
    properties["type"] = json!({"const": name});
    properties["version"] = json!({"const": version});
    properties["id"] = json!({"type": "string", "format": "uuid"});
    let meta = json!({
        "aggregate": "parcel", "key": "id", "topic": "outbox.event.parcel", "kind": "delta",
        "semver": format!("{version}.0.0"),
    });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": properties,
        "required": ["type", "version", "id"],
        "$defs": definitions,
    });
    Contract { name: name.into(), version, meta: serde_json::from_value(meta).unwrap(), schema }
}

/// An event with one of each shape that serde writes.
pub fn parcel(version: u32) -> Contract {
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let variant = |kind: &str, other: &str| {
        let properties = json!({"kind": {"const": kind}, "code": {"type": "string"}, other: {"type": "integer"}});
        json!({"type": "object", "properties": properties, "required": ["kind"]})
    };
    let properties = json!({
        "weight": {"type": "integer", "minimum": 1},
        "from": {"$ref": "#/$defs/Address", "description": "The sender."},
        "to": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]},
        "items": {"type": "array", "items": object(json!({"sku": {"type": "string"}, "count": {"type": "integer"}}))},
        "fees": {"type": "object", "additionalProperties": object(json!({"cents": {"type": "integer"}}))},
        "size": {"type": "array", "prefixItems": [{"type": "number"}, {"type": "number"}], "items": false},
        "route": {"oneOf": [variant("air", "flight"), variant("sea", "berth")]},
        "state": {"oneOf": [
            {"type": "string", "enum": ["Waiting"]},
            {"type": "object", "properties": {"Held": object(json!({"why": {"type": "string"}}))},
             "required": ["Held"], "additionalProperties": false},
        ]},
        "box": {"$ref": "#/$defs/Box"},
        "seal": {"type": "object", "properties": {"code": {"type": "string"}}, "additionalProperties": false},
        "extra": true,
        "a/b": {"type": "boolean"},
        "description": {"type": "string"},
    });
    let definitions = json!({
        "Address": object(json!({"city": {"type": "string"}, "zip": {"type": "string"}})),
        "Box": object(json!({
            "label": {"type": "string"},
            "inner": {"type": "array", "items": {"$ref": "#/$defs/Box"}},
        })),
    });
    contract("Parcel", version, properties, definitions)
}

/// `contract` with one member of its schema set or, given null, removed.
pub fn edited(contract: &Contract, pointer: &str, value: Value) -> Contract {
    let mut contract = contract.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = contract.schema.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    if value.is_null() {
        parent.remove(key).unwrap();
    } else {
        parent.insert(key.into(), value);
    }
    contract
}

//! Gives the build the features that the workspace's real build has.
//!
//! Cargo unifies features over all the packages that it builds together. So a member that has
//! nothing to do with events can turn on `rust_decimal/serde-float`, and change what production
//! writes. Such members are not built unless that is the only way to turn their features on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use crate::command::NO_CARGO;
use crate::request::Request;

/// Features, each spelt `package/feature`.
pub type Features = BTreeSet<String>;

/// Widens `request` to the real build's features, and returns those that it lacked.
pub fn match_real_build(request: &mut Request) -> Result<Features> {
    let packages = &request.workspace.packages;
    let mut everything = request.clone();
    everything.packages.extend((0..packages.len()).filter(|&index| packages[index].is_selected));
    if request.packages.is_empty() || everything.packages == request.packages {
        return Ok(Features::new());
    }
    let real = Graph::resolve(&everything)?;
    let mut lacking = real.features_missing_from(&Graph::resolve(request)?);
    let mut borrowed = Features::new();
    for (package, features) in &lacking {
        borrowed.extend(features.iter().map(|feature| format!("{}/{feature}", name(package))));
    }

    let mut widened = request.clone();
    for (package, features) in &lacking {
        if let Some(dependency) = direct_dependency(request, name(package)) {
            let features = features.iter().map(|feature| format!("{dependency}?/{feature}"));
            widened.more_features.extend(features);
        }
    }
    // This fails where two members use one name for different versions of a dependency.
    if !widened.more_features.is_empty()
        && let Ok(graph) = Graph::resolve(&widened)
    {
        lacking = real.features_missing_from(&graph);
        *request = widened;
    }

    // The command line cannot name the features of an indirect dependency.
    for index in everything.packages {
        let reached = real.reached_from(&packages[index].name);
        if lacking.keys().any(|package| reached.contains(package.as_str())) {
            request.packages.insert(index);
        }
    }
    Ok(borrowed)
}

/// Whether a feature is named as those are that change what serde writes.
pub fn may_change_the_wire(feature: &str) -> bool {
    const HARMLESS: [&str; 7] =
        ["alloc", "default", "derive", "rc", "serde", "serde_derive", "std"];
    let own_name = feature.rsplit('/').next().unwrap_or(feature);
    feature.contains("serde") && !HARMLESS.contains(&own_name)
}

/// What a package that `--features` applies to calls this dependency.
fn direct_dependency<'a>(request: &Request<'a>, package: &str) -> Option<&'a str> {
    let owner = request.feature_owner();
    let mut owners = request.packages.iter().filter(|&&index| owner.is_none_or(|it| it == index));
    owners.find_map(|&index| request.workspace.packages[index].name_of_dependency(package))
}

/// `cargo tree` shows a package as `name v1.2.3`, and then its source.
fn name(package: &str) -> &str {
    package.split(' ').next().unwrap_or(package)
}

/// The packages that a build links into its programs.
#[derive(Default)]
struct Graph {
    roots: Vec<String>,
    nodes: BTreeMap<String, Node>,
}

#[derive(Default)]
struct Node {
    features: BTreeSet<String>,
    dependencies: BTreeSet<String>,
}

impl Graph {
    fn resolve(request: &Request) -> Result<Self> {
        let mut command = request.command("tree");
        command.args(["--edges=normal,no-proc-macro", "--prefix=depth", "--color=never"]);
        let output = command.arg("--format=|{f}|{p}").output().context(NO_CARGO)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let reason = complaint.lines().find_map(|line| line.strip_prefix("error: "));
        ensure!(output.status.success(), "`cargo tree` failed: {}", reason.unwrap_or_default());
        Ok(Self::parse(&String::from_utf8_lossy(&output.stdout)))
    }

    /// Reads lines of `depth|features|package`.
    fn parse(tree: &str) -> Self {
        let mut graph = Self::default();
        let mut ancestors: Vec<&str> = Vec::new();
        for line in tree.lines() {
            let fields: Vec<&str> = line.trim_end_matches(" (*)").splitn(3, '|').collect();
            let [depth, features, package] = fields[..] else { continue };
            ancestors.truncate(depth.parse().unwrap_or_default());
            match ancestors.last() {
                Some(parent) => _ = graph.node(parent).dependencies.insert(package.to_owned()),
                None => graph.roots.push(package.to_owned()),
            }
            let features = features.split(',').filter(|feature| !feature.is_empty());
            graph.node(package).features.extend(features.map(str::to_owned));
            ancestors.push(package);
        }
        graph
    }

    fn node(&mut self, package: &str) -> &mut Node {
        self.nodes.entry(package.to_owned()).or_default()
    }

    /// The features that this graph has and `smaller` lacks. Only the user's own packages and those
    /// that use serde count, since matching the others would rebuild much and change no message.
    fn features_missing_from(&self, smaller: &Self) -> BTreeMap<String, BTreeSet<String>> {
        let is_serde = |package: &String| name(package).starts_with("serde");
        let is_local = |package: &str| package.ends_with(')') && !package.contains("://");
        let mut missing = BTreeMap::new();
        for (package, theirs) in &smaller.nodes {
            let Some(ours) = self.nodes.get(package) else { continue };
            let features = &ours.features - &theirs.features;
            if !features.is_empty()
                && (is_local(package)
                    || is_serde(package)
                    || theirs.dependencies.iter().any(is_serde))
            {
                missing.insert(package.clone(), features);
            }
        }
        missing
    }

    fn reached_from(&self, member: &str) -> BTreeSet<&str> {
        let mut pending: Vec<&String> = self.roots.iter().filter(|it| name(it) == member).collect();
        let mut reached = BTreeSet::new();
        while let Some(package) = pending.pop() {
            if reached.insert(package.as_str()) {
                pending.extend(&self.nodes[package].dependencies);
            }
        }
        reached
    }
}

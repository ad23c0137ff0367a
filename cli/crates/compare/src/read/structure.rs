//! Passes over the whole graph: its limits, and the fingerprints of its nodes.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Clause, Keyword, Node, NodeId};
use crate::limits::{MAX_EXPANSION, MAX_NESTING};
use crate::{Error, Limit};

/// Refuses a graph on which validating a single value would never end, or take too long.
pub(super) fn check(nodes: &[Node], place_of: impl Fn(NodeId) -> String) -> Result<(), Error> {
    let in_place = |clause: &Clause| clause.keyword.applies_in_place();
    // The depth and the expanded size of each node that has been finished.
    let mut extents: Vec<Option<(usize, u64)>> = vec![None; nodes.len()];
    for id in children_first(nodes, in_place) {
        let (mut depth, mut size) = (1, 1);
        for child in children(&nodes[id], in_place) {
            let inner = extents[child].ok_or_else(|| Error::Cycle { place: place_of(child) })?;
            depth = depth.max(inner.0 + 1);
            size += inner.1;
        }
        if depth > MAX_NESTING {
            return Err(Limit::Nesting.into());
        }
        if size > MAX_EXPANSION {
            return Err(Limit::Expansion.into());
        }
        extents[id] = Some((depth, size));
    }
    Ok(())
}

/// Hashes each node with everything it refers to.
///
/// A reference back to an unfinished node is hashed as a numbered variable. Whatever uses a
/// variable then also hashes the definitions of all variables, so a change anywhere in a
/// recursive type shows in every node that can reach it.
pub(super) fn fingerprint(nodes: &mut [Node]) {
    let mut finished = vec![false; nodes.len()];
    let mut recursive = vec![false; nodes.len()];
    let mut variable_of = vec![None; nodes.len()];
    let mut variables = Vec::new();
    for id in children_first(nodes, |_| true) {
        let mut hasher = DefaultHasher::new();
        for Clause { keyword, children } in &nodes[id].clauses {
            (keyword, children.len()).hash(&mut hasher);
            for &child in children {
                recursive[id] |= recursive[child] || !finished[child];
                hasher.write_u64(if finished[child] {
                    nodes[child].fingerprint
                } else {
                    *variable_of[child].get_or_insert_with(|| {
                        variables.push(child);
                        variables.len() as u64
                    })
                });
            }
        }
        nodes[id].fingerprint = match nodes[id].alias() {
            Some(target) if finished[target] => nodes[target].fingerprint,
            _ => hasher.finish(),
        };
        finished[id] = true;
    }
    let definitions = hash(variables.iter().map(|&id| nodes[id].fingerprint).collect::<Vec<_>>());
    for (node, _) in nodes.iter_mut().zip(recursive).filter(|(_, recursive)| *recursive) {
        node.fingerprint = hash((node.fingerprint, definitions));
    }
}

impl Node {
    /// The node that this one merely refers to.
    pub fn alias(&self) -> Option<NodeId> {
        match self.clauses.as_slice() {
            [Clause { keyword: Keyword::AllOf, children }] if children.len() == 1 => {
                Some(children[0])
            }
            _ => None,
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn children(node: &Node, follow: impl Fn(&Clause) -> bool) -> impl Iterator<Item = NodeId> {
    let followed = node.clauses.iter().filter(move |clause| follow(clause));
    followed.flat_map(|clause| clause.children.iter().copied())
}

/// Every node, each after its children except where they form a cycle.
fn children_first(nodes: &[Node], follow: impl Fn(&Clause) -> bool + Copy) -> Vec<NodeId> {
    let mut order = Vec::with_capacity(nodes.len());
    let mut seen = vec![false; nodes.len()];
    let mut stack = Vec::new();
    for start in 0..nodes.len() {
        if !std::mem::replace(&mut seen[start], true) {
            stack.push((start, children(&nodes[start], follow)));
        }
        while let Some((id, rest)) = stack.last_mut() {
            if let Some(child) = rest.find(|&child| !seen[child]) {
                seen[child] = true;
                stack.push((child, children(&nodes[child], follow)));
            } else {
                order.push(*id);
                stack.pop();
            }
        }
    }
    order
}

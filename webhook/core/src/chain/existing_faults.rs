//! `existingFaults: warn`: which denials of an UPDATE the stored object gets as well.
//!
//! Two denials are the same fault if they have the same place and value, and the list item around
//! that place, such as a container, is otherwise unchanged. The item may have moved in its list.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::json::Node;
use crate::{Path, Report, Review, Step};

/// Takes out of `denials`, and returns, those that are among `existing`. Each of those excuses one.
pub(super) fn take_out(
    denials: &mut Vec<Report>,
    review: &Review,
    existing: &[Report],
    stored: &Review,
) -> Vec<Report> {
    // A random key keeps a writer from making two faults hash alike.
    let hasher = RandomState::new();
    let (mut old, mut new) = (Faults::new(stored, &hasher), Faults::new(review, &hasher));
    let mut existing: Vec<_> = existing.iter().map(|report| (old.identity(report), report)).collect();
    let is_old = |report: &mut Report| {
        let identity = new.identity(report);
        // A message may name a line or an index, which differs once the fault has moved.
        let is_same = |(theirs, other): &(u64, &Report)| {
            *theirs == identity
                && (other.message == report.message || report.span.is_some() || other.path != report.path)
        };
        existing.iter().position(is_same).map(|at| existing.swap_remove(at)).is_some()
    };
    denials.extract_if(.., is_old).collect()
}

/// Caches by node, since a thousand reports may point into one large value.
struct Faults<'a> {
    object: Option<Node<'a>>,
    hasher: &'a RandomState,
    hashes: HashMap<u32, u64>,
    strings: HashMap<u32, Option<Cow<'a, str>>>,
}

impl<'a> Faults<'a> {
    fn new(review: &'a Review, hasher: &'a RandomState) -> Self {
        Self { object: review.object(), hasher, hashes: HashMap::new(), strings: HashMap::new() }
    }

    fn identity(&mut self, report: &Report) -> u64 {
        let steps = &report.path.0[..];
        let innermost_item = steps.iter().rposition(|step| matches!(step, Step::Index(_)));
        let (mut node, mut parts) = (self.object, Vec::new());
        for (depth, step) in steps.iter().enumerate() {
            node = node.and_then(|node| node.find(std::slice::from_ref(step)));
            parts.push(match step {
                Step::Key(key) => Some(self.hasher.hash_one(key)),
                Step::Index(_) if Some(depth) == innermost_item => {
                    node.map(|item| self.hash_without(item, &[&steps[depth + 1..]]))
                }
                Step::Index(_) => node.and_then(|item| item.get("name")).map(|name| self.hash(name)),
            });
        }
        parts.push(node.map(|node| self.hash_of_value(node, report)));
        self.hasher.hash_one(parts)
    }

    fn hash_of_value(&mut self, node: Node<'a>, report: &Report) -> u64 {
        if let Some(span) = &report.span
            && let Some(text) = self.strings.entry(node.index()).or_insert_with(|| node.as_str())
            && let Some(part) = text.get(span.clone())
        {
            return self.hasher.hash_one(part);
        }
        // A denial of a whole map does not say what in it is at fault, so only routine changes may come along.
        let routine = [&["metadata"][..], &["status"], &["spec", "replicas"]].map(Path::from_keys);
        if node.is_object() && routine.iter().any(|path| report.path.starts_with(path)) {
            return 0;
        }
        let within: Vec<_> =
            routine.iter().filter_map(|path| path.0.strip_prefix(&report.path.0[..])).collect();
        if node.is_object() { self.hash_without(node, &within) } else { self.hash(node) }
    }

    /// `left_out` are paths of keys from `node`.
    fn hash_without(&mut self, node: Node<'a>, left_out: &[&[Step]]) -> u64 {
        if left_out.iter().any(|path| path.is_empty()) {
            return 0;
        }
        if left_out.is_empty() || !node.is_object() {
            return self.hash(node);
        }
        let mut sum = 0_u64;
        for member in node.children() {
            let key = member.key().unwrap_or_default();
            let below = left_out.iter().filter(|path| matches!(&path[0], Step::Key(first) if *first == key));
            let below: Vec<_> = below.map(|path| &path[1..]).collect();
            if below.iter().all(|path| !path.is_empty()) {
                sum = sum.wrapping_add(self.hasher.hash_one((key, self.hash_without(member, &below))));
            }
        }
        sum
    }

    /// The order of a map's keys does not count.
    fn hash(&mut self, node: Node<'a>) -> u64 {
        if let Some(hash) = self.hashes.get(&node.index()) {
            return *hash;
        }
        let mut sum = 0_u64;
        for (index, child) in node.children().enumerate() {
            let place = child.key_bytes().ok_or(index);
            sum = sum.wrapping_add(self.hasher.hash_one((place, self.hash(child))));
        }
        let hash = self.hasher.hash_one((node.kind(), node.text(), sum));
        self.hashes.insert(node.index(), hash);
        hash
    }
}

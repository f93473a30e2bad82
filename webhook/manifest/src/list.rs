//! Finds the items of a `kind: List` in its text, so that each can be read without the others.

use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::layout::{BLANKS, indentation};
use crate::tree::{Kind, Tree};
use crate::yaml::Allowance;
use crate::{json, yaml};

/// A smaller List is read whole.
const MIN_BYTES: usize = 1 << 20;

pub(crate) struct List {
    /// Of the whole List.
    pub length: usize,
    pub items: Vec<Range<usize>>,
}

/// `None` unless `source` starts with a large List whose items mean alone what they mean together.
pub(crate) fn find(source: &str, is_json: bool) -> Option<List> {
    if source.len() < MIN_BYTES {
        return None;
    }
    let list = if is_json { in_json(source) } else { in_yaml(source) }.filter(|it| it.length >= MIN_BYTES)?;
    let (before, after) =
        (&source[..list.items.first()?.start], &source[list.items.last()?.end..list.length]);
    // A marker in the items' place shows that they are where kubectl looks for them.
    let indent = " ".repeat(indentation(&source[before.len()..]));
    let marked = if is_json { format!("{before}0{after}") } else { format!("{before}{indent}- 0\n{after}") };
    let rest = crate::read_values(&marked).ok()?;
    let is_list = matches!(&rest[..], [it] if it["kind"] == "List" && it["items"] == Value::from([0]));
    let mut allowance = Allowance::default();
    let stands_alone =
        |item: &Range<usize>| read_item(&source[item.clone()], is_json, &mut allowance).is_some();
    (is_list && list.items.iter().all(stands_alone)).then_some(list)
}

pub(crate) fn read_item(source: &str, is_json: bool, allowance: &mut Allowance) -> Option<Tree> {
    if is_json {
        return json::read(source).ok().filter(|tree| tree.value.is_object());
    }
    let Tree { root, mut value, anchors } = yaml::read(source, allowance).ok()??;
    let Kind::Sequence { items, .. } = root.kind else { return None };
    let [root] = items.try_into().ok()?;
    Some(Tree { root, value: value[0].take(), anchors }).filter(|tree| tree.value.is_object())
}

fn in_yaml(source: &str) -> Option<List> {
    let mut lines = source.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), line))
    });
    lines.find(|(_, line)| line.trim_end() == "items:")?;
    let mut lines =
        lines.filter(|(_, line)| line.trim_start().chars().next().is_some_and(|it| it != '#')).peekable();
    let depth = indentation(lines.peek()?.1);
    let (mut starts, mut end) = (Vec::new(), source.len());
    for (start, line) in lines.filter(|(_, line)| indentation(line) <= depth) {
        if !line.get(depth..).is_some_and(|text| indentation(line) == depth && text.starts_with("- ")) {
            end = start;
            break;
        }
        starts.push(start);
    }
    let ends = starts.iter().skip(1).chain([&end]);
    Some(List {
        length: source.len(),
        items: starts.iter().zip(ends).map(|(start, end)| *start..*end).collect(),
    })
}

fn in_json(source: &str) -> Option<List> {
    let skip = |at: usize, marks: &[char]| {
        source.len() - source[at..].trim_start_matches(|it| BLANKS.contains(&it) || marks.contains(&it)).len()
    };
    let end_of_value = |at: usize| {
        let mut values = serde_json::Deserializer::from_str(&source[at..]).into_iter::<IgnoredAny>();
        values.next()?.ok().map(|_| at + values.byte_offset())
    };
    let length = end_of_value(0)?;
    let (mut at, mut items) = (skip(0, &['{']), Vec::new());
    while !source[at..].starts_with("\"items\"") {
        at = skip(end_of_value(skip(end_of_value(at)?, &[':']))?, &[',']);
    }
    at = skip(at + "\"items\"".len(), &[':', '[']);
    while source[at..].starts_with('{') {
        items.push(at..end_of_value(at)?);
        at = skip(items.last()?.end, &[',']);
    }
    Some(List { length, items })
}

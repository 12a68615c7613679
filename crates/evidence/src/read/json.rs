//! JSON and JSON Lines. Numbers keep the spelling that they have in the file.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::outline::{Field, Outline, Place, start};
use crate::Error;
use crate::limits::HEADING_TOKENS;

/// Below this depth a value is kept as it is written.
const DEPTH: usize = 16;

pub(super) fn read(outline: &mut Outline<'_>, text: &str, lines: bool) -> Result<(), Error> {
    let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        let value = value.map_err(|cause| {
            Error::Unreadable(format!("it is not valid JSON: {cause}; mend it, or name it .txt"))
        })?;
        let first = values.byte_offset() - value.get().len();
        let line = lines.then(|| ends.partition_point(|end| *end < first) + 1);
        let top = Node { value, name: String::new(), pointer: String::new(), depth: 0 };
        record(outline, top, &[], line);
    }
    Ok(())
}

struct Node<'a> {
    value: &'a RawValue,
    /// The keys that lead here, joined by dots.
    name: String,
    pointer: String,
    depth: usize,
}

/// Adds a value as one record, and each object in its arrays as another. Those start with the
/// first field of each record that owns them.
fn record(outline: &mut Outline<'_>, node: Node<'_>, owners: &[Field], line: Option<usize>) {
    let pointer = || Place::Pointer(start(&(outline.mask)(&node.pointer), HEADING_TOKENS).into());
    let place = line.map_or_else(pointer, Place::line);
    let (mut fields, mut inner) = (owners.to_vec(), Vec::new());
    flatten(node, &mut fields, &mut inner);
    if fields.len() > owners.len() {
        outline.record(&fields, &place);
    }
    fields.truncate(owners.len() + 1);
    fields.retain(|(name, value)| name.len() + value.len() < 100);
    inner.into_iter().for_each(|node| record(outline, node, &fields, line));
}

fn flatten<'a>(node: Node<'a>, fields: &mut Vec<Field>, inner: &mut Vec<Node<'a>>) {
    let raw = node.value.get();
    let child = |value, name, step: &str| {
        let step = start(step, HEADING_TOKENS).replace('~', "~0").replace('/', "~1");
        Node { value, name, pointer: format!("{}/{step}", node.pointer), depth: node.depth + 1 }
    };
    let open = |bracket| node.depth < DEPTH && raw.starts_with(bracket);
    if open('{')
        && let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw)
    {
        let mut members = Vec::from_iter(members);
        members.sort_by_key(|(_, value)| value.get().as_ptr());
        for (key, value) in members {
            let joint = if node.name.is_empty() { "" } else { "." };
            let name = format!("{}{joint}{}", node.name, start(&key, HEADING_TOKENS));
            flatten(child(value, name, &key), fields, inner);
        }
    } else if open('[')
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw)
    {
        // Tags and numbers make one field. Sentences and objects each stand for themselves.
        let small = |item: &&RawValue| {
            !item.get().starts_with(['{', '[']) && item.get().split(' ').nth(3).is_none()
        };
        if items.iter().all(small) {
            let values: Vec<_> = items.into_iter().map(scalar).collect();
            fields.push((node.name.clone(), values.join(", ")));
        } else {
            let items = items.into_iter().enumerate();
            inner.extend(items.map(|(at, item)| child(item, node.name.clone(), &at.to_string())));
        }
    } else {
        fields.push((node.name.clone(), scalar(node.value)));
    }
}

fn scalar(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}

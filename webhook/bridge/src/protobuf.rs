//! Reads a beta Ingress in Kubernetes' protobuf encoding, which Go operators send by default. These
//! messages can never change again, so a table of their fields is the whole schema.

use serde_json::{Value, json};

use Type::{Flag, Inline, IntOrString, List, Message, Number, Pairs, Text};

type Fields = &'static [(u64, &'static str, Type)];

enum Type {
    Text,
    Number,
    Flag,
    IntOrString,
    Pairs,
    Message(Fields),
    /// A message whose fields are its parent's in JSON.
    Inline(Fields),
    List(&'static Type),
}

const MAGIC: &[u8] = b"k8s\0";
const MALFORMED: &str = "it is not valid protobuf";

const ENVELOPE: Fields =
    &[(1, "", Inline(&[(1, "apiVersion", Text), (2, "kind", Text)])), (2, "", Inline(INGRESS))];
const INGRESS: Fields =
    &[(1, "metadata", Message(METADATA)), (2, "spec", Message(SPEC)), (3, "status", Message(STATUS))];
/// The API server sets or keeps the fields that this table leaves out.
const METADATA: Fields = &[
    (1, "name", Text),
    (2, "generateName", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (11, "labels", Pairs),
    (12, "annotations", Pairs),
    (13, "ownerReferences", List(&Message(OWNER))),
    (14, "finalizers", List(&Text)),
];
const OWNER: Fields = &[
    (1, "kind", Text),
    (3, "name", Text),
    (4, "uid", Text),
    (5, "apiVersion", Text),
    (6, "controller", Flag),
    (7, "blockOwnerDeletion", Flag),
];
const SPEC: Fields = &[
    (1, "backend", Message(BACKEND)),
    (2, "tls", List(&Message(&[(1, "hosts", List(&Text)), (2, "secretName", Text)]))),
    (3, "rules", List(&Message(&[(1, "host", Text), (2, "", Inline(&[(1, "http", Message(HTTP))]))]))),
    (4, "ingressClassName", Text),
];
const HTTP: Fields = &[(1, "paths", List(&Message(PATH)))];
const PATH: Fields = &[(1, "path", Text), (2, "backend", Message(BACKEND)), (3, "pathType", Text)];
const BACKEND: Fields = &[
    (1, "serviceName", Text),
    (2, "servicePort", IntOrString),
    (3, "resource", Message(&[(1, "apiGroup", Text), (2, "kind", Text), (3, "name", Text)])),
];
const STATUS: Fields = &[(1, "loadBalancer", Message(&[(1, "ingress", List(&Message(ADDRESS)))]))];
const ADDRESS: Fields = &[(1, "ip", Text), (2, "hostname", Text), (4, "ports", List(&Message(PORT)))];
const PORT: Fields = &[(1, "port", Number), (2, "protocol", Text), (3, "error", Text)];

/// Decodes a protobuf Ingress into its JSON form.
pub fn decode_ingress(body: &[u8]) -> Result<Value, &'static str> {
    decode(body.strip_prefix(MAGIC).ok_or(MALFORMED)?, ENVELOPE)
}

fn decode(mut input: &[u8], fields: Fields) -> Result<Value, &'static str> {
    let mut object = json!({});
    while !input.is_empty() {
        let tag = varint(&mut input)?;
        let number = varint(&mut input)?;
        let bytes = match tag & 7 {
            0 => &[],
            2 => input.split_off(..usize::try_from(number).map_err(|_| MALFORMED)?).ok_or(MALFORMED)?,
            _ => return Err(MALFORMED),
        };
        let Some((_, key, field)) = fields.iter().find(|(id, ..)| *id == tag >> 3) else { continue };
        match (field, read(field, number, bytes)?) {
            (Inline(_), members) => json_patch::merge(&mut object, &members),
            (Pairs, pair) => json_patch::merge(&mut object[key], &pair),
            (List(_), item) => match &mut object[key] {
                Value::Array(items) => items.push(item),
                absent => *absent = json!([item]),
            },
            // Go writes the strings that are not set, too.
            (_, value) if value == "" => {}
            (_, value) => object[key] = value,
        }
    }
    Ok(object)
}

fn read(field: &Type, number: u64, bytes: &[u8]) -> Result<Value, &'static str> {
    Ok(match field {
        Text => str::from_utf8(bytes).map_err(|_| "a string in it is not UTF-8")?.into(),
        Number => number.cast_signed().into(),
        Flag => (number != 0).into(),
        Message(fields) | Inline(fields) => decode(bytes, fields)?,
        List(item) => read(item, number, bytes)?,
        IntOrString => {
            let mut either = decode(bytes, &[(1, "isText", Flag), (2, "number", Number), (3, "text", Text)])?;
            let key = if either["isText"] == true { "text" } else { "number" };
            either[key].take()
        }
        Pairs => {
            let pair = decode(bytes, &[(1, "key", Text), (2, "value", Text)])?;
            let [key, value] = ["key", "value"].map(|part| pair[part].as_str().unwrap_or_default());
            json!({key: value})
        }
    })
}

fn varint(input: &mut &[u8]) -> Result<u64, &'static str> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first().ok_or(MALFORMED)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(MALFORMED)
}

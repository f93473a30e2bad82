//! Builds JSON from text that is JSON already, without parsing it again.

use wasmgate_core::json::Node;

/// Writes a map whose values are JSON text.
pub fn map<K: AsRef<str>, V: AsRef<[u8]>>(out: &mut Vec<u8>, members: impl IntoIterator<Item = (K, V)>) {
    out.push(b'{');
    for (position, (key, value)) in members.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        serde_json::to_writer(&mut *out, key.as_ref()).expect("a Vec takes any string");
        out.push(b':');
        out.extend_from_slice(value.as_ref());
    }
    out.push(b'}');
}

/// Writes a request without its null members and, if one is given, with another object.
pub fn request(out: &mut Vec<u8>, request: Node<'_>, object: Option<&[u8]>) {
    let members = request.children().filter(|member| !member.is_null());
    let members = members.filter_map(|member| Some((member.key()?, member.raw())));
    let kept = members.filter(|(key, _)| object.is_none() || key != "object");
    map(out, kept.chain(object.map(|json| ("object".into(), json))));
}

//! The expected values are what kubectl 1.34 prints for the same text.

use serde_json::{Value, json};
use wasmgate_manifest::{decode, read_documents, read_values};

fn one(text: &str) -> Value {
    let mut values = read_values(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(values.len(), 1, "{text:?}");
    values.remove(0)
}

fn fault(text: &str) -> String {
    read_values(text).expect_err(text).to_string()
}

#[test]
fn scalars_resolve_as_in_kubectl() {
    assert_eq!(one("[y, N, On, oN, ~, NULL, 'no']"), json!([true, false, true, "oN", null, null, "no"]));
    assert_eq!(
        one("[0644, 0o17, 089, -0x1F, +1, 1_000, 0b11, -0]"),
        json!([420, 15, 89, -31, 1, 1000, 3, 0])
    );
    assert_eq!(one("[1e3, 1.0, .5, 1., 1.50, +.5, .5_0, 0.0]"), json!([1000, 1, 0.5, 1, 1.5, 0.5, 0.5, 0]));
    for text in ["_1", "1:30", "2001-01-01", "2001-01-01T10:00:00Z", "1e999", "0x1p2", "+inf", "1.2.3", "--1"]
    {
        assert_eq!(one(&format!("a: {text}")), json!({"a": text}));
    }
    assert_eq!(one("[!!binary aGk=, !!str 1, !!int '1', !x 1, ! 1]"), json!(["hi", "1", 1, "1", "1"]));
    assert_eq!(one("a: |\n  b"), json!({"a": "b\n"}));
    assert_eq!(one("a:\nb: !!str\nc: |\r\n  d\r\n"), json!({"a": null, "b": "", "c": "d\n"}));
}

#[test]
fn spellings_that_only_kubectl_allows_are_read() {
    let read = one("a: [cat, -]#c\nb: \"it\\'s \\\\'\"#c\nc: |#c\n  x\n");
    assert_eq!(read, json!({"a": ["cat", "-"], "b": "it's \\'", "c": "x\n"}));
}

#[test]
fn a_plain_scalar_in_brackets_keeps_its_last_colon() {
    let read = one("a: [fd00::, b c:]\nd: {e: 64:ff9b::, f:}\ng: {\"h\":, i: j\n  k:}\n");
    let expected =
        json!({"a": ["fd00::", "b c:"], "d": {"e": "64:ff9b::", "f:": null}, "g": {"h": null, "i": "j k:"}});
    assert_eq!(read, expected);
}

#[test]
fn a_template_is_named_as_one() {
    for text in [
        "data:\n  {{- range .Keys }}\n  {{ . }}: x\n  {{- end }}\n",
        "a: 1\n{% if b %}\nc: 2\n{% endif %}\n",
        "a: 1\n<% if b %>\nc: 2\n",
        "a: 1\n${EXTRA}\nc: 2\n",
        "a: {{ b }}\n",
    ] {
        assert!(fault(text).contains("render the template"), "{text}");
    }
    assert!(!fault("a: ${B}\nc: 1\nd: 2\ne: 3\nf: g: h\n").contains("template"));
}

#[test]
fn such_spellings_are_plain_text_in_other_places() {
    let read = one("a: b\"#c\nd: \"#e\"\nf: 'g\\'\nh: i\\'j\nk: -,\nl: |\n  \"\\'\"#m [-]\n");
    let expected =
        json!({"a": "b\"#c", "d": "#e", "f": "g\\", "h": "i\\'j", "k": "-,", "l": "\"\\'\"#m [-]\n"});
    assert_eq!(read, expected);
}

#[test]
fn a_document_may_have_any_number_of_such_spellings() {
    let read = one(&"- [-, \"\\'\\'\u{378}\"]#c\n".repeat(300));
    assert_eq!(read, json!(vec![["-", "''\u{378}"]; 300]));
}

#[test]
fn numbers_keep_every_digit() {
    assert_eq!(one("{\"a\": [80.0, 1e3, 1.50]}")["a"].to_string(), "[80,1000,1.50]");
    let numbers = "[18446744073709551615,99999999999999999999,0.12345678901234567890123]";
    assert_eq!(one(numbers).to_string(), numbers);
    assert_eq!(one(&format!("{{\"a\":{numbers}}}"))["a"].to_string(), numbers);
}

#[test]
fn keys_become_strings_and_the_last_wins() {
    let read = one("{1.50: a, yes: b, 0x10: c, 1234567.0: d, k: 1, k: 2}");
    assert_eq!(read, json!({"1.5": "a", "true": "b", "16": "c", "1.234567e+06": "d", "k": 2}));
    assert_eq!(one("{a: 1, <<: {a: 2, b: 2}, b: 3}"), json!({"a": 2, "b": 3}));
    assert_eq!(one("x: &x {a: 1}\nz: {<<: [*x, {a: 2}], '<<': 1}")["z"], json!({"a": 1, "<<": 1}));
}

#[test]
fn repeated_keys_are_found_at_any_depth() {
    let document = read_documents("---\na: &a [{b: 1, b: 2}]\nc: {<<: {d: 1}, d: 2}\nc: *a\n").next();
    assert_eq!(document.unwrap().unwrap().repeated_keys(), [("b", 18), ("c", 47)]);
}

#[test]
fn streams_split_into_documents() {
    let both = vec![json!({"a": 1}), json!({"b": 2})];
    for text in [
        "---\na: 1\n--- # next\n# nothing\n---#\nb: 2\n...\n",
        "a: 1\r\n---\r\n\u{feff}b: 2\r\n---",
        "{\"a\": 1}{\n\t\"b\":\t2\n}\n\t\n",
        "{\"a\": 1}\n---\nb: 2",
        "{a: 1}\n---\n{\"b\": 2,}",
    ] {
        assert_eq!(read_values(text).as_ref(), Ok(&both), "{text:?}");
    }
}

#[test]
fn faults_have_a_position_and_a_cause() {
    for (text, expected) in [
        ("a: 1\n--- b: 1\n", "line 2, column 4: only a comment"),
        ("a: 1\n...\nb: 2\n", "line 3, column 1: kubectl would ignore"),
        ("a: 1\n---\né: {{ x }}\n", "line 3, column 4: `{{` is not YAML"),
        ("a: &a 1\n---\nb: *a\n", "line 3, column 4: "),
        ("a: &a [*a]", "line 1, column 8: the alias is inside"),
        ("a: 1\nb:\u{a0}2\nc: 3\n", "line 2, column 3: a no-break space"),
        ("a:\n\u{a0}\u{a0}b: 2\n", "line 2, column 1: a no-break space"),
        ("a:\n  -\u{a0}b: 2\n", "line 2, column 3: a no-break space"),
        ("```yaml\na: 1\n```\n", "line 1, column 1: a Markdown code fence"),
        ("// note\n{\n  \"a\": 1\n}\n", "line 1, column 1: `//` does not start a comment"),
        ("a: .inf", "line 1, column 4: JSON has no"),
        ("~: 1", "line 1, column 1: a key must"),
        ("a: \u{1}", "line 1, column 4: control character U+0001"),
        ("{\"a\": 1\n \"b\": 2}", "line 2, column 2: expected `,` or `}`"),
    ] {
        assert!(fault(text).starts_with(expected), "{text:?}: {}", fault(text));
    }
}

#[test]
fn a_malformed_document_does_not_hide_the_others() {
    for text in ["a: 1\n---\nb: [\n---\nc: 1\n", "{\"a\":1}\n{\"b\":\"}\n{\"c\":1}\n"] {
        assert_eq!(read_documents(text).map(|read| read.is_ok()).collect::<Vec<_>>(), [true, false, true]);
    }
}

#[test]
fn nesting_and_expansion_are_bounded() {
    for (open, close) in [("{\"a\":", "}"), ("[", "]"), ("- ", "")] {
        let nested = |depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
        one(&nested(128));
        assert!(fault(&nested(129)).contains("more than 128 levels"));
        fault(&nested(50_000));
    }
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(fault(&format!("a0: &a0 {}\n{laughs}", "ha".repeat(500))).contains("aliases expand"));
    let tower: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert!(fault(&format!("a0: &a0 x\n{tower}")).contains("more than 128 levels"));
}

#[test]
fn encodings_round_trip() {
    let marked = "\u{feff}a: é😀\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [marked[3..].into(), marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let text = decode(&bytes).unwrap();
        assert_eq!(text.as_str(), &marked[3..]);
        assert_eq!(text.encode(text.as_str()), bytes);
    }
}

#[test]
fn other_encodings_are_refused_with_advice() {
    assert!(
        decode(b"\xff\xfea\0\n\0\0\xd8")
            .unwrap_err()
            .to_string()
            .starts_with("line 2: the text is not valid UTF-16LE")
    );
    for bytes in [&b"a\0:\0"[..], b"\0a\0:", b"\xff\xfe\0\0a\0\0\0"] {
        assert!(fault(decode(bytes).unwrap().as_str()).ends_with("save the file as UTF-8"));
    }
    assert!(decode(b"a: 1\nb: \xe9").unwrap_err().to_string().starts_with("line 2: byte 0xe9"));
}

#[test]
fn the_aliases_of_many_documents_share_one_limit() {
    let laughs = format!(
        "---\na: &a {}\nb: &b [{}]\nc: [{}]\n",
        "h".repeat(300),
        ["*a"; 100].join(","),
        ["*b"; 100].join(",")
    );
    assert_eq!(read_values(&laughs.repeat(2)).unwrap().len(), 2);
    assert!(fault(&laughs.repeat(3)).contains("the file's aliases expand to more than 8 MiB and 16 times"));
    let modest = format!("---\na: &a {}\nb: [{}]\n", "h".repeat(10_000), ["*a"; 10].join(","));
    assert_eq!(read_values(&modest.repeat(100)).unwrap().len(), 100);
}

use wasmgate_manifest::{Step, read_documents};

/// The line and text found for a path such as `a/0/b` in the last document.
fn found<'a>(text: &'a str, path: &str, part: Option<&str>) -> (usize, &'a str) {
    let document = read_documents(text).last().unwrap().unwrap();
    let steps: Vec<_> =
        path.split('/').map(|step| step.parse().map_or(Step::Key(step.to_owned()), Step::Index)).collect();
    let part = part.map(|part| {
        let start =
            document.value().pointer(&format!("/{path}")).unwrap().as_str().unwrap().rfind(part).unwrap();
        start..start + part.len()
    });
    let range = document.locate(&steps, part);
    (1 + text[..range.start].matches('\n').count(), &text[range])
}

#[test]
fn a_path_leads_to_its_value_or_the_nearest_key() {
    let text = "é: 1\n---\na:\n- b: x\n  b: 'two' # wins\n  c:\n";
    assert_eq!(found(text, "a/0/b", None), (5, "'two'"));
    assert_eq!(found(text, "a/0/c", None), (6, "c"));
    assert_eq!(found(text, "a/7/b", None), (3, "a"));
    assert_eq!(found("{\"a\": 1}\n{\"a\":\n [1, 23]}", "a/1", None), (3, "23"));
}

#[test]
fn aliases_and_merges_lead_to_the_anchor() {
    let text = "x: &x {k: one}\nw: &w {j: two}\nz: *x\nm:\n  <<: [*w, *x]\n";
    assert_eq!(found(text, "z/k", None), (1, "one"));
    assert_eq!(found(text, "m/k", None), (1, "one"));
    assert_eq!(found(text, "m/j", None), (2, "two"));
}

#[test]
fn a_part_of_a_string_is_found_in_every_style() {
    for (text, line) in [
        ("a: | # ${X}\r\n  é ${X}\r\n\r\n    ${X} z\r\n", 4),
        ("a: >-\n  one\n  two ${X}\n", 3),
        ("a: 'it''s\n  ${X}'", 2),
        ("a: \"\\u00e9\\n\\\"\\x20\\\n  \\ ${X}\"", 2),
        ("{\"a\": \"\\ud83d\\ude00\\t${X}\"}", 1),
        ("a: one\n  ${X}", 2),
    ] {
        assert_eq!(found(text, "a", Some("${X}")), (line, "${X}"), "{text:?}");
    }
}

use serde_json::json;
use wasmgate_manifest::{read_documents, read_values};

/// Editing `before` to the value of `after` must give exactly `after`, with either line ending.
#[track_caller]
fn edits_to(before: &str, after: &str) {
    for newline in ["\n", "\r\n"] {
        let (before, after) = (before.replace('\n', newline), after.replace('\n', newline));
        let document = read_documents(&before).next().unwrap().unwrap();
        let edited = document.edit(&read_values(&after).unwrap()[0]).unwrap();
        assert_eq!(edited.text, after);
        assert_eq!(edited.lost_comments, 0);
    }
}

#[test]
fn a_scalar_keeps_its_quotes_and_comment() {
    edits_to(
        "# top\n\na:   'x'   # one\nb: \"x\"\nc: x\nmode: 0644\nd: x\ne: !!str 1\nf: # none\ng: 1",
        "# top\n\na:   'it''s'   # one\nb: \"z\"\nc: z\nmode: 0644\nd: \"no\"\ne: 2\nf: z # none\ng: 2",
    );
}

#[test]
fn new_members_follow_the_documents_indentation() {
    edits_to(
        "a:\n    b:\n      - 1\n    # more\n",
        "a:\n    b:\n      - 1\n      - k: 2\n        j: 3\n    # more\nc:\n    d:\n      - x\n",
    );
    edits_to("a:\n- k: 1\nb: {}\n", "a:\n- j: 0\n  k: 1\nb:\n  c:\n  - |\n    one\n    two\n");
    edits_to("a:\n# first\n- name: x\n  v: 1\n", "a:\n- name: w\n# first\n- name: x\n  v: 2\n");
}

#[test]
fn a_removed_member_leaves_its_comments() {
    edits_to("a:\n- k: 1\n  j: 2\n# why\nb: x # gone\nc: 1\n", "a:\n- j: 2\n# why\n# gone\nc: 1\n");
}

#[test]
fn a_renamed_key_keeps_its_place_and_comments() {
    let before = "\
spec:
  # fallback
  backend: # for the rest
    # the shop
    serviceName: 'web' # name
    servicePort: 80 # port
  tls: []
";
    let after = "\
spec:
  # fallback
  defaultBackend: # for the rest
    service:
      # the shop
      name: 'web' # name
      port:
        number: 80 # port
  tls: []
";
    edits_to(before, after);
}

#[test]
fn a_schema_moves_under_versions_with_its_text() {
    let before = "\
spec:
  version: v1 # only one
  # checked by the server
  validation:
    openAPIV3Schema:
      description: >
        Wrapped
        here.
      properties:
        size: {type: integer} # bytes
";
    let after = "\
spec:
  versions:
  - name: v1 # only one
    served: true
    # checked by the server
    schema:
      openAPIV3Schema:
        type: object
        description: >
          Wrapped
          here.
        properties:
          size: {type: integer} # bytes
";
    edits_to(before, after);
}

#[test]
fn a_moved_key_may_lose_most_of_its_content() {
    edits_to("a:\n  k: 'x' # kept\n  j: [1, 2, 3]\n", "b:\n- c:\n    k: 'x' # kept\n");
}

#[test]
fn a_block_scalar_stays_one() {
    edits_to(
        "a: | # conf\n    x {\n    \n      old\n    }\n\nb: 1\n",
        "a: | # conf\n    x {\n    \n      new\n      more\n    }\n\nb: 1\n",
    );
    edits_to("a: |\n  x\n", "a: |2-\n   x\n  y\n");
    edits_to("a: |+\n  x\n\nb: 1\n", "a: |+\n  z\n\nb: 1\n");
    edits_to("a: >-\n  one two\n  three\n", "a: >-\n  one 2 2\n  three\n");
    edits_to("a: >\n  one\n", "a: >\n  one\n\n  two\n");
    edits_to("a: \"one\\n two\\\n  \\ three\"\n", "a: \"one\\n 2\\\n  \\ three\"\n");
}

#[test]
fn flow_and_json_stay_so() {
    edits_to("a: { b: 1, c: [x,z] } # c\n", "a: { b: 2, c: [x,z,w], d: {e: \"1,2\"} } # c\n");
    edits_to("{\"a\":1.50,\"b\":{},\"c\":1}\n", "{\"a\":1.50,\"b\":{\"k\":[\"x\",2]},\"c\":\"z\"}\n");
    edits_to(
        "{\n\t\"a\": {\n\t\t\"b\": 1\n\t},\n\t\"z\": 0\n}",
        "{\n\t\"a\": {\n\t\t\"b\": 1,\n\t\t\"c\": [\n\t\t\t\"x\"\n\t\t]\n\t}\n}",
    );
}

#[test]
fn an_edit_does_not_leak_through_an_anchor() {
    edits_to("a: &x\n  k: 1\nb: *x # same\n", "a: &x\n  k: 2\nb: # same\n  k: 1\n");
    edits_to("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 1\nb:\n  k: 2\n");
    edits_to("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 2\nb: *x\n");
    edits_to("a: &x {k: 1}\nb:\n  <<: *x\n", "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n");
    edits_to("a: &x {k: 1}\nb:\n  <<: *x\n", "a: &x {k: 2}\nb:\n  <<: *x\n  k: 1\n");
    edits_to("a: &x {k: 1, j: 2}\nb:\n  <<: *x\n", "a: &x {k: 1, j: 2}\nb:\n  j: 2\n");
}

#[test]
fn what_cannot_be_spliced_is_printed_afresh_and_lost_comments_are_counted() {
    edits_to("# kept\na:\n  ? b\nc:   1\n", "# kept\na:\n  b: 1\nc:   1\n");
    let document = read_documents("a: [\n  1, # one\n  2,\n]\n").next().unwrap().unwrap();
    assert_eq!(document.edit(&json!({"a": [1]})).unwrap().lost_comments, 1);
    let too_deep = (0..200).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(document.edit(&too_deep).is_err());
}

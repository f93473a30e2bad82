//! A large List is read item by item, with the values and places that it has as a whole.

use serde_json::json;
use wasmgate_manifest::{Step, read_documents, read_objects, read_values};

fn items(indent: &str) -> String {
    let item = |number| {
        let text = "x".repeat(120_000);
        format!(
            "{indent}- kind: Pod # note\n\n# aside\n{indent}  n: {number}\n{indent}  text: |+\n{indent}    - {text}\n\n"
        )
    };
    (0..10).map(item).collect::<String>().replace(" n:", " number:")
}

fn list(items: &str) -> String {
    format!("apiVersion: v1\nitems:\n{items}kind: List\n")
}

#[test]
fn items_have_the_values_and_places_of_the_whole() {
    let value = read_values(&list(&items(""))).unwrap().remove(0);
    for text in [
        list(&items("")),
        list(&items("  ")),
        list(&items("")).replace('\n', "\r\n"),
        format!("---\nkind: List\nitems:\n# first\n{}", items("")),
        value.to_string(),
        format!("{value:#}\n"),
    ] {
        let text = text + "\n---\nkind: After\n";
        let whole = read_documents(&text).next().unwrap().unwrap();
        let pieces: Vec<_> = read_objects(&text).map(Result::unwrap).collect();
        assert_eq!((pieces.len(), pieces[10].value()), (11, &json!({"kind": "After"})));
        for (index, piece) in pieces[..10].iter().enumerate() {
            assert!(*piece.value() == whole.value()["items"][index]);
            let path = [Step::Key("items".to_owned()), Step::Index(index), Step::Key("number".to_owned())];
            assert_eq!(piece.locate(&path[2..], None), whole.locate(&path, None));
            assert_eq!(piece.locate(&[], None), whole.locate(&path[..2], None));
        }
    }
}

#[test]
fn a_list_whose_items_do_not_stand_alone_is_read_whole() {
    let many = items("");
    for text in [
        list(&format!("- &first {{kind: Pod}}\n{many}- *first\n")),
        list(&format!("{many}- {{kind: Pod, text: \"one\n- two\"}}\n")),
        list(&format!("{many}- kind: [Pod\n")),
        list(&many) + "items: []\n",
        list(&many).replace("kind: List", "kind: PodList"),
    ] {
        let (mut pieces, whole) = (read_objects(&text), read_documents(&text).next().unwrap());
        let range = |read: Result<wasmgate_manifest::Document<'_>, _>| read.map(|it| it.range()).ok();
        assert_eq!(range(pieces.next().unwrap()), range(whole));
        assert!(pieces.next().is_none());
    }
}

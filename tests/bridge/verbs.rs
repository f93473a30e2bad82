//! Each verb, as a client library sends it.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{Bridged, NEW, OLD, PROTOBUF, accepted, bridged, ingress, namespace, patch, path};

#[test]
fn every_patch_type_works() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "patches");
    let shop = path(OLD, "patches", "ingresses/shop");
    let created = cluster.create(&path(OLD, "patches", "ingresses"), &ingress("shop"));
    let port =
        |port: u16| json!({"apiVersion": OLD, "kind": "Ingress", "spec": {"backend": {"servicePort": port}}});
    let replace = json!([{"op": "replace", "path": "/spec/backend/servicePort", "value": 81}]);
    for (kind, body, expected) in [
        ("json", replace, 81),
        ("merge", port(82), 82),
        ("strategic-merge", port(83), 83),
        ("apply", port(84), 84),
    ] {
        let force = if kind == "apply" { "&force=true" } else { "" };
        let answer = accepted(patch(cluster, &format!("{shop}?fieldManager=by-{kind}{force}"), kind, &body));
        assert_eq!(answer["spec"]["backend"], json!({"serviceName": "shop", "servicePort": expected}));
        assert!(answer["metadata"]["managedFields"].to_string().contains(&format!("by-{kind}")));
    }
    assert_eq!(patch(cluster, &format!("{shop}?fieldManager=rival"), "apply", &port(85)).0, 409);
    let stale = json!({"metadata": {"resourceVersion": created["metadata"]["resourceVersion"], "labels": {"a": "b"}}});
    assert_eq!(patch(cluster, &shop, "merge", &stale).0, 409);
    assert_eq!(cluster.send("PUT", &shop, &created).0, 409);
}

#[test]
fn concurrent_patches_all_apply() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "concurrent");
    let shop = path(OLD, "concurrent", "ingresses/shop");
    cluster.create(&path(OLD, "concurrent", "ingresses"), &ingress("shop"));
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let (shop, label) = (&shop, json!({"metadata": {"labels": {format!("w{writer}"): "1"}}}));
            scope.spawn(move || accepted(patch(cluster, shop, "merge", &label)));
        }
    });
    let stored = cluster.get(&shop).unwrap();
    assert_eq!(stored["metadata"]["labels"].as_object().unwrap().len(), 9);
}

#[test]
fn a_status_can_be_updated_and_patched() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "status");
    let shop = path(OLD, "status", "ingresses/shop");
    let mut stored = cluster.create(&path(OLD, "status", "ingresses"), &ingress("shop"));
    stored["status"] = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
    let updated = accepted(cluster.send("PUT", &format!("{shop}/status"), &stored));
    assert_eq!((&updated["status"], &updated["spec"]), (&stored["status"], &stored["spec"]));
    let cleared = json!({"status": {"loadBalancer": {"ingress": null}}});
    assert_eq!(
        accepted(patch(cluster, &format!("{shop}/status"), "merge", &cleared))["status"],
        json!({"loadBalancer": {}})
    );
}

#[test]
fn an_ingress_may_be_sent_as_protobuf() {
    let Bridged { cluster, .. } = &*bridged();
    let all = path(OLD, "default", "ingresses");
    // A name and a backend, as a Go client would encode them.
    let encoded = "k8s\0\x12\x14\n\x04\n\x02go\x12\x0c\n\n\n\x04shop\x12\x02\x10\x50";
    let request =
        cluster.request_as("admin", "POST", &format!("{all}?dryRun=All")).header("content-type", PROTOBUF);
    let answer: Value = request.body(encoded).send().unwrap().json().unwrap();
    assert_eq!(answer["spec"]["backend"], ingress("go")["spec"]["backend"], "{answer}");
}

#[test]
fn lists_and_watches_convert() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "lists");
    let all = path(OLD, "lists", "ingresses");
    let empty = cluster.get(&all).unwrap();
    assert_eq!((empty["apiVersion"].as_str(), &empty["items"]), (Some(OLD), &json!([])));
    let created = ["a", "b", "c"].map(|name| cluster.create(&all, &ingress(name)));
    let page = cluster.get(&format!("{all}?limit=2")).unwrap();
    assert_eq!(page["items"], json!(created[..2]));
    let rest =
        cluster.get(&format!("{all}?limit=2&continue={}", page["metadata"]["continue"].as_str().unwrap()));
    assert_eq!(rest.unwrap()["items"], json!(created[2..]));
    assert_eq!(cluster.get(&format!("{all}?labelSelector=name%3Db")).unwrap()["items"], json!([created[1]]));

    let get = |query: &str, accept: &str| {
        cluster.request_as("admin", "GET", &format!("{all}{query}")).header("accept", accept).send().unwrap()
    };
    let form = |kind: &str| format!(";as={kind};g=meta.k8s.io;v=v1");
    let table: Value =
        get("?includeObject=Object", &format!("application/json{}", form("Table"))).json().unwrap();
    assert_eq!(table["rows"][2]["object"], created[2]);
    let accept = format!(
        "application/vnd.kubernetes.protobuf{0},application/json{0}",
        form("PartialObjectMetadataList")
    );
    assert_eq!(get("", &accept).json::<Value>().unwrap()["items"][0]["kind"], "PartialObjectMetadata");
    assert_eq!(get("", PROTOBUF).status(), 406);

    let watch = |query: &str| {
        let lines = BufReader::new(get(&format!("?watch=true&{query}"), "*/*")).lines();
        lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
    };
    let mut events =
        watch("sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan");
    let first: Vec<_> = events.by_ref().take(4).collect();
    if first[0]["type"] == "ERROR" {
        // An etcd without progress notifications cannot stream a list.
        assert_eq!(first[0]["object"]["kind"], "Status");
    } else {
        assert_eq!((&first[3]["type"], &first[3]["object"]["apiVersion"]), (&json!("BOOKMARK"), &json!(OLD)));
    }
    let mut events =
        watch(&format!("resourceVersion={}", page["metadata"]["resourceVersion"].as_str().unwrap()));
    let deleted =
        accepted(cluster.send("DELETE", &all, &json!({"apiVersion": OLD, "kind": "DeleteOptions"})));
    assert_eq!(deleted["items"].as_array().unwrap().len(), 3);
    let event = events.next().unwrap();
    assert_eq!((&event["type"], &event["object"]["spec"]), (&json!("DELETED"), &created[0]["spec"]));
}

#[test]
fn bad_requests_write_nothing() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "refusals");
    let all = path(OLD, "refusals", "ingresses");
    let mut foreign = ingress("bad");
    foreign["spec"]["tls"] = json!([{"secretName": "other/cert"}]);
    let (status, answer) = cluster.send("POST", &all, &foreign);
    assert_eq!(
        (status, answer["details"]["causes"][0]["field"].as_str()),
        (422, Some("spec.tls[0].secretName"))
    );
    let bodies = [
        ("application/json", "{".to_owned(), 400),
        ("application/json", "[]".to_owned(), 400),
        ("application/json", "[".repeat(10_000), 400),
        ("application/json", r#"{"metadata": 1}"#.to_owned(), 400),
        ("application/json", ingress("bad").to_string().replace("Ingress", "Secret"), 400),
        (PROTOBUF, "k8s\0\x12\x7f".to_owned(), 400),
        ("application/cbor", String::new(), 415),
    ];
    for (media_type, body, expected) in bodies {
        let request = cluster.request_as("admin", "POST", &all).header("content-type", media_type);
        let response = request.body(body).send().unwrap();
        assert!(response.headers()["warning"].to_str().unwrap().contains("removed"));
        assert_eq!(response.json::<Value>().unwrap()["code"], expected);
    }
    assert_eq!(cluster.get(&all).unwrap()["items"], json!([]));
    assert_eq!(cluster.get(&path(NEW, "refusals", "ingresses/bad")), None);
}

#[test]
fn bad_patches_write_nothing() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "bad-patches");
    let all = path(OLD, "bad-patches", "ingresses");
    let created = cluster.create(&all, &ingress("good"));
    let doubling = (0..40).map(|n| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{n}")}));
    let patches = [
        ("json", doubling.collect(), 413),
        ("json", json!([{"op": "test", "path": "/spec/backend/servicePort", "value": 1}]), 422),
        ("json", json!([{"op": "replace", "path": "", "value": 1}]), 400),
        ("merge", json!({"kind": "Secret"}), 400),
        ("strategic-merge", json!({"metadata": {"ownerReferences": [{"name": "x"}]}}), 400),
    ];
    for (kind, body, expected) in patches {
        assert_eq!(patch(cluster, &format!("{all}/good"), kind, &body).0, expected, "{body}");
    }
    assert_eq!(cluster.get(&all).unwrap()["items"], json!([created]));
}

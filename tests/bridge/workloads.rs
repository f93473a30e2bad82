//! The kinds that `--enable` adds.

use serde_json::json;

use super::{Bridged, OLD, accepted, bridged, deployment, namespace, patch, path};

#[test]
fn strategic_patches_match_the_api_server() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "strategic");
    let mut shop = deployment("shop");
    shop["metadata"]["finalizers"] = json!(["x.example/a", "x.example/b"]);
    cluster.create(&path(OLD, "strategic", "deployments"), &shop);
    let pod = |spec| json!({"spec": {"template": {"spec": spec}}});
    let patches = [
        pod(json!({"containers": [{"name": "b", "image": "b:2"}]})),
        pod(json!({"containers": [{"name": "new", "image": "n:1"}]})),
        pod(json!({"containers": [{"name": "c", "image": "c:2"}, {"name": "a", "image": "a:2"}]})),
        pod(json!({"containers": [{"name": "b", "$patch": "delete"}]})),
        pod(json!({"containers": [{"$patch": "replace"}, {"name": "only", "image": "o:1"}]})),
        pod(json!({"$setElementOrder/containers": [{"name": "c"}, {"name": "a"}]})),
        pod(
            json!({"containers": [{"name": "a", "ports": [{"containerPort": 80, "name": "web"}], "env": [{"name": "X", "value": null}]}]}),
        ),
        pod(
            json!({"volumes": [{"name": "data", "$retainKeys": ["name", "secret"], "secret": {"secretName": "s"}}]}),
        ),
        json!({"spec": {"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}}),
        json!({"metadata": {"finalizers": ["x.example/c"], "labels": {"$patch": "replace", "k": "v"}}}),
        json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["x.example/a"]}}),
    ];
    for body in patches {
        let [bridged, direct] = [OLD, "apps/v1"].map(|version| {
            let shop = path(version, "strategic", "deployments/shop?dryRun=All");
            let answer = accepted(patch(cluster, &shop, "strategic-merge", &body));
            json!([answer["spec"], answer["metadata"]["labels"], answer["metadata"]["finalizers"]])
        });
        assert_eq!(bridged, direct, "{body}");
    }
}

#[test]
fn updates_keep_newer_fields() {
    let Bridged { cluster, .. } = &*bridged();
    namespace(cluster, "kinds");
    let template = deployment("")["spec"]["template"].clone();
    let mut job = template.clone();
    job["spec"]["restartPolicy"] = "Never".into();
    let autoscaler = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}, "maxReplicas": 3,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}}],
    });
    let sandboxed =
        json!({"template": {"spec": {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}}});
    let kinds = [
        (OLD, "apps/v1", "deployments", json!({"template": template}), sandboxed.clone()),
        (OLD, "apps/v1", "daemonsets", json!({"template": template}), sandboxed),
        (
            "apps/v1beta1",
            "apps/v1",
            "statefulsets",
            json!({"template": template}),
            json!({"minReadySeconds": 7}),
        ),
        (
            "batch/v1beta1",
            "batch/v1",
            "cronjobs",
            json!({"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": job}}}),
            json!({"timeZone": "UTC"}),
        ),
        (
            "policy/v1beta1",
            "policy/v1",
            "poddisruptionbudgets",
            json!({"selector": {}, "minAvailable": 1}),
            json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}),
        ),
        (
            "autoscaling/v2beta1",
            "autoscaling/v2",
            "horizontalpodautoscalers",
            autoscaler,
            json!({"behavior": {"scaleUp": {"selectPolicy": "Min"}}}),
        ),
    ];
    for (old, new, plural, spec, newer) in kinds {
        let manifest = json!({"metadata": {"name": "shop"}, "spec": spec});
        assert_eq!(cluster.create(&path(old, "kinds", plural), &manifest)["apiVersion"], old);
        let [old, new] = [old, new].map(|version| path(version, "kinds", &format!("{plural}/shop")));
        let before = accepted(patch(cluster, &new, "merge", &json!({"spec": newer})));
        accepted(cluster.send("PUT", &old, &manifest));
        accepted(patch(cluster, &old, "strategic-merge", &json!({"metadata": {"labels": {"a": "b"}}})));
        assert_eq!(cluster.get(&new).unwrap()["spec"], before["spec"], "{plural}");
    }
}

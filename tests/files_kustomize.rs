//! `fix --write` on kustomize trees, judged by the real kustomize.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};
use wasmgate_manifest::read_values;

use crate::files::Folder;
use crate::support::{Output, Run, command, tool, wasmgate};

const BASE: (&str, &str) = ("base/kustomization.yaml", "resources: [all.yaml]\n");
const DEPLOYMENT: &str = "apiVersion: extensions/v1beta1\nkind: Deployment\nmetadata: {name: web}\n";
const INGRESS: &str = "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: web}\n";
const HOOKS: &str = "apiVersion: admissionregistration.k8s.io/v1beta1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: web}\n";
const SCALER: &str =
    "apiVersion: autoscaling/v2beta1\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n";
const OLD_INGRESS: &str = "{group: extensions, version: v1beta1, kind: Ingress, name: web}";

fn objects() -> [String; 4] {
    [
        format!(
            "{DEPLOYMENT}spec:\n  revisionHistoryLimit: 3\n  template:\n    metadata: {{labels: {{app: web}}}}\n    \
             spec: {{containers: [{{name: web, image: 'web:1'}}]}}\n"
        ),
        format!(
            "{INGRESS}spec:\n  rules:\n  - host: test.example\n    http: {{paths: [{{backend: {{serviceName: web, servicePort: 80}}}}]}}\n"
        ),
        format!("{HOOKS}webhooks:\n- {{name: a.example.com, failurePolicy: Fail, sideEffects: None}}\n"),
        format!(
            "{SCALER}spec:\n  maxReplicas: 3\n  metrics: [{{type: Resource, resource: {{name: cpu, targetAverageUtilization: 50}}}}]\n"
        ),
    ]
}

/// A base with every object, and the overlay `prod` with these further lines and files.
fn tree(overlay: &str, files: &[(&str, &str)]) -> Folder {
    let (all, overlay) = (objects().join("---\n"), format!("resources: [../base]\n{overlay}"));
    Folder::of(&[&[BASE, ("base/all.yaml", &all), ("prod/kustomization.yaml", &overlay)], files].concat())
}

fn fix(folder: &Folder, args: &[&str]) -> Output {
    let path = tool("kustomize").parent().unwrap().to_owned();
    wasmgate(&["fix", "--write"]).args(args).current_dir(&folder.0).env("PATH", path).run()
}

fn build(folder: &Folder, overlay: &str) -> String {
    command(tool("kustomize")).args(["build", overlay]).current_dir(&folder.0).run().success().stdout
}

fn sorted(text: &str) -> Vec<Value> {
    let mut objects = read_values(text).unwrap();
    objects.sort_by_key(|object| object["kind"].to_string());
    objects
}

fn contents(folder: &Folder) -> String {
    command("grep")
        .args(["-r", "", "."])
        .current_dir(&folder.0)
        .run()
        .success()
        .stdout
        .lines()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Returns whether the tree was written. Either way, what it deploys has changed by the repair alone.
#[track_caller]
fn is_repaired(folder: &Folder, overlays: &[&str]) -> bool {
    let repair = |overlay: &&str| wasmgate(&["fix", "-f", "-"]).run_with_stdin(build(folder, overlay)).stdout;
    let (expected, before): (Vec<_>, _) = (overlays.iter().map(repair).collect(), contents(folder));
    let output = fix(folder, &["-f", "."]);
    if output.code != 0 {
        assert_eq!(contents(folder), before, "{output}");
        output.exits(1).says(&["kustomize: not written", "kustomization.yaml"]);
        return false;
    }
    for (overlay, expected) in overlays.iter().zip(expected) {
        assert_eq!(sorted(&build(folder, overlay)), sorted(&expected), "{output}");
    }
    true
}

fn json_patch(target: &str, operation: &str) -> String {
    format!("patches:\n- target: {target}\n  patch: |\n    - {operation}\n")
}

#[test]
fn a_patch_file_is_converted_without_defaults() {
    for patch in [
        format!(
            "{DEPLOYMENT}spec: {{template: {{spec: {{containers: [{{name: web, image: 'web:2'}}]}}}}}}\n"
        ),
        format!("{HOOKS}webhooks: [{{name: a.example.com, namespaceSelector: {{matchLabels: {{a: b}}}}}}]\n"),
        format!("{INGRESS}spec: {{backend: {{serviceName: other, servicePort: http}}}}\n"),
        format!("{INGRESS}$patch: delete\n"),
    ] {
        assert!(
            is_repaired(&tree("patches: [{path: p.yaml}]\n", &[("prod/p.yaml", &patch)]), &["prod"]),
            "{patch}"
        );
    }
}

#[test]
fn targets_and_paths_follow_their_objects() {
    let backend = "/spec/rules/0/http/paths/0/backend";
    for overlay in [
        json_patch(OLD_INGRESS, "{op: replace, path: /spec/rules/0/host, value: prod.example}"),
        json_patch(OLD_INGRESS, &format!("{{op: replace, path: {backend}/servicePort, value: 8080}}")),
        json_patch(
            "{kind: Ingress}",
            &format!("{{op: replace, path: {backend}, value: {{serviceName: b, servicePort: 1}}}}"),
        ),
        json_patch(OLD_INGRESS, "{op: add, path: /spec/backend, value: {serviceName: b, servicePort: 1}}"),
        json_patch(
            OLD_INGRESS,
            "{op: add, path: /spec/rules/0/http/paths/-, value: {path: /b, backend: {serviceName: b, servicePort: 1}}}",
        ),
        json_patch(
            "{version: v2beta1}",
            "{op: replace, path: /spec/metrics/0/resource/targetAverageUtilization, value: 9}",
        ),
        format!("patches:\n- patch: {}\n", json!(format!("{DEPLOYMENT}spec: {{replicas: 12}}\n"))),
        format!(
            "replacements:\n- source: {{group: extensions, kind: Deployment, fieldPath: spec.revisionHistoryLimit}}\n  \
             targets: [{{select: {OLD_INGRESS}, fieldPaths: [spec.rules.0.http.paths.0.backend.servicePort]}}]\n"
        ),
    ] {
        assert!(is_repaired(&tree(&overlay, &[]), &["prod"]), "{overlay}");
    }
}

#[test]
fn a_json_patch_file_is_converted_and_keeps_its_comments() {
    let patch = "# Production's own\n- op: replace\n  path: /spec/rules/0/http/paths/0/backend/serviceName\n  value: b\n";
    let folder = tree(
        &format!("patchesJson6902: [{{path: p.yaml, target: {OLD_INGRESS}}}]\n"),
        &[("prod/p.yaml", patch)],
    );
    assert!(is_repaired(&folder, &["prod"]));
    assert_eq!(folder.read("prod/p.yaml"), patch.replace("serviceName", "service/name"));
}

#[test]
fn a_tree_whose_result_would_differ_is_left_alone_with_the_field_named() {
    let patch = format!("{DEPLOYMENT}spec: {{strategy: {{type: Recreate}}}}\n");
    let folder = tree("patches: [{path: p.yaml}]\n", &[("prod/p.yaml", &patch)]);
    assert!(!is_repaired(&folder, &["prod"]));
    fix(&folder, &["-f", "."]).says(&["Deployment web, spec.strategy.rollingUpdate would be", "fix -k prod"]);
}

#[test]
fn another_tree_is_still_written() {
    let other = [
        ("other/kustomization.yaml", "resources: [a.yaml]\nnamespace: a\n"),
        ("other/a.yaml", &objects()[1]),
    ];
    let folder = tree("patches: [{path: missing.yaml}]\n", &other);
    fix(&folder, &["-f", "."]).exits(1).says(&["prod/kustomization.yaml cannot be rendered"]);
    assert!(folder.read("other/a.yaml").contains("networking.k8s.io/v1"));
    assert_eq!(folder.read("base/all.yaml"), objects().join("---\n"));
}

#[test]
fn an_overlay_that_was_not_named_protects_its_base() {
    let folder =
        tree(&json_patch(OLD_INGRESS, "{op: replace, path: /spec/rules/0/host, value: prod.example}"), &[]);
    let before = contents(&folder);
    fix(&folder, &["-f", "base"]).exits(1).says(&["prod/kustomization.yaml", "name the whole tree"]);
    assert_eq!(contents(&folder), before);
}

#[test]
fn without_kustomize_a_tree_with_patches_is_not_written() {
    let folder = tree("namespace: prod\n", &[]);
    let mut fix = wasmgate(&["fix", "--write", "-f", "."]);
    fix.current_dir(&folder.0).env("PATH", "").run().exits(1).says(&["needs kustomize or kubectl"]);
    assert_eq!(folder.read("base/all.yaml"), objects().join("---\n"));
}

#[test]
fn a_patch_of_a_custom_resource_gains_a_flag_only_in_its_own_list() {
    let head =
        "apiVersion: controlplane.cluster.x-k8s.io/v1beta2\nkind: KubeadmControlPlane\nmetadata: {name: a}\n";
    let flags = |name| {
        format!(
            "{head}spec: {{kubeadmConfigSpec: {{joinConfiguration: {{nodeRegistration: {{kubeletExtraArgs: [{{name: {name}, value: x}}]}}}}}}}}\n"
        )
    };
    let config = "policies: [{name: a, module: 'builtin:kubelet-resolv-conf', settings: {path: /good}}]";
    for (patch, kept) in
        [(format!("{head}spec: {{replicas: 3}}\n"), "from-base"), (flags("from-patch"), "from-patch")]
    {
        let base = flags("from-base");
        let folder = tree(
            "patches: [{path: p.yaml}]\n",
            &[("base/all.yaml", &base), ("prod/p.yaml", &patch), ("config", config)],
        );
        fix(&folder, &["-f", ".", "--config", "config"]).success();
        let built = build(&folder, "prod");
        assert!(built.contains(kept) && built.matches("/good").count() == 2, "{built}");
    }
}

#[test]
fn a_generated_config_map_may_get_a_new_hash() {
    let generator = "configMapGenerator: [{name: coredns, namespace: kube-system, files: [Corefile]}]\n";
    let folder = tree(generator, &[("prod/Corefile", ".:53 {\n    forward . 127.0.0.53 192.0.2.53\n}\n")]);
    fix(&folder, &["-f", "."]).success();
    assert!(build(&folder, "prod").contains("forward . 192.0.2.53\n"));
}

#[test]
fn a_transformer_in_another_folder_is_followed_to_its_patch() {
    let transformer = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: p.yaml\ntarget: {group: extensions, kind: Deployment}\n";
    let patch = format!(
        "{DEPLOYMENT}spec: {{template: {{spec: {{containers: [{{name: web, image: 'web:2'}}]}}}}}}\n"
    );
    let files = [
        ("t/kustomization.yaml", "resources: [t.yaml]\n"),
        ("t/t.yaml", transformer),
        ("prod/p.yaml", &patch),
    ];
    assert!(is_repaired(&tree("transformers: [../t]\n", &files), &["prod"]));
}

#[test]
fn a_variable_follows_its_field() {
    let overlay = "commonAnnotations: {backend: $(BACKEND)}\nvars:\n- name: BACKEND\n  \
        objref: {apiVersion: extensions/v1beta1, kind: Ingress, name: web}\n  \
        fieldref: {fieldpath: 'spec.rules[0].http.paths[0].backend.serviceName'}\n";
    assert!(is_repaired(&tree(overlay, &[]), &["prod"]));
}

#[test]
fn a_conversion_webhook_keeps_its_configured_name() {
    let head = "apiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition\nmetadata: {name: as.a.example}\n";
    let definition =
        format!("{head}spec: {{group: a.example, version: v1, names: {{kind: A, plural: as}}}}\n");
    let patch = format!(
        "{head}spec: {{conversion: {{strategy: Webhook, webhookClientConfig: {{service: {{name: a, namespace: b}}}}}}}}\n"
    );
    let specs = "namespace:\n- {kind: CustomResourceDefinition, path: spec/conversion/webhookClientConfig/service/namespace}\n";
    let files = [("base/all.yaml", &*definition), ("prod/p.yaml", &patch), ("prod/specs.yaml", specs)];
    assert!(is_repaired(
        &tree("namespace: prod\npatches: [{path: p.yaml}]\nconfigurations: [specs.yaml]\n", &files),
        &["prod"]
    ));
}

#[test]
fn two_objects_that_would_become_one_are_left_alone() {
    let twin = objects()[1].replace("extensions/", "networking.k8s.io/");
    let folder = tree(
        "",
        &[("prod/kustomization.yaml", "resources: [../base, twin.yaml]\n"), ("prod/twin.yaml", &twin)],
    );
    assert!(!is_repaired(&folder, &["prod"]));
}

#[test]
fn an_overlay_that_is_far_away_or_unreadable_protects_its_base() {
    let patch = json_patch(OLD_INGRESS, "{op: replace, path: /spec/rules/0/host, value: prod.example}");
    for ending in ["", "...\nignored: by kustomize\n"] {
        let (overlay, all) =
            (format!("resources: [../../../apps/web/base]\n{patch}{ending}"), objects().join("---\n"));
        let files = [
            ("apps/web/base/kustomization.yaml", BASE.1),
            ("apps/web/base/all.yaml", &all),
            ("envs/prod/web/kustomization.yaml", &overlay),
        ];
        fix(&Folder::of(&files), &["-f", "apps"])
            .exits(1)
            .says(&["envs/prod/web/kustomization.yaml would deploy"]);
    }
}

/// A strategic merge patch, or a target with an operation.
fn any_patch() -> impl Strategy<Value = (Option<&'static str>, String)> {
    let merges = select(vec![
        format!("{DEPLOYMENT}spec: {{replicas: 12}}\n"),
        format!(
            "{DEPLOYMENT}spec: {{template: {{spec: {{containers: [{{name: web, image: 'web:2'}}]}}}}}}\n"
        ),
        format!("{DEPLOYMENT}spec: {{template: {{metadata: {{labels: {{tier: prod}}}}}}}}\n"),
        format!("{DEPLOYMENT}spec: {{strategy: {{rollingUpdate: {{maxSurge: 5}}}}}}\n"),
        format!("{DEPLOYMENT}spec: {{strategy: {{type: Recreate}}}}\n"),
        format!(
            "{INGRESS}spec: {{rules: [{{host: b.example, http: {{paths: [{{backend: {{serviceName: b, servicePort: b}}}}]}}}}]}}\n"
        ),
        format!("{INGRESS}spec: {{tls: [{{secretName: web}}]}}\n"),
        format!("{HOOKS}webhooks: [{{name: a.example.com, timeoutSeconds: 2}}]\n"),
        format!("{HOOKS}webhooks: [{{name: b.example.com, sideEffects: None}}]\n"),
        format!(
            "{SCALER}spec: {{metrics: [{{type: Resource, resource: {{name: memory, targetAverageValue: 1Gi}}}}]}}\n"
        ),
    ]);
    let ingress = select(vec![
        OLD_INGRESS,
        "{kind: Ingress}",
        "{version: v1beta1, kind: Ingress}",
        "{group: 'ext.*', kind: Ingress}",
    ]);
    let operations = select(vec![
        "{op: replace, path: /spec/rules/0/host, value: prod.example}",
        "{op: replace, path: /spec/rules/0/http/paths/0/backend/serviceName, value: b}",
        "{op: replace, path: /spec/rules/0/http/paths/0/backend/servicePort, value: http}",
        "{op: add, path: /spec/backend, value: {serviceName: b, servicePort: 81}}",
    ]);
    prop_oneof![
        2 => merges.prop_map(|patch| (None, patch)),
        1 => (ingress, operations).prop_map(|(target, operation)| (Some(target), format!("- {operation}\n"))),
    ]
}

/// The kustomization's further lines, and its patch files.
fn any_overlay() -> impl Strategy<Value = (String, Vec<(String, String)>)> {
    let settings = subsequence(
        vec!["namespace: prod\n", "nameSuffix: -b\n", "images: [{name: web, newTag: '3'}]\n"],
        0..3,
    );
    (settings, prop::collection::vec((any_patch(), any::<bool>()), 1..3)).prop_map(|(settings, patches)| {
        let (mut text, mut files) = (settings.concat() + "patches:\n", Vec::new());
        for (index, ((target, patch), is_inline)) in patches.into_iter().enumerate() {
            text += &if is_inline {
                format!("- patch: {}\n", json!(patch))
            } else {
                format!("- path: {index}.yaml\n")
            };
            text.extend(target.map(|target| format!("  target: {target}\n")));
            files.extend((!is_inline).then(|| (format!("{index}.yaml"), patch)));
        }
        (text, files)
    })
}

#[test]
fn a_generated_tree_deploys_the_repair_of_what_it_did_or_is_untouched() {
    let cases = std::env::var("WASMGATE_KUSTOMIZE_TREES").map_or(24, |count| count.parse().unwrap());
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let written = std::cell::Cell::new(0);
    let result = runner.run(&(any_overlay(), any_overlay(), any::<bool>()), |(prod, edge, is_stacked)| {
        let below = if is_stacked { "prod" } else { "base" };
        let mut files =
            vec![("edge/kustomization.yaml".to_owned(), format!("resources: [../{below}]\n{}", edge.0))];
        for (name, patches) in [("prod", prod.1), ("edge", edge.1)] {
            files.extend(patches.into_iter().map(|(file, text)| (format!("{name}/{file}"), text)));
        }
        let folder = tree(&prod.0, &files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>());
        written.set(written.get() + u32::from(is_repaired(&folder, &["base", "prod", "edge"])));
        Ok(())
    });
    result.unwrap();
    println!("{} of {cases} trees were written", written.get());
    assert!((cases / 5..cases).contains(&written.get()), "{} were written", written.get());
}

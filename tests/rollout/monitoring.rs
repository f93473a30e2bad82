//! The chart's alerts and dashboard, beside promtool and the real metrics.

use serde_json::{Value, json};

use crate::files::Folder;
use crate::support::{Run, Server, command, repo, tool};

pub fn metrics(server: &Server) -> String {
    let log = server.log();
    let address = log.split("http://").nth(1).unwrap().split(['/', ' ', '\n']).next().unwrap();
    server.client.get(format!("http://{address}/metrics")).send().unwrap().text().unwrap()
}

/// The rules, and the dashboard's queries.
fn rendered() -> (Value, Vec<String>) {
    let flags = [
        "--set",
        "prometheusRule.enabled=true,dashboard.enabled=true",
        "--show-only",
        "templates/monitoring.yaml",
    ];
    let yaml = command(tool("helm"))
        .args(["template", "wasmgate"])
        .arg(repo("deploy/chart"))
        .args(flags)
        .run()
        .success()
        .stdout;
    let objects = wasmgate_manifest::read_values(&yaml).unwrap();
    let of_kind = |kind| objects.iter().find(|it| it["kind"] == kind).unwrap();
    let dashboard: Value = of_kind("ConfigMap")["data"]["wasmgate.json"].as_str().unwrap().parse().unwrap();
    let query =
        |panel: &Value| panel["targets"][0]["expr"].as_str().unwrap().replace("$__rate_interval", "5m");
    (
        of_kind("PrometheusRule")["spec"].clone(),
        dashboard["panels"].as_array().unwrap().iter().map(query).collect(),
    )
}

#[test]
fn promtool_takes_the_alerts_and_the_dashboards_queries() {
    let (rules, queries) = rendered();
    let recorded: Vec<_> = queries.iter().map(|query| json!({"record": "panel", "expr": query})).collect();
    let panels = json!({"groups": [{"name": "panels", "rules": recorded}]});
    let folder = Folder::of(&[("alerts.yaml", &rules.to_string()), ("panels.yaml", &panels.to_string())]);
    let mut promtool = command("promtool");
    let output =
        promtool.args(["check", "rules", "alerts.yaml", "panels.yaml"]).current_dir(&folder.0).output();
    let output = output.expect("promtool is missing; install it with: apt-get install prometheus");
    assert!(output.status.success(), "{output:?}");
}

/// Each of wasmgate's metrics in a query must have samples, with every label that the query names.
pub fn queries_fit(metrics: &str) {
    let (rules, mut queries) = rendered();
    queries.extend(
        rules["groups"][0]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| rule["expr"].as_str().unwrap().to_owned()),
    );
    for query in queries.iter().filter(|query| !query.contains("apiserver_")) {
        let words = |text: &'_ str| {
            Vec::from_iter(text.split(|c: char| !c.is_ascii_alphabetic() && c != '_').map(str::to_owned))
        };
        let name = words(query).into_iter().find(|word| word.starts_with("wasmgate_")).unwrap();
        let sample = metrics.lines().find(|line| line.split(['{', ' ']).next() == Some(&name));
        let sample = sample.unwrap_or_else(|| panic!("there is no {name} for {query} in {metrics}"));
        let grouped = query.split("by (").skip(1).map(|rest| rest.split(')').next().unwrap());
        let matched = query.split('{').skip(1).map(|rest| rest.split(['=', '!']).next().unwrap());
        for label in grouped.chain(matched).flat_map(words).filter(|label| !label.is_empty()) {
            assert!(sample.contains(&format!("{label}=")), "{sample} lacks {label} for {query}");
        }
    }
}

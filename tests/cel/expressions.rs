//! Each expression is refused at load, fails, or has a value. All three must agree.

use std::collections::{BTreeSet, HashMap};

use proptest::prelude::Rng;
use proptest::test_runner::TestRng;
use serde_json::{Value, json};
use wasmgate_loader::Loader;

use super::{ADMISSION, admission_policy, dry_run, entry, generator, load, one_of};
use crate::support::{ControlPlane, Server, case_file, wait_until};

const GENERATED: usize = 1500;
const BATCH: usize = 50;
const POLICIES: &str = "v1/validatingadmissionpolicies";

struct Grammar(HashMap<&'static str, Vec<&'static str>>);

impl Grammar {
    fn read() -> Self {
        let mut forms = HashMap::<_, Vec<_>>::new();
        for line in include_str!("../fixtures/cel/grammar.txt").lines().filter(|line| !line.starts_with('#'))
        {
            let (name, rest) = line.split_once(' ').unwrap();
            forms.entry(name).or_default().extend(rest.split(" ; "));
        }
        Self(forms)
    }

    /// Now and then a part has the wrong type, which the type checkers must agree on.
    fn generate(&self, name: &str, depth: u32, generator: &mut TestRng) -> String {
        let is_wrong = generator.next_u32().is_multiple_of(60) && !name.ends_with('0');
        let name =
            if is_wrong { one_of(&["S", "I", "D", "B", "LS", "M", "O", "Y"], generator) } else { name };
        let leaves = || &self.0[format!("{}0", name.trim_end_matches('0')).as_str()];
        let forms = self.0.get(name).filter(|_| depth > 0).unwrap_or_else(leaves);
        let mut parts = one_of(forms, generator).split('<');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            match part.split_once('>').filter(|_| part.starts_with(|c: char| c.is_ascii_uppercase())) {
                Some((inner, rest)) => {
                    let depth = generator.next_u32() % depth.max(1);
                    let inner = self.generate(inner, depth, generator);
                    let is_bare = inner.contains([' ', '-']) && rest.starts_with(['.', '[']);
                    text += &if is_bare { format!("({inner}){rest}") } else { inner + rest };
                }
                None => text += &format!("<{part}"),
            }
        }
        text
    }
}

pub fn agree(cluster: &ControlPlane) {
    let (samples, grammar, mut generator) = (case_file("cel"), Grammar::read(), generator());
    let mut conditions: Vec<String> = serde_json::from_value(samples["expressions"].clone()).unwrap();
    let mut texts: Vec<String> = conditions.iter().map(|it| format!("string({it}\n)")).collect();
    for _ in 0..GENERATED {
        let name = *one_of(&["S", "S", "B", "B", "I", "D"], &mut generator);
        let text = format!("string({})", grammar.generate(name, 3, &mut generator));
        conditions.push(format!("{text} != ''"));
        texts.push(text);
    }

    let (loader, mut differences, mut batches) = (Loader::new().unwrap(), Vec::new(), Vec::new());
    for (conditions, texts) in conditions.chunks(BATCH).zip(texts.chunks(BATCH)) {
        let refused = refused_by(cluster, conditions);
        let mut compiled = Vec::new();
        for (index, (condition, text)) in conditions.iter().zip(texts).enumerate() {
            match (
                load(&loader, &entry("p", json!({"validations": [{"expression": condition}]}))),
                refused.get(&index),
            ) {
                (Ok(_), None) => compiled.push(text),
                (Err(_), Some(_)) => {}
                (own, theirs) => {
                    differences.push(format!("{condition}\n  here: {:?}\n  there: {theirs:?}", own.err()))
                }
            }
        }
        batches.push((format!("batch-{}", batches.len()), compiled));
    }

    let mut entries = Vec::new();
    for (name, texts) in &batches {
        let validation = |(index, text)| {
            let expression = format!("object.metadata.labels.case != '{index}' || size({text}) < 0");
            json!({"expression": expression, "messageExpression": format!("'<<' + {text} + '>>'"), "message": "no value"})
        };
        let spec = json!({"validations": Vec::from_iter(texts.iter().enumerate().map(validation))});
        entries.push(entry(name, spec.clone()));
        cluster.create(&format!("{ADMISSION}/{POLICIES}"), &admission_policy(name, spec));
        let binding =
            json!({"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}});
        cluster.create(&format!("{ADMISSION}/v1/validatingadmissionpolicybindings"), &binding);
    }
    let _server = Server::builder("serve").config(json!({"policies": entries})).register(cluster).start();
    let result = |engine, batch, index: usize| {
        let metadata = json!({"name": "p", "annotations": samples["annotations"], "labels": {"case": index.to_string()}});
        let pod = json!({"metadata": metadata, "spec": {"containers": [{"name": "c", "image": "nginx"}]}});
        let (status, answer) = dry_run(cluster, &pod, engine, batch);
        (status != 201).then(|| answer["message"].as_str().unwrap().to_owned())
    };
    let (last, _) = batches.last().unwrap();
    wait_until("both engines act", || result("server", last, 0).and(result("wasmgate", last, 0)).is_some());
    let mut values = BTreeSet::new();
    for (batch, texts) in &batches {
        for (index, text) in texts.iter().enumerate() {
            let [own, theirs] = ["wasmgate", "server"].map(|engine| result(engine, batch, index).unwrap());
            let value = |message: &str| Some(message.split_once("<<")?.1.rsplit_once(">>")?.0.to_owned());
            if value(&own) != value(&theirs) {
                differences.push(format!("{text}\n  here: {own}\n  there: {theirs}"));
            }
            values.insert(value(&theirs));
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(values.len() > 100 && values.contains(&None), "the expressions give too few results: {values:?}");
}

/// The API server's complaint about each expression that it does not compile.
fn refused_by(cluster: &ControlPlane, expressions: &[String]) -> HashMap<usize, Value> {
    let validations: Vec<_> = expressions.iter().map(|it| json!({"expression": it})).collect();
    let policy = admission_policy("trial", json!({"validations": validations}));
    let (_, answer) = cluster.send("POST", &format!("{ADMISSION}/{POLICIES}?dryRun=All"), &policy);
    let causes = answer["details"]["causes"].as_array().into_iter().flatten();
    let index =
        |cause: &Value| cause["field"].as_str().unwrap().split(['[', ']']).nth(1).unwrap().parse().unwrap();
    causes.map(|cause| (index(cause), cause["message"].clone())).collect()
}

//! What is refused at load, what stops at a limit, and what the API server here is too old to compare.

use serde_json::{Value, json};
use wasmgate_core::{Chain, ClusterFacts, Outcome, RequestBuilder, Verdict};
use wasmgate_loader::Loader;

use super::{entry, load};

fn run(settings: Value, limits: Value) -> Result<Verdict, String> {
    let mut entry = entry("p", settings);
    (entry["limits"], entry["objectSelector"]) = (limits, json!({}));
    let chain = Chain::new(
        vec![load(&Loader::new().unwrap(), &entry)?.into()],
        ClusterFacts::default(),
        Default::default(),
    );
    let wide: serde_json::Map<_, _> = (0..20_000).map(|at| (format!("k{at}"), json!(at))).collect();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"wide": wide, "replicas": 30, "text": "ab".repeat(500_000)}});
    Ok(chain.admit(&RequestBuilder::create(&pod).build().unwrap()))
}

fn outcome(expression: &str, limits: Value) -> Result<Outcome, String> {
    run(json!({"validations": [{"expression": expression}]}), limits).map(|verdict| verdict.runs[0].outcome)
}

#[test]
fn the_list_functions_of_newer_servers_work() {
    for expression in [
        "[3, 1, 2].sort() == [1, 2, 3] && ['b', 'aa'].sortBy(x, -size(x)) == ['aa', 'b']",
        "[1, 2, 3].slice(1, 3) == [2, 3] && [[1], [2, 3]].flatten() == [1, 2, 3] && [1, 2].reverse() == [2, 1]",
        "[2, 1, 2].distinct() == [2, 1] && lists.range(2) == [0, 1] && [1].includes(1) && !'a'.includes('b')",
    ] {
        assert_eq!(outcome(expression, json!({})), Ok(Outcome::Allowed), "{expression}");
    }
}

#[test]
fn what_is_unsupported_is_refused_at_load_by_name() {
    for (expression, cause) in [
        ("authorizer.path('/').check('get').allowed()", "`authorizer`"),
        ("object.spec.frobnicate()", "no CEL function `frobnicate`"),
        ("base64.encode(b'a') == ''", "a function of Kyverno"),
        ("params.a == 1", "`params` is not defined"),
        ("variables.a", "`variables.a` is not defined"),
        ("object.spec.hostNetwork", "must evaluate to bool"),
        ("'a'.matches('(?=a)')", "look-ahead"),
        ("1 +", "line 1, column 4"),
        (&format!("{}true{}", "[".repeat(20_000), "]".repeat(20_000)), "recursion"),
        (&format!("1{} > 0", "+1".repeat(40_000)), "250"),
        (&format!("''{} == ''", ".trim()".repeat(14_000)), "too many calls"),
    ] {
        let error = outcome(expression, json!({})).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_expression_stops_at_its_limits_and_nothing_absorbs_that() {
    let doubling = (0..40).fold("[1]".to_owned(), |list, _| format!("{list}.map(x, [x, x])"));
    for (expression, expected) in [
        ("object.spec.wide.all(a, object.spec.wide.all(b, a != '')) || true", Outcome::OutOfTime),
        (&format!("{doubling} == {doubling} || true"), Outcome::OutOfTime),
        ("object.spec.wide.all(k, !object.spec.text.matches('a[ab]{900}c')) || true", Outcome::OutOfTime),
        ("size(lists.range(100000000)) > 0 || true", Outcome::OutOfMemory),
        ("size(object.spec.text.replace('a', object.spec.text)) > 0 || true", Outcome::OutOfMemory),
    ] {
        let limits = if expected == Outcome::OutOfTime {
            json!({"timeMs": 50})
        } else {
            json!({"memoryMiB": 2, "timeMs": 9000})
        };
        assert_eq!(outcome(expression, limits), Ok(expected), "{expression}");
    }
}

#[test]
fn a_loop_frees_what_each_turn_has_built() {
    let expression =
        "object.spec.wide.all(k, object.spec.wide[k] >= 0 && size(k + k + k + k + k + k + k + k) > 0)";
    assert_eq!(outcome(expression, json!({"memoryMiB": 1, "timeMs": 9000})), Ok(Outcome::Allowed));
}

#[test]
fn a_denial_names_its_place_and_a_variable_fails_only_where_it_is_used() {
    let settings = json!({
        "params": {"most": 20},
        "variables": [{"name": "unused", "expression": "object.missing"}, {"name": "count", "expression": "object.spec.replicas"}],
        "validations": [
            {"expression": "variables.count <= params.most", "messageExpression": "'at most ' + string(params.most)", "code": "replicas"},
            {"expression": "1 > 2", "messageExpression": "string(object.missing)"},
            {"expression": "variables.unused == 1"},
        ],
    });
    let findings = run(settings, json!({})).unwrap().findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| (it.code.as_deref(), it.to_string()))),
        [
            (Some("replicas"), "p: spec.replicas = 30: at most 20".to_owned()),
            (None, "p: failed expression: 1 > 2".to_owned()),
            (
                Some("expression-error"),
                "p: an expression failed: validations[2]: no such key: missing".to_owned()
            ),
        ]
    );
}

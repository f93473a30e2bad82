//! Prometheus metrics. Labels hold policy names and fixed words, never anything from an object.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use wasmgate_core::{Chain, Mode, Run};

type Labels<const N: usize> = [(&'static str, String); N];
type Durations = Family<Labels<1>, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    request_time: Durations,
    evaluations: Family<Labels<2>, Counter>,
    evaluation_time: Durations,
    pub certificate_expiry: Gauge,
    pub failed_loads: Gauge,
    pub crd_missing: Gauge,
    pub dropped_decisions: Counter,
    policies: Family<Labels<3>, Gauge>,
    violations: Family<Labels<1>, Gauge>,
    waived: Family<Labels<1>, Gauge>,
    last_scan: Family<Labels<0>, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let durations =
            || Durations::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 10)));
        let mut registry = Registry::with_prefix("wasmgate");
        let mut counter = |name, help| add(&mut registry, name, help, Family::default());
        let requests = counter("requests", "Admission requests by phase and outcome");
        let evaluations = counter("policy_evaluations", "Evaluations by policy and outcome");
        let mut histogram = |name, help| add(&mut registry, name, help, durations());
        let request_time = histogram("request_duration_seconds", "From a request's head to its answer");
        let evaluation_time = histogram("policy_duration_seconds", "The time of one evaluation");
        let version = [("version", env!("CARGO_PKG_VERSION").to_owned())];
        add(&mut registry, "build_info", "The version of wasmgate", Family::<Labels<1>, Gauge>::default())
            .get_or_create(&version)
            .set(1);
        let dropped_decisions = add(
            &mut registry,
            "decision_log_dropped",
            "Lines that the decision log has lost",
            Counter::default(),
        );
        let policies = add(
            &mut registry,
            "policy_info",
            "Each policy in force, with its mode and digest",
            Family::default(),
        );
        let violations = add(
            &mut registry,
            "policy_violations",
            "Violations in stored objects at the last scan",
            Family::default(),
        );
        let waived = add(
            &mut registry,
            "exception_waived_findings",
            "Findings waived at the last scan",
            Family::default(),
        );
        let last_scan = add(
            &mut registry,
            "scan_completed_timestamp_seconds",
            "When the last scan ended",
            Family::default(),
        );
        let mut gauge = |name, help| add(&mut registry, name, help, Gauge::default());
        Self {
            requests,
            request_time,
            evaluations,
            evaluation_time,
            dropped_decisions,
            policies,
            violations,
            waived,
            last_scan,
            certificate_expiry: gauge(
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            failed_loads: gauge(
                "failed_loads",
                "Config files and policies whose newest version did not load",
            ),
            crd_missing: gauge("crd_missing", "1 while the cluster has no WasmPolicy definition"),
            registry,
        }
    }
}

impl Metrics {
    pub fn routes(self: Arc<Self>) -> Router {
        let render = async move || {
            let mut text = String::new();
            // Writing to a String cannot fail.
            let _ = encode(&mut text, &self.registry);
            ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        };
        Router::new().route("/metrics", get(render))
    }

    pub fn show_policies(&self, chain: &Chain) {
        self.policies.clear();
        for policy in chain.policies() {
            let mode = if policy.mode == Mode::Monitor { "monitor" } else { "enforce" };
            let labels = [("policy", &*policy.name), ("mode", mode), ("digest", &policy.digest)];
            self.policies.get_or_create(&labels.map(|(key, value)| (key, value.to_owned()))).set(1);
        }
    }

    /// The counts are by the name of a policy and of an exception.
    pub fn show_scan(&self, violations: &BTreeMap<String, i64>, waived: &BTreeMap<String, i64>) {
        self.forget_scan();
        for (family, label, counts) in
            [(&self.violations, "policy", violations), (&self.waived, "exception", waived)]
        {
            counts
                .iter()
                .for_each(|(name, count)| _ = family.get_or_create(&[(label, name.clone())]).set(*count));
        }
        self.last_scan.get_or_create(&[]).set(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64);
    }

    /// Only the replica that scans shows counts, so that a sum over the replicas is right.
    pub fn forget_scan(&self) {
        self.violations.clear();
        self.waived.clear();
        self.last_scan.clear();
    }

    pub(crate) fn record(&self, phase: &str, outcome: &str, time: Duration, runs: &[Run]) {
        let phase = ("phase", phase.to_owned());
        self.requests.get_or_create(&[phase.clone(), ("outcome", outcome.to_owned())]).inc();
        self.request_time.get_or_create(&[phase]).observe(time.as_secs_f64());
        for run in runs {
            let (policy, outcome) = (("policy", run.policy.to_string()), run.outcome.as_str().to_owned());
            self.evaluations.get_or_create(&[policy.clone(), ("outcome", outcome)]).inc();
            self.evaluation_time.get_or_create(&[policy]).observe(run.time.as_secs_f64());
        }
    }
}

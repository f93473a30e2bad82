//! The checks of a cluster. Each reports what it could not read as not checked, and the others go on.

mod api_services;
mod config_maps;
mod context;
mod installation;
mod pods;
mod validity;
mod webhooks;

use wasmgate_cluster::{Query, Target};

use self::context::{Context, condition, items, text};
use crate::diagnosis::some_of;
use crate::{Builtins, Diagnosis, Report};

/// With a namespace, it leaves out the webhooks and pods that concern only other namespaces.
pub async fn examine(target: &Target, namespace: Option<String>, builtins: Builtins) -> Report {
    let context = &match Context::connect(target, namespace, builtins).await {
        Ok(context) => context,
        Err(error) => return Report::new(vec![Diagnosis::not_checked("the cluster", error)], None),
    };
    // The two groups run at the same time. Within one, a check may use what those before it found.
    let admission = async {
        let api_services = context.list("apiregistration.k8s.io/v1", "APIService", Query::default()).await;
        let configurations = webhooks::configurations(context).await;
        let mut found = webhooks::check(context, &configurations, &api_services).await;
        found.extend(api_services::check(context, &api_services));
        found.extend(installation::check(context, &configurations, &found).await);
        found
    };
    let workloads = async {
        let mut found = config_maps::check(context).await;
        found.extend(pods::check(context, &found).await);
        found
    };
    let (admission, workloads) = tokio::join!(admission, workloads);
    Report::new([admission, workloads].concat(), None)
}

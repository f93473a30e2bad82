//! The resources that a cluster serves, and the versions in which it serves each.
//!
//! kube's own `Discovery` fails as a whole when one API group does, so this asks for each version separately.

use std::fmt;
use std::ops::Deref;

use futures_util::future::join_all;
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use kube::core::GroupVersion;
use kube::discovery::{ApiCapabilities, Scope, pinned_group, verbs};
use tokio::sync::Semaphore;
use wasmgate_core::GroupVersionKind;
use wasmgate_core::kinds::{Resource, group_and_version};

use crate::client::{absent_if_missing, retry_while_busy};
use crate::{Cluster, Error};

const CALLS_AT_ONCE: usize = 16;
/// Most resources of this group are other names for those of the groups that took over from it.
const ALIAS_GROUP: &str = "extensions";

/// One version of one resource, and what the API server lets clients do with it.
#[derive(Clone, Debug)]
pub struct ServedResource {
    pub resource: ApiResource,
    pub capabilities: ApiCapabilities,
}

#[derive(Default)]
pub struct Discovery {
    /// Within a group, the preferred version comes first.
    pub resources: Vec<ServedResource>,
    /// The API versions that did not answer.
    pub failures: Vec<(String, Error)>,
}

/// Guesses the plural from the kind, which is exact for Kubernetes' own kinds.
pub fn api_resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = group_and_version(api_version);
    let plural = Resource::guess(group, kind).plural;
    ApiResource::from_gvk_with_plural(&GroupVersion::gv(group, version).with_kind(kind), &plural)
}

/// The name that RBAC and kubectl use, such as `deployments.apps`.
pub fn qualified_name(resource: &ApiResource) -> String {
    format!("{}.{}", resource.plural, resource.group).trim_end_matches('.').to_owned()
}

impl Cluster {
    /// Every API group except the core group, in one call.
    pub async fn api_groups(&self) -> Result<Vec<APIGroup>, Error> {
        Ok(retry_while_busy(|| self.send(self.client.list_api_groups())).await?.groups)
    }

    /// The resources of one API version, in one call. Returns `None` if that version is not served.
    pub async fn served_in(&self, api_version: &str) -> Result<Option<Vec<ServedResource>>, Error> {
        let (group, version) = group_and_version(api_version);
        let wanted = GroupVersion::gv(group, version);
        let found =
            absent_if_missing(retry_while_busy(|| self.send(pinned_group(&self.client, &wanted))).await)?;
        let served = |(resource, capabilities)| ServedResource { resource, capabilities };
        Ok(found.map(|group| group.versioned_resources(version).into_iter().map(served).collect()))
    }

    /// An `Api` for any kind, in all namespaces. Returns `None` while the cluster does not serve the kind.
    pub async fn discover(&self, kind: &GroupVersionKind) -> Result<Option<Api<DynamicObject>>, Error> {
        let mut served = self.served_in(&kind.api_version).await?.into_iter().flatten();
        Ok(served.find(|it| it.is(kind)).map(|it| Api::all_with(self.client(), &it.resource)))
    }

    /// Asks for every version of every group.
    pub async fn discover_all(&self) -> Result<Discovery, Error> {
        let (api_versions, calls) = (api_versions(self.api_groups().await?), Semaphore::new(CALLS_AT_ONCE));
        let answers = join_all(api_versions.iter().map(|api_version| async {
            let _permit = calls.acquire().await;
            let served = self.served_in(api_version).await?;
            served.ok_or_else(|| Error::Unusable("it is announced, but not served".to_owned()))
        }));
        let mut discovery = Discovery::default();
        for (answer, api_version) in answers.await.into_iter().zip(&api_versions) {
            match answer {
                Ok(served) => discovery.resources.extend(served),
                Err(error) => discovery.failures.push((api_version.clone(), error)),
            }
        }
        Ok(discovery)
    }
}

/// Lists them in the order of preference.
fn api_versions(mut groups: Vec<APIGroup>) -> Vec<String> {
    groups.sort_by_key(|group| group.name == ALIAS_GROUP);
    let versions = groups.into_iter().flat_map(|it| it.preferred_version.into_iter().chain(it.versions));
    ["v1".to_owned()].into_iter().chain(versions.map(|it| it.group_version)).unique().collect()
}

impl Discovery {
    /// For each resource whose objects are stored, every way to list them, with the preferred one first.
    pub fn stored(&self) -> Vec<Vec<&ServedResource>> {
        let mut resources: Vec<Vec<&ServedResource>> = Vec::new();
        for served in self.resources.iter().filter(|it| it.is_stored()) {
            match resources.iter_mut().find(|versions| served.has_the_objects_of(versions[0])) {
                Some(versions) => versions.push(served),
                None => resources.push(vec![served]),
            }
        }
        resources
    }

    /// The resource that stores a kind, if there is one. Fails if the kind's API version did not answer.
    pub fn resolve(&self, kind: &GroupVersionKind) -> Result<Option<&ServedResource>, Error> {
        match self.failures.iter().find(|(api_version, _)| *api_version == kind.api_version) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(self.resources.iter().find(|it| it.is(kind) && it.is_stored())),
        }
    }

    /// Unlike [`Self::resolve`], this also counts kinds that are never stored, such as TokenReview.
    pub fn serves(&self, kind: &GroupVersionKind) -> bool {
        self.resources.iter().any(|it| it.is(kind))
    }
}

impl ServedResource {
    pub fn is_namespaced(&self) -> bool {
        self.capabilities.scope == Scope::Namespaced
    }

    /// Their names without the resource's, such as `status`.
    pub fn subresources(&self) -> impl Iterator<Item = &str> {
        self.capabilities.subresources.iter().map(|(subresource, _)| subresource.plural.as_str())
    }

    /// Whether `status` is written separately from the rest of the object.
    pub fn has_status(&self) -> bool {
        self.subresources().any(|name| name == "status")
    }

    /// Objects that cannot be created, such as a Pod's metrics, are computed and not stored.
    fn is_stored(&self) -> bool {
        [verbs::LIST, verbs::CREATE].iter().all(|verb| self.capabilities.supports_operation(verb))
    }

    fn is(&self, kind: &GroupVersionKind) -> bool {
        self.api_version == kind.api_version && self.kind == kind.kind
    }

    fn has_the_objects_of(&self, preferred: &Self) -> bool {
        let took_over = ["apps", "networking.k8s.io", "policy"].contains(&preferred.group.as_str());
        self.plural == preferred.plural
            && (self.group == preferred.group || (self.group == ALIAS_GROUP && took_over))
    }
}

impl Deref for ServedResource {
    type Target = ApiResource;

    fn deref(&self) -> &ApiResource {
        &self.resource
    }
}

/// Such as `apps/v1 Deployment`.
impl fmt::Display for ServedResource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.api_version, self.kind)
    }
}

//! The connection to an API server, with its time limits and errors.

use std::ffi::OsString;
use std::time::Duration;

use kube::api::DynamicObject;
use kube::{Api, Client, Config};
use wasmgate_core::{GroupVersionKind, KubeVersion};

use crate::{Target, api_resource};

/// The time limit of one call. Watches have none.
const CALL_TIME: Duration = Duration::from_secs(15);
const PAUSES_WHEN_BUSY_MS: [u64; 4] = [500, 1000, 2000, 4000];

#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    /// The API server's host and port, for messages.
    address: String,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("found no cluster; give --kubeconfig, set KUBECONFIG or run in a pod")]
    NoCluster,
    #[error("found no cluster; KUBECONFIG={0:?} names no file that exists")]
    NoKubeconfig(OsString),
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("cannot use the API server's answer: {0}")]
    Unusable(String),
}

impl Cluster {
    /// Reads the kubeconfig and sends nothing. The client retries while the API server is busy or unavailable.
    pub async fn find(target: &Target) -> Result<Self, Error> {
        Self::of(target.config().await?)
    }

    /// For a command that reports failures. kube's retries would turn a broken API group's 503 into a timeout.
    pub async fn find_without_retries(target: &Target) -> Result<Self, Error> {
        let mut config = target.config().await?;
        config.default_retry = false;
        Self::of(config)
    }

    fn of(config: Config) -> Result<Self, Error> {
        // A user name and password before an `@` must stay out of messages.
        let authority = config.cluster_url.authority().and_then(|it| it.as_str().rsplit('@').next());
        let address = authority.unwrap_or_default().to_owned();
        Client::try_from(config)
            .map(|client| Self { client, address })
            .map_err(|error| Error::Kubeconfig(causes(&error)))
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Runs one call of kube's `Api` under a time limit.
    pub async fn send<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        self.send_within(CALL_TIME, call).await
    }

    pub(crate) async fn send_within<T>(
        &self,
        time: Duration,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Error> {
        let answer = tokio::time::timeout(time, call).await;
        let cause = match answer.map(|answer| answer.map_err(Error::from)) {
            Ok(Err(Error::Unreachable(cause))) => cause,
            Ok(answer) => return answer,
            Err(_) => format!("no answer in {} s", time.as_secs()),
        };
        Err(Error::Unreachable(format!("{}: {cause}", self.address)))
    }

    /// Like [`Self::send`], but a 404 is no error.
    pub async fn send_if_found<T>(
        &self,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<Option<T>, Error> {
        absent_if_missing(self.send(call).await)
    }

    /// The namespace of the context or the pod, or else `default`.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn version(&self) -> Result<KubeVersion, Error> {
        let version = self.send(self.client.apiserver_version()).await?.git_version;
        version.parse::<KubeVersion>().map_err(|error| Error::Unreachable(error.to_string()))
    }

    /// An `Api` for a kind whose plural is the usual one. For any other kind, use [`Self::discover`].
    pub fn api(&self, kind: &GroupVersionKind, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = api_resource(&kind.api_version, &kind.kind);
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        }
    }
}

impl Error {
    pub fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused { code: status.code, message: status.message },
            other => Self::Unreachable(causes(&other)),
        }
    }
}

impl From<kube::core::request::Error> for Error {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// Tries again a few times while the API server answers 429 Too Many Requests.
pub(crate) async fn retry_while_busy<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    for pause in PAUSES_WHEN_BUSY_MS {
        match attempt().await {
            Err(error) if error.has_code(429) => tokio::time::sleep(Duration::from_millis(pause)).await,
            result => return result,
        }
    }
    attempt().await
}

pub(crate) fn absent_if_missing<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.has_code(404) { Ok(None) } else { Err(error) })
}

/// The innermost cause is the one that says what to fix.
fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

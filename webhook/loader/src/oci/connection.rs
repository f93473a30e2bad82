//! HTTP requests to a registry, with limits on their time and on the size of their answers.

use std::error::Error;
use std::net::IpAddr;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, Url};
use tokio::runtime::{Builder, Runtime};
use wasmgate_core::one_line;

use super::Access;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const PULL_TIME: Duration = Duration::from_secs(120);
const PUSH_TIME: Duration = Duration::from_secs(600);
const SILENCE: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: usize = 4096;

/// Requests run here, so that callers can block whether or not they are on a runtime themselves.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Pull,
    Push,
}

pub struct Connection {
    pub client: Client,
    /// The registry's `/v2/`.
    pub base: Url,
    time_limit: Duration,
    time_used: Duration,
}

pub struct Answer {
    pub status: StatusCode,
    /// Where redirects led.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Whether the body went on past its limit.
    pub is_cut: bool,
}

impl Connection {
    /// Also returns the answer to `GET /v2/`, in which most registries say how to log in.
    pub fn open(host: &str, access: &Access, operation: Operation) -> Result<(Self, Answer)> {
        let scheme = if access.plain_http { "http" } else { "https" };
        let mut connection = Self {
            client: client(access, operation)?,
            base: format!("{scheme}://{host}/v2/").parse()?,
            time_limit: if operation == Operation::Pull { PULL_TIME } else { PUSH_TIME },
            time_used: Duration::ZERO,
        };
        let ping = |it: &mut Self| it.send(it.client.get(it.base.clone()), 0);
        let may_go_plain = access.ca_pem.is_none() && is_loopback(host);
        let answer = match ping(&mut connection) {
            Err(error)
                if may_go_plain && matches!(tls_error(&error), Some(rustls::Error::InvalidMessage(_))) =>
            {
                connection.base = format!("http://{host}/v2/").parse()?;
                ping(&mut connection)
            }
            other => other,
        };
        Ok((connection, answer?))
    }

    /// Blocks, and keeps at most `max_bytes` of a successful answer's body.
    pub fn send(&mut self, request: RequestBuilder, max_bytes: usize) -> Result<Answer> {
        let runtime =
            RUNTIME.as_ref().map_err(|error| anyhow!("cannot start the registry client: {error}"))?;
        let (started, (sender, receiver)) = (Instant::now(), mpsc::channel());
        let task = runtime.spawn(async move { sender.send(exchange(request, max_bytes).await).is_ok() });
        let answer = receiver.recv_timeout(self.time_limit.saturating_sub(self.time_used));
        task.abort();
        self.time_used += started.elapsed();
        let answer =
            answer.map_err(|_| anyhow!("the registry took more than {} s", self.time_limit.as_secs()))?;
        answer.map_err(explain)
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The status and the registry's own words, for a message.
    pub fn describe(&self) -> String {
        let text = String::from_utf8_lossy(&self.body);
        let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let words = json["errors"][0]["message"].as_str().unwrap_or(text.trim());
        one_line(format!("{} {words}", self.status).trim_end(), 600)
    }
}

async fn exchange(request: RequestBuilder, max_bytes: usize) -> reqwest::Result<Answer> {
    let mut response = request.send().await?;
    let (status, url, headers) = (response.status(), response.url().clone(), response.headers().clone());
    let max_bytes = if status.is_success() { max_bytes } else { MAX_ERROR_BYTES };
    // Growing the buffer would hold two copies of a large layer.
    let mut answer = Answer { status, url, headers, body: Vec::with_capacity(max_bytes), is_cut: false };
    while !answer.is_cut
        && let Some(chunk) = response.chunk().await?
    {
        let room = max_bytes - answer.body.len();
        answer.is_cut = chunk.len() > room;
        answer.body.extend_from_slice(&chunk[..chunk.len().min(room)]);
    }
    Ok(answer)
}

fn client(access: &Access, operation: Operation) -> Result<Client> {
    // reqwest cannot build a client without system CAs, even when it is given others.
    ensure!(
        !rustls_native_certs::load_native_certs().certs.is_empty(),
        "this system has no CA certificates; install them, or set SSL_CERT_FILE to a PEM file"
    );
    let mut builder = Client::builder().user_agent(concat!("wasmgate/", env!("CARGO_PKG_VERSION")));
    if let Some(pem) = &access.ca_pem {
        let certificates =
            Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        builder =
            builder.tls_certs_merge(certificates.context("the CA bundle is not a list of PEM certificates")?);
    }
    // The answer to an upload starts only when all of it has been sent.
    if operation == Operation::Pull {
        builder = builder.read_timeout(SILENCE);
    }
    Ok(builder.connect_timeout(CONNECT_TIME).build()?)
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _port)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn tls_error(error: &anyhow::Error) -> Option<&rustls::Error> {
    // `source` passes over what an I/O error wraps.
    fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
        error.downcast_ref().or_else(|| within(error.downcast_ref::<std::io::Error>()?.get_ref()?))
    }
    error.chain().find_map(within)
}

fn explain(mut error: reqwest::Error) -> anyhow::Error {
    // A redirect to a storage service carries a signature in its query.
    if let Some(url) = error.url_mut() {
        url.set_query(None);
    }
    let error = anyhow::Error::from(error);
    match tls_error(&error) {
        Some(rustls::Error::InvalidCertificate(_)) => error.context(
            "the registry's certificate is not trusted (give its CA in registry.caBundle or with --ca-file)",
        ),
        Some(rustls::Error::InvalidMessage(_)) => error
            .context("the registry does not speak TLS (allow that with registry.plainHttp or --plain-http)"),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(["localhost", "localhost:5000", "127.0.0.1:5000", "127.1.2.3"].into_iter().all(is_loopback));
        assert!(
            !["localhost.example.com", "127.0.0.1.example.com:80", "192.0.2.1"].into_iter().any(is_loopback)
        );
    }
}

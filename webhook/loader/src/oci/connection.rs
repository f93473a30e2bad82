//! Reaching a registry: the protocol, trust, time limits, and the words for what went wrong.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError::{
    AuthenticationFailure, RegistryError, ServerError, UnauthorizedError,
};
use oci_client::errors::OciErrorCode::{ManifestUnknown, NameUnknown};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use wasmgate_core::one_line;

use super::{Access, credentials};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const PULL_TIME: Duration = Duration::from_secs(120);
const PUSH_TIME: Duration = Duration::from_secs(600);
const SILENCE: Duration = Duration::from_secs(30);

/// Runs `work` on a thread and a runtime of its own, so that it does not matter what the caller is on.
pub fn with<T: Send>(
    reference: &Reference,
    access: &Access,
    operation: RegistryOperation,
    work: impl AsyncFnOnce(&Client, &RegistryAuth) -> Result<T> + Send,
) -> Result<T> {
    let login = credentials::find(access.docker_config.as_deref(), reference)?;
    let limit = if operation == RegistryOperation::Pull { PULL_TIME } else { PUSH_TIME };
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let attempt = async { work(&connect(reference, access, &login, operation).await?, &login).await };
        let result = runtime.block_on(async { tokio::time::timeout(limit, attempt).await });
        // A name lookup that hangs must not outlast the limit.
        runtime.shutdown_background();
        result.map_err(|_| anyhow!("the registry took more than {} s", limit.as_secs()))?
    };
    let result = std::thread::scope(|scope| scope.spawn(run).join());
    result.map_err(|_| anyhow!("the registry client panicked"))?.map_err(|error| explain(&error, &login))
}

async fn connect(
    reference: &Reference,
    access: &Access,
    login: &RegistryAuth,
    operation: RegistryOperation,
) -> Result<Client> {
    // The client cannot be made without them, whatever else it is told to trust.
    ensure!(
        !rustls_native_certs::load_native_certs().certs.is_empty(),
        "this system has no CA certificates; install them, or set SSL_CERT_FILE to a PEM file"
    );
    let open = async |protocol| -> Result<Client> {
        let client = Client::try_from(ClientConfig {
            protocol,
            extra_root_certificates: access
                .ca_pem
                .as_deref()
                .map(authorities)
                .transpose()?
                .unwrap_or_default(),
            use_monolithic_push: true,
            connect_timeout: Some(CONNECT_TIME),
            // The answer to an upload starts only when all of it has been sent.
            read_timeout: (operation == RegistryOperation::Pull).then_some(SILENCE),
            user_agent: concat!("wasmgate/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })?;
        client.auth(reference, login, operation).await?;
        Ok(client)
    };
    let may_go_plain = access.ca_pem.is_none() && is_loopback(reference.registry());
    match open(if access.plain_http { ClientProtocol::Http } else { ClientProtocol::Https }).await {
        Err(error) if may_go_plain && matches!(tls_error(&error), Some(rustls::Error::InvalidMessage(_))) => {
            open(ClientProtocol::Http).await
        }
        other => other,
    }
}

fn authorities(pem: &str) -> Result<Vec<Certificate>> {
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let certificates = certificates.ok().filter(|found| !found.is_empty());
    let certificates = certificates.context("the CA bundle is not a list of PEM certificates")?;
    Ok(certificates
        .iter()
        .map(|der| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() })
        .collect())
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

fn explain(error: &anyhow::Error, login: &RegistryAuth) -> anyhow::Error {
    let refused = matches!(
        error.downcast_ref(),
        Some(AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. })
    );
    let missing = matches!(
        error.downcast_ref(),
        Some(RegistryError { envelope, .. })
            if envelope.errors.iter().any(|it| matches!(it.code, ManifestUnknown | NameUnknown))
    );
    let lead = match tls_error(error) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the registry's certificate is not trusted (give its CA in registry.caBundle or with --ca-file): "
        }
        Some(rustls::Error::InvalidMessage(_)) => {
            "the registry does not speak TLS (allow that with registry.plainHttp or --plain-http): "
        }
        _ if refused && *login == RegistryAuth::Anonymous => {
            "the registry wants a login, and none was found for it: "
        }
        _ if refused => "the registry refused the login: ",
        _ if missing => "the registry has no such module: ",
        _ => "",
    };
    // Part of it is the registry's own text.
    anyhow!("{lead}{}", one_line(&format!("{error:#}"), 600))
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

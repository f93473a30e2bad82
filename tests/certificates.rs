//! Self-managed and supplied certificates, as a client sees them.

mod folder;
mod secret;

use std::io::Write;
use std::process::Command;

use reqwest::blocking::ClientBuilder;
use reqwest::tls::TlsInfo;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use time::{Duration, OffsetDateTime};
use wasmgate_certs::{Bundle, Plan};

use crate::support::{Process, Run, client_trusting, wasmgate};

/// A running `serve` whose certificate flags the test chooses.
pub struct Replica {
    process: Process,
    /// `IP:PORT`
    address: String,
}

impl Replica {
    pub fn listen(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let rest = process.wait_for_line("listening on https://");
        Self { address: rest.split('"').next().unwrap().to_owned(), process }
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    pub fn is_ready(&self, ca: &str) -> bool {
        let answer = trusting(ca).build().unwrap().get(format!("https://{}/readyz", self.address)).send();
        answer.is_ok_and(|answer| answer.status() == 200)
    }
}

fn trusting(ca: &str) -> ClientBuilder {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(ca.as_bytes()).unwrap();
    client_trusting(file.path())
}

/// The certificate that a new connection gets.
fn handshake(address: &str, ca: &str) -> reqwest::Result<Vec<u8>> {
    let answer = trusting(ca).tls_info(true).build()?.get(format!("https://{address}/healthz")).send()?;
    Ok(answer.extensions().get::<TlsInfo>().unwrap().peer_certificate().unwrap().to_vec())
}

fn serves(address: &str, bundle: &Bundle) -> bool {
    let wanted = CertificateDer::from_pem_slice(bundle.certificate.as_bytes()).unwrap();
    handshake(address, &bundle.ca_certificates).is_ok_and(|served| served == *wanted)
}

/// Someone else's certificate, good for a day from `made`.
fn supplied(made: OffsetDateTime) -> Bundle {
    let plan =
        Plan { names: vec!["127.0.0.1".to_owned()], ca_lifetime: Duration::DAY, lifetime: Duration::DAY };
    Bundle { ca_keys: String::new(), ..Bundle::default().renewed(&plan, made).unwrap().unwrap() }
}

fn files(bundle: &Bundle) -> [(&str, &str); 3] {
    [("ca.crt", &bundle.ca_certificates), ("tls.crt", &bundle.certificate), ("tls.key", &bundle.key)]
}

#[test]
fn bad_flags_are_named() {
    for (flags, cause) in [
        (&["--ca-lifetime", "soon"][..], "such as 30s"),
        (&["--ca-lifetime", "101y"], "from 3s to 100y"),
        (&["--cert-lifetime", "1s"], "from 3s to 100y"),
        (&["--cert-lifetime", "18446744073709551615s"], "from 3s to 100y"),
        (&["--cert-secret", "other/name"], "its namespace goes in --namespace"),
        (&["--cert-secret", "name", "--cert-dir", "folder"], "cannot be used with"),
        (&["--cert-secret", "name"], "found no cluster"),
        (&["--client-ca-file", "/dev/null"], "no readable PEM certificate"),
    ] {
        wasmgate(&["serve", "--listen", "127.0.0.1:0"]).args(flags).run().exits(2).says(&[flags[0], cause]);
    }
}

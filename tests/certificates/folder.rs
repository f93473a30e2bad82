//! `--cert-dir` and `--client-ca-file`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;

use super::*;
use crate::support::{Server, case_file, wait_until};

fn write(folder: &Path, bundle: &Bundle) {
    fs::create_dir_all(folder).unwrap();
    files(bundle).into_iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

fn serve(folder: &Path, flags: &[&str]) -> Command {
    let mut command = wasmgate(&["serve", "--cert-dir", folder.to_str().unwrap()]);
    command.args(flags);
    command
}

#[test]
fn an_empty_folder_gets_a_certificate_for_every_name_and_keeps_it() {
    let folder = TempDir::new().unwrap();
    let flags = ["--listen", "127.0.0.2:0", "--url", "https://Hook.example:8443"];
    let replica = Replica::listen(&mut serve(folder.path(), &flags));
    let ca = read(folder.path(), "ca.crt");
    let first = handshake(&replica.address, &ca).unwrap();
    for (name, is_valid) in [("localhost", true), ("hook.example", true), ("other.example", false)] {
        let client = trusting(&ca).resolve(name, replica.address.parse().unwrap()).build().unwrap();
        assert_eq!(client.get(format!("https://{name}/healthz")).send().is_ok(), is_valid, "{name}");
    }
    for key in ["tls.key", "wasmgate-ca.key"] {
        assert_eq!(fs::metadata(folder.path().join(key)).unwrap().permissions().mode() & 0o077, 0);
    }

    drop(replica);
    let replica = Replica::listen(&mut serve(folder.path(), &flags));
    assert_eq!(handshake(&replica.address, &ca).unwrap(), first);
}

#[test]
fn a_folder_renews_its_own_certificate() {
    let server = Server::builder("serve").args(["--cert-lifetime", "4s"]).start();
    let ca = read(&server.cert_dir, "ca.crt");
    let mut seen = std::collections::HashSet::new();
    wait_until("three certificates have been served", || {
        seen.extend(handshake(server.address(), &ca).ok());
        seen.len() == 3
    });
}

#[test]
fn supplied_files_are_reloaded_and_bad_ones_leave_the_last_good() {
    let (folder, now) = (TempDir::new().unwrap(), OffsetDateTime::now_utc());
    let (first, second) = (supplied(now), supplied(now));
    write(folder.path(), &first);
    let server = Server::builder("serve").cert_dir(folder.path()).start();
    assert!(serves(server.address(), &first));

    for (bad, cause) in [
        (Bundle { key: first.key.clone(), ..second.clone() }, "does not fit"),
        (Bundle { certificate: "nonsense".to_owned(), ..second.clone() }, "no readable PEM certificate"),
        (Bundle { ca_certificates: "nonsense".to_owned(), ..second.clone() }, "ca.crt must hold"),
        (supplied(now - Duration::WEEK), "not valid now"),
        (Bundle::default(), "must hold both"),
    ] {
        write(folder.path(), &bad);
        wait_until(cause, || server.log().contains(cause));
        assert!(serves(server.address(), &first), "{cause}");
        assert_eq!(read(folder.path(), "tls.crt"), bad.certificate);
    }

    write(folder.path(), &second);
    wait_until("the new certificate is served", || serves(server.address(), &second));
}

/// The kubelet updates a mounted Secret in this way.
#[test]
fn a_swapped_symlink_is_followed() {
    let folder = TempDir::new().unwrap();
    let mount = |version: &str| {
        let bundle = supplied(OffsetDateTime::now_utc());
        write(&folder.path().join(version), &bundle);
        symlink(version, folder.path().join("..next")).unwrap();
        fs::rename(folder.path().join("..next"), folder.path().join("..data")).unwrap();
        bundle
    };
    for (name, _) in files(&mount("..1")) {
        symlink(format!("..data/{name}"), folder.path().join(name)).unwrap();
    }
    let server = Server::builder("serve").cert_dir(folder.path()).start();
    for version in ["..2", "..3"] {
        let bundle = mount(version);
        wait_until("the new certificate is served", || serves(server.address(), &bundle));
    }
}

#[test]
fn half_a_pair_stops_the_start_and_is_left_alone() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("tls.key"), "precious").unwrap();
    serve(folder.path(), &["--listen", "127.0.0.1:0"]).run().exits(2).says(&["--cert-dir", "must hold both"]);
    assert_eq!(read(folder.path(), "tls.key"), "precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// A CA, and a client of it.
fn client_identity() -> (String, reqwest::Identity) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::default().signed_by(&key, &ca).unwrap();
    (ca.pem(), reqwest::Identity::from_pem((certificate.pem() + &key.serialize_pem()).as_bytes()).unwrap())
}

#[test]
fn client_certificates_can_be_required_for_reviews_but_not_for_probes() {
    let ((first_ca, first), (second_ca, second)) = (client_identity(), client_identity());
    let server = Server::builder("serve").file("clients.crt", first_ca);
    let server = server.args(["--client-ca-file", "clients.crt"]).start();
    let status = |path: &str, identity: Option<&reqwest::Identity>| {
        let client = client_trusting(&server.cert_dir.join("ca.crt"));
        let client = identity.cloned().into_iter().fold(client, ClientBuilder::identity).build().unwrap();
        let answer = client.post(format!("{}{path}", server.url)).json(&case_file("review-pod")).send();
        answer.ok().map(|answer| answer.status().as_u16())
    };
    for path in ["/mutate", "/validate"] {
        assert_eq!(status(path, Some(&first)), Some(200));
        assert_eq!(status(path, Some(&second)), None);
        assert!(matches!(status(path, None), Some(401 | 403)));
    }

    fs::write(server.folder().join("clients.crt"), "nonsense").unwrap();
    wait_until("the bad file is reported", || server.log().contains("kept the last good client CAs"));
    assert_eq!(status("/mutate", Some(&first)), Some(200));

    fs::write(server.folder().join("clients.crt"), second_ca).unwrap();
    wait_until("the new CA is trusted", || status("/mutate", Some(&second)) == Some(200));
    assert_eq!(status("/mutate", Some(&first)), None);
}

//! Other people's servers, on loopback: webhooks whose path says how they behave, and a kubelet's log.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

pub const NOW: (i32, i32) = (2020, 2120);
const LOG: &str = "[FATAL] plugin/loop: Loop (127.0.0.1:40000 -> :53) detected for zone \".\"\n";

pub struct StandIn {
    pub port: u16,
    pub ca_bundle: String,
    /// The path and `request` of each review.
    pub seen: Arc<Mutex<Vec<(String, Value)>>>,
}

/// A CA that is valid between these years, and its certificate as a caBundle.
pub fn authority((from, to): (i32, i32)) -> (Issuer<'static, KeyPair>, String) {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test CA");
    (params.not_before, params.not_after) = (date_time_ymd(from, 1, 1), date_time_ymd(to, 1, 1));
    let bundle = BASE64_STANDARD.encode(params.self_signed(&key).unwrap().pem());
    (Issuer::new(params, key), bundle)
}

impl StandIn {
    pub fn start() -> Self {
        let ((issuer, ca_bundle), key) = (authority(NOW), KeyPair::generate().unwrap());
        let names = ["127.0.0.1".to_owned(), "outside.default.svc".to_owned()];
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &issuer).unwrap();
        let config = ServerConfig::builder_with_provider(wasmgate_server::crypto_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config = Arc::new(config.with_single_cert(vec![certificate.der().clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let this = Self { port: listener.local_addr().unwrap().port(), ca_bundle, seen: Arc::default() };
        let seen = this.seen.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (session, seen) = (ServerConnection::new(config.clone()).unwrap(), seen.clone());
                std::thread::spawn(move || serve(StreamOwned::new(session, socket), &seen));
            }
        });
        this
    }

    /// A webhook's clientConfig.
    pub fn at(&self, path: &str) -> Value {
        json!({"url": format!("https://127.0.0.1:{}{path}", self.port), "caBundle": self.ca_bundle})
    }
}

fn serve(stream: StreamOwned<ServerConnection, TcpStream>, seen: &Mutex<Vec<(String, Value)>>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> =
        (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first()?.split([' ', '?']).nth(1)?;
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or_default()];
    stream.read_exact(&mut body).ok()?;
    let review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request = &review["request"];
    seen.lock().unwrap().push((path.to_owned(), request.clone()));
    let verdict = |allowed| {
        let response = json!({"uid": request["uid"], "allowed": allowed, "status": {"message": "failed calling webhook"}});
        json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response})
            .to_string()
    };
    let (status, answer) = match path {
        "/hang" => return stream.read_to_end(&mut body).ok().map(drop),
        "/deny" => (200, verdict(false)),
        "/old-review" => (200, json!({"response": {"allowed": true}}).to_string()),
        "/old-ingress" if request["kind"]["version"] != "v1beta1" => (500, String::new()),
        "/crash" => (500, "\u{1b}[2Jpanic".to_owned()),
        _ if path.starts_with("/containerLogs/") => (200, LOG.to_owned()),
        _ => (200, verdict(true)),
    };
    let head = format!(
        "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}",
        answer.len()
    );
    stream.get_mut().write_all(format!("{head}\r\n\r\n{answer}").as_bytes()).ok()?;
    stream.get_mut().flush().ok()
}

//! Pulling from registries that log in differently from the one in `registry.rs`, or that misbehave.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use wasmgate_loader::sha256;

use crate::support::guests::{denial, replying};
use crate::support::{Output, Run, wasmgate};

/// Serves one module as `team/policy`, except where a test gives another reply.
pub struct MockRegistry {
    host: String,
    targets: Arc<Mutex<Vec<String>>>,
}

pub struct Request {
    method: String,
    target: String,
    headers: HashMap<String, String>,
    body: String,
}

pub enum Reply {
    /// A status, header lines and a body.
    Whole(u16, String, Vec<u8>),
    /// A status, and a body of 256 MiB.
    Flood(u16),
    Silence,
}

impl MockRegistry {
    pub fn start(special: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self { host: listener.local_addr().unwrap().to_string(), targets: Arc::default() };
        let targets = registry.targets.clone();
        let reply = Arc::new(move |request: &Request| {
            targets.lock().unwrap().push(request.target.clone());
            special(request).unwrap_or_else(|| usual_reply(request))
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let reply = reply.clone();
                std::thread::spawn(move || answer(stream, &*reply));
            }
        });
        registry
    }

    pub fn reference(&self) -> String {
        format!("oci://{}/team/policy:v1", self.host)
    }

    /// How many requests had `part` in their path or query.
    pub fn count(&self, part: &str) -> usize {
        self.targets.lock().unwrap().iter().filter(|target| target.contains(part)).count()
    }

    /// Pulls with these `auths` in Docker's config.
    fn pull(&self, auths: Value) -> Output {
        let home = TempDir::new().unwrap();
        std::fs::write(home.path().join("config.json"), json!({"auths": auths}).to_string()).unwrap();
        wasmgate(&["policy", "inspect", &self.reference()]).env("DOCKER_CONFIG", home.path()).run()
    }
}

impl Request {
    pub fn is_for(&self, part: &str) -> bool {
        self.target.contains(part)
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Sends a client without the token `granted` to `/token`.
    fn demand_token(&self) -> Option<Reply> {
        let challenge = format!(r#"Bearer realm="http://{}/token",service="mock""#, self.header("host"));
        (self.header("authorization") != "Bearer granted").then(|| refusal(&challenge))
    }
}

fn answer(mut stream: TcpStream, reply: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    // A client tries TLS first, and falls back when the answer is not TLS.
    if reader.fill_buf()?.first() == Some(&0x16) {
        return stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(str::to_owned);
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let mut request = Request {
        method: words.next().unwrap(),
        target: words.next().unwrap(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
        body: String::new(),
    };
    let length = request.header("content-length").parse().unwrap_or(0);
    reader.by_ref().take(length).read_to_string(&mut request.body)?;
    match reply(&request) {
        Reply::Whole(status, headers, body) => {
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} \r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n"
            )?;
            stream.write_all(&body)
        }
        Reply::Flood(status) => {
            write!(stream, "HTTP/1.1 {status} \r\nconnection: close\r\n\r\n")?;
            io::copy(&mut io::repeat(b'x').take(256 << 20), &mut stream).map(drop)
        }
        Reply::Silence => io::copy(&mut reader, &mut io::sink()).map(drop),
    }
}

fn usual_reply(request: &Request) -> Reply {
    match () {
        () if request.is_for("/manifests/") => json_reply(&manifest()),
        () if request.is_for("/blobs/") => Reply::Whole(200, String::new(), layer()),
        () => json_reply(&json!({})),
    }
}

fn layer() -> Vec<u8> {
    replying(&denial("from the mock"))
}

fn manifest() -> Value {
    let config =
        json!({"mediaType": "application/vnd.wasm.config.v1+json", "digest": sha256(b"{}"), "size": 2});
    let layer = json!({"mediaType": "application/wasm", "digest": sha256(&layer()), "size": layer().len()});
    json!({"schemaVersion": 2, "config": config, "layers": [layer]})
}

fn digest_of(manifest: &Value) -> String {
    sha256(manifest.to_string().as_bytes())
}

fn index(entries: &[(&Value, &str)]) -> Value {
    let entry = |(manifest, architecture): &(&Value, &str)| {
        json!({
            "mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest_of(manifest),
            "size": manifest.to_string().len(), "platform": {"architecture": architecture, "os": "any"},
        })
    };
    json!({"schemaVersion": 2, "manifests": entries.iter().map(entry).collect::<Vec<_>>()})
}

fn json_reply(body: &Value) -> Reply {
    Reply::Whole(200, String::new(), body.to_string().into())
}

fn refusal(challenge: &str) -> Reply {
    Reply::Whole(401, format!("www-authenticate: {challenge}\r\n"), Vec::new())
}

fn alice(password: &str) -> Value {
    json!({"username": "alice", "password": password})
}

fn demand_password(request: &Request) -> Option<Reply> {
    let expected = format!("Basic {}", BASE64_STANDARD.encode("alice:right"));
    (request.header("authorization") != expected).then(|| refusal(r#"Basic realm="mock""#))
}

#[test]
fn an_identity_token_is_exchanged_by_the_refresh_token_grant() {
    let registry = MockRegistry::start(|request| {
        if !request.is_for("/token") {
            return request.demand_token();
        }
        let wanted = [
            "grant_type=refresh_token",
            "refresh_token=a%2Bb",
            "client_id=wasmgate",
            "service=mock",
            "scope=repository%3Ateam%2Fpolicy%3Apull",
        ];
        Some(
            match request.method == "POST"
                && wanted.iter().all(|it| request.body.split('&').any(|got| got == *it))
            {
                true => json_reply(&json!({"access_token": "granted"})),
                false => Reply::Whole(400, String::new(), br#"{"error": "invalid_grant"}"#.into()),
            },
        )
    });
    registry.pull(json!({&registry.host: {"identitytoken": "a+b"}})).success();
    // This is how a credential helper gives one.
    registry.pull(json!({&registry.host: {"username": "<token>", "password": "a+b"}})).success();
    let revoked = registry.pull(json!({&registry.host: {"identitytoken": "revoked"}}));
    revoked.exits(2).says(&["refused the login", "invalid_grant"]);
}

#[test]
fn a_challenge_may_come_only_with_the_manifest() {
    let registry = MockRegistry::start(|request| match request.target.as_str() {
        "/v2/" => None,
        target if target.starts_with("/token?") => {
            demand_password(request).or(Some(json_reply(&json!({"token": "granted"}))))
        }
        _ => request.demand_token(),
    });
    registry.pull(json!({&registry.host: alice("right")})).success();
    assert_eq!(registry.count("/token?service=mock&scope=repository%3Ateam%2Fpolicy%3Apull"), 1);
    registry.pull(json!({})).exits(2).says(&["wants a login"]);
}

#[test]
fn a_public_module_gets_an_anonymous_token() {
    let registry = MockRegistry::start(|request| match request.is_for("/token") {
        true => Some(json_reply(&json!({"token": "granted", "access_token": "granted"}))),
        false => request.demand_token(),
    });
    registry.pull(json!({})).success();
}

#[test]
fn a_key_with_wildcards_matches_and_each_login_is_tried() {
    let registry = MockRegistry::start(demand_password);
    let wildcard = registry.host.replace("127.0.0.1", "127.*.*.1");
    registry.pull(json!({&wildcard: alice("right")})).success();
    registry.pull(json!({&wildcard: alice("right"), &registry.host: alice("stale")})).success();
    let too_short = registry.host.replace("127.0.0.1", "127.*");
    registry.pull(json!({too_short: alice("right")})).exits(2).says(&["wants a login"]);
}

#[test]
fn a_login_does_not_follow_a_redirect_to_another_host() {
    let storage = MockRegistry::start(|request| match request.header("authorization") {
        "" => request.demand_token(),
        _ => None,
    });
    let location = format!("location: http://{}/blobs/signed\r\n", storage.host);
    let registry = MockRegistry::start(move |request| {
        let redirect = request.is_for("/blobs/").then(|| Reply::Whole(307, location.clone(), Vec::new()));
        demand_password(request).or(redirect)
    });
    registry.pull(json!({&registry.host: alice("right")})).exits(2);
    assert_eq!((storage.count("/blobs/"), storage.count("/token")), (1, 0));
}

#[test]
fn an_index_leads_to_its_wasm_manifest() {
    let image = json!({"schemaVersion": 2, "layers": []});
    let inner = index(&[(&image, "amd64"), (&manifest(), "wasm")]);
    let registry = MockRegistry::start(move |request| match () {
        () if request.is_for("/manifests/v1") && request.header("accept").contains("image.index") => {
            Some(json_reply(&index(&[(&image, "unknown"), (&inner, "wasm")])))
        }
        () if request.is_for(&digest_of(&inner)) => Some(json_reply(&inner)),
        () if request.is_for("/manifests/") && !request.is_for(&digest_of(&manifest())) => {
            Some(Reply::Whole(404, String::new(), Vec::new()))
        }
        () => None,
    });
    registry.pull(json!({})).success();
}

#[test]
fn an_entry_of_an_index_is_checked_against_its_digest() {
    let swapped = index(&[(&json!("another manifest"), "wasm")]);
    let registry =
        MockRegistry::start(move |request| request.is_for("/manifests/v1").then(|| json_reply(&swapped)));
    registry.pull(json!({})).exits(2).says(&["its manifest", "Invalid digest"]);
}

#[test]
fn no_answer_is_read_past_its_limit() {
    for (flooded, status, cause) in [
        ("/manifests/", 200, "its manifest is larger than 1 MiB"),
        ("/manifests/", 500, "the registry answered: 500"),
        ("/token", 200, "its token server's answer is larger than 256 KiB"),
        ("/token", 500, "its token server answered: 500"),
        ("/blobs/", 200, "longer than its manifest says"),
        ("/blobs/", 500, "its layer: the registry answered: 500"),
    ] {
        let registry = MockRegistry::start(move |request| match () {
            () if request.is_for(flooded) => Some(Reply::Flood(status)),
            () if request.is_for("/token") => Some(json_reply(&json!({"token": "granted"}))),
            () => request.demand_token(),
        });
        assert!(registry.pull(json!({})).exits(2).says(&[cause]).stderr.len() < 1000);
    }
}

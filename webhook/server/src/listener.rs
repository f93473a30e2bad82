//! Accepts connections, and closes them when they are slow or idle, or at shutdown.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Version};
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::{Health, Tls};

const MAX_CONNECTIONS: u32 = 2048;
const MAX_STREAMS: u32 = 250;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// rustls asks for 4 KiB at a time, which would be a system call each.
const READ_BYTES: usize = 16 << 10;
/// The time allowed for the TLS handshake, and again for the first request.
const OPENING_TIME: Duration = Duration::from_secs(10);
/// The API server closes idle connections after 90 s. Waiting longer means that it never sends on one that is
/// closing.
const IDLE_TIME: Duration = Duration::from_secs(120);
/// The time allowed for requests to finish at shutdown.
const CLOSING_TIME: Duration = Duration::from_secs(10);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

/// A request has this extension if its client presented a certificate from a trusted CA.
#[derive(Clone, Debug)]
pub struct Peer {
    pub common_name: Arc<str>,
}

#[derive(Clone)]
struct Connection {
    routes: Router,
    health: Arc<Health>,
    closing: watch::Receiver<()>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(MAX_CONNECTIONS)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, then lets requests under way finish. Without `tls` it speaks plain HTTP.
    pub async fn serve(self, routes: Router, tls: Option<Arc<Tls>>, health: Arc<Health>, stop: impl Future) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        let (close, closing) = watch::channel(());
        let connection = Connection { routes, health, closing };
        let accept = async {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                match self.socket.accept().await {
                    Ok((stream, _)) => {
                        let serving = connection.clone().open(stream, tls.clone());
                        tokio::spawn(async move { (serving.await, slot) });
                        // A handshake takes milliseconds. Answers go first, since each frees a connection.
                        tokio::task::yield_now().await;
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            _ = stop => {}
        }
        drop((self.socket, close));
        let _all_closed = timeout(CLOSING_TIME, slots.acquire_many(MAX_CONNECTIONS)).await;
    }
}

impl Connection {
    async fn open(self, stream: TcpStream, tls: Option<Arc<Tls>>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return self.serve(stream, None).await };
        let Some(config) = tls.config() else { return };
        let stream = BufReader::with_capacity(READ_BYTES, stream);
        match timeout(OPENING_TIME, TlsAcceptor::from(config).accept(stream)).await {
            Ok(Ok(stream)) => {
                let peer = stream.get_ref().1.peer_certificates().and_then(|chain| Peer::of(chain.first()?));
                self.serve(stream, peer).await;
            }
            Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            Err(_) => tracing::debug!("a TLS handshake timed out"),
        }
    }

    async fn serve(
        mut self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: Option<Peer>,
    ) {
        let requests = Arc::new(AtomicU64::new(0));
        let (counter, routes, health) =
            (requests.clone(), TowerToHyperService::new(self.routes), self.health);
        let service = service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
            counter.fetch_add(1, Relaxed);
            if let Some(peer) = &peer {
                request.extensions_mut().insert(peer.clone());
            }
            // While draining, closing the connection sends the client's next request to another replica.
            let last = health.is_draining() && request.version() < Version::HTTP_2;
            routes.call(request).map_ok(move |mut response| {
                if last {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let builder = builder();
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut closing = pin!(self.closing.changed());
        let mut checks = interval_at(Instant::now() + OPENING_TIME, OPENING_TIME);
        let (mut seen, mut idle) = (0, Duration::ZERO);
        while idle < IDLE_TIME {
            tokio::select! {
                biased;
                _ = &mut connection => return,
                _ = &mut closing => break,
                _ = checks.tick() => match requests.load(Relaxed) {
                    0 => return,
                    count if count == seen => idle += OPENING_TIME,
                    count => (seen, idle) = (count, Duration::ZERO),
                },
            }
        }
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

fn builder() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_buf_size(MAX_HEAD_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIME / 4)
        .max_concurrent_streams(MAX_STREAMS);
    builder
}

impl Peer {
    fn of(certificate: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
        Some(Self { common_name: name.unwrap_or_default().into() })
    }
}

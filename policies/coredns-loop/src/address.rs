//! The addresses that CoreDNS listens on and forwards to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

pub const DNS_PORT: u16 = 53;
const TLS_PORT: u16 = 853;

pub const LOOPBACK: [Host; 2] =
    [Host::Ip(IpAddr::V4(Ipv4Addr::LOCALHOST)), Host::Ip(IpAddr::V6(Ipv6Addr::LOCALHOST))];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub transport: Transport,
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transport {
    Dns,
    Tls,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    /// Every address of the pod.
    Any,
    Ip(IpAddr),
    /// A variable, such as `{$POD_IP}`. Its value is unknown, so it equals only the same variable.
    Variable(String),
}

impl Endpoint {
    /// An IP address, with or without a scheme and a port.
    pub fn literal(text: &str) -> Option<Self> {
        let (transport, rest) = Transport::split(text)?;
        let (address, port) = match rest.parse::<SocketAddr>() {
            Ok(socket) if !rest.contains('%') => (socket.ip(), socket.port()),
            _ => (rest.parse().ok()?, transport.default_port()),
        };
        Some(Self { transport, host: Host::Ip(address.to_canonical()), port })
    }

    /// Where a target of `forward` sends queries, unless it names a file or another machine's name.
    pub fn target(text: &str) -> Option<Self> {
        let mut endpoint = Self::literal(&without_suffix(text)).or_else(|| Self::named(text))?;
        if let Host::Ip(address) = endpoint.host
            && address.is_unspecified()
        {
            endpoint.host = LOOPBACK[usize::from(address.is_ipv6())].clone();
        }
        Some(endpoint)
    }

    fn named(text: &str) -> Option<Self> {
        let (transport, name, port) = split_port(text)?;
        let host = if name == "localhost" { LOOPBACK[0].clone() } else { Host::variable(name)? };
        Some(Self { transport, host, port })
    }
}

impl Host {
    /// The addresses that an argument of `bind` is known to stand for.
    pub fn bound_by(text: &str) -> Vec<Self> {
        match text.parse::<IpAddr>() {
            Ok(address) if address.is_unspecified() => vec![Self::Any],
            Ok(address) => vec![Self::Ip(address.to_canonical())],
            Err(_) if text == "lo" => LOOPBACK.to_vec(),
            Err(_) => Self::variable(text).into_iter().collect(),
        }
    }

    fn variable(text: &str) -> Option<Self> {
        is_variable(text).then(|| Self::Variable(text.to_owned()))
    }
}

impl Transport {
    /// Splits off the scheme. Returns `None` for a scheme that `forward` cannot send to.
    fn split(text: &str) -> Option<(Self, &str)> {
        match text.split_once("://") {
            None => Some((Self::Dns, text)),
            Some(("dns", rest)) => Some((Self::Dns, rest)),
            Some(("tls", rest)) => Some((Self::Tls, rest)),
            Some(_) => None,
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Dns => DNS_PORT,
            Self::Tls => TLS_PORT,
        }
    }
}

/// Splits `[SCHEME://]NAME[:PORT]`, where NAME may be an IPv6 network.
pub fn split_port(text: &str) -> Option<(Transport, &str, u16)> {
    let (transport, rest) = Transport::split(text)?;
    match rest.rsplit_once(':') {
        Some((name, port)) if !port.contains('/') => Some((transport, name, port.parse().ok()?)),
        _ => Some((transport, rest, transport.default_port())),
    }
}

pub fn is_variable(text: &str) -> bool {
    text.len() <= 255 && ["{$", "{%", "__PILLAR__"].iter().any(|mark| text.contains(mark))
}

/// Takes out an IPv6 scope or a TLS server name: the `%lo` of `[::1%lo]:53`.
fn without_suffix(text: &str) -> String {
    let Some((address, suffix)) = text.split_once('%') else { return text.to_owned() };
    [address, suffix.find([']', ':']).map_or("", |end| &suffix[end..])].concat()
}

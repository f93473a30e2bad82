//! IP addresses and networks.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Call, Table};
use crate::error::Result;
use crate::value::Opaque;

pub(super) const FUNCTIONS: Table = &[
    ("ip(string) IP", |call| Ok(Opaque::Ip(address(call, 0)?).into())),
    ("isIP(string) bool", |call| Ok(address(call, 0).is_ok().into())),
    ("ip.isCanonical(string) bool", |call| Ok((address(call, 0)?.to_string() == call.str(0)).into())),
    (".family(IP) int", |call| Ok(if address(call, 0)?.is_ipv4() { 4 } else { 6 }.into())),
    (".isUnspecified(IP) bool", |call| Ok(address(call, 0)?.is_unspecified().into())),
    (".isLoopback(IP) bool", |call| Ok(address(call, 0)?.is_loopback().into())),
    (".isLinkLocalUnicast(IP) bool", |call| Ok(is_link_local(address(call, 0)?).into())),
    (".isLinkLocalMulticast(IP) bool", |call| match address(call, 0)? {
        IpAddr::V4(address) => Ok(address.octets().starts_with(&[224, 0, 0]).into()),
        IpAddr::V6(address) => Ok((address.segments()[0] & 0xff0f == 0xff02).into()),
    }),
    (".isGlobalUnicast(IP) bool", |call| {
        let address = address(call, 0)?;
        let is_for_many = address.is_multicast() || address == IpAddr::from([255; 4]);
        Ok((!(is_for_many || address.is_unspecified() || address.is_loopback() || is_link_local(address)))
            .into())
    }),
    ("cidr(string) CIDR", |call| Ok(Opaque::Cidr(network(call, 0)?).into())),
    ("isCIDR(string) bool", |call| Ok(network(call, 0).is_ok().into())),
    (".containsIP(CIDR, string) bool | .containsIP(CIDR, IP) bool", |call| {
        Ok(network(call, 0)?.contains(&address(call, 1)?).into())
    }),
    (".containsCIDR(CIDR, string) bool | .containsCIDR(CIDR, CIDR) bool", |call| {
        Ok(network(call, 0)?.contains(&network(call, 1)?).into())
    }),
    (".ip(CIDR) IP", |call| Ok(Opaque::Ip(network(call, 0)?.addr()).into())),
    (".masked(CIDR) CIDR", |call| Ok(Opaque::Cidr(network(call, 0)?.trunc()).into())),
    (".prefixLength(CIDR) int", |call| Ok(i64::from(network(call, 0)?.prefix_len()).into())),
];

/// Kubernetes refuses an IPv4 address that is written as an IPv6 one.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn address(call: Call<'_, '_>, position: usize) -> Result<IpAddr> {
    match call.opaque(position) {
        Some(Opaque::Ip(address)) => Ok(*address),
        _ => Ok(parse_address(call.str(position)).ok_or("the string is not an IP address")?),
    }
}

fn network(call: Call<'_, '_>, position: usize) -> Result<IpNet> {
    let parse = |text: &str| {
        let (address, digits) = text.split_once('/')?;
        let length = digits.parse().ok().filter(|length: &u8| length.to_string() == digits)?;
        IpNet::new(parse_address(address)?, length).ok()
    };
    match call.opaque(position) {
        Some(Opaque::Cidr(network)) => Ok(*network),
        _ => Ok(parse(call.str(position)).ok_or("the string is not a CIDR")?),
    }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

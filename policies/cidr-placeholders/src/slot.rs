//! Which places hold a CIDR or an IP address.

use crate::name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Cidr,
    /// A cloud's subnet may also be given by its ID or name.
    Subnet,
    /// The subnet of a CNI's IPAM, which is the only slot that must not be empty.
    IpamSubnet,
    /// One of MetalLB's CIDRs or ranges.
    Pool,
    /// An IP address that the cluster's own components read.
    Address,
}

/// The enclosing keys that make an ordinary key, such as `range`, a slot.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub ipam: bool,
    pub ip_block: bool,
    pub metallb: bool,
    pub flannel: bool,
    /// Set under a member such as `extraArgs`, where the kubelet may still expand `$(NAME)`.
    pub feeds_container: bool,
}

impl Context {
    /// The context of whatever stands under `key`.
    pub fn under(mut self, key: &str) -> Self {
        self.ipam |= key.eq_ignore_ascii_case("ipam");
        self.ip_block |= key == "ipBlock";
        self.metallb |= name::ends_with_any(key, "addresspools metallb");
        self
    }

    pub fn slot(self, key: &str) -> Option<Slot> {
        match key {
            "subnet" if self.ipam => Some(Slot::IpamSubnet),
            "range" | "dst" | "address" if self.ipam => Some(Slot::Cidr),
            "gateway" | "gw" | "rangeStart" | "rangeEnd" if self.ipam => Some(Slot::Address),
            "except" if self.ip_block => Some(Slot::Cidr),
            "addresses" if self.metallb => Some(Slot::Pool),
            "Network" | "IPv6Network" if self.flannel => Some(Slot::Cidr),
            _ => by_name(key),
        }
    }
}

pub fn by_name(key: &str) -> Option<Slot> {
    const CIDRS: &str = "cidr cidrs cidrblock cidrblocks cidrlist cidrset iprange ipranges sourcerange \
        sourceranges flannelnetwork";
    // These end in the same letters by chance, as `olm.skipRange` does.
    const OTHERS: &str = "skiprange ziprange shiprange resourcerange resourceranges";
    if name::ends_with_any(key, "subnet subnets") {
        return Some(Slot::Subnet);
    }
    if name::ends_with_any(
        key,
        "loadbalancerip loadbalancerips lbipamips externalips clusterdns clusterip clusterips",
    ) {
        return Some(Slot::Address);
    }
    (name::ends_with_any(key, CIDRS) && !name::ends_with_any(key, OTHERS)).then_some(Slot::Cidr)
}

/// Whether a field's name suggests an IP address. Its reader is unknown, and may expand a token.
pub fn suggests_address(key: &str) -> bool {
    const ENDINGS: &str =
        "ipaddress ipaddresses ipblocks peeraddress advertiseaddress nameservers dnsservers routerid";
    // A whole word, so that `skip` and `ownership` do not count.
    let last_word = key.rsplit(['-', '_', '.']).next().unwrap_or(key);
    name::is_any(last_word, "ip ips vip vips ipv4 ipv6 nets notnets")
        || ["IP", "IPs", "Ip", "Ips"].iter().any(|ending| key.ends_with(ending))
        || name::ends_with_any(key, ENDINGS)
}

/// The slot that the word after `--flag` fills.
pub fn after_flag(word: &str) -> Option<Slot> {
    (word.starts_with('-') && name::is_key(word)).then(|| by_name(word)).flatten()
}

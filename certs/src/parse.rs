use std::net::IpAddr;
use std::ops::Range;

use rcgen::{KeyPair, PublicKeyData};
use time::{Duration, OffsetDateTime};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::BACKDATING;

pub struct Authority {
    pub certificate: String,
    pub key: KeyPair,
    pub facts: Facts,
}

pub struct Facts {
    pub subject: String,
    pub issuer: String,
    pub names: Vec<String>,
    pub made: OffsetDateTime,
    pub expires: OffsetDateTime,
}

impl Facts {
    pub fn lifetime(&self) -> Duration {
        self.expires - self.made
    }

    pub fn is_half_spent(&self, now: OffsetDateTime) -> bool {
        now >= self.made + self.lifetime() / 2
    }
}

/// Returns the certificates whose key is among `keys`.
pub fn authorities(certificates: &str, keys: &str) -> Vec<Authority> {
    let with_key = |certificate: String| {
        let mut keys = blocks(keys).filter_map(|key| KeyPair::from_pem(&key).ok());
        let (facts, key) = keys.find_map(|key| Some((facts(&certificate, &key)?, key)))?;
        Some(Authority { certificate, key, facts })
    };
    blocks(certificates).filter_map(with_key).collect()
}

pub fn are_certificates(pem: &str) -> bool {
    let count = blocks(pem).count();
    count > 0 && validity_periods(pem).len() == count
}

/// When each readable certificate in PEM text is valid.
pub fn validity_periods(pem: &str) -> Vec<Range<OffsetDateTime>> {
    let period = |block: String| {
        let (_, pem) = parse_x509_pem(block.as_bytes()).ok()?;
        let certificate = pem.parse_x509().ok()?;
        Some(certificate.validity().not_before.to_datetime()..certificate.validity().not_after.to_datetime())
    };
    blocks(pem).filter_map(period).collect()
}

pub fn leaf(certificate: &str, key: &str) -> Option<Facts> {
    facts(certificate, &KeyPair::from_pem(key).ok()?)
}

/// Returns `None` unless the certificate is readable and belongs to the key.
pub fn facts(certificate: &str, key: &KeyPair) -> Option<Facts> {
    let (_, pem) = parse_x509_pem(certificate.as_bytes()).ok()?;
    let certificate = pem.parse_x509().ok()?;
    let alternatives = certificate.subject_alternative_name().ok()?;
    let names =
        alternatives.iter().flat_map(|extension| &extension.value.general_names).filter_map(name).collect();
    (*certificate.public_key().subject_public_key.data == *key.der_bytes()).then(|| Facts {
        subject: certificate.subject().to_string(),
        issuer: certificate.issuer().to_string(),
        names,
        made: certificate.validity().not_before.to_datetime().saturating_add(BACKDATING),
        expires: certificate.validity().not_after.to_datetime(),
    })
}

fn name(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let address = <[u8; 4]>::try_from(bytes)
                .map(IpAddr::from)
                .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
            Some(address.ok()?.to_string())
        }
        _ => None,
    }
}

fn blocks(pem: &str) -> impl Iterator<Item = String> {
    pem.split("-----BEGIN ").skip(1).map(|rest| format!("-----BEGIN {rest}"))
}

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData,
};
use time::OffsetDateTime;

use crate::parse::{self, Authority};
use crate::{BACKDATING, Plan};

pub fn authority(plan: &Plan, now: OffsetDateTime) -> Result<Authority, rcgen::Error> {
    let key = KeyPair::generate()?;
    // Clients look an issuer up by its name, so each CA needs a different one.
    let tag: String = key.der_bytes().iter().rev().take(6).map(|byte| format!("{byte:02x}")).collect();
    let mut params = params(Vec::new(), &format!("wasmgate CA {tag}"), now, now + plan.ca_lifetime)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let certificate = params.self_signed(&key)?.pem();
    let facts = parse::facts(&certificate, &key).ok_or(rcgen::Error::CouldNotParseCertificate)?;
    Ok(Authority { certificate, key, facts })
}

/// Returns the serving certificate and its key, as PEM.
pub fn leaf(plan: &Plan, signer: &Authority, now: OffsetDateTime) -> Result<(String, String), rcgen::Error> {
    let key = KeyPair::generate()?;
    let mut params =
        params(plan.names.clone(), "wasmgate", now, signer.facts.expires.min(now + plan.lifetime))?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&signer.certificate, &signer.key)?;
    Ok((params.signed_by(&key, &issuer)?.pem(), key.serialize_pem()))
}

fn params(
    names: Vec<String>,
    common_name: &str,
    now: OffsetDateTime,
    expires: OffsetDateTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    (params.not_before, params.not_after) = (now - BACKDATING, expires);
    Ok(params)
}

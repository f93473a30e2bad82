//! Kubernetes' rules for the names of objects and for labels.

pub use kube_formats::names::{is_dns_label, is_dns_subdomain, is_label_key, is_label_value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    #[error("expected up to 63 lower-case letters, digits and inner dashes")]
    Label,
    #[error("expected up to 253 lower-case letters, digits, inner dashes and dots")]
    Subdomain,
}

/// [`is_dns_label`] as a parser, for a flag's value.
pub fn dns_label(text: &str) -> Result<String, InvalidName> {
    is_dns_label(text).then(|| text.to_owned()).ok_or(InvalidName::Label)
}

/// [`is_dns_subdomain`] as a parser, for a flag's value.
pub fn dns_subdomain(text: &str) -> Result<String, InvalidName> {
    is_dns_subdomain(text).then(|| text.to_owned()).ok_or(InvalidName::Subdomain)
}

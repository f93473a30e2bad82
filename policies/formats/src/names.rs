//! Kubernetes' rules for the names of objects and for labels.

/// An RFC 1123 label, such as the name of a namespace or a Service.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, is_lower_alphanumeric, &['-'])
}

/// An RFC 1123 subdomain, such as the name of most objects. It is safe in a URL or a field selector.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_lower_alphanumeric, &['-']))
}

/// The key of a label or an annotation, with or without a prefix.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), &['-', '_', '.']))
}

fn is_word(text: &str, anywhere: fn(char) -> bool, inside: &[char]) -> bool {
    text.starts_with(anywhere)
        && text.ends_with(anywhere)
        && text.chars().all(|c| anywhere(c) || inside.contains(&c))
}

fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dns_label_is_short_and_has_no_dots() {
        assert!(["a", "0", "kube-system", &"a".repeat(63)].into_iter().all(is_dns_label));
        assert!(!["", "-a", "a-", "A", "a_b", "a.b", "é", &"a".repeat(64)].into_iter().any(is_dns_label));
    }

    #[test]
    fn a_dns_subdomain_is_safe_in_a_url() {
        assert!(["a", "kube-root-ca.crt", &"a".repeat(253)].into_iter().all(is_dns_subdomain));
        let bad = ["", "..", "a..b", "a.", "a.-b", "a/b", "a?b", "a,b", &"a".repeat(254)];
        assert!(!bad.into_iter().any(is_dns_subdomain));
    }

    #[test]
    fn only_a_label_key_has_a_prefix_and_only_a_value_may_be_empty() {
        assert!(["App_1.x", "app.kubernetes.io/name"].into_iter().all(is_label_key));
        assert!(!["", "/a", "a/", "A/b", "a/b/c", "_a"].into_iter().any(is_label_key));
        assert!(is_label_value("") && !is_label_value("a/b"));
    }
}

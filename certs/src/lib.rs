//! A self-managed CA and its serving certificate.
//!
//! The next step depends only on the stored certificates and the time, so any replica can take it.
//! A new CA joins the trusted bundle at half the life of the last one, and signs only once clients
//! have had time to learn of it. A CA leaves the bundle when it expires.

mod issue;
mod parse;

use time::{Duration, OffsetDateTime};

pub use parse::validity_periods;
use parse::{Authority, Facts};

/// PEM text, as it is stored.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    /// Every CA to trust, oldest first.
    pub ca_certificates: String,
    /// Their keys, in the same order.
    pub ca_keys: String,
    pub certificate: String,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The DNS names and IP addresses that the certificate must be valid for; at least one.
    pub names: Vec<String>,
    pub ca_lifetime: Duration,
    pub lifetime: Duration,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot make a certificate: {0}")]
pub struct Error(#[from] rcgen::Error);

/// Certificates start this long before they are made, for clients whose clocks are behind.
const BACKDATING: Duration = Duration::minutes(10);

impl Bundle {
    /// Returns the bundle to store instead, if a certificate is due for renewal, missing or unusable.
    pub fn renewed(&self, plan: &Plan, now: OffsetDateTime) -> Result<Option<Self>, Error> {
        let mut authorities = parse::authorities(&self.ca_certificates, &self.ca_keys);
        authorities.retain(|authority| now < authority.facts.expires);
        if authorities.last().is_none_or(|newest| newest.facts.is_half_spent(now)) {
            authorities.push(issue::authority(plan, now)?);
        }
        let mut renewed = Self {
            ca_certificates: authorities.iter().map(|authority| authority.certificate.as_str()).collect(),
            ca_keys: authorities.iter().map(|authority| authority.key.serialize_pem()).collect(),
            ..self.clone()
        };
        let leaf = parse::leaf(&self.certificate, &self.key);
        let signer = signer(&authorities, leaf.as_ref(), now);
        let is_fresh = |leaf: &Facts| {
            leaf.issuer == signer.facts.subject
                && leaf.lifetime() <= plan.lifetime
                // A certificate that expires with its CA would gain nothing from a renewal.
                && (!leaf.is_half_spent(now) || leaf.expires >= signer.facts.expires)
        };
        // The names of a fresh certificate are kept, so that replicas with different names do not keep replacing it.
        let covered = leaf.filter(is_fresh).map(|leaf| leaf.names).unwrap_or_default();
        let missing: Vec<_> = plan.names.iter().filter(|name| !covered.contains(name)).cloned().collect();
        if !missing.is_empty() {
            let plan = Plan { names: [covered, missing].concat(), ..*plan };
            (renewed.certificate, renewed.key) = issue::leaf(&plan, signer, now)?;
        }
        Ok((renewed != *self).then_some(renewed))
    }

    /// Whether the certificate came from one of these CAs, and not from someone else.
    pub fn is_self_managed(&self) -> bool {
        let authorities = parse::authorities(&self.ca_certificates, &self.ca_keys);
        parse::leaf(&self.certificate, &self.key)
            .is_some_and(|leaf| authorities.iter().any(|authority| authority.facts.subject == leaf.issuer))
    }

    /// Whether a certificate can be issued here without overwriting anything that someone else stored.
    pub fn is_vacant(&self) -> bool {
        *self == Self::default() || self.certificate.is_empty() && !self.ca_keys.is_empty()
    }

    /// Whether a client could load `ca_certificates`. Having none is fine.
    pub fn has_readable_cas(&self) -> bool {
        self.ca_certificates.trim().is_empty() || parse::are_certificates(&self.ca_certificates)
    }

    /// How often to ask for a renewal, so that no step comes late.
    pub fn check_interval(&self) -> std::time::Duration {
        let authorities = parse::authorities(&self.ca_certificates, &self.ca_keys);
        let stored = authorities.into_iter().map(|authority| authority.facts);
        let lifetimes = stored.chain(parse::leaf(&self.certificate, &self.key)).map(|facts| facts.lifetime());
        let interval = lifetimes.min().unwrap_or_default() / 20_i32;
        interval.clamp(Duration::milliseconds(100), Duration::MINUTE).unsigned_abs()
    }
}

/// Chooses the CA that signs. A new CA takes over after a third of the time for which it overlaps the previous one,
/// or as soon as a replica whose clock is ahead has signed with it.
fn signer<'a>(authorities: &'a [Authority], leaf: Option<&Facts>, now: OffsetDateTime) -> &'a Authority {
    let has_taken_over = |pair: &&[Authority]| {
        let (made, handover_ends) = (pair[1].facts.made, pair[0].facts.expires);
        now >= made + (handover_ends - made) / 3
            || leaf.is_some_and(|leaf| leaf.issuer == pair[1].facts.subject)
    };
    authorities.windows(2).rfind(has_taken_over).map_or(&authorities[0], |pair| &pair[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(names: &[&str]) -> Plan {
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        Plan { names, ca_lifetime: Duration::days(120), lifetime: Duration::days(50) }
    }

    fn day(number: i64) -> OffsetDateTime {
        OffsetDateTime::UNIX_EPOCH + Duration::days(20_000 + number)
    }

    #[test]
    fn trust_overlaps_through_many_generations() {
        let plan = plan(&["localhost", "127.0.0.1", "::1"]);
        let mut history = vec![Bundle::default().renewed(&plan, day(0)).unwrap().unwrap()];
        for today in 1..400 {
            let last = history.last().unwrap();
            let bundle = last.renewed(&plan, day(today)).unwrap().unwrap_or_else(|| last.clone());
            assert!(bundle.renewed(&plan, day(today)).unwrap().is_none(), "day {today} does not settle");
            // A client ten days behind trusts today's certificate, and the other way round.
            let earlier = &history[history.len().saturating_sub(10)];
            for (served, trusted) in [(&bundle, earlier), (earlier, &bundle)] {
                let leaf = parse::leaf(&served.certificate, &served.key).unwrap();
                let authorities = parse::authorities(&trusted.ca_certificates, &trusted.ca_keys);
                let issuer =
                    authorities.iter().find(|authority| authority.facts.subject == leaf.issuer).unwrap();
                assert!(day(today) < leaf.expires && leaf.expires <= issuer.facts.expires, "day {today}");
                assert!(authorities.len() <= 2);
            }
            history.push(bundle);
        }
        assert!(!history[399].ca_certificates.contains(&history[0].ca_certificates));
    }

    #[test]
    fn a_new_name_or_a_damaged_key_keeps_the_ca() {
        let first = Bundle::default().renewed(&plan(&["localhost"]), day(0)).unwrap().unwrap();
        let damaged = Bundle { key: "nonsense".to_owned(), ..first.clone() };
        for (bundle, names) in [(&first, ["localhost", "hook.example"]), (&damaged, ["localhost"; 2])] {
            let second = bundle.renewed(&plan(&names), day(1)).unwrap().unwrap();
            assert_eq!(second.ca_certificates, first.ca_certificates);
            assert_ne!(second.certificate, first.certificate);
            assert!(second.is_self_managed());
        }
    }

    #[test]
    fn replicas_with_different_names_or_clocks_agree() {
        let (one, other) = (plan(&["one.example"]), plan(&["other.example"]));
        let first = Bundle::default().renewed(&one, day(0)).unwrap().unwrap();
        let both = first.renewed(&other, day(0)).unwrap().unwrap();
        assert!(both.renewed(&one, day(0)).unwrap().is_none());

        let two_cas = both.renewed(&one, day(60)).unwrap().unwrap();
        assert_eq!(parse::leaf(&two_cas.certificate, &two_cas.key).unwrap().names, one.names);
        let handed_over = two_cas.renewed(&one, day(80)).unwrap().unwrap();
        assert!(handed_over.renewed(&one, day(79)).unwrap().is_none());
    }

    #[test]
    fn a_shorter_lifetime_applies_at_once_and_sets_the_check_interval() {
        let long = plan(&["localhost"]);
        let short = Plan { lifetime: Duration::seconds(10), ..long.clone() };
        let first = Bundle::default().renewed(&long, day(0)).unwrap().unwrap();
        let second = first.renewed(&short, day(0)).unwrap().unwrap();
        assert!(second.renewed(&long, day(0)).unwrap().is_none());
        assert_eq!([first, second].map(|bundle| bundle.check_interval().as_millis()), [60_000, 500]);
    }

    #[test]
    fn everything_is_replaced_after_a_long_absence() {
        let plan = plan(&["localhost"]);
        let first = Bundle::default().renewed(&plan, day(0)).unwrap().unwrap();
        let second = first.renewed(&plan, day(500)).unwrap().unwrap();
        assert!(second.is_self_managed());
        assert!(!Bundle { certificate: first.certificate, key: first.key, ..second }.is_self_managed());
    }
}

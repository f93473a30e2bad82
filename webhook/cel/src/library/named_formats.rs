//! `format.dns1123Label().validate(...)` and its relatives.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use jiff::civil::Date;
use kube_formats::names::{is_dns_label, is_dns_subdomain, is_label_key, is_label_value};

use super::time::{Timestamp, has_shape};
use super::urls::is_request_uri;
use super::{Call, Table};
use crate::Value;
use crate::error::Result;
use crate::value::Opaque;

#[derive(PartialEq)]
pub struct NamedFormat(&'static str);

macro_rules! formats {
    ($($name:literal => $is_valid:expr,)*) => {
        const FORMATS: &[(&str, fn(&str) -> bool)] = &[$(($name, $is_valid)),*];

        pub(super) const FUNCTIONS: Table = &[
            $((concat!("format.", $name, "() Format"), |_| Ok(Opaque::Format(NamedFormat($name)).into())),)*
            ("format.named(string) optional<Format>", named),
            (".validate(Format, string) optional<list<string>>", validate),
        ];
    };
}

formats! {
    "dns1123Label" => is_dns_label,
    "dns1123LabelPrefix" => |text| is_dns_label(&completed(text)),
    "dns1123Subdomain" => is_dns_subdomain,
    "dns1123SubdomainPrefix" => |text| is_dns_subdomain(&completed(text)),
    "dns1035Label" => is_dns_1035_label,
    "dns1035LabelPrefix" => |text| is_dns_1035_label(&completed(text)),
    "qualifiedName" => is_label_key,
    "labelValue" => is_label_value,
    "uri" => is_request_uri,
    "uuid" => is_uuid,
    "byte" => |text| !text.is_empty() && BASE64.decode(text).is_ok(),
    "date" => |text| has_shape(text, "0000-00-00") && text.parse::<Date>().is_ok(),
    "datetime" => |text| Timestamp::parse(&text.to_ascii_uppercase()).is_some(),
}

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

fn named<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let format = FORMATS.iter().find(|(name, _)| *name == call.str(0));
    call.optional(format.map(|(name, _)| Opaque::Format(NamedFormat(name)).into()))
}

fn validate<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let Some(Opaque::Format(NamedFormat(name))) = call.opaque(0) else { return Err(call.wrong_type(0)) };
    let is_valid = FORMATS.iter().any(|(known, is_valid)| known == name && is_valid(call.str(1)));
    let faults = (!is_valid).then(|| call.new_list([call.text(format!("it is not a valid {name}"))]));
    call.optional(faults.transpose()?)
}

/// A prefix may end in a dash. Kubernetes puts a letter in the place of that dash and the character before it.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').and_then(|rest| rest.get(..rest.len().checked_sub(1)?)) {
        Some(start) => format!("{start}a"),
        None => prefix.to_owned(),
    }
}

fn is_dns_1035_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Each dash may be left out.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        let (group, rest) = rest.split_at_checked(length)?;
        group.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

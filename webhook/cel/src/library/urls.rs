//! URLs, as Go reads them. A parser that follows the web's standard would normalise them, and take others.

use std::net::Ipv6Addr;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Call, Table};
use crate::Value;
use crate::error::Result;
use crate::value::{MapBuilder, Opaque};

const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut set, mut kept): (_, &[u8]) = (NON_ALPHANUMERIC.remove(b'/'), b"-_.~$&+,:;=@");
    while let [first, rest @ ..] = kept {
        (set, kept) = (set.remove(*first), rest);
    }
    set
};

#[derive(Default, PartialEq)]
pub struct Url {
    scheme: String,
    user: String,
    host: String,
    path: String,
    /// What follows a scheme without a slash, as in `mailto:`.
    opaque: String,
    query: String,
    fragment: String,
}

pub(super) const FUNCTIONS: Table = &[
    ("url(string) URL", |call| {
        Ok(Opaque::Url(Url::parse(call.str(0)).ok_or("the string is not a URL")?).into())
    }),
    ("isURL(string) bool", |call| Ok(is_request_uri(call.str(0)).into())),
    (".getScheme(URL) string", |call| call.text(&url(call)?.scheme)),
    (".getHost(URL) string", |call| call.text(&url(call)?.host)),
    (".getHostname(URL) string", |call| {
        let (name, _) = split_port(&url(call)?.host);
        call.text(name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name))
    }),
    (".getPort(URL) string", |call| call.text(split_port(&url(call)?.host).1)),
    (".getEscapedPath(URL) string", |call| match url(call)?.path.as_str() {
        path if consists_of(path, "-_.~!$&'()*+,;=:@[]%/") => call.text(path),
        path => {
            call.text(percent_encode(&Vec::from_iter(percent_decode_str(path)), ESCAPED_IN_PATH).to_string())
        }
    }),
    (".getQuery(URL) map<string,list<string>>", query),
];

pub(super) fn is_request_uri(text: &str) -> bool {
    Url::without_fragment(text).is_some()
}

impl Url {
    fn parse(text: &str) -> Option<Self> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        if !is_request_uri(text) || !has_whole_escapes(fragment) {
            return None;
        }
        let mut url = Self { fragment: fragment.to_owned(), ..Self::without_fragment(rest)? };
        // Outside a request line, `//host/path` names a host.
        if url.scheme.is_empty() && url.path.starts_with("//") && !url.path.starts_with("///") {
            let path = std::mem::take(&mut url.path);
            url.path = url.read_authority(&path[2..])?.to_owned();
        }
        Some(url)
    }

    fn without_fragment(text: &str) -> Option<Self> {
        if text.contains(|c: char| c.is_ascii_control()) {
            return None;
        }
        let is_scheme =
            |it: &str| it.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(it, "+-.");
        let (scheme, rest) =
            text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url =
            Self { scheme: scheme.to_ascii_lowercase(), query: query.to_owned(), ..Self::default() };
        let path = match rest.strip_prefix("//") {
            Some(authority) if !scheme.is_empty() => url.read_authority(authority)?,
            _ if rest.starts_with('/') || text == "*" => rest,
            _ => return (!scheme.is_empty()).then(|| Self { opaque: rest.to_owned(), ..url }),
        };
        has_whole_escapes(path).then(|| Self { path: path.to_owned(), ..url })
    }

    /// Returns the path that follows it.
    fn read_authority<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (authority, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let is_valid = consists_of(user, "-._:~!$&'()*+,;=%@") && has_whole_escapes(user) && is_host(host);
        (self.user, self.host) = (user.to_owned(), percent_decode_str(host).decode_utf8_lossy().into_owned());
        is_valid.then_some(path)
    }
}

fn is_host(host: &str) -> bool {
    let (name, _) = split_port(host);
    if let Some(bracketed) = name.strip_prefix('[') {
        let address = bracketed.strip_suffix(']').and_then(|inner| inner.split("%25").next());
        return address.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
    }
    let is_allowed_escape =
        |after: &str| after.starts_with("25") || !after.starts_with(|c: char| c.is_digit(8));
    (name != host || !host.contains(':'))
        && consists_of(&name.replace(|c: char| !c.is_ascii(), ""), "-_.~!$&'()*+,;=:]<>\"%")
        && has_whole_escapes(name)
        && name.split('%').skip(1).all(is_allowed_escape)
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or((host, ""))
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn has_whole_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|after| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn query<'a>(call: Call<'_, 'a>) -> Result<Value<'a>> {
    let pairs = url(call)?.query.split('&').filter(|pair| !pair.contains(';') && has_whole_escapes(pair));
    let mut values: IndexMap<_, Vec<_>> = IndexMap::new();
    for (key, value) in pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes())) {
        values.entry(key).or_default().push(call.text(value)?);
    }
    let mut map = MapBuilder::new(None);
    for (key, values) in values {
        map.insert(call.text(key)?, call.new_list(values.into_iter().map(Ok))?, call.spending)?;
    }
    Ok(map.build())
}

fn url<'c>(call: Call<'c, '_>) -> Result<&'c Url> {
    if let Some(Opaque::Url(url)) = call.opaque(0) { Ok(url) } else { Err(call.wrong_type(0)) }
}

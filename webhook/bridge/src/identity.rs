//! Identifies the caller. Only the API server, with its front-proxy certificate, may name one.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::FrontProxyError;
use crate::status::Status;

/// What the ConfigMap `extension-apiserver-authentication` says about the front proxy.
pub struct FrontProxy {
    /// The CA's certificates as PEM.
    pub ca: String,
    /// Empty allows any name, as it does in Kubernetes.
    allowed_names: Vec<String>,
    username_headers: Vec<String>,
    /// Empty on an API server that would let a client's own uid header through.
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

/// The headers that impersonate the caller.
pub struct Caller(HeaderMap);

impl FrontProxy {
    pub fn new(data: &BTreeMap<String, String>) -> Result<Self, FrontProxyError> {
        let list = |key| match data.get(&format!("requestheader-{key}")).filter(|text| !text.is_empty()) {
            None => Ok(Vec::new()),
            Some(text) => serde_json::from_str::<Option<Vec<String>>>(text)
                .map(Option::unwrap_or_default)
                .map_err(|cause| FrontProxyError::InvalidList { key, cause }),
        };
        let ca = data.get("requestheader-client-ca-file").filter(|pem| !pem.is_empty());
        Ok(Self {
            ca: ca.ok_or(FrontProxyError::NoCa)?.clone(),
            allowed_names: list("allowed-names")?,
            username_headers: list("username-headers")?,
            uid_headers: list("uid-headers")?,
            group_headers: list("group-headers")?,
            extra_prefixes: list("extra-headers-prefix")?.iter().map(|it| it.to_ascii_lowercase()).collect(),
        })
    }
}

impl Caller {
    pub fn into_headers(self) -> HeaderMap {
        self.0
    }
}

pub fn authenticate(
    proxy: Option<&FrontProxy>,
    peer: Option<&str>,
    headers: &HeaderMap,
) -> Result<Caller, Status> {
    let refuse = |message| Status::new(StatusCode::UNAUTHORIZED, message);
    let is_peer = |proxy: &&FrontProxy| {
        peer.is_some_and(|name| {
            proxy.allowed_names.is_empty() || proxy.allowed_names.iter().any(|it| it == name)
        })
    };
    let proxy = proxy.filter(is_peer).ok_or_else(|| {
        refuse(
            "the bridge answers only the API server, under its front-proxy certificate; call it from there",
        )
    })?;
    let user = values(headers, &proxy.username_headers).next();
    let mut caller = HeaderMap::new();
    caller.insert("impersonate-user", user.ok_or_else(|| refuse("the request names no user"))?);
    if let Some(uid) = values(headers, &proxy.uid_headers).next() {
        caller.insert("impersonate-uid", uid);
    }
    for group in values(headers, &proxy.group_headers) {
        caller.append("impersonate-group", group);
    }
    for (name, value) in headers {
        // Both kinds of header escape a key in the same way.
        if let Some(key) = proxy.extra_prefixes.iter().find_map(|prefix| name.as_str().strip_prefix(prefix)) {
            let name =
                HeaderName::try_from(format!("impersonate-extra-{key}")).map_err(Status::bad_request)?;
            caller.append(name, value.clone());
        }
    }
    Ok(Caller(caller))
}

/// A blank user would reach the API server as no impersonation at all.
fn values<'a>(headers: &'a HeaderMap, names: &'a [String]) -> impl Iterator<Item = HeaderValue> + 'a {
    let all = names.iter().flat_map(|name| headers.get_all(name.as_str()));
    all.filter(|value| !value.as_bytes().trim_ascii().is_empty()).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_allowed_names_and_listed_headers_count() {
        let data = [
            ("client-ca-file", "PEM"),
            ("allowed-names", r#"["proxy"]"#),
            ("username-headers", r#"["X-User"]"#),
        ];
        let proxy = FrontProxy::new(
            &data.map(|(key, text)| (format!("requestheader-{key}"), text.to_owned())).into(),
        )
        .unwrap();
        let mut headers = HeaderMap::new();
        headers.insert("x-user", HeaderValue::from_static("alice"));
        headers.insert("x-remote-uid", HeaderValue::from_static("1"));
        let caller = authenticate(Some(&proxy), Some("proxy"), &headers).unwrap().into_headers();
        assert_eq!(caller.keys().collect::<Vec<_>>(), ["impersonate-user"]);
        assert!(authenticate(Some(&proxy), Some("other"), &headers).is_err());
        assert!(authenticate(None, Some("proxy"), &headers).is_err());
        headers.insert("x-user", HeaderValue::from_static(" "));
        assert!(authenticate(Some(&proxy), Some("proxy"), &headers).is_err());
    }
}

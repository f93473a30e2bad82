//! Logins in the form of Docker's `config.json`.

use std::cmp::Reverse;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::reference::{DOCKER_HUB, Reference};

/// The user name under which a credential helper returns an identity token.
const TOKEN_USER: &str = "<token>";

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Login {
    Anonymous,
    Password(String, String),
    /// A user and an OAuth2 refresh token, which the token server exchanges for an access token.
    IdentityToken(String, String),
    /// Sent to the registry as it is.
    RegistryToken(String),
}

/// The logins to try, the most specific first. Without any, that is the anonymous one.
pub fn find(config: Option<&[u8]>, reference: &Reference) -> Result<Vec<Login>> {
    let config = config.map(parse).transpose()?.unwrap_or_default();
    // The older `.dockercfg` has its entries at the top.
    let entries = entries_for(config.get("auths").unwrap_or(&config), reference);
    let logins = entries.into_iter().filter_map(|entry| login_in(entry, reference).transpose());
    let logins = logins.collect::<Result<Vec<_>>>()?;
    Ok(if logins.is_empty() { vec![Login::Anonymous] } else { logins })
}

fn login_in(entry: &Value, reference: &Reference) -> Result<Option<Login>> {
    let text = |key| entry[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let (user, password) = match text("auth") {
        Some(encoded) => decode_pair(&encoded).with_context(|| {
            format!("the Docker config's `auth` for {} is not USER:PASSWORD in base64", reference.registry)
        })?,
        None => (text("username").unwrap_or_default(), text("password").unwrap_or_default()),
    };
    Ok(match (text("registrytoken"), text("identitytoken")) {
        (Some(token), _) => Some(Login::RegistryToken(token)),
        (None, Some(token)) => Some(Login::IdentityToken(user, token)),
        _ if user == TOKEN_USER => Some(Login::IdentityToken(user, password)),
        _ if user.is_empty() && password.is_empty() => None,
        _ => Some(Login::Password(user, password)),
    })
}

/// This user's config, or what the credential helper that it names has for the registry.
pub fn local(reference: &Reference) -> Result<Option<Vec<u8>>> {
    let stated = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let Some(folder) = stated.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else {
        return Ok(None);
    };
    let file = folder.join("config.json");
    let bytes = match std::fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| file.display().to_string())?,
    };
    let config = parse(&bytes).with_context(|| file.display().to_string())?;
    let helper =
        entries_for(&config["credHelpers"], reference).first().copied().unwrap_or(&config["credsStore"]);
    let helped = helper.as_str().filter(|name| !name.is_empty()).and_then(|name| {
        // A public module needs no login, so a broken helper is only a warning.
        ask_helper(name, reference)
            .inspect_err(|error| tracing::warn!("docker-credential-{name}: {error:#}"))
            .ok()?
    });
    Ok(Some(helped.unwrap_or(bytes)))
}

pub fn config_of(reference: &Reference, username: &str, password: &str) -> Vec<u8> {
    json!({"auths": {&reference.registry: {"username": username, "password": password}}}).to_string().into()
}

fn ask_helper(name: &str, reference: &Reference) -> Result<Option<Vec<u8>>> {
    ensure!(!name.contains('/'), "that is not the name of a program");
    let server =
        if reference.registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { &reference.registry };
    let mut helper = Command::new(format!("docker-credential-{name}"));
    let mut helper = helper.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // If the helper exits without reading, its exit status reports that.
    let _ = helper.stdin.take().map(|mut stdin| stdin.write_all(server.as_bytes()));
    let output = helper.wait_with_output()?;
    if !output.status.success() {
        return Ok(None);
    }
    let answer: Value = serde_json::from_slice(&output.stdout).context("its answer is not JSON")?;
    let login = answer["Username"].as_str().zip(answer["Secret"].as_str());
    Ok(login.map(|(user, secret)| config_of(reference, user, secret)))
}

fn parse(config: &[u8]) -> Result<Value> {
    serde_json::from_slice(config).context("the Docker config is not JSON")
}

fn decode_pair(encoded: &str) -> Option<(String, String)> {
    let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    text.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

/// The entries whose keys match as the kubelet matches them: the host label by label with `*` as a
/// wildcard, the port exactly, and the path as a prefix.
fn entries_for<'a>(entries: &'a Value, reference: &Reference) -> Vec<&'a Value> {
    let repository = format!("{}/", reference.repository);
    let mut found = Vec::new();
    for (key, entry) in entries.as_object().into_iter().flatten() {
        let (host, path) = split_key(key);
        if matches_host(host, &reference.registry) && repository.starts_with(path) {
            let is_whole_path = path.is_empty() || repository.starts_with(&format!("{path}/"));
            found.push(((is_whole_path, host, path), entry));
        }
    }
    // In reverse order, names come before `*` and longer paths before shorter ones.
    found.sort_by_key(|(rank, _)| Reverse(*rank));
    found.into_iter().map(|(_, entry)| entry).collect()
}

/// A key's host and repository path, without the scheme and API version that older keys have.
fn split_key(key: &str) -> (&str, &str) {
    let key = key.split_once("://").map_or(key, |(_scheme, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host };
    match path.split_once('/').unwrap_or((path, "")) {
        ("v1" | "v2", rest) => (host, rest),
        _ => (host, path),
    }
}

fn matches_host(pattern: &str, host: &str) -> bool {
    let [(pattern, wanted_port), (host, port)] =
        [pattern, host].map(|it| it.rsplit_once(':').unwrap_or((it, "")));
    wanted_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(|(pattern, label)| matches_label(pattern, label))
}

fn matches_label(pattern: &str, label: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = label.strip_prefix(start).and_then(|label| label.strip_suffix(end));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let user = |name: &str| json!({"username": name, "password": "p"});
        let config = json!({"auths": {
            "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:p")},
            "r.example": user("host"),
            "r.example/team": user("team"),
        }});
        for (reference, expected) in [
            ("docker.io/a/b", Some("hub")),
            ("r.example/team/b", Some("team")),
            ("r.example/teammate/b", Some("host")),
            ("r.example:5000/team/b", None),
            ("r.example.org/team/b", None),
        ] {
            let found = find(Some(config.to_string().as_bytes()), &reference.parse().unwrap()).unwrap();
            let basic = |name: &str| Login::Password(name.to_owned(), "p".to_owned());
            assert_eq!(found[0], expected.map_or(Login::Anonymous, basic), "{reference}");
        }
    }

    #[test]
    fn keys_match_as_the_kubelet_matches_them() {
        for (key, reference, matches) in [
            ("*.r.example", "eu.r.example/a", true),
            ("https://*.r.example/v2/team", "eu.r.example/team/a", true),
            ("r.*.example:5000", "r.eu.example:5000/a", true),
            ("eu*-*1.r.example", "eu-west-1.r.example/a", true),
            ("r.example/team", "r.example/teammate/a", true),
            ("*.example", "eu.r.example/a", false),
            ("*.r.example", "r.example/a", false),
            ("*.r.example", "eu.r.example:5000/a", false),
            ("r.example:*", "r.example:5000/a", false),
            ("r.example/*", "r.example/a", false),
            ("ab*ba.example", "aba.example/a", false),
        ] {
            let found = entries_for(&json!({key: {}}), &reference.parse().unwrap()).len();
            assert_eq!(found == 1, matches, "{key} for {reference}");
        }
    }

    #[test]
    fn the_most_specific_key_comes_first() {
        let entries = json!({"*.r.example": 3, "eu.r.example/team": 1, "eu.r.example": 2});
        assert_eq!(entries_for(&entries, &"eu.r.example/team/a".parse().unwrap()), [1, 2, 3]);
    }
}

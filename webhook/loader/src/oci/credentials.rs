//! Logins in the form of Docker's `config.json`.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};

const DOCKER_HUB: &str = "docker.io";

/// The login whose key is the longest that covers the reference.
pub fn find(config: Option<&[u8]>, reference: &Reference) -> Result<RegistryAuth> {
    let Some(config) = config else { return Ok(RegistryAuth::Anonymous) };
    let config = parse(config)?;
    // The older `.dockercfg` has its entries at the top.
    let Some(entry) = entry_for(config.get("auths").unwrap_or(&config), reference) else {
        return Ok(RegistryAuth::Anonymous);
    };
    let text = |key| entry[key].as_str().filter(|text| !text.is_empty());
    let pair = match text("auth") {
        Some(encoded) => decode_pair(encoded).map(Some).with_context(|| {
            format!("the Docker config's `auth` for {} is not USER:PASSWORD in base64", reference.registry())
        })?,
        None => {
            text("username").map(|user| (user.to_owned(), text("password").unwrap_or_default().to_owned()))
        }
    };
    Ok(match (text("registrytoken"), pair) {
        (Some(token), _) => RegistryAuth::Bearer(token.to_owned()),
        (None, Some((user, password))) => {
            RegistryAuth::Basic(user, text("identitytoken").map_or(password, str::to_owned))
        }
        (None, None) => RegistryAuth::Anonymous,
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
    let helper = entry_for(&config["credHelpers"], reference).unwrap_or(&config["credsStore"]);
    let helped = helper.as_str().filter(|name| !name.is_empty()).and_then(|name| {
        // A public module needs no login, so a broken helper is not the end.
        ask_helper(name, reference)
            .inspect_err(|error| tracing::warn!("docker-credential-{name}: {error:#}"))
            .ok()?
    });
    Ok(Some(helped.unwrap_or(bytes)))
}

pub fn config_of(reference: &Reference, username: &str, password: &str) -> Vec<u8> {
    json!({"auths": {reference.registry(): {"username": username, "password": password}}}).to_string().into()
}

fn ask_helper(name: &str, reference: &Reference) -> Result<Option<Vec<u8>>> {
    ensure!(!name.contains('/'), "that is not the name of a program");
    let server =
        if reference.registry() == DOCKER_HUB { "https://index.docker.io/v1/" } else { reference.registry() };
    let mut helper = Command::new(format!("docker-credential-{name}"));
    let mut helper = helper.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // One that exits without reading says so in its status.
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

fn entry_for<'a>(entries: &'a Value, reference: &Reference) -> Option<&'a Value> {
    let wanted = format!("{}/{}/", reference.registry(), reference.repository());
    let scopes = entries.as_object()?.iter().map(|(key, entry)| (scope(key), entry));
    scopes
        .filter(|(scope, _)| wanted.starts_with(scope))
        .max_by_key(|(scope, _)| scope.len())
        .map(|(_, entry)| entry)
}

/// A key as `HOST/` or `HOST/PATH/`.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_scheme, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host };
    if matches!(path, "" | "v1" | "v2") { format!("{host}/") } else { format!("{host}/{path}/") }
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
            let basic = |name: &str| RegistryAuth::Basic(name.to_owned(), "p".to_owned());
            assert_eq!(found, expected.map_or(RegistryAuth::Anonymous, basic), "{reference}");
        }
    }
}

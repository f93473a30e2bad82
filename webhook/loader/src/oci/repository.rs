//! Requests to one repository, which log in when the registry asks for it.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_auth::ChallengeParser;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;

use super::Access;
use super::connection::{Answer, Connection, Operation};
use super::credentials::{self, Login};
use super::reference::{DOCKER_HUB, Reference};

const MAX_TOKEN_BYTES: usize = 256 << 10;

pub struct Repository {
    connection: Connection,
    name: String,
    scope: String,
    logins: Vec<Login>,
    challenge: Option<Challenge>,
    authorization: Option<HeaderValue>,
}

/// How a registry wants a client to log in.
#[derive(Clone)]
enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String>, scope: Option<String> },
}

#[derive(Deserialize)]
struct Tokens {
    token: Option<String>,
    access_token: Option<String>,
}

impl Repository {
    pub fn open(reference: &Reference, access: &Access, operation: Operation) -> Result<Self> {
        let logins = credentials::find(access.docker_config.as_deref(), reference)?;
        let host = if reference.registry == DOCKER_HUB { "index.docker.io" } else { &reference.registry };
        let (connection, ping) = Connection::open(host, access, operation)?;
        let mut challenge = Challenge::of(&ping);
        // Some registries put a placeholder here, since the request named no repository.
        if let Some(Challenge::Bearer { scope, .. }) = &mut challenge {
            *scope = None;
        }
        let name = reference.repository.clone();
        let actions = if operation == Operation::Pull { "pull" } else { "pull,push" };
        let scope = format!("repository:{name}:{actions}");
        Ok(Self { connection, name, scope, logins, challenge, authorization: None })
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        Ok(self.connection.base.join(&format!("{}/{path}", self.name))?)
    }

    /// Returns only a successful answer. As the kubelet does, it tries each login that matches.
    pub fn send(
        &mut self,
        method: Method,
        url: Url,
        max_bytes: usize,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer> {
        // Redirects and uploads may lead to other hosts, which must never get a login.
        let origin = self.connection.base.origin();
        let attempt = |it: &mut Self| {
            let mut request = complete(it.connection.client.request(method.clone(), url.clone()));
            if let Some(authorization) = it.authorization.clone().filter(|_| url.origin() == origin) {
                request = request.header(AUTHORIZATION, authorization);
            }
            it.connection.send(request, max_bytes)
        };
        let mut answer = attempt(self)?;
        // Some registries hide a private repository from strangers behind a 404.
        let may_be_hidden = answer.status == StatusCode::NOT_FOUND && self.authorization.is_none();
        if answer.url.origin() == origin && (is_refusal(&answer) || may_be_hidden) {
            self.challenge = Challenge::of(&answer).or(self.challenge.take());
            for login in self.logins.clone() {
                let Some(challenge) = self.challenge.clone() else { break };
                answer = match self.log_in(&challenge, &login)? {
                    Some(refusal) => refusal,
                    None => attempt(self)?,
                };
                if !is_refusal(&answer) {
                    break;
                }
            }
        }
        let lead = match answer.status {
            status if status.is_success() => return Ok(answer),
            StatusCode::NOT_FOUND if method == Method::GET => "the registry has no such module",
            _ if !is_refusal(&answer) => "the registry answered",
            _ if self.logins == [Login::Anonymous] => "the registry wants a login, and none was found for it",
            _ => "the registry refused the login",
        };
        bail!("{lead}: {}", answer.describe())
    }

    /// Sets the `Authorization` header of later requests, or returns the token server's refusal.
    fn log_in(&mut self, challenge: &Challenge, login: &Login) -> Result<Option<Answer>> {
        let authorization = match (challenge, login) {
            (_, Login::RegistryToken(token)) => format!("Bearer {token}"),
            (Challenge::Basic, Login::Anonymous) => return Ok(None),
            (Challenge::Basic, Login::Password(user, secret) | Login::IdentityToken(user, secret)) => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}")))
            }
            (Challenge::Bearer { realm, service, scope }, _) => {
                let mut answer = self.ask_for_token(realm, service.as_deref(), scope.as_deref(), login)?;
                // OAuth2 answers 400 to a token that has expired or been revoked.
                if is_refusal(&answer) || answer.status == StatusCode::BAD_REQUEST {
                    answer.status = StatusCode::UNAUTHORIZED;
                    return Ok(Some(answer));
                }
                ensure!(answer.status.is_success(), "its token server answered: {}", answer.describe());
                let most_kib = MAX_TOKEN_BYTES >> 10;
                ensure!(!answer.is_cut, "its token server's answer is larger than {most_kib} KiB");
                let token = serde_json::from_slice(&answer.body).ok().and_then(|tokens: Tokens| {
                    [tokens.token, tokens.access_token].into_iter().flatten().find(|token| !token.is_empty())
                });
                format!("Bearer {}", token.context("its token server's answer holds no token")?)
            }
        };
        let header = HeaderValue::try_from(authorization).context("the token does not fit in a header")?;
        self.authorization.insert(header).set_sensitive(true);
        Ok(None)
    }

    fn ask_for_token(
        &mut self,
        realm: &str,
        service: Option<&str>,
        scope: Option<&str>,
        login: &Login,
    ) -> Result<Answer> {
        let mut url = Url::parse(realm).context("the address of its token server")?;
        ensure!(
            url.scheme() == "https" || self.connection.base.scheme() == "http" || *login == Login::Anonymous,
            "its token server has no TLS, so the login was not sent"
        );
        let asked_for = scope.unwrap_or_default().split_whitespace().filter(|scope| *scope != self.scope);
        let scopes: Vec<_> = [&*self.scope].into_iter().chain(asked_for).collect();
        let service = service.map(|service| ("service", service));
        if let Login::IdentityToken(_, token) = login {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", token)])
                .extend_pairs([("client_id", "wasmgate"), ("scope", &scopes.join(" "))])
                .extend_pairs(service)
                .finish();
            let request = self.connection.client.post(url.clone()).body(form);
            let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            let answer = self.connection.send(request, MAX_TOKEN_BYTES)?;
            // A server without OAuth2 takes the token as a password.
            if !matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
                return Ok(answer);
            }
        }
        url.query_pairs_mut().extend_pairs(service).extend_pairs(scopes.iter().map(|scope| ("scope", scope)));
        let mut request = self.connection.client.get(url);
        if let Login::Password(user, secret) | Login::IdentityToken(user, secret) = login {
            request = request.basic_auth(user, Some(secret));
        }
        self.connection.send(request, MAX_TOKEN_BYTES)
    }
}

impl Challenge {
    fn of(answer: &Answer) -> Option<Self> {
        let headers = answer.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        let mut challenges = headers.flat_map(|header| ChallengeParser::new(header).map_while(Result::ok));
        let bearer = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer"));
        let parameter = |name: &str| {
            let found = bearer.as_ref()?.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        match parameter("realm") {
            Some(realm) => {
                Some(Self::Bearer { realm, service: parameter("service"), scope: parameter("scope") })
            }
            None => answer.headers.contains_key(WWW_AUTHENTICATE).then_some(Self::Basic),
        }
    }
}

fn is_refusal(answer: &Answer) -> bool {
    matches!(answer.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

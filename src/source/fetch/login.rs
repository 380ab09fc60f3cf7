//! Turns credentials and a registry's challenge into an Authorization header.

use base64::{Engine, engine::general_purpose::STANDARD};
use docker_credential::DockerCredential;
use http_auth::ChallengeParser;
use percent_encoding::percent_decode_str;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE},
};
use serde_json::Value;

use super::{
    Fault,
    http::{Http, Request},
    location::origin,
};

const MAX_TOKEN_BYTES: u64 = 1 << 20;

pub(super) enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| ChallengeParser::new(value).map_while(Result::ok)).find_map(|challenge| {
            let parameter = |name: &str| {
                let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            match &*challenge.scheme.to_ascii_lowercase() {
                "basic" => Some(Self::Basic),
                "bearer" => {
                    Some(Self::Bearer { realm: parameter("realm")?.parse().ok()?, service: parameter("service") })
                }
                _ => None,
            }
        })
    }

    /// Asks only to pull from `repository`. Without credentials, a token is asked for all the same.
    pub fn answer(
        &self,
        http: &Http<'_>,
        (registry, repository): (&Url, &str),
        credential: Option<&DockerCredential>,
        if_denied: &str,
    ) -> Result<Option<HeaderValue>, Fault> {
        let password = match credential {
            Some(DockerCredential::UsernamePassword(user, password)) => basic(user.as_bytes(), password.as_bytes()),
            _ => None,
        };
        let Self::Bearer { realm, service } = self else { return Ok(password) };
        http.check_scheme(registry, realm)?;
        let mut fields = vec![("scope", format!("repository:{repository}:pull"))];
        fields.extend(service.clone().map(|service| ("service", service)));
        let mut request = Request { authorization: password, ..Request::get(realm.clone(), MAX_TOKEN_BYTES) };
        if let Some(DockerCredential::IdentityToken(token)) = credential {
            let grant = [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "crd-bootstrap")];
            fields.extend(grant.map(|(name, value)| (name, value.to_owned())));
            request.form = Some(fields);
        } else {
            request.url.query_pairs_mut().extend_pairs(fields);
        }
        let answer: Value = serde_json::from_slice(&http.send(&request)?.into_body(if_denied)?).unwrap_or_default();
        let token = ["token", "access_token"].iter().find_map(|key| answer[key].as_str().filter(|it| !it.is_empty()));
        let header = token.and_then(|token| secret(&format!("Bearer {token}")));
        let no_token = || Fault::Unfinished(format!("{} gave no token; check the address", origin(&request.url)));
        header.map(Some).ok_or_else(no_token)
    }
}

/// Takes the user and password out of `url`, so that a relative redirect cannot inherit them.
pub(super) fn take_from(url: &mut Url) -> Option<HeaderValue> {
    let [user, password] =
        [url.username(), url.password().unwrap_or_default()].map(|it| percent_decode_str(it).collect::<Vec<_>>());
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    if user.is_empty() && password.is_empty() { None } else { basic(&user, &password) }
}

pub(super) fn basic(user: &[u8], password: &[u8]) -> Option<HeaderValue> {
    secret(&format!("Basic {}", STANDARD.encode([user, password].join(&b':'))))
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

//! Pulls what `helm push`, `oras push` and `flux push artifact` store.
//!
//! oci-client reads the references and manifests. docs/architecture.md says why its HTTP client is not used.

use docker_credential::DockerCredential;
use oci_client::{
    Reference,
    annotations::ORG_OPENCONTAINERS_IMAGE_TITLE,
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
        OciDescriptor, OciManifest,
    },
};
use reqwest::{
    StatusCode, Url,
    header::{HeaderMap, HeaderValue, LINK},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Fault,
    cache::Cache,
    credentials,
    http::{Answer, Http, Request},
    location::{is_digest, origin},
    login::Challenge,
    pinned,
};
use crate::source::{
    download::Part,
    pin::digest_of,
    size::{MAX_BUNDLE_BYTES, MAX_FILE_BYTES},
};

/// What the distribution specification asks registries to take.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
/// Ends a list whose pages go round in a circle.
const MAX_PAGES: usize = 1000;
const HELM_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const HELM_PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";
const ORAS_FOLDER: &str = "io.deis.oras.content.unpack";

/// The manifest's digest, and the layers.
pub(super) fn pull(
    http: &Http<'_>,
    reference: &Reference,
    pin: Option<&str>,
    cache: &Cache,
) -> Result<(String, Vec<Part>), Fault> {
    let mut session = Session { http, reference, base: None, authorization: None };
    let release = reference.digest().or(reference.tag()).unwrap_or_default();
    let mut get =
        |name: &str, pin| pinned(pin, cache, || session.get(&format!("manifests/{name}"), MAX_MANIFEST_BYTES));
    let (digest, mut manifest) = get(release, pin)?;
    let inner = only_artifact(&manifest);
    if let Some(inner) = &inner {
        manifest = get(inner, Some(inner))?.1;
    }
    let parts = layers(&manifest)?.into_iter().map(|layer| {
        let annotation = |key| layer.annotations.as_ref().and_then(|all| all.get(key)).cloned();
        Ok(Part {
            bytes: cache.read(&layer.digest).map_or_else(|| session.blob(&layer, cache), Ok)?,
            path: annotation(ORG_OPENCONTAINERS_IMAGE_TITLE),
            is_folder: annotation(ORAS_FOLDER).is_some_and(|it| it == "true"),
        })
    });
    Ok((digest, parts.collect::<Result<_, Fault>>()?))
}

/// With the `+` of a chart's version, which Helm stores as `_`.
pub(super) fn tags(http: &Http<'_>, reference: &Reference) -> Result<Vec<String>, Fault> {
    #[derive(Deserialize)]
    struct Page {
        tags: Option<Vec<String>>,
    }
    let broken = |what: &str| Fault::Unfinished(format!("the registry's list of tags {what}; check the address"));
    let mut session = Session { http, reference, base: None, authorization: None };
    let (mut url, mut tags) = (session.url("tags/list?n=1000")?, Vec::new());
    for _ in 0..MAX_PAGES {
        let (headers, body) = session.send(Request::get(url.clone(), MAX_FILE_BYTES))?;
        let page: Page = serde_json::from_slice(&body).map_err(|_| broken("is not valid"))?;
        tags.extend(page.tags.into_iter().flatten().map(|tag| tag.replace('_', "+")));
        let Some(next) = next_page(&headers) else { return Ok(tags) };
        // The next request carries the token.
        url = url.join(next).ok().filter(|it| it.origin() == url.origin()).ok_or_else(|| broken("leads elsewhere"))?;
    }
    Err(broken("has no end"))
}

/// From `Link: <ADDRESS>; rel="next"`.
fn next_page(headers: &HeaderMap) -> Option<&str> {
    let links = headers.get_all(LINK).iter().filter_map(|it| it.to_str().ok()).flat_map(|it| it.split('<'));
    links.filter_map(|link| link.split_once('>')).find(|(_, rest)| rest.contains("next")).map(|(address, _)| address)
}

/// If `manifest` is an index: the digest of the one chart in it, or of the one thing that is no attestation.
fn only_artifact(manifest: &[u8]) -> Option<String> {
    let index: Value = serde_json::from_slice(manifest).ok()?;
    let mut entries: Vec<&Value> = index["manifests"].as_array()?.iter().collect();
    entries.retain(|it| it["platform"]["os"] != "unknown");
    if entries.len() > 1 {
        entries.retain(|it| it["artifactType"] == HELM_CONFIG);
    }
    let [entry] = entries[..] else { return None };
    entry["digest"].as_str().filter(|it| is_digest(it)).map(str::to_owned)
}

/// Media types say nothing of the packing: ORAS calls a plain file a tar.
fn layers(manifest: &[u8]) -> Result<Vec<OciDescriptor>, Fault> {
    let refuse = |cause: &str| {
        Err(Fault::BadInput(format!("{cause}; name what helm push, oras push or flux push artifact has stored")))
    };
    let mut layers = match serde_json::from_slice(manifest) {
        Ok(OciManifest::Image(manifest)) => manifest.layers,
        Ok(OciManifest::ImageIndex(_)) => return refuse("it is an index of several images"),
        Err(_) => return refuse("its manifest is not valid"),
    };
    layers.retain(|layer| layer.media_type != HELM_PROVENANCE);
    let has_title =
        |it: &OciDescriptor| it.annotations.iter().any(|it| it.contains_key(ORG_OPENCONTAINERS_IMAGE_TITLE));
    // An image's later layers replace and delete the files of earlier ones.
    if layers.len() > 1 && !layers.iter().all(has_title) {
        return refuse("it is a container image, or has several layers with no names");
    }
    if !layers.iter().all(|layer| is_digest(&layer.digest) && layer.size >= 0) {
        return refuse("a layer has no size or no sha256 digest");
    }
    if layers.iter().map(|layer| layer.size.unsigned_abs()).fold(0, u64::saturating_add) > MAX_BUNDLE_BYTES {
        return refuse(&format!("it is larger than {} MiB", MAX_BUNDLE_BYTES >> 20));
    }
    Ok(layers)
}

struct Session<'a> {
    http: &'a Http<'a>,
    reference: &'a Reference,
    /// The registry's `/v2/`, once its scheme is known.
    base: Option<Url>,
    authorization: Option<HeaderValue>,
}

impl Session<'_> {
    fn blob(&mut self, layer: &OciDescriptor, cache: &Cache) -> Result<Vec<u8>, Fault> {
        let bytes = self.get(&format!("blobs/{}", layer.digest), MAX_FILE_BYTES)?;
        if digest_of(&bytes) != layer.digest || bytes.len() as u64 != layer.size.unsigned_abs() {
            let cause = format!("the registry sent other bytes for the layer {}; push it again", layer.digest);
            return Err(Fault::Unfinished(cause));
        }
        cache.write(&layer.digest, &bytes);
        Ok(bytes)
    }

    fn get(&mut self, path: &str, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        let accept = path.starts_with("manifests/").then(|| MANIFEST_TYPES.join(", "));
        let request = Request { accept, ..Request::get(self.url(path)?, max_bytes) };
        Ok(self.send(request)?.1)
    }

    fn url(&mut self, path: &str) -> Result<Url, Fault> {
        address(&format!("{}{}/{path}", self.base()?, self.reference.repository()))
    }

    /// Logs in when the registry asks, so that a helper runs only if it is needed and an expired token is replaced.
    fn send(&mut self, mut request: Request) -> Result<(HeaderMap, Vec<u8>), Fault> {
        let (base, registry, repository) = (self.base()?, self.reference.registry(), self.reference.repository());
        let open = |answer: Answer, if_denied: &str| Ok((answer.headers.clone(), answer.into_body(if_denied)?));
        request.authorization = self.authorization.clone();
        let answer = self.http.send(&request)?;
        // A host that the registry redirects to has no say in where credentials go.
        let is_challenge = answer.status == StatusCode::UNAUTHORIZED && answer.origin == origin(&base);
        let Some(challenge) = Challenge::of(&answer.headers).filter(|_| is_challenge) else {
            return open(answer, "check the name, and your right to pull it");
        };
        let mut attempt = |credential: Option<&DockerCredential>, state: &str| {
            let if_denied = format!("{state}. Check the name, or run: docker login {registry}");
            self.authorization = challenge.answer(self.http, (&base, repository), credential, &if_denied)?;
            request.authorization = self.authorization.clone();
            open(self.http.send(&request)?, &if_denied)
        };
        let (mut denial, mut trouble) = (None, None);
        for credential in credentials::stored(registry) {
            match credential.map(|it| attempt(Some(&it), "the stored credentials do not allow it")) {
                Ok(Err(fault @ Fault::Denied(_))) => denial = Some(fault),
                Ok(result) => return result,
                Err(cause) => trouble = trouble.or(Some(cause)),
            }
        }
        denial.map_or_else(|| attempt(None, trouble.as_deref().unwrap_or("no credentials are stored for it")), Err)
    }

    fn base(&mut self) -> Result<Url, Fault> {
        if let Some(base) = &self.base {
            return Ok(base.clone());
        }
        let with = |scheme| address(&format!("{scheme}://{}/v2/", self.reference.resolve_registry()));
        let secure = with("https")?;
        let is_plain = self.http.allows_plain_http(&secure) && self.http.lacks_tls(&secure)?;
        Ok(self.base.insert(if is_plain { with("http")? } else { secure }).clone())
    }
}

fn address(text: &str) -> Result<Url, Fault> {
    text.parse().map_err(|error| Fault::BadInput(format!("{error}; check the registry's host and port")))
}

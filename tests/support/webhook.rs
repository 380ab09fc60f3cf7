//! A real conversion or admission webhook, with TLS, on loopback.

use std::{
    io::BufReader,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};
use serde_json::{Value, json};

use super::{
    Request,
    http::{Listener, respond},
};

pub struct Webhook {
    /// Its address and CA.
    pub client_config: Value,
    is_up: Arc<AtomicBool>,
    _listener: Listener,
}

impl Webhook {
    /// Converts widgets, whose size is `.spec.size` in v1alpha1 and `.spec.bulk` in every other version.
    pub fn renaming_size() -> Self {
        Self::start(|request| {
            let wanted = request["desiredAPIVersion"].as_str().unwrap();
            let (from, to) = if wanted.ends_with("/v1alpha1") { ("bulk", "size") } else { ("size", "bulk") };
            let mut objects = request["objects"].as_array().unwrap().clone();
            for object in &mut objects {
                object["apiVersion"] = wanted.into();
                if let Some(size) = object.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove(from)) {
                    object["spec"][to] = size;
                }
            }
            json!({"result": {"status": "Success"}, "convertedObjects": objects})
        })
    }

    /// `answer` turns a review's `request` into its `response`.
    pub fn start(answer: impl Fn(&Value) -> Value + Clone + Send + 'static) -> Self {
        let identity =
            rcgen::generate_simple_self_signed(["127.0.0.1", "hook.operators.svc"].map(str::to_owned)).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let tls =
            ServerConfig::builder_with_provider(super::cryptography()).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key);
        let (tls, is_up) = (Arc::new(tls.unwrap()), Arc::new(AtomicBool::new(true)));
        let answers = is_up.clone();
        let listener = Listener::start(move |stream| {
            let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream));
            while let Some(request) = Request::read(&mut stream).filter(|_| answers.load(Ordering::SeqCst)) {
                let review: Value = serde_json::from_str(&request.body).unwrap();
                let mut response = answer(&review["request"]);
                response["uid"] = review["request"]["uid"].clone();
                let review = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
                respond(stream.get_mut(), 200, "", review.to_string().as_bytes());
            }
        });
        let url = format!("https://127.0.0.1:{}/", listener.port);
        Self {
            client_config: json!({"url": url, "caBundle": STANDARD.encode(identity.cert.pem())}),
            is_up,
            _listener: listener,
        }
    }

    /// While down, it hangs up on every request.
    pub fn set_up(&self, is_up: bool) {
        self.is_up.store(is_up, Ordering::SeqCst);
    }

    /// A CRD's `spec.conversion`.
    pub fn conversion(&self) -> Value {
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": self.client_config}})
    }
}

//! Certificates and keys in the forms that openssl makes.

use std::{fs, path::PathBuf, process::Command};

use serde_json::json;
use tempfile::TempDir;

use super::row::*;
use crate::support::*;

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

struct Pki(TempDir);

impl Pki {
    fn openssl(&self, words: &str) {
        let output = Command::new("openssl").args(words.split(' ')).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// It is marked as an authority, and names the host `<name>.test`.
    fn self_signed(&self, name: &str, key: &str, more: &str) {
        self.openssl(&format!(
            "req -x509 -nodes -newkey {key} -keyout {name}.key -out {name}.crt -subj /CN={name} \
             -addext subjectAltName=DNS:{name}.test{more}"
        ));
    }

    /// With no extensions, OpenSSL before 3.2 issues X.509 version 1.
    fn client(&self, name: &str, key: &str) {
        self.openssl(&format!("req -nodes -newkey {key} -keyout {name}.key -out csr -subj /CN=admin/O=system:masters"));
        self.openssl(&format!("x509 -req -in csr -CA ca.crt -CAkey ca.key -CAcreateserial -out {name}.crt"));
    }

    fn server(&self, name: &str, key: &str, authority: &str) {
        fs::write(self.path("extensions"), format!("subjectAltName=DNS:{name}.test")).unwrap();
        self.openssl(&format!("req -nodes -newkey {key} -keyout {name}.key -out csr -subj /CN={name}"));
        self.openssl(&format!(
            "x509 -req -in csr -CA {authority}.crt -CAkey {authority}.key -CAcreateserial -extfile extensions -out {name}.crt"
        ));
    }

    fn expired(&self, name: &str) {
        let mut params = rcgen::CertificateParams::new([format!("{name}.test")]).unwrap();
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
        let key = rcgen::KeyPair::generate().unwrap();
        fs::write(self.path(&format!("{name}.crt")), params.self_signed(&key).unwrap().pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }
}

#[test]
fn certificates_work_as_with_kubectl_or_the_error_says_how_to_replace_them() {
    let pki = Pki(tempfile::tempdir().unwrap());
    ["ca", "pinned", "twin"].into_iter().for_each(|name| pki.self_signed(name, P256, ""));
    pki.self_signed("large-ca", P521, "");
    pki.self_signed("for-clients", P256, " -addext extendedKeyUsage=clientAuth");
    pki.expired("expired");
    pki.server("large-key", P521, "ca");
    pki.server("under-large-ca", P256, "large-ca");
    let clients = [("p256", P256), ("rsa", "rsa:2048"), ("ed25519", "ed25519"), ("p521", P521), ("small", "rsa:1024")];
    clients.into_iter().for_each(|(name, key)| pki.client(name, key));
    pki.openssl("ec -in p256.key -out sec1.key");
    pki.openssl("rsa -traditional -in rsa.key -out pkcs1.key");
    pki.openssl("pkey -in p256.key -aes128 -passout pass:x -out encrypted.key");
    pki.openssl("ecparam -name prime256v1 -out parameters.key");
    let parts = ["parameters.key", "sec1.key"].map(|name| fs::read(pki.path(name)).unwrap());
    fs::write(pki.path("parameters.key"), parts.concat()).unwrap();

    // One server shows each certificate under a name of its own.
    let serving =
        |name: &str, hosts: &str| format!("--tls-sni-cert-key={0}.crt,{0}.key:{hosts}", pki.path(name).display());
    let mut flags = vec!["--authorization-mode=RBAC".to_owned(), serving("pinned", "pinned.test,misnamed.test")];
    flags.push(format!("--client-ca-file={}", pki.path("ca.crt").display()));
    flags
        .extend(["for-clients", "expired", "large-key", "under-large-ca"].map(|it| serving(it, &format!("{it}.test"))));
    let cluster = ControlPlane::start_with(&flags.iter().map(String::as_str).collect::<Vec<_>>());

    let client = |certificate: &str, key: &str| {
        let [certificate, key] = [format!("{certificate}.crt"), format!("{key}.key")].map(|name| pki.path(&name));
        Row::on(&cluster).user(json!({"client-certificate": certificate, "client-key": key}))
    };
    for (certificate, key) in
        [("p256", "p256"), ("p256", "sec1"), ("p256", "parameters"), ("rsa", "pkcs1"), ("ed25519", "ed25519")]
    {
        client(certificate, key).both_work();
    }
    client("p256", "twin").both_fail("is not that of the client certificate");
    client("p256", "encrypted").both_fail("is encrypted");
    client("p521", "p521")
        .only_kubectl_works("is P-521, which cannot be used; get a certificate for one that is P-256");
    client("small", "small").ours().exits(1).says("is RSA of 1024 bits, which cannot be used");

    let server = |name: &str, authority: &str| {
        let authority = pki.path(&format!("{authority}.crt"));
        Row::on(&cluster)
            .cluster(json!({"tls-server-name": format!("{name}.test"), "certificate-authority": authority}))
    };
    server("pinned", "pinned").both_work();
    server("pinned", "twin").both_fail("TLS");
    server("misnamed", "pinned").both_fail("not valid for name");
    server("expired", "expired").both_fail("Expired");
    server("for-clients", "for-clients").both_fail("InvalidPurpose");
    server("large-key", "ca").only_kubectl_works("if its key is P-521, give it one that is P-256");
    server("under-large-ca", "large-ca").only_kubectl_works("such as with a P-521 key; issue it from an authority");
}

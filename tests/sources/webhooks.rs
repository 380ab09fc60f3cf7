//! `--webhook-namespace`.

use crd_bootstrap::Bundle;

use super::fixtures::*;
use crate::{files::helpers::*, support::*};

fn moved(crd: &str) -> impl Fn(Cli) -> Cli {
    |cli| crd.given_to(cli).flags("--webhook-namespace mine")
}

#[test]
fn the_service_and_its_certificate_move_and_the_digest_follows() {
    for certificate in ["system/cert", "$(CERTIFICATE_NAMESPACE)/cert"] {
        let crd = with_webhook(CLEAN, "system", certificate);
        assert_eq!(moved(&crd).digests(), with_webhook(CLEAN, "mine", "mine/cert").digests());
    }
}

#[test]
fn a_ca_that_is_kept_elsewhere_stays_there() {
    let crds = moved(&with_webhook(CLEAN, "system", "issuers/root")).exported();
    assert_eq!(webhook_of(&crds[0]), ["mine", "issuers/root"]);
}

#[test]
fn a_namespace_that_changes_nothing_is_mentioned_and_a_bad_one_refused() {
    moved(CLEAN).listed().exits(0).says("the webhook namespace changes nothing");
    let refusal = Bundle::builder().yaml("a", CLEAN).webhook_namespace("a/b").build().unwrap_err();
    assert!(refusal.message.contains(r#"the webhook namespace "a/b" is not valid"#), "{refusal}");
}

#[test]
fn a_pod_is_given_the_namespace() {
    let folder = Folder::new().with("a.yaml", with_webhook(CLEAN, "system", "system/cert"));
    let job = Cli::new("manifests job --image example.com/a:1 --webhook-namespace mine").from(folder.path());
    job.run().exits(0).says("--webhook-namespace=mine");
}

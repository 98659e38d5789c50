//! Each engine opens, and then rewrites, the other's encrypted state.

#[path = "../cli/encryption/setups.rs"]
mod setups;

use terrane_loopback::s3::S3;
use terrane_loopback::{isolated, kms};

use crate::harness::Stack;
use crate::tofu::tofu;
use setups::*;

/// `settings` is the start of each command line.
fn take_turns(stack: &Stack, settings: &str) {
    tofu(stack, &format!("{settings} apply -auto-approve")).exits(0);
    stack
        .ok(&format!("{settings} apply -auto-approve -replace=terraform_data.first"))
        .says("1 added, 0 changed, 1 destroyed");
    let ours = stack.ok(&format!("{settings} state pull")).json();
    let theirs = tofu(stack, &format!("{settings} state pull")).exits(0).says(MARKER).json();
    assert_eq!((&ours["serial"], &ours["resources"]), (&theirs["serial"], &theirs["resources"]));
    assert_eq!(leaks(stack), [""; 0]);
}

#[test]
fn with_a_passphrase_from_the_variable() {
    take_turns(&stack("state { enforced = true }"), &variable(PASSPHRASE));
}

#[test]
fn with_a_chain_an_alias_and_aad() {
    let chained = r#"
key_provider "pbkdf2" "main" {
  chain                    = key_provider.external.source
  encrypted_metadata_alias = "shared"
  hash_function            = "sha256"
  iterations               = 200000
  key_length               = 24
  salt_length              = 16
}
method "aes_gcm" "main" {
  keys = key_provider.pbkdf2.main
  aad  = [1, 2, 255]
}
state { method = method.aes_gcm.main }
"#;
    take_turns(&stack(&(quick("source", 'a') + chained)), "");
}

#[test]
fn with_an_external_method() {
    take_turns(&stack(EXTERNAL_METHOD), "");
}

#[test]
fn with_kms_on_a_shared_store() {
    isolated(|| {
        let s3 = S3::new("eu-west-1");
        s3.buckets.create("states");
        let (store, keys, stack) = (s3.serve(), kms::serve(), stack(&setups::kms(kms::KEY_ID)));
        let settings = format!("AWS_ENDPOINT_URL_KMS={}", keys.url());
        tofu(stack.write("backend.tf", &s3_backend(&store.url())), &format!("{settings} init")).exits(0);
        take_turns(&stack, &settings);
        assert!(
            String::from_utf8(s3.buckets.get("states", "stack").unwrap().content).unwrap().contains("encrypted_data")
        );
    });
}

#[test]
fn the_encrypted_plan_of_tofu_is_named_as_such() {
    let stack = stack(&quick_for_all('a'));
    tofu(&stack, "plan -out=saved").exits(0);
    stack.fails("apply saved").says("zip archive");
}

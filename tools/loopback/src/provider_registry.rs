//! A provider registry whose releases are signed, as those of the public ones are.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::num::NonZero;
use std::path::Path;

use pgp::composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedSecretKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, Password, Tag, Timestamp};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::{Reply, Request, Server};

const JANUARY_2020: Timestamp = Timestamp::from_secs(1_577_836_800);

pub struct SigningKey(SignedSecretKey);

impl SigningKey {
    pub fn generate() -> SigningKey {
        let mut parameters = SecretKeyParamsBuilder::default();
        parameters.key_type(KeyType::Ed25519Legacy).can_sign(true).can_certify(true).created_at(JANUARY_2020);
        parameters.primary_user_id("Publisher <publisher@example.com>".into());
        SigningKey(parameters.build().unwrap().generate(rand::thread_rng()).unwrap())
    }

    /// One that was good for a day in 2020.
    pub fn expired() -> SigningKey {
        let SigningKey(mut key) = SigningKey::generate();
        let user = &mut key.details.users[0];
        let mut statement = user.signatures[0].config().unwrap().clone();
        let lifetime = ExpirationDuration::from_days(NonZero::<u32>::MIN);
        statement.hashed_subpackets.push(Subpacket::regular(SubpacketData::KeyExpirationTime(lifetime)).unwrap());
        let (secret, public) = (&key.primary_key, key.primary_key.public_key());
        user.signatures[0] =
            statement.sign_certification(secret, public, &Password::empty(), Tag::UserId, &user.id).unwrap();
        SigningKey(key)
    }

    pub fn id(&self) -> String {
        self.0.legacy_key_id().to_string().to_uppercase()
    }

    pub fn sign(&self, document: &[u8]) -> Vec<u8> {
        let (random, key) = (rand::thread_rng(), &self.0.primary_key);
        let signature =
            DetachedSignature::sign_binary_data(random, key, &Password::empty(), HashAlgorithm::Sha256, document);
        signature.unwrap().to_bytes().unwrap()
    }

    fn describe(&self) -> Json {
        json!({ "key_id": self.id(), "ascii_armor": self.0.to_public_key().to_armored_string(Default::default()).unwrap() })
    }
}

/// A zip archive of executable files. A name that ends in a slash is a folder.
pub fn package(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    for (name, content) in files {
        if name.ends_with('/') {
            archive.add_directory(*name, options.unix_permissions(0o755)).unwrap();
        } else {
            archive.start_file(*name, options.unix_permissions(0o755)).unwrap();
            archive.write_all(content).unwrap();
        }
    }
    archive.finish().unwrap().into_inner()
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The documents and files by their paths. A test may change any of them before it serves them.
pub struct ProviderRegistry {
    pub key: SigningKey,
    pub documents: BTreeMap<String, Json>,
    pub files: BTreeMap<String, Vec<u8>>,
}

impl ProviderRegistry {
    pub fn new(key: SigningKey) -> ProviderRegistry {
        let discovery = ("/.well-known/terraform.json".into(), json!({ "providers.v1": "/v1/providers/" }));
        ProviderRegistry { key, documents: [discovery].into(), files: BTreeMap::new() }
    }

    /// Adds a release of `NAMESPACE/NAME`, with an archive for each platform. Its files are under `/files/`.
    pub fn publish(&mut self, provider: &str, version: &str, archives: &[(&str, Vec<u8>)]) {
        let stem = format!("terraform-provider-{}_{version}", provider.split_once('/').unwrap().1);
        let mut list = format!("{}  {stem}_manifest.json\n", sha256(stem.as_bytes()));
        let mut platforms = Vec::new();
        for (platform, archive) in archives {
            let (os, arch) = platform.split_once('_').unwrap();
            let (filename, shasum) = (format!("{stem}_{platform}.zip"), sha256(archive));
            let download = json!({
                "protocols": ["5.0"], "os": os, "arch": arch, "filename": filename, "shasum": shasum,
                "download_url": format!("/files/{filename}"),
                "shasums_url": format!("/files/{stem}_SHA256SUMS"),
                "shasums_signature_url": format!("/files/{stem}_SHA256SUMS.sig"),
                "signing_keys": { "gpg_public_keys": [self.key.describe()] },
            });
            self.documents.insert(format!("/v1/providers/{provider}/{version}/download/{os}/{arch}"), download);
            self.files.insert(format!("/files/{filename}"), archive.clone());
            list += &format!("{shasum}  {filename}\n");
            platforms.push(json!({ "os": os, "arch": arch }));
        }
        self.files.insert(format!("/files/{stem}_SHA256SUMS.sig"), self.key.sign(list.as_bytes()));
        self.files.insert(format!("/files/{stem}_SHA256SUMS"), list.into_bytes());
        let releases = self.documents.entry(format!("/v1/providers/{provider}/versions"));
        let releases = releases.or_insert(json!({ "versions": [], "warnings": null }))["versions"].as_array_mut();
        releases.unwrap().push(json!({ "version": version, "protocols": ["5.0"], "platforms": platforms }));
    }

    /// Sets a field in each document whose path has this part.
    pub fn set(&mut self, part: &str, field: &str, value: Json) {
        for (_, document) in self.documents.iter_mut().filter(|(path, _)| path.contains(part)) {
            document[field] = value.clone();
        }
    }

    pub fn serve(self) -> Server {
        self.serve_with(|_, reply| reply)
    }

    /// `meddle` gets each request with the faithful reply, and returns the one to send.
    pub fn serve_with(self, meddle: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static) -> Server {
        Server::https(move |request| {
            let document = self.documents.get(&request.path).cloned().map(Reply::json);
            let reply = document.or_else(|| self.files.get(&request.path).cloned().map(Reply::ok));
            meddle(request, reply.unwrap_or(Reply::status(404)))
        })
    }
}

/// A web server for the files in a folder, which is all that a network mirror is.
pub fn serve_folder(dir: &Path) -> Server {
    let dir = dir.to_owned();
    Server::https(move |request| match std::fs::read(dir.join(request.path.trim_start_matches('/'))) {
        Ok(bytes) if request.path.ends_with(".json") => Reply::ok(bytes).header("Content-Type", "application/json"),
        Ok(bytes) => Reply::ok(bytes),
        Err(_) => Reply::status(404),
    })
}

//! Packages in S3 and Google Cloud Storage: one archive, or all the objects below a prefix.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use terrane_cloud::aws::s3::{self, Addressing};
use terrane_cloud::aws::{self, Aws, Keys, Metadata, Service};
use terrane_cloud::google::{self, Google, storage};
use terrane_net::{MAX_DOWNLOAD_BYTES, Progress, Silent, Transfer, Url};
use terrane_os::Context;

use super::address::decode;
use crate::Hosts;
use crate::archive::Tree;

/// How many objects of a folder are fetched at once.
const SIDE_BY_SIDE: usize = 8;
const DEFAULT_REGION: &str = "us-east-1";

pub(super) enum Store {
    S3,
    Gcs,
}

pub(super) enum Target<'a> {
    File(&'a Path),
    /// Empty.
    Folder(&'a Path),
}

/// With the version of the object that the address asks for.
enum Bucket {
    S3(s3::Bucket, Option<String>),
    Gcs(storage::Bucket, Option<u64>),
}

#[derive(Debug, Default, PartialEq, Eq)]
struct S3Address {
    bucket: String,
    key: String,
    region: Option<String>,
    /// Of a store that is not AWS's.
    endpoint: Option<String>,
    dual_stack: bool,
    fips: bool,
}

/// The error is a clause, free of secrets.
pub(super) fn fetch(store: Store, url: &Url, target: Target<'_>, hosts: &Hosts) -> Result<(), String> {
    let (bucket, key) = match store {
        Store::S3 => open_s3(url, &hosts.environment.context)?,
        Store::Gcs => open_gcs(url, &hosts.environment.context)?,
    };
    match target {
        Target::File(path) => bucket.download(&key, &mut File::create(path).map_err(unwritable)?, &*hosts.progress),
        Target::Folder(_) if matches!(bucket, Bucket::S3(_, Some(_)) | Bucket::Gcs(_, Some(_))) => {
            Err("only an archive can have a version or a generation".into())
        }
        Target::Folder(path) => bucket.copy_folder(&key, path),
    }
}

fn open_s3(url: &Url, context: &Context) -> Result<(Bucket, String), String> {
    let address = S3Address::read(url)?;
    let argument =
        |name: &str| url.query_pairs().find(|(it, value)| it == name && !value.is_empty()).map(|it| it.1.into());
    let profile: Option<String> = argument("aws_profile");
    // As in OpenTofu, a profile wins over keys, and either wins over AWS_METADATA_URL.
    let keys = match ["aws_access_key_id", "aws_access_key_secret", "aws_access_token"].map(argument) {
        _ if profile.is_some() => None,
        [None, None, None] => None,
        [Some(access_key), Some(secret_key), session_token] => Some(Keys { access_key, secret_key, session_token }),
        _ => return Err("aws_access_key_id and aws_access_key_secret must be given together".into()),
    };
    let metadata = match context.text("AWS_METADATA_URL").map(Into::into).filter(|_| profile.is_none()) {
        None => Metadata::default(),
        endpoint => Metadata { endpoint, only: true, ..Metadata::default() },
    };
    let settings = aws::Settings {
        region: address.region.or(argument("region")).or(Some(DEFAULT_REGION.into())),
        endpoints: address.endpoint.map(|endpoint| (Service::S3.name.to_owned(), endpoint)).into_iter().collect(),
        dual_stack: address.dual_stack.then_some(true),
        fips: address.fips.then_some(true),
        keys,
        profile,
        metadata,
        ..aws::Settings::default()
    };
    let bucket = Aws::new(settings, context).and_then(|aws| s3::Bucket::new(&aws, &address.bucket, Addressing::Path));
    Ok((Bucket::S3(bucket.map_err(|error| error.to_string())?, argument("version")), address.key))
}

impl S3Address {
    fn read(url: &Url) -> Result<S3Address, String> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err("an S3 address takes its keys as aws_access_key_id and aws_access_key_secret".into());
        }
        let host = url.host_str().unwrap_or_default().to_lowercase();
        let mut address = match aws::strip_domain(&host) {
            Some(labels) => S3Address::of_aws_host(labels).ok_or_else(|| {
                format!("{host} is not S3's host for a region or a bucket. Access points are not supported")
            })?,
            None => {
                let scheme = if url.scheme() == "http" { "http" } else { "https" };
                S3Address { endpoint: Some(format!("{scheme}://{}", url.authority())), ..S3Address::default() }
            }
        };
        address.key = decode(url.path().strip_prefix('/').unwrap_or_default());
        if address.bucket.is_empty() {
            let (bucket, key) = address.key.split_once('/').ok_or("an S3 address is https://HOST/BUCKET/KEY")?;
            (address.bucket, address.key) = (bucket.to_owned(), key.to_owned());
        }
        Ok(address)
    }

    /// `[BUCKET.]s3[-fips][.dualstack][.REGION]` or `[BUCKET.]s3-REGION`.
    fn of_aws_host(labels: &str) -> Option<S3Address> {
        let labels: Vec<&str> = labels.split('.').collect();
        let at = labels.iter().rposition(|label| *label == "s3" || label.starts_with("s3-"))?;
        let dual_stack = labels.get(at + 1) == Some(&"dualstack");
        let region = match (labels[at], &labels[at + 1 + usize::from(dual_stack)..]) {
            ("s3" | "s3-external-1" | "s3-accelerate", []) => None,
            ("s3" | "s3-fips", [region]) => Some(*region),
            (old, []) if !old.starts_with("s3-website") => old.strip_prefix("s3-"),
            _ => return None,
        };
        let (bucket, region, fips) = (labels[..at].join("."), region.map(str::to_owned), labels[at] == "s3-fips");
        Some(S3Address { bucket, region, dual_stack, fips, ..S3Address::default() })
    }
}

fn open_gcs(url: &Url, context: &Context) -> Result<(Bucket, String), String> {
    let path = decode(url.path());
    let is_google = url.host_str().is_some_and(|host| host.ends_with(".googleapis.com"));
    let (true, ["", _, _, bucket, name]) = (is_google, &path.splitn(5, '/').collect::<Vec<_>>()[..]) else {
        return Err("a GCS address is https://www.googleapis.com/storage/v1/BUCKET/OBJECT".into());
    };
    let generation = url.fragment().filter(|fragment| !fragment.is_empty()).map(str::parse).transpose();
    let generation = generation.map_err(|_| "what follows \"#\" must be the number of a generation")?;
    let access_token = context.text("GOOGLE_OAUTH_ACCESS_TOKEN").map(Into::into);
    let google = Google::new(google::Settings { access_token, ..google::Settings::default() }, context);
    let bucket = storage::Bucket::new(&google, bucket).map_err(|error| error.to_string())?;
    Ok((Bucket::Gcs(bucket, generation), (*name).to_owned()))
}

impl Bucket {
    /// Leaves the file at its start.
    fn download(&self, key: &str, file: &mut File, progress: &dyn Progress) -> Result<(), String> {
        let mut shown = None;
        let mut save = |size: Option<u64>, content: &mut dyn Read| {
            let transfer = &mut **shown.get_or_insert_with(|| progress.start(key, size));
            file.set_len(0).and_then(|()| file.rewind())?;
            io::copy(&mut Counted { content, transfer, position: 0 }, file)?;
            file.rewind()
        };
        let saved = match self {
            Bucket::S3(bucket, version) => {
                let options = s3::Get { version: version.as_deref(), customer_key: None };
                bucket.get(key, options, |object, content| save(object.size, content))
            }
            Bucket::Gcs(bucket, generation) => {
                let options = storage::Get { generation: *generation, customer_key: None };
                bucket.get(key, options, |object, content| save(object.size, content))
            }
        };
        saved.map_err(|error| error.to_string())?;
        shown.into_iter().for_each(Transfer::finish);
        Ok(())
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>, terrane_cloud::Error> {
        Ok(match self {
            Bucket::S3(bucket, _) => bucket.list(prefix, None)?.objects.into_iter().map(|it| it.key).collect(),
            Bucket::Gcs(bucket, _) => bucket.list(prefix, None)?.objects.into_iter().map(|it| it.name).collect(),
        })
    }

    fn copy_folder(&self, folder: &str, into: &Path) -> Result<(), String> {
        // With the slash, `vpc-old/main.tf` is no part of `vpc`.
        let prefix = if folder.is_empty() || folder.ends_with('/') { folder.to_owned() } else { format!("{folder}/") };
        let mut keys = self.keys(&prefix).map_err(|error| error.to_string())?;
        // Consoles make an empty object for each folder.
        keys.retain(|key| key.starts_with(&prefix) && !key.ends_with('/'));
        if keys.is_empty() {
            return Err(format!(
                "the bucket has no objects below {prefix:?}. If the source is an archive, its name must end as an \
                 archive's does, or the address must have an argument such as archive=zip"
            ));
        }
        let tree = Mutex::new(Tree::create(into).map_err(unwritable)?);
        let copy = |key: &String| {
            let mut file = tempfile::tempfile_in(into).map_err(unwritable)?;
            self.download(key, &mut file, &Silent).map_err(|error| format!("for {key:?}, {error}"))?;
            let name = key[prefix.len()..].trim_start_matches('/');
            let added = tree.lock().unwrap_or_else(PoisonError::into_inner).add_file(name, 0o644, &mut file);
            added.map_err(|error| format!("{key:?} cannot be stored: {error}"))
        };
        // After a failure, no further download starts.
        let failure = OnceLock::new();
        terrane_os::side_by_side(&keys, SIDE_BY_SIDE, |key| {
            if failure.get().is_none() {
                let _ = copy(key).map_err(|error| failure.set(error));
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

struct Counted<'a> {
    content: &'a mut dyn Read,
    transfer: &'a mut dyn Transfer,
    position: u64,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        self.position += length as u64;
        self.transfer.advance(self.position);
        match self.position > MAX_DOWNLOAD_BYTES {
            true => Err(io::Error::other(format!("the object is larger than {MAX_DOWNLOAD_BYTES} bytes"))),
            false => Ok(length),
        }
    }
}

fn unwritable(error: io::Error) -> String {
    format!("the download cannot be stored: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_s3_host_is_read() {
        let read = |url: &str| {
            let it = S3Address::read(&url.parse().unwrap()).ok()?;
            Some([it.bucket, it.key, it.region.or(it.endpoint).unwrap_or_default()].join(" "))
        };
        for (url, expected) in [
            ("https://s3.amazonaws.com/b/k/a%20b+c.zip", Some("b k/a b+c.zip ")),
            ("https://s3-eu-west-1.amazonaws.com/b/k", Some("b k eu-west-1")),
            ("https://s3.eu-west-1.amazonaws.com/b/k", Some("b k eu-west-1")),
            ("https://b.s3-eu-west-1.amazonaws.com/k/l", Some("b k/l eu-west-1")),
            ("https://s3-b.c.s3.dualstack.eu-west-1.amazonaws.com/k", Some("s3-b.c k eu-west-1")),
            ("https://b.s3.cn-north-1.amazonaws.com.cn/k", Some("b k cn-north-1")),
            ("https://b.s3.amazonaws.com/k", Some("b k ")),
            ("https://notamazonaws.com/b/k", Some("b k https://notamazonaws.com")),
            ("s3://store:9000/b/", Some("b  https://store:9000")),
            ("http://store:9000/b/k", Some("b k http://store:9000")),
            ("https://s3.amazonaws.com/b", None),
            ("https://p-1.s3-accesspoint.eu-west-1.amazonaws.com/k", None),
            ("https://ec2.amazonaws.com/b/k", None),
        ] {
            assert_eq!(read(url).as_deref(), expected, "{url}");
        }
    }
}

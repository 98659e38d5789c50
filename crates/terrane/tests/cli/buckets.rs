//! Modules from S3 and Google Cloud Storage, and every way of signing in to them.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value as Json, json};
use terrane_loopback::gcs::Gcs;
use terrane_loopback::modules::zip;
use terrane_loopback::s3::{self, S3, signer};
use terrane_loopback::{Buckets, Certificate, Reply, Request, Server, isolated};

use crate::harness::Stack;

const KEYS: &str = "AWS_ACCESS_KEY_ID=environment AWS_SECRET_ACCESS_KEY=s3cr3t";
const IN_S3: &str = "s3::https://s3-eu-west-1.amazonaws.com/modules";
const IN_GCS: &str = "gcs::https://www.googleapis.com/storage/v1/modules";
const INSTALLED: &str = ".terraform/modules/m";

fn calling(source: &str) -> Stack {
    Stack::new(&format!("module \"m\" {{ source = {source:?} }}"))
}

/// Gives the generation of the older archive.
fn fill(buckets: &Buckets) -> u64 {
    for name in ["main.tf", "a b+c&ü.txt", "inner/", "inner/main.tf", "inner/deep/file"] {
        buckets.put("modules", &format!("vpc/{name}"), format!("# {name}"));
    }
    buckets.put("modules", "vpc-old/main.tf", "# sibling");
    buckets.put("modules", "bad/../main.tf", "# outside");
    let older = buckets.put("modules", "vpc.zip", zip(&[("main.tf", "# older")]));
    buckets.put("modules", "vpc.zip", zip(&[("main.tf", "# newer")]));
    older
}

fn store() -> S3 {
    let store = S3::new("eu-west-1");
    fill(&store.buckets);
    store
}

#[track_caller]
fn main_of(source: &str, environment: &str) -> String {
    let stack = calling(source);
    stack.ok(&format!("{environment} get")).never_says("s3cr3t");
    stack.read(&format!("{INSTALLED}/main.tf"))
}

#[test]
fn archives_and_folders_come_from_both_stores() {
    isolated(|| {
        let (s3, gcs) = (S3::new("eu-west-1"), Gcs::default());
        let (version, generation) = (fill(&s3.buckets), fill(&gcs.buckets));
        let (s3, gcs) = (s3.serve(), gcs.serve());
        let environment = format!("{KEYS} AWS_ENDPOINT_URL_S3={} STORAGE_EMULATOR_HOST={}", s3.url(), gcs.host());
        for source in [
            "s3-eu-west-1.amazonaws.com/modules/vpc.zip",
            "modules.s3.eu-west-1.amazonaws.com/vpc.zip",
            "s3::https://s3.amazonaws.com/modules/vpc.zip",
            "www.googleapis.com/storage/v1/modules/vpc.zip",
        ] {
            assert_eq!(main_of(source, &environment), "# newer");
        }
        assert_eq!(main_of(&format!("{IN_S3}/vpc.zip?version={version}"), &environment), "# older");
        assert_eq!(main_of(&format!("{IN_GCS}/vpc.zip#{generation}"), &environment), "# older");
        for base in [IN_S3, IN_GCS] {
            let stack = calling(&format!("{base}/vpc"));
            stack.ok(&format!("{environment} get"));
            for name in ["main.tf", "a b+c&ü.txt", "inner/deep/file"] {
                assert_eq!(stack.read(&format!("{INSTALLED}/{name}")), format!("# {name}"));
            }
            assert_eq!(std::fs::read_dir(stack.path(INSTALLED)).unwrap().count(), 3);
            for (rest, cause) in [("/vp", "no objects below \"vp/\""), ("/none.zip", "404"), ("/bad", "bad/../main.tf")]
            {
                let stack = calling(&format!("{base}{rest}"));
                stack.fails(&format!("{environment} get")).says(cause);
                assert!(!stack.exists(INSTALLED));
            }
        }
        assert!(gcs.requests().iter().all(|request| request.header("authorization").is_none()));
        calling(&format!("{IN_S3}/vpc?version=1")).fails(&format!("{environment} get")).says("only an archive");
        calling(&format!("{IN_GCS}/vpc.zip#new")).fails(&format!("{environment} get")).says("generation");
    });
}

#[test]
fn a_download_outlasts_throttling_and_a_dropped_connection() {
    isolated(|| {
        let store = store();
        let server = Server::https(move |request| match request.repeat {
            0 => s3::refusal(503, "SlowDown"),
            1 => store.answer(request).dropped_after(20),
            _ => store.answer(request),
        });
        let keys = "aws_access_key_id=address&aws_access_key_secret=s3cr3t";
        let source = format!("s3::{}/modules/vpc.zip?region=eu-west-1&{keys}", server.url());
        assert_eq!(main_of(&source, &format!("{KEYS} AWS_CA_BUNDLE={}", server.ca_file().display())), "# newer");
        let requests = server.requests();
        assert_eq!(requests.iter().map(signer).collect::<Vec<_>>(), [Some(("address", "eu-west-1")); 3]);
    });
}

/// The services that hand out AWS credentials, each with an access key of its own name.
fn aws_issuers(request: &Request) -> Option<Reply> {
    let keys = |name: &str| {
        let expires = "2099-01-01T00:00:00Z";
        Reply::json(
            json!({ "Code": "Success", "AccessKeyId": name, "SecretAccessKey": "s", "Token": "t", "Expiration": expires }),
        )
    };
    Some(match &*request.path {
        "/latest/api/token" => Reply::ok("session").header("x-aws-ec2-metadata-token-ttl-seconds", "600"),
        "/latest/meta-data/iam/security-credentials/" => Reply::ok("role"),
        "/latest/meta-data/iam/security-credentials/role" => keys("instance"),
        "/container" if request.header("authorization") == Some("pod") => keys("container"),
        "/federation/credentials" if request.header("x-amz-sso_bearer_token") == Some("login") => {
            let keys =
                json!({ "accessKeyId": "sso", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4e12 as u64 });
            Reply::json(json!({ "roleCredentials": keys }))
        }
        _ => return None,
    })
}

const AWS_CONFIG: &str = "
[profile process]
credential_process = cat process.json
[profile role]
role_arn = arn:aws:iam::1:role/assumed
source_profile = file
[profile orphan]
role_arn = arn:aws:iam::1:role/assumed
source_profile = gone
[profile mfa]
role_arn = arn:aws:iam::1:role/assumed
source_profile = file
mfa_serial = 1
[profile sso]
sso_session = corp
sso_account_id = 1
sso_role_name = r
[sso-session corp]
sso_region = eu-west-1
sso_start_url = https://example.test/start
";

fn with_aws_files(arguments: &str) -> Stack {
    let stack = calling(&format!("{IN_S3}/vpc.zip{arguments}"));
    let login = json!({ "accessToken": "login", "expiresAt": "2099-01-01T00:00:00Z" });
    stack
        .write(".aws/config", AWS_CONFIG)
        .write(".aws/credentials", "[file]\naws_access_key_id = file\naws_secret_access_key = s3cr3t\n")
        // The name is the SHA-1 of the session's.
        .write(".aws/sso/cache/ee0bfd2552fbd840c02cc48b6e823320543c450f.json", &login.to_string())
        .write("process.json", r#"{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s3cr3t"}"#)
        .write("token", "proof\n");
    stack
}

#[test]
fn aws_credentials_come_from_the_first_source_that_is_set_up() {
    isolated(|| {
        let store = store();
        let server = Server::http(move |request| aws_issuers(request).unwrap_or_else(|| store.answer(request)));
        let url = format!("http://127.0.0.1:{}", server.port());
        let machine =
            format!("AWS_ENDPOINT_URL={url} AWS_EC2_METADATA_DISABLED= AWS_EC2_METADATA_SERVICE_ENDPOINT={url}");
        let container =
            format!("AWS_CONTAINER_CREDENTIALS_FULL_URI={url}/container AWS_CONTAINER_AUTHORIZATION_TOKEN=pod");
        for (arguments, environment, expected) in [
            ("", &*format!("{KEYS} AWS_PROFILE=file"), "environment"),
            ("?aws_profile=file", KEYS, "file"),
            ("", "AWS_PROFILE=process", "process"),
            ("", "AWS_PROFILE=role", "assumed"),
            ("", "AWS_PROFILE=sso", "sso"),
            ("", "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=arn:aws:iam::1:role/web", "web"),
            ("", &container, "container"),
            ("", "", "instance"),
            ("", &format!("{KEYS} AWS_METADATA_URL={url}/latest"), "instance"),
        ] {
            with_aws_files(arguments).ok(&format!("{machine} {environment} get"));
            assert_eq!(signer(server.requests().last().unwrap()), Some((expected, "eu-west-1")));
        }
        assert!(server.requests().iter().any(|it| it.field("WebIdentityToken").as_deref() == Some("proof")));

        // None of these may go on to the machine's role.
        let before = server.requests().len();
        for (arguments, environment, cause) in [
            ("", "AWS_PROFILE=typo", "\"typo\""),
            ("", "AWS_PROFILE=orphan", "gone"),
            ("", "AWS_PROFILE=mfa", "mfa_serial"),
            ("", "AWS_ACCESS_KEY_ID=half AWS_EC2_METADATA_DISABLED=true", "AWS_SECRET_ACCESS_KEY"),
            ("", "AWS_EC2_METADATA_DISABLED=true", "switched off"),
            ("", &format!("{KEYS} AWS_SESSION_TOKEN='s3cr3t\nb'"), "control character"),
            ("?aws_access_key_secret=s3cr3t", "", "together"),
            ("?aws_access_key_id=ä&aws_access_key_secret=s3cr3t", "", "outside ASCII"),
        ] {
            with_aws_files(arguments).fails(&format!("{machine} {environment} get")).says(cause).never_says("s3cr3t");
        }
        assert_eq!(server.requests().len(), before);
    });
}

#[test]
fn google_credentials_of_every_kind_give_a_token() {
    isolated(|| {
        let store = Gcs::default();
        fill(&store.buckets);
        let issuer = Server::http(|request| match &*request.path {
            "/proof" if request.header("x-key") == Some("k") => Reply::json(json!({ "value": "of-url" })),
            _ => Gcs::default().answer(request),
        });
        // A proxy leads Google's own host names to the store.
        let google =
            Server::https_with(&Certificate::self_signed("*.googleapis.com", 2099), move |it| store.answer(it));
        let google = std::sync::Arc::new(google);
        let proxy = Server::http({
            let google = google.clone();
            move |_| Reply::tunnel(&google)
        });
        let route = format!("HTTPS_PROXY={} SSL_CERT_FILE={}", proxy.url(), google.ca_file().display());
        let prepare = |file: &Json| {
            let stack = calling(&format!("{IN_GCS}/vpc.zip"));
            stack
                .write("proof", "of-file\n")
                .write("program.json", r#"{"version":1,"success":true,"id_token":"of-program"}"#);
            if !file.is_null() {
                stack.write(".config/gcloud/application_default_credentials.json", &file.to_string());
            }
            stack
        };
        let token = |file: &Json, environment: &str| {
            prepare(file).ok(&format!("{route} {environment} get"));
            google.requests().last().unwrap().header("authorization").unwrap()["Bearer ".len()..].to_owned()
        };
        let posted = |name: &str| google.requests().iter().rev().find_map(|request| request.field(name)).unwrap();

        let user = json!({
            "type": "authorized_user", "client_id": "c", "client_secret": "s3cr3t", "refresh_token": "r",
            "quota_project_id": "payer",
        });
        assert_eq!(token(&user, "GOOGLE_OAUTH_ACCESS_TOKEN=given"), "given");
        assert_eq!(token(&user, ""), "refresh_token");
        assert_eq!(google.requests().last().unwrap().header("x-goog-user-project"), Some("payer"));
        assert_eq!(token(&Json::Null, &format!("GCE_METADATA_HOST={}", issuer.host())), "machine");

        let key = RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
        let digits = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{digits}\n-----END PRIVATE KEY-----\n");
        assert_eq!(
            token(&json!({ "type": "service_account", "client_email": "a@b", "private_key": pem }), ""),
            "jwt-bearer"
        );
        let assertion = posted("assertion");
        let (text, signature) = assertion.rsplit_once('.').unwrap();
        let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap();
        let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key());
        public.verify(text.as_bytes(), &decode(signature)).unwrap();
        let claims: Json = serde_json::from_slice(&decode(text.split_once('.').unwrap().1)).unwrap();
        assert_eq!([&claims["iss"], &claims["aud"]], ["a@b", "https://oauth2.googleapis.com/token"]);

        let as_robot = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/robot:generateAccessToken";
        let impersonated = json!({
            "type": "impersonated_service_account", "source_credentials": user,
            "service_account_impersonation_url": as_robot,
        });
        assert_eq!(token(&impersonated, ""), "robot-by-refresh_token");

        let external = |source: Json| {
            json!({
                "type": "external_account", "audience": "pool", "subject_token_type": "jwt",
                "credential_source": source, "service_account_impersonation_url": as_robot,
            })
        };
        let format = json!({ "type": "json", "subject_token_field_name": "value" });
        let program = json!({ "executable": { "command": "cat program.json" } });
        let verifier = "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15";
        let environment = format!("{KEYS} AWS_REGION=eu-west-1 GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1");
        for (source, proof) in [
            (json!({ "file": "proof" }), "of-file"),
            (
                json!({ "url": format!("{}/proof", issuer.url()), "headers": { "x-key": "k" }, "format": format }),
                "of-url",
            ),
            (program.clone(), "of-program"),
            (json!({ "environment_id": "aws1", "regional_cred_verification_url": verifier }), "%2Feu-west-1%2Fsts%2F"),
        ] {
            assert_eq!(token(&external(source), &environment), "robot-by-token-exchange");
            assert!(posted("subject_token").contains(proof), "{proof}");
        }

        for (file, cause) in [
            (Json::Null, "no Google credentials"),
            (json!({ "type": "gdch_service_account" }), "\"gdch_service_account\" is not supported"),
            (json!({ "type": "service_account", "client_email": "a@b", "private_key": "s3cr3t" }), "private_key"),
            (external(program), "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"),
            (external(json!({ "certificate": {} })), "certificate"),
        ] {
            prepare(&file).fails(&format!("{route} get")).says(cause).never_says("s3cr3t");
        }
    });
}

//! What terrane-cloud offers beyond module sources: conditional writes, roles and the JSON services.

use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_cloud::aws::s3::{Addressing, Bucket, Condition, Get, Put};
use terrane_cloud::aws::{AssumeRole, Aws, Keys, Service, Session, Settings, WebIdentity, WebToken};
use terrane_cloud::google::{self, Google, storage};
use terrane_cloud::{CustomerKey, Encryption, ErrorKind};
use terrane_loopback::gcs::{self, Gcs};
use terrane_loopback::s3::{self, S3, signer};
use terrane_loopback::{Reply, Server, isolated};
use terrane_os::Context;

use crate::harness::Stack;

/// Free of the files and variables of whoever runs the test.
fn context() -> Context {
    Context::new("/", [("HOME", "/nonexistent")])
}

fn settings(server: &Server) -> Settings {
    Settings {
        region: Some("eu-west-1".into()),
        keys: Some(Keys { access_key: "base".into(), secret_key: "s".into(), session_token: None }),
        endpoints: ["s3", "sts", "dynamodb"].map(|name| (name.into(), server.url())).into(),
        max_retries: Some(2),
        ..Settings::default()
    }
}

fn bucket(settings: Settings, name: &str) -> Bucket {
    Bucket::new(&Aws::new(settings, &context()).unwrap(), name, Addressing::Path).unwrap()
}

fn state_store() -> S3 {
    let store = S3::new("eu-west-1");
    store.buckets.create("state");
    store
}

#[test]
fn s3_writes_hold_to_their_conditions() {
    isolated(|| {
        let server = state_store().serve();
        let state = bucket(settings(&server), "state");
        let put =
            |content: &str, condition| state.put("env:/a b", content.as_bytes(), &Put { condition, ..Put::default() });
        let first = put("1", Condition::Absent).unwrap();
        let refused = put("2", Condition::Absent).unwrap_err();
        assert_eq!((refused.kind, refused.may_have_happened), (ErrorKind::ConditionFailed, false));
        let second = put("2", Condition::Etag(first.etag.clone())).unwrap();
        assert_eq!(put("3", Condition::Etag(first.etag.clone())).unwrap_err().kind, ErrorKind::ConditionFailed);
        assert_eq!(state.read("env:/a b", Get::default()).unwrap(), (second.clone(), b"2".to_vec()));
        assert_eq!(state.head("env:/a b", Get::default()).unwrap(), second);
        assert_eq!(state.list("", Some("/")).unwrap().prefixes, ["env:/"]);
        assert_eq!(state.list("", None).unwrap().objects[0].etag, second.etag);
        assert_eq!(state.delete("env:/a b", Some(&first.etag)).unwrap_err().kind, ErrorKind::ConditionFailed);
        state.delete("env:/a b", Some(&second.etag)).unwrap();
        assert_eq!(put("3", Condition::Etag(second.etag)).unwrap_err().kind, ErrorKind::ConditionFailed);

        let failure = |bucket: &Bucket, key| bucket.read(key, Get::default()).unwrap_err().kind;
        assert_eq!(failure(&state, "env:/a b"), ErrorKind::NoSuchObject);
        assert_eq!(failure(&bucket(settings(&server), "other"), "a"), ErrorKind::NoSuchBucket);
        assert_eq!(failure(&state, ".."), ErrorKind::Invalid);

        let key = CustomerKey([7; 32]);
        state.put("secret", b"4", &Put { encryption: Encryption::Customer(key.clone()), ..Put::default() }).unwrap();
        assert_eq!(failure(&state, "secret"), ErrorKind::Service);
        assert_eq!(state.read("secret", Get { customer_key: Some(&key), version: None }).unwrap().1, b"4");
    });
}

#[test]
fn a_key_with_dots_is_an_object_of_that_very_name() {
    isolated(|| {
        let store = state_store();
        let server = store.serve();
        let state = bucket(settings(&server), "state");
        let keys = ["./a", "a", "b/../a", "b/./a", "b/a"];
        for key in keys {
            state.put(key, key.as_bytes(), &Put { condition: Condition::Absent, ..Put::default() }).unwrap();
        }
        assert_eq!(store.buckets.names("state"), keys);
        assert_eq!(state.read("./a", Get::default()).unwrap().1, b"./a");
        assert_eq!(state.list("./", None).unwrap().objects.len(), 1);
        // A bucket with Object Lock wants it.
        assert_eq!(server.requests()[0].header("x-amz-sdk-checksum-algorithm"), Some("SHA256"));
    });
}

#[test]
fn an_error_under_status_200_is_no_success() {
    isolated(|| {
        let store = state_store();
        let behind = store.clone();
        let server = Server::http(move |request| match &*request.path {
            "/state/portal" => Reply::ok("<html>Sign in</html>"),
            path if path == "/state/never" || request.repeat == 0 => s3::refusal(200, "InternalError"),
            _ => behind.answer(request),
        });
        let state = bucket(settings(&server), "state");
        state.put("a", b"1", &Put::default()).unwrap();
        assert_eq!(store.buckets.names("state"), ["a"]);
        assert_eq!(state.list("", None).unwrap().objects.len(), 1);
        assert_eq!(state.put("never", b"1", &Put::default()).unwrap_err().code, "InternalError");
        assert_eq!(state.delete("never", None).unwrap_err().code, "InternalError");
        assert!(state.put("portal", b"1", &Put::default()).is_err() && state.delete("portal", None).is_err());
    });
}

#[test]
fn a_web_identity_outlasts_a_hiccup_of_its_issuer() {
    isolated(|| {
        let store = state_store();
        let server = Server::http(move |request| match request.repeat {
            0 => s3::refusal(400, "InvalidIdentityToken"),
            _ => store.answer(request),
        });
        let session = Session { role_arn: "arn:aws:iam::1:role/web".into(), ..Session::default() };
        let web_identity = Some(WebIdentity { session, token: WebToken::Text("token".into()) });
        let aws = Aws::new(Settings { keys: None, web_identity, ..settings(&server) }, &context()).unwrap();
        assert!(aws.caller().unwrap().arn.ends_with("/web"));
    });
}

#[test]
fn a_bucket_goes_in_the_host_name_only_if_it_fits() {
    isolated(|| {
        let proxy = Server::http(|_| Reply::ok(""));
        let mut settings =
            Settings { http_proxy: Some(proxy.url()), no_proxy: Some(String::new()), ..settings(&proxy) };
        settings.endpoints.insert("s3".into(), "http://store.test".into());
        let aws = Aws::new(settings, &context()).unwrap();
        for name in ["plain", "with.dot"] {
            Bucket::new(&aws, name, Addressing::VirtualHost).unwrap().head("a/b", Get::default()).unwrap();
        }
        assert_eq!(proxy.paths(), ["http://plain.store.test/a/b", "http://store.test/with.dot/a/b"]);
    });
}

#[test]
fn a_write_whose_answer_is_lost_says_so() {
    isolated(|| {
        let store = state_store();
        let server = Server::http(move |request| match (store.answer(request), request.repeat) {
            (_, 0) => Reply::hang_up(),
            (reply, _) => reply,
        });
        let options = Put { condition: Condition::Absent, ..Put::default() };
        let error = bucket(settings(&server), "state").put("lock", b"mine", &options).unwrap_err();
        assert_eq!((error.kind, error.may_have_happened), (ErrorKind::ConditionFailed, true));
    });
}

#[test]
fn a_strangers_answer_is_no_empty_store() {
    isolated(|| {
        for reply in [Reply::status(404).body("Not Found"), Reply::ok("<html></html>"), Reply::ok("{}")] {
            let is_missing = reply.status == 404;
            let server =
                Server::http(move |it| if it.path == "/token" { Gcs::default().answer(it) } else { reply.clone() });
            let (s3, gcs) = (bucket(settings(&server), "state"), gcs_bucket(&server, "state"));
            assert!(s3.list("", None).is_err() && gcs.list("", None).is_err());
            if is_missing {
                assert_eq!(s3.read("a", Get::default()).unwrap_err().kind, ErrorKind::Service);
                assert_eq!(gcs.read("a", storage::Get::default()).unwrap_err().kind, ErrorKind::Service);
            }
        }
    });
}

#[test]
fn roles_are_assumed_in_turn_and_again_when_they_expire() {
    isolated(|| {
        let store = state_store();
        let server = Server::http(move |request| match (&*request.path, request.repeat) {
            ("/state/a", 1) => s3::refusal(400, "ExpiredToken"),
            _ => store.answer(request),
        });
        let home = Stack::empty();
        let base = "[profile base]\naws_access_key_id = base\naws_secret_access_key = s\n";
        home.write(
            "config",
            &format!("{base}[profile p]\nrole_arn = arn:aws:iam::1:role/first\nsource_profile = base\n"),
        );
        let role = AssumeRole {
            session: Session {
                role_arn: "arn:aws:iam::1:role/second".into(),
                name: Some("me".into()),
                duration: Some(Duration::from_secs(900)),
                policy: None,
                policy_arns: vec!["arn:p".into()],
            },
            external_id: Some("x".into()),
            tags: [("k".into(), "v w".into())].into(),
            transitive_tag_keys: vec!["k".into()],
        };
        let (profile, config_files) = (Some("p".into()), vec![home.path("config")]);
        let aws = Aws::new(
            Settings { keys: None, profile, config_files, assume_roles: vec![role], ..settings(&server) },
            &context(),
        );
        let state = Bucket::new(aws.as_ref().unwrap(), "state", Addressing::Path).unwrap();
        for _ in 0..2 {
            state.put("a", b"", &Put::default()).unwrap();
        }
        assert_eq!(aws.unwrap().caller().unwrap().account, s3::ACCOUNT);
        let requests = server.requests();
        let signers: Vec<&str> = requests.iter().map(|request| signer(request).unwrap().0).collect();
        assert_eq!(signers, ["base", "first", "second", "second", "base", "first", "second", "second"]);
        assert_eq!(
            String::from_utf8_lossy(&requests[1].body),
            "Action=AssumeRole&Version=2011-06-15&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fsecond&RoleSessionName=me\
             &DurationSeconds=900&PolicyArns.member.1.arn=arn%3Ap&ExternalId=x\
             &Tags.member.1.Key=k&Tags.member.1.Value=v+w&TransitiveTagKeys.member.1=k"
        );
    });
}

#[test]
fn a_json_call_is_repeated_only_for_a_passing_cause() {
    isolated(|| {
        let refusal = |code: &str| Reply::json(json!({ "__type": format!("com.amazonaws#{code}"), "message": "No." }));
        let server = Server::http(move |request| match request.repeat {
            0 => refusal("ProvisionedThroughputExceededException").with_status(400),
            1 => Reply::json(json!({ "damaged": true })).header("x-amz-crc32", "1"),
            2 => refusal("InvalidSignatureException").with_status(400).header("Date", "Thu, 01 Jan 2099 00:00:00 GMT"),
            3 => Reply::ok("{}").header("x-amz-crc32", "2745614147"),
            4 => refusal("ConditionalCheckFailedException").with_status(400),
            _ => refusal("InternalServerError").with_status(500),
        });
        let aws = Aws::new(settings(&server), &context()).unwrap();
        let call = || aws.call(Service::DYNAMODB, "PutItem", &json!({ "TableName": "locks" }));
        assert_eq!(call().unwrap(), json!({}));
        assert_eq!(call().unwrap_err().kind, ErrorKind::ConditionFailed);
        let expected = format!("{} answered 500 InternalServerError: No (tried 3 times)", server.host());
        assert_eq!(call().unwrap_err().to_string(), expected);
        let request = &server.requests()[3];
        assert_eq!(request.header("x-amz-target"), Some("DynamoDB_20120810.PutItem"));
        assert!(request.header("x-amz-date").unwrap() > "2098");
    });
}

fn gcs_bucket(server: &Server, name: &str) -> storage::Bucket {
    let user = json!({
        "type": "external_account_authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "token_url": format!("{}/token", server.url()),
    });
    let settings = google::Settings {
        credentials: Some(user.to_string()),
        storage_endpoint: Some(format!("{}/storage/v1/b", server.url())),
        ..google::Settings::default()
    };
    storage::Bucket::new(&Google::new(settings, &context()), name).unwrap()
}

#[test]
fn gcs_writes_hold_to_their_conditions() {
    isolated(|| {
        let store = Gcs::default();
        store.buckets.create("state");
        let server = Server::http(move |request| match (request.path.starts_with("/upload"), request.repeat) {
            (true, 0) => gcs::refusal(401, "authError", "Revoked."),
            (true, 1) => gcs::refusal(429, "rateLimitExceeded", "Too fast."),
            _ => store.answer(request),
        });
        let state = gcs_bucket(&server, "state");
        let put = |content: &[u8], if_generation| {
            state.put("a/b c", content, &storage::Put { if_generation, ..Default::default() })
        };
        let first = put(b"1", Some(0)).unwrap();
        assert_eq!(server.paths().iter().filter(|path| *path == "/token").count(), 2);
        assert_eq!(put(b"2", Some(0)).unwrap_err().kind, ErrorKind::ConditionFailed);
        let second = put(b"\r\n2\r\n", first.generation).unwrap();
        assert_eq!(state.read("a/b c", Default::default()).unwrap(), (second.clone(), b"\r\n2\r\n".to_vec()));
        assert_eq!(state.head("a/b c", Default::default()).unwrap(), second);
        assert_eq!(state.list("", Some("/")).unwrap().prefixes, ["a/"]);
        assert_eq!(state.delete("a/b c", first.generation).unwrap_err().kind, ErrorKind::ConditionFailed);
        state.delete("a/b c", second.generation).unwrap();

        let failure = |bucket: &storage::Bucket, name| bucket.read(name, Default::default()).unwrap_err().kind;
        assert_eq!(failure(&state, "a/b c"), ErrorKind::NoSuchObject);
        assert_eq!(failure(&gcs_bucket(&server, "other"), "a"), ErrorKind::NoSuchBucket);

        let key = CustomerKey([7; 32]);
        let with = |encryption| state.put("secret", b"3", &storage::Put { encryption, ..Default::default() }).unwrap();
        with(Encryption::Kms("projects/p".into()));
        assert_eq!(server.requests().last().unwrap().parameter("kmsKeyName").as_deref(), Some("projects/p"));
        with(Encryption::Customer(key.clone()));
        assert_eq!(failure(&state, "secret"), ErrorKind::Service);
        assert_eq!(state.read("secret", storage::Get { customer_key: Some(&key), generation: None }).unwrap().1, b"3");
    });
}

#[test]
fn impersonation_passes_through_its_delegates() {
    isolated(|| {
        let server = Gcs::default().serve();
        let url = |path: &str| format!("{}{path}", server.url());
        let file = json!({
            "type": "impersonated_service_account",
            "service_account_impersonation_url": url("/v1/projects/-/serviceAccounts/robot:generateAccessToken"),
            "delegates": ["between"],
            "source_credentials": {
                "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
                "token_uri": url("/token"),
            },
        });
        let google =
            Google::new(google::Settings { credentials: Some(file.to_string()), ..Default::default() }, &context());
        assert_eq!([(); 2].map(|()| google.access_token().unwrap()), ["robot-by-refresh_token"; 2]);
        let [_, request] = &server.requests()[..] else { panic!("the token was not kept") };
        let body: Json = serde_json::from_slice(&request.body).unwrap();
        assert_eq!(body["delegates"], json!(["projects/-/serviceAccounts/between"]));
    });
}

#[test]
fn each_run_of_a_process_signs_in_by_its_own_variables_and_folder() {
    isolated(|| {
        let (aws, google) = (state_store().serve(), Gcs::default().serve());
        for name in ["one", "other"] {
            let stack = Stack::empty();
            let keys = json!({ "Version": 1, "AccessKeyId": name, "SecretAccessKey": "s" });
            stack.write("keys.json", &keys.to_string()).write("config", "[default]\ncredential_process = cat $KEYS");
            let account = json!({
                "type": "external_account", "audience": "pool", "subject_token_type": "jwt",
                "token_url": format!("{}/token", google.url()), "credential_source": { "file": "proof" },
            });
            stack.write("google.json", &account.to_string()).write("proof", name);
            let variables = [
                ("HOME", "/nonexistent"),
                ("AWS_CONFIG_FILE", "config"),
                ("KEYS", "keys.json"),
                ("GOOGLE_APPLICATION_CREDENTIALS", "google.json"),
            ];
            let context = Context::new(stack.path(""), variables);

            let signed_in = Aws::new(Settings { keys: None, ..settings(&aws) }, &context).unwrap();
            Bucket::new(&signed_in, "state", Addressing::Path).unwrap().list("", None).unwrap();
            let authorization = aws.requests().last().unwrap().header("authorization").unwrap().to_owned();
            assert!(authorization.contains(&format!("Credential={name}/")), "{authorization}");
            Google::new(Default::default(), &context).access_token().unwrap();
            assert_eq!(google.requests().last().unwrap().field("subject_token").unwrap(), name);
        }
    });
}

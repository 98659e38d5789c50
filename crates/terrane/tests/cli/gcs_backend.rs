//! The `gcs` backend: signing in, keys, lost answers and throttling.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value as Json, json};
use terrane_loopback::gcs::{Gcs, refusal};
use terrane_loopback::{Reply, Request, Server, isolated};

use crate::harness::Stack;

const TOKEN: &str = "access_token = \"given\"";

fn serve(answer: impl Fn(&Gcs, &Request) -> Reply + Send + Sync + 'static) -> (Gcs, Server) {
    let gcs = Gcs::default();
    gcs.buckets.create("state");
    (gcs.clone(), Server::http(move |request| answer(&gcs, request)))
}

fn stack(server: &Server, arguments: &str) -> Stack {
    Stack::new(&format!(
        "terraform {{\nbackend \"gcs\" {{\nbucket = \"state\"\nprefix = \"/app\"\n\
         storage_custom_endpoint = \"{}/storage/v1/b\"\n{arguments}\n}}\n}}\nresource \"terraform_data\" \"a\" {{}}",
        server.url()
    ))
}

#[test]
fn bad_arguments_are_named() {
    isolated(|| {
        let (_, server) = serve(Gcs::answer);
        let stack = stack(&server, "");
        stack.fails("GOOGLE_CREDENTIALS=s3cr3t init").says("JSON").never_says("s3cr3t");
        stack.fails("GOOGLE_ENCRYPTION_KEY=s3cr3t init").says("base64").never_says("s3cr3t");
        stack.fails("GOOGLE_ENCRYPTION_KEY=a GOOGLE_KMS_ENCRYPTION_KEY=b init").says("kms_encryption_key");
        assert!(server.requests().is_empty());
    });
}

#[test]
fn the_arguments_choose_the_identity() {
    isolated(|| {
        let (gcs, server) = serve(Gcs::answer);
        let iam = Server::https(move |request| gcs.answer(request));
        let tunnel = Reply::tunnel(&iam);
        let proxy = Server::http(move |_| tunnel.clone());
        let route = format!("HTTPS_PROXY={} SSL_CERT_FILE={}", proxy.url(), iam.ca_file().display());
        let user = json!({
            "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
            "token_uri": format!("{}/token", server.url()),
        });
        let impersonating = "universe_domain = \"example.test\"\nimpersonate_service_account = \"robot\"\n\
                             impersonate_service_account_delegates = [\"middle\"]";
        for (arguments, environment, token) in [
            (TOKEN, "GOOGLE_CREDENTIALS=user.json", "given"),
            ("credentials = \"~/user.json\"", "", "refresh_token"),
            ("", &format!("GOOGLE_BACKEND_CREDENTIALS='{user}' GOOGLE_CREDENTIALS=wrong"), "refresh_token"),
            ("", "GOOGLE_APPLICATION_CREDENTIALS=user.json", "refresh_token"),
            ("", &format!("GCE_METADATA_HOST={}", server.host()), "machine"),
            (impersonating, &format!("{route} GOOGLE_OAUTH_ACCESS_TOKEN=own"), "robot-by-own"),
        ] {
            stack(&server, arguments).write("user.json", &user.to_string()).ok(&format!("{environment} plan -init"));
            assert_eq!(server.requests().last().unwrap().header("authorization"), Some(&*format!("Bearer {token}")));
        }
        let asked: Json = serde_json::from_slice(&iam.requests()[0].body).unwrap();
        assert_eq!(asked["delegates"], json!(["projects/-/serviceAccounts/middle"]));
    });
}

#[test]
fn the_kms_key_covers_state_and_journal() {
    isolated(|| {
        let (_, server) = serve(Gcs::answer);
        stack(&server, &format!("{TOKEN}\nkms_encryption_key = \"k\"")).apply();
        let writes: Vec<_> = server.requests().into_iter().filter(|request| request.method == "POST").collect();
        assert!(writes.iter().any(|write| write.parameter("name").unwrap().contains(".tfstate.journal/")));
        for write in writes {
            let is_lock = write.parameter("name").unwrap() == "app/default.tflock";
            assert_eq!(write.parameter("kmsKeyName").as_deref(), (!is_lock).then_some("k"));
        }
    });
}

#[test]
fn any_write_may_lose_its_answer_or_be_throttled() {
    isolated(|| {
        for is_throttled in [false, true] {
            let seen = Mutex::new(HashSet::new());
            let (gcs, server) = serve(move |gcs, it| {
                let is_first = it.method != "GET" && seen.lock().unwrap().insert((it.path.clone(), it.query.clone()));
                if is_first && is_throttled {
                    return refusal(429, "rateLimitExceeded", "Too many changes to the object.");
                }
                let reply = gcs.answer(it);
                if is_first { Reply::hang_up() } else { reply }
            });
            let stack = stack(&server, TOKEN);
            stack.apply();
            assert_eq!(gcs.buckets.names("state"), ["app/default.tfstate"]);
            stack.ok("state list").says("terraform_data.a");
        }
    });
}

#[test]
fn the_locks_id_is_its_generation() {
    isolated(|| {
        // The shortest form of a 404 that Google documents.
        let (gcs, server) = serve(|gcs, request| match gcs.answer(request) {
            reply if reply.status == 404 => refusal(404, "notFound", "Not Found"),
            reply => reply,
        });
        let stack = stack(&server, TOKEN);
        stack.apply();
        let generation = gcs.buckets.put("state", "app/default.tflock", r#"{"ID": "inner", "Who": "a colleague"}"#);
        stack.fails("plan").says("a colleague").says(&generation.to_string());
        stack.fails("force-unlock -force inner");
        stack.fails("force-unlock -force 0");
        stack.ok(&format!("force-unlock -force {generation}"));
        stack.ok("plan");
    });
}

//! Listings, the refusals of Azure Storage, and settings that cannot work.

use terrane_loopback::azure::KEY;
use terrane_loopback::{Reply, Request, isolated};

use super::{Azure, is_listing, page, refusal};

const STATE: &str =
    r#"{"version":4,"serial":1,"lineage":"l","outputs":{"a":{"value":"kept","type":"string"}},"resources":[]}"#;

fn with_storage(storage: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Azure {
    Azure::with(&format!("access_key = \"{KEY}\""), |_| None, storage)
}

fn is_for_journal(request: &Request) -> bool {
    request.parameter("prefix").is_some_and(|prefix| prefix.contains(".journal/"))
}

#[test]
fn workspaces_are_listed_through_empty_pages_and_passing_faults() {
    isolated(|| {
        let azure = with_storage(|request| {
            (request.parameter("prefix")? == "appenv:").then(|| match request.parameter("marker").as_deref() {
                _ if request.repeat == 0 => refusal(503, "ServerBusy"),
                _ if request.repeat == 2 => page(&["appenv:lost"], "").dropped_after(70),
                None => page(&["appenv:blue", "appenv:blue/notes"], "2!a&amp;b="),
                Some("2!a&b=") => page(&[], "last"),
                Some(_) => page(&["appenv:r&amp;d"], ""),
            })
        });
        azure.init("").exits(0);
        let listed = azure.run("workspace list").exits(0).stdout;
        assert_eq!(listed.split_whitespace().collect::<Vec<_>>(), ["*", "default", "blue", "r&d"]);
    });
}

#[test]
fn only_a_missing_blob_is_taken_for_no_state() {
    isolated(|| {
        for (reply, cause) in [
            (refusal(404, "ContainerNotFound"), "404 ContainerNotFound: In other words"),
            (Reply::status(404), "answered 404"),
            (Reply::ok(""), "is not about a blob"),
            (refusal(403, "AuthorizationPermissionMismatch"), "signed in with the access key"),
        ] {
            let azure = with_storage(move |request| (!is_listing(request)).then(|| reply.clone()));
            azure.init("");
            azure.run("plan -init -lock=false").exits(1).says(cause);
        }
        with_storage(|_| Some(Reply::ok("<html>Welcome</html>"))).init("").exits(1).says("is not a list of blobs");
        with_storage(|_| Some(page(&[], "again"))).init("").exits(1).says("leads to the next");
    });
}

#[test]
fn the_journal_is_passed_over_only_if_the_credentials_do_not_cover_it() {
    isolated(|| {
        for (token, code, exit) in [
            ("sr=c&sig=s", "AuthorizationPermissionMismatch", 0),
            ("sr=b&sig=s", "AuthenticationFailed", 0),
            ("sr=c&sig=s", "AuthenticationFailed", 1),
            ("sr=c&sig=s", "AuthorizationFailure", 1),
        ] {
            let storage = move |request: &Request| match is_listing(request) {
                true => is_for_journal(request).then(|| refusal(403, code)),
                false => Some(Reply::ok(STATE).header("ETag", "\"1\"")),
            };
            let azure = Azure::with(&format!("sas_token = \"{token}\""), |_| None, storage);
            azure.init("");
            azure
                .run("plan -init -lock=false")
                .exits(exit)
                .says(if exit == 0 { "kept" } else { code })
                .never_says("sig=");
        }
    });
}

#[test]
fn a_silent_account_ends_at_the_time_out() {
    isolated(|| {
        let azure = with_storage(|_| Some(Reply::silence()));
        azure.init("ARM_TIMEOUT_SECONDS=1").exits(1).says("no answer for 1s");
        assert!(azure.storage.requests().len() <= 1);
    });
}

#[test]
fn settings_that_cannot_work_are_refused_before_any_request() {
    isolated(|| {
        let azure = Azure::new("");
        for (line, cause) in [
            ("init -backend-config=storage_account_name=Team", "not the name of a storage account"),
            ("init -backend-config=container_name=a--b", "not the name of a container"),
            ("init -backend-config=key=..", "not the name of a blob"),
            ("init -backend-config=timeout_seconds=-1", "must not be negative"),
            ("init -backend-config=environment=china", "Only one of"),
            ("ARM_METADATA_HOST= ARM_ENVIRONMENT=mars init", "no Azure cloud named \"mars\""),
            ("ARM_ACCESS_KEY=hush! init", "access key is not Base64"),
            ("ARM_SAS_TOKEN=hush init", "SAS token is not a query"),
            ("ARM_USE_MSI=yes init", "ARM_USE_MSI must be true or false"),
        ] {
            azure.run(line).exits(1).says(cause).never_says("hush");
        }
        assert!(azure.cloud.server.requests().is_empty() && azure.cloud.proxy.requests().is_empty());
    });
}

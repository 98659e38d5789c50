//! Faults of Ignition configs. Which ones are faults was tried with `ignition-validate` 2.14, apart from those that
//! only unpacking or writing a file shows.

use std::io::Write;

use serde_json::{Value as Json, json};
use terrane_formats::base64;
use terrane_plan::{Action, Plan};
use terrane_value::Value;

use crate::fixture::*;

fn config(version: &str, mut sections: Json) -> String {
    sections["ignition"]["version"] = version.into();
    sections.to_string()
}

fn twice(path: &str) -> String {
    config("3.1.0", json!({"storage": {"files": [{"path": path}, {"path": path}]}}))
}

fn gzip(text: &str) -> String {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    base64::encode(packer.finish().unwrap())
}

fn faults(version: &str, sections: Json) -> Vec<String> {
    let plan = &mut Plan::default();
    read(plan, "data.ignition_config.a", json!({"rendered": config(version, sections)}), &[]);
    warnings(plan).lines().skip(2).map(|line| line.trim().to_owned()).collect()
}

#[test]
fn entries_must_differ() {
    let sections = json!({
        "storage": {"files": [{"path": "/a"}], "directories": [{"path": "/a"}, {"path": "/b"}]},
        "systemd": {"units": [{"name": "a.service", "dropins": [{"name": "x.conf"}, {"name": "x.conf"}]},
                              {"name": "a.service", "dropins": [{"name": "x.conf"}]}]},
        "passwd": {"users": [{"name": "a", "sshAuthorizedKeys": ["k", "k"]}], "groups": [{"name": "a"}]},
    });
    assert_eq!(
        faults("3.1.0", sections.clone()),
        [
            r#"storage.directories[0] and storage.files[0] are the same path "/a"."#,
            r#"systemd.units[0] and systemd.units[1] are the same unit "a.service"."#,
            r#"systemd.units[0].dropins[0] and systemd.units[0].dropins[1] are the same drop-in "x.conf"."#,
            "passwd.users[0].sshAuthorizedKeys[0] and passwd.users[0].sshAuthorizedKeys[1] are the same SSH key.",
        ]
    );
    assert_eq!(faults("2.1.0", sections), [""; 0]);
}

#[test]
fn nodes_and_units_must_make_sense() {
    let files = json!([{"path": "/l/a"}, {"path": "/la"}, {"path": "/d/a"}, {"path": "/x//y", "mode": 9999},
                       {"path": "/o", "overwrite": true}]);
    let links = json!([{"path": "/l", "target": "/d"}, {"path": "/h", "target": "/d", "hard": true}]);
    let storage = json!({"files": files, "links": links, "directories": [{"path": "/d"}]});
    let systemd = json!({"units": [{"name": "a", "dropins": [{"name": "b"}]}]});
    assert_eq!(
        faults("3.0.0", json!({"storage": storage, "systemd": systemd})),
        [
            r#"storage.files[0] ("/l/a") lies below storage.links[0], which is not a directory."#,
            r#"storage.files[3] ("/x//y") needs an absolute path in its simplest form."#,
            r#"storage.files[3] ("/x//y") needs a mode from 0 to 4095."#,
            r#"storage.files[4] ("/o") has overwrite, but no source."#,
            r#"storage.links[1] ("/h") is a hard link to a directory."#,
            r#"systemd.units[0] ("a") needs a name that ends in a type of unit, such as .service."#,
            r#"systemd.units[0].dropins[0] ("b") needs a name that ends in .conf."#,
        ]
    );
}

#[test]
fn contents_must_be_fetchable() {
    let hash = json!({"hash": "sha256-ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"});
    let packed = format!("data:;base64,{}", gzip("a"));
    for (version, contents, fault) in [
        ("3.1.0", json!({"source": "HTTP://a/b"}), None),
        ("3.2.0", json!({"source": "gs://a/b"}), None),
        ("3.1.0", json!({"source": "gs://a/b"}), Some("URL scheme")),
        ("3.1.0", json!({"source": "/etc/a"}), Some("URL scheme")),
        ("3.1.0", json!({"source": "data:,a b"}), Some("malformed")),
        ("3.1.0", json!({"source": "data:,a%zz"}), Some("malformed")),
        ("3.1.0", json!({"source": "data:;base64,!!"}), Some("malformed")),
        ("3.1.0", json!({"source": "data:,a", "compression": "xz"}), Some("other than gzip")),
        ("3.1.0", json!({"source": "data:,a", "compression": "gzip"}), Some("is not gzip")),
        ("3.1.0", json!({"source": "data:,%61", "verification": hash}), None),
        ("3.1.0", json!({"source": packed, "compression": "gzip", "verification": hash}), None),
        ("3.1.0", json!({"source": "data:,b", "verification": hash}), Some("do not match")),
        ("3.0.0", json!({"source": "data:,a", "verification": hash}), Some("needs a hash")),
        ("3.1.0", json!({"verification": hash}), Some("no source")),
    ] {
        let found = faults(version, json!({"storage": {"files": [{"path": "/a", "contents": contents}]}})).concat();
        assert!(fault.map_or(found.is_empty(), |fault| found.contains(fault)), "{contents}: {found}");
    }
}

#[test]
fn user_data_is_found_in_any_wrapping_and_reported_once() {
    let plan = &mut Plan::default();
    read(plan, "data.ignition_config.a", json!({"rendered": twice("/a")}), &[]);
    add(plan, "x_vm.copy", Action::Create, json!({"custom_data": base64::encode(twice("/a"))}));
    add(plan, "x_vm.packed", Action::Create, json!({"metadata": {"user_data": gzip(&twice("/b"))}}));
    add(plan, "x_vm.cut", Action::Create, json!({"user_data": "{\"ignition\": {"}));
    add(plan, "x_vm.other", Action::Create, json!({"content": "{ // \"ignition\"", "user_data": "eyes"}));
    check(
        plan,
        r#"
data.ignition_config.a: Ignition config of data.ignition_config.a would fail at boot
A machine that gets this config does not start:
  storage.files[0] and storage.files[1] are the same path "/a".
x_vm.packed: Ignition config of x_vm.packed would fail at boot
A machine that gets this config does not start:
  storage.files[0] and storage.files[1] are the same path "/b".
x_vm.cut: Ignition config of x_vm.cut would fail at boot
A machine that gets this config does not start:
  It is not JSON, from line 1 column 14.
"#,
    );
}

#[test]
fn the_known_pieces_of_a_later_read_are_checked() {
    let plan = &mut Plan::default();
    let piece = Value::string(r#"{"path":"/a"}"#);
    let files = Value::tuple(vec![piece.clone(), Value::dynamic(), Value::string(""), piece]);
    add(plan, "data.ignition_config.a", Action::Read, json!({})).after = Value::object([("files", files)]);
    assert!(warnings(plan).contains(r#"storage.files[0] and storage.files[3] are the same path "/a"."#));
}

#[test]
fn a_sensitive_path_is_not_quoted() {
    let plan = &mut Plan::default();
    read(plan, "data.ignition_file.a", json!({"path": "/hunter1"}), &["path"]);
    read(plan, "data.ignition_config.a", json!({"rendered": twice("/hunter1")}), &[]);
    read(plan, "data.ct_config.a", json!({"content": "", "rendered": twice("/hunter2")}), &["content"]);
    sensitive(add(plan, "x_vm.a", Action::Create, json!({"user_data": twice("/hunter3")})), "user_data");
    read(plan, "data.template_file.a", json!({"vars": {"token": "hunter4", "none": ""}}), &["vars"]);
    add(plan, "x_vm.b", Action::Create, json!({"user_data": base64::encode(twice("/run/hunter4/a"))}));
    add(plan, "x_vm.c", Action::Create, json!({"user_data": twice("/open")}));
    let text = warnings(plan);
    assert!(text.contains("the same path \"/open\"."), "{text}");
    assert_eq!((text.matches("are the same path.").count(), text.contains("hunter")), (4, false), "{text}");
}

#[test]
fn in_a_partial_plan_an_old_result_counts_only_where_a_machine_gets_it() {
    let plan = &mut Plan::default();
    read(plan, "data.ignition_config.old", json!({"rendered": twice("/old")}), &[]);
    read(plan, "data.ct_config.used", json!({"content": "", "rendered": twice("/hunter2")}), &["content"]);
    plan.previous_state = plan.prior_state.clone();
    assert!(warnings(plan).contains("/old"));

    plan.targets.push(terrane_addr::Target::Instance("x_vm.a".parse().unwrap()));
    read(plan, "data.ignition_config.new", json!({"rendered": twice("/new")}), &[]);
    add(plan, "x_vm.a", Action::Create, json!({"user_data": base64::encode(twice("/hunter2"))}));
    let text = warnings(plan);
    assert!(text.contains("/new") && text.contains("x_vm.a: "), "{text}");
    assert!(!text.contains("/old") && !text.contains("hunter"), "{text}");
}

#[test]
fn manifests_in_files_are_checked() {
    let source = format!("data:;base64,{}", base64::encode("apiVersion: batch/v1beta1\nkind: CronJob\n"));
    let files = json!([{"path": "/job.yaml", "contents": {"source": source}}]);
    let plan = &mut Plan::default();
    read(
        plan,
        "data.ignition_config.a",
        json!({"rendered": config("3.1.0", json!({"storage": {"files": files}}))}),
        &[],
    );
    check(
        plan,
        r#"
data.ignition_config.a: Removed Kubernetes API: batch/v1beta1 CronJob
A manifest uses CronJob from batch/v1beta1, which Kubernetes 1.25 and later do not serve. Its successor is batch/v1. It is in the file "/job.yaml" of this Ignition config.
"#,
    );
}

//! Each call of the provider trait, in both protocols and both encodings of a reply.

use std::fs;
use std::time::SystemTime;

use terrane_provider::{Deferral, MoveObject, Read, ReadData, Stored, Upgrade};
use terrane_schema::Nesting;
use terrane_value::Type;

use super::*;

fn in_each_dialect(test: impl Fn(&Bench, &dyn Provider)) {
    for (protocol, quirks) in [(Protocol::V5, &[][..]), (Protocol::V6, &[]), (Protocol::V5, &[Quirk::Json])] {
        let bench = Bench::new(protocol, quirks);
        test(&bench, &*bench.configured());
    }
}

#[test]
fn schemas_arrive_whole() {
    in_each_dialect(|_, provider| {
        assert_eq!(provider.type_names(Mode::Managed).unwrap(), ["test_legacy", "test_object"]);
        assert_eq!(provider.type_names(Mode::Ephemeral).unwrap(), ["test_token"]);
        assert!(provider.resource_schema(Mode::Data, "test_legacy").unwrap().is_none());
        assert!(provider.provider_schema().unwrap().block.attributes["dir"].required);
        assert!(provider.meta_schema().unwrap().unwrap().block.attributes["label"].optional);

        let schema = provider.resource_schema(Mode::Managed, OBJECT).unwrap().unwrap();
        let (attributes, blocks) = (&schema.block.attributes, &schema.block.blocks);
        assert_eq!(schema.version, 1);
        assert!(attributes["password"].write_only && !attributes["secret"].write_only);
        assert!(attributes["secret"].sensitive && attributes["size"].optional && attributes["size"].computed);
        assert_eq!((blocks["rule"].nesting, blocks["rule"].max_items), (Nesting::List, 3));
        assert_eq!(blocks["tag"].nesting, Nesting::Set);
    });
}

#[test]
fn protocol_6_has_nested_attributes() {
    let bench = Bench::new(Protocol::V6, &[]);
    let provider = bench.configured();
    let schema = provider.resource_schema(Mode::Managed, OBJECT).unwrap().unwrap();
    let endpoints = &schema.block.attributes["endpoints"];
    assert_eq!(endpoints.ty, Type::map(Type::object([("host", Type::String), ("url", Type::String)])));
    assert!(endpoints.nested.as_ref().unwrap().attributes["url"].computed);

    let created = ok(create(&*provider, r#"{"name":"a","endpoints":{"e":{"host":"h"}}}"#));
    assert_eq!(field(&created.object.value, "endpoints"), r#"{"e":{"host":"h","url":"https://h"}}"#);
}

#[test]
fn an_object_is_created_refreshed_updated_and_deleted() {
    in_each_dialect(|bench, provider| {
        let object = |text| config(provider, Mode::Managed, OBJECT, text);
        let read = |prior: &Object| ok(provider.read(Read { type_name: OBJECT, prior, meta: None }));
        let first = object(r#"{"name":"a","text":"one","password":"p","rule":[{"port":80}]}"#);
        ok(provider.validate_resource(Mode::Managed, OBJECT, &first));
        let planned = ok(plan(provider, OBJECT, &absent(provider, OBJECT), &first));
        assert!(!planned.object.value.get("id").unwrap().is_known() && !planned.legacy_type_system);

        let created = ok(change(provider, OBJECT, &absent(provider, OBJECT), &first)).object;
        assert_eq!(field(&created.value, "rule"), r#"[{"port":80}]"#);
        assert_eq!(field(&created.value, "password"), "null");
        assert_eq!(fs::read_to_string(bench.file("a.password")).unwrap(), "p");

        let file = bench.file("a.json");
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("one", "drifted")).unwrap();
        let refreshed = read(&created);
        assert_eq!(field(&refreshed.value, "text"), r#""drifted""#);

        // The revision is counted in private data, so this shows that read, plan and apply all carry it.
        let updated = ok(change(provider, OBJECT, &refreshed, &first)).object;
        assert_eq!(field(&updated.value, "revision"), "2");

        let renamed = ok(plan(provider, OBJECT, &updated, &object(r#"{"name":"b"}"#)));
        assert_eq!(renamed.requires_replace.iter().map(ToString::to_string).collect::<Vec<_>>(), [".name"]);

        assert!(ok(change(provider, OBJECT, &updated, &absent(provider, OBJECT).value)).object.value.is_null());
        assert!(read(&updated).value.is_null());
    });
}

#[test]
fn a_delete_is_planned_only_by_a_plugin_that_asks() {
    for (quirks, plans) in [(&[][..], 2), (&[Quirk::Old], 1)] {
        let bench = Bench::new(Protocol::V5, quirks);
        let provider = &*bench.configured();
        let created = ok(create(provider, r#"{"name":"a"}"#)).object;
        let planned = ok(plan(provider, OBJECT, &created, &absent(provider, OBJECT).value)).object;
        assert!(planned.value.is_null());
        assert_eq!(planned.private, b"1");
        assert_eq!(bench.launcher.calls().iter().filter(|call| *call == "PlanResourceChange").count(), plans);
    }
}

#[test]
fn diagnostics_keep_severity_and_path() {
    in_each_dialect(|_, provider| {
        let validate =
            |text| provider.validate_resource(Mode::Managed, OBJECT, &config(provider, Mode::Managed, OBJECT, text));
        let warned = validate(r#"{"name":"a","text":""}"#);
        assert!(!warned.has_errors() && warned.value.is_some());
        assert_eq!(warned.problems[0].path.to_string(), ".text");
        assert_eq!(failure(validate(r#"{"name":"a/b"}"#)), "A name has no slash: See name.");
        let nameless = Value::object([("dir", Value::string(""))]);
        assert_eq!(failure(provider.validate_provider(&nameless)), "The folder has no name: See dir.");
    });
}

#[test]
fn a_failed_create_returns_its_partial_object() {
    in_each_dialect(|_, provider| {
        let reply = create(provider, r#"{"name":"a","fail":"create"}"#);
        assert_eq!(reply.problems[0].summary, "The object is only half made");
        assert_eq!(field(&reply.value.unwrap().object.value, "id"), r#""a""#);
    });
}

#[test]
fn provider_meta_is_sent() {
    in_each_dialect(|_, provider| {
        let (prior, config) = (absent(provider, OBJECT), config(provider, Mode::Managed, OBJECT, r#"{"name":"a"}"#));
        let planned = ok(plan(provider, OBJECT, &prior, &config)).object;
        let meta = Value::object([("label", Value::string("mine"))]);
        let request = ApplyChange {
            type_name: OBJECT,
            prior: &prior.value,
            planned: &planned,
            config: &config,
            meta: Some(&meta),
        };
        assert_eq!(field(&ok(provider.apply(request)).object.value, "label"), r#""mine""#);
    });
}

#[test]
fn a_legacy_resource_says_so() {
    in_each_dialect(|_, provider| {
        let (prior, config) = (
            absent(provider, "test_legacy"),
            config(provider, Mode::Managed, "test_legacy", r#"{"name":"a","text":"A"}"#),
        );
        assert!(ok(plan(provider, "test_legacy", &prior, &config)).legacy_type_system);
        let applied = ok(change(provider, "test_legacy", &prior, &config));
        assert!(applied.legacy_type_system);
        assert_eq!(field(&applied.object.value, "text"), r#""a""#);
    });
}

#[test]
fn stored_objects_are_upgraded() {
    in_each_dialect(|_, provider| {
        let upgrade = |version, attributes| provider.upgrade(Upgrade { type_name: OBJECT, version, attributes });
        assert_eq!(field(&ok(upgrade(0, Stored::Json(r#"{"name":"a","title":"t"}"#))), "text"), r#""t""#);
        let flat = [("name".into(), "a".into()), ("title".into(), "t".into())].into();
        assert_eq!(field(&ok(upgrade(0, Stored::Flat(&flat))), "text"), r#""t""#);
        // The provider refuses an attribute that it no longer has.
        assert_eq!(field(&ok(upgrade(1, Stored::Json(r#"{"name":"a","removed":1}"#))), "name"), r#""a""#);
        assert!(failure(upgrade(1, Stored::Json("null"))).contains("with no object and no error"));
        assert!(failure(upgrade(u64::MAX, Stored::Json("{}"))).contains("too large"));
    });
}

#[test]
fn objects_are_imported_and_read_as_data() {
    in_each_dialect(|_, provider| {
        let created = ok(create(provider, r#"{"name":"a","text":"t"}"#)).object;
        let (type_name, imported) = ok(provider.import(OBJECT, "a")).remove(0);
        assert_eq!((type_name.as_str(), imported.value, imported.private), (OBJECT, created.value, created.private));
        assert_eq!(failure(provider.import(OBJECT, "b")), "No such object: See id.");
        assert!(failure(provider.import("test_other", "a")).ends_with("the resource type \"test_other\"."));

        let config = config(provider, Mode::Data, OBJECT, r#"{"name":"a"}"#);
        ok(provider.validate_resource(Mode::Data, OBJECT, &config));
        let data = ok(provider.read_data(ReadData { address: None, type_name: OBJECT, config: &config, meta: None }));
        assert_eq!(field(&data, "text"), r#""t""#);
    });
}

#[test]
fn an_object_moves_to_another_type_if_the_plugin_can() {
    let attempt = |bench: &Bench, provider: &dyn Provider| {
        let attributes = Stored::Json(r#"{"id":"a","name":"a","text":"t"}"#);
        provider.move_object(MoveObject {
            source_provider: &bench.plugin().address,
            source: Upgrade { type_name: "test_legacy", version: 0, attributes },
            source_private: b"7",
            source_identity: None,
            target_type: OBJECT,
        })
    };
    in_each_dialect(|bench, provider| {
        let moved = ok(attempt(bench, provider));
        assert_eq!((field(&moved.value, "text").as_str(), &moved.private[..]), (r#""t""#, &b"7"[..]));
    });
    let old = Bench::new(Protocol::V5, &[Quirk::Old]);
    assert!(failure(attempt(&old, &*old.configured())).ends_with("moving test_legacy to test_object."));
}

#[test]
fn an_ephemeral_resource_is_opened_renewed_and_closed() {
    in_each_dialect(|bench, provider| {
        let config = config(provider, Mode::Ephemeral, "test_token", r#"{"name":"a"}"#);
        ok(provider.validate_resource(Mode::Ephemeral, "test_token", &config));
        let opened = ok(provider.open_ephemeral("test_token", &config));
        assert_eq!(field(&opened.object.value, "value"), r#""token for a""#);
        assert!(opened.renew_at > Some(SystemTime::now()) && bench.file("a.token").exists());
        let (private, renew_at) = ok(provider.renew_ephemeral("test_token", &opened.object.private));
        assert!(renew_at >= opened.renew_at);
        ok(provider.close_ephemeral("test_token", &private));
        assert!(!bench.file("a.token").exists());
    });
}

#[test]
fn functions_are_called() {
    in_each_dialect(|bench, provider| {
        let join = |last| provider.call_function("join", &[Value::string("-"), Value::string("a"), last]);
        assert_eq!(join(Value::string("b")).unwrap(), Value::string("a-b"));
        assert_eq!(join(Value::unknown(Type::String)).unwrap(), Value::unknown(Type::String));
        let error = join(Value::string("")).unwrap_err();
        assert_eq!((error.message.as_str(), error.argument), ("a part is empty", Some(2)));
        assert_eq!(join(Value::null(Type::String)).unwrap_err().argument, Some(2));
        assert_eq!(provider.call_function("join", &[]).unwrap_err().message, "too few arguments for join");
        assert_eq!(provider.call_function("split", &[]).unwrap_err().message, "the provider has no function split");

        assert_eq!(provider.fresh().functions().unwrap().keys().collect::<Vec<_>>(), ["join"]);
        assert_eq!(provider.functions().unwrap().keys().collect::<Vec<_>>(), ["dir", "join"]);
        assert_eq!(provider.call_function("dir", &[]).unwrap().as_str(), bench.dir.path().to_str());
    });
    assert!(Bench::new(Protocol::V5, &[Quirk::Old]).configured().functions().unwrap().is_empty());
}

#[test]
fn a_plugin_defers_only_where_it_may() {
    let bench = Bench::new(Protocol::V6, &[]);
    for (deferral_allowed, expected) in [(true, Some(Deferral::ProviderConfigUnknown)), (false, None)] {
        let provider = &*bench.open();
        let unknown = Value::object([("dir", Value::unknown(Type::String))]);
        ok(provider.configure(Configure { config: &unknown, deferral_allowed }));
        let config = config(provider, Mode::Managed, OBJECT, r#"{"name":"a"}"#);
        let reply = plan(provider, OBJECT, &absent(provider, OBJECT), &config);
        assert_eq!((reply.deferred, reply.value.is_some()), (expected, true));
    }
}

#[test]
fn messages_may_be_larger_than_the_default_limit() {
    let bench = Bench::new(Protocol::V6, &[]);
    let text = "x".repeat(5 << 20);
    let created = ok(create(&*bench.configured(), &format!(r#"{{"name":"a","text":"{text}"}}"#)));
    assert!(created.object.value.get("text").unwrap().as_str() == Some(&text));
}

//! The `terraform` and `null` providers.

use terrane_provider::{MoveObject, Stored, Upgrade};
use terrane_value::Value;

use crate::driver::*;

#[test]
fn data_follows_its_input_and_is_replaced_by_its_trigger() {
    let mut data = Instance::created("terraform_data", "{'input':[1]}").unwrap();
    let id = data.show("id");
    assert_eq!(show(&data.plan("{'input':2}"), "id output"), format!("{id} ?"));
    data.apply("{}").unwrap();
    assert_eq!(data.show("id output"), format!("{id} null"));
    assert_eq!(data.action("{'triggers_replace':1}"), ".triggers_replace");
    assert_eq!(show(&Instance::new("terraform_data").plan("{}"), "id output"), "? null");
    refused(Instance::created("terraform_data", "{'output':1}"), "the provider computes it");
}

#[test]
fn a_null_resource_moves_to_data() {
    let moved = |type_name| {
        let source = Upgrade { type_name, version: 0, attributes: Stored::Json(r#"{"id":"7","triggers":{"a":"b"}}"#) };
        let source_provider = &"hashicorp/null".parse().unwrap();
        let request = MoveObject {
            source_provider,
            source,
            source_private: &[],
            source_identity: None,
            target_type: "terraform_data",
        };
        provider("terraform").move_object(request).value
    };
    let mut data = Instance::new("terraform_data");
    data.object = moved("null_resource").unwrap().value;
    assert_eq!((data.show("id"), data.action("{'triggers_replace':{'a':'b'}}")), ("'7'".into(), "none".into()));
    assert!(moved("random_id").is_none());
}

#[test]
fn a_new_null_trigger_does_not_replace() {
    let null = Instance::created("null_resource", "{'triggers':{'a':'1'}}").unwrap();
    assert_eq!(null.action("{'triggers':{'a':'1','b':null}}"), "update");
    for config in ["{'triggers':{'a':null}}", "{'triggers':{'a':'1','b':''}}", "{}"] {
        assert_eq!(null.action(config), ".triggers");
    }
    let read = read("null_data_source", "{'inputs':{'a':'1'}}").unwrap();
    assert_eq!(show(&read, "id outputs has_computed_default"), "'static' {'a':'1'} 'default'");
}

#[test]
fn remote_state_reads_only_the_backends_that_it_is_given() {
    refused(read("terraform_remote_state", "{'backend':'s3'}"), "the backend \"s3\"");
    refused(read("terraform_remote_state", "{'backend':'s3','defaults':1}"), "be an object or a map");
}

#[test]
fn values_become_source_text_and_back() {
    let given = value(r"{'a':1,'bbb':[1,{'x':1,'y y':{}},[{'q':1},{'r':2}],'${\u200b'],'n':-1,'qqqq':null}");
    let expected = r#"a = 1
bbb = [1, {
  x     = 1
  "y y" = {}
  }, [{
    q = 1
    }, {
    r = 2
}], "$${\u200b"]
n    = -1
qqqq = null
"#;
    assert_eq!(call("terraform", "encode_tfvars", given.clone()), Ok(Value::string(expected)));
    assert_eq!(call("terraform", "decode_tfvars", Value::string(expected)), Ok(given));
    assert_eq!(call("terraform", "encode_expr", value("{'for':1}")), Ok(Value::string("{\n  for = 1\n}")));
    refused(call("terraform", "encode_tfvars", value("{'a b':1}")), "identifier");
    refused(call("terraform", "decode_tfvars", Value::string("\na = b")), "line 2");
    refused(call("terraform", "decode_tfvars", Value::string("a {}")), "block");
}

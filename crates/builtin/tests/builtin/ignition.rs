//! The `ignition` provider.

use terrane_value::Value;

use crate::driver::*;

#[test]
fn pieces_render_as_the_plugin_does() {
    for (type_name, config, expected) in [
        (
            "ignition_file",
            "{'path':'/a','mode':0,'uid':5,'content':[{'content':'x'}]}",
            "{'group':{},'overwrite':false,'path':'/a','user':{'id':5},\
             'contents':{'source':'data:text/plain;charset=utf-8;base64,eA==','verification':{}}}",
        ),
        (
            "ignition_directory",
            "{'path':'/','mode':420}",
            "{'group':{},'overwrite':false,'path':'/','user':{},'mode':420}",
        ),
        (
            "ignition_link",
            "{'path':'/a','target':''}",
            "{'group':{},'overwrite':false,'path':'/a','user':{},'target':''}",
        ),
        (
            "ignition_disk",
            "{'device':'/dev/a','partition':[{'label':'x'},{'number':0,'sizemib':5}]}",
            "{'device':'/dev/a','partitions':[{'label':'x','typeGuid':''},{'sizeMiB':5,'typeGuid':''}]}",
        ),
        ("ignition_raid", "{'name':'a','level':'1'}", "{'devices':null,'level':'1','name':'a'}"),
        ("ignition_filesystem", "{'device':'/dev/a','format':'','options':['']}", "{'device':'/dev/a'}"),
        (
            "ignition_systemd_unit",
            "{'name':'a.service','enabled':false,'content':'','dropin':[{'name':'a.conf'}]}",
            "{'dropins':[{'name':'a.conf'}],'enabled':false,'name':'a.service'}",
        ),
        (
            "ignition_user",
            "{'name':'a','groups':['','b'],'system':false,'no_log_init':true}",
            "{'groups':['b'],'name':'a','noLogInit':true}",
        ),
        ("ignition_group", r"{'name':'a\b\f<','gid':0}", r"{'name':'a\u0008\u000c\u003c'}"),
    ] {
        assert_eq!(text(&read(type_name, config).unwrap(), "rendered"), expected.replace('\'', "\""));
    }
}

#[test]
fn a_config_rewrites_its_pieces() {
    let groups = ["", "null", r#"{"NAME":"x","gid":0,"foo":1}"#].map(Value::string).to_vec();
    let config = value("{'files':[],'merge':[{'source':'u'}],'replace':[{'source':''}]}")
        .with_entry("groups", Value::tuple(groups));
    let object = read_value("ignition_config", &config).unwrap();
    let expected = "{'ignition':{'config':{'merge':[{'source':'u','verification':{}}],'replace':{'verification':{}}},\
        'proxy':{},'security':{'tls':{}},'timeouts':{},'version':'3.1.0'},\
        'passwd':{'groups':[{'name':''},{'gid':0,'name':'x'}]},'storage':{},'systemd':{}}";
    assert_eq!(text(&object, "rendered"), expected.replace('\'', "\""));
    assert_eq!(
        show(&object, "files merge replace"),
        "null [{'source':'u','verification':''}] [{'source':null,'verification':null}]"
    );
}

#[test]
fn invalid_pieces_are_refused() {
    for (type_name, config, expected) in [
        ("ignition_file", "{'path':'/a'}", "one content block"),
        ("ignition_file", "{'path':'/a','overwrite':true,'source':[{}]}", "overwrite"),
        ("ignition_link", "{'path':'/a/../b','target':'c'}", "absolute path"),
        ("ignition_directory", "{'path':'/a','mode':4096}", "4095"),
        ("ignition_raid", "{'name':'a','level':'stripe','spares':1}", "spares"),
        ("ignition_filesystem", "{'device':'/a','format':'vfat','label':'123456789012'}", "11 bytes"),
        ("ignition_disk", "{'device':'/a','partition':[{'number':1},{'number':1}]}", "different number"),
        (
            "ignition_disk",
            "{'device':'/a','partition':[{'startmib':5,'sizemib':1},{'startmib':1,'sizemib':5}]}",
            "overlap",
        ),
        ("ignition_systemd_unit", "{'name':'a'}", ".service"),
        ("ignition_systemd_unit", r"{'name':'a.timer','content':'[a]\nb=c\\\nd\ne'}", "line 4"),
        ("ignition_user", "{'name':'a','groups':[null]}", "null"),
        ("ignition_config", "{'files':['abc']}", "element 0"),
        ("ignition_config", "{'files':['[]']}", ".storage.files[0]: expected an object"),
    ] {
        refused(read(type_name, config), expected);
    }
}

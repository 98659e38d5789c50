//! The `local` provider.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use terrane_value::Value;

use crate::driver::*;

#[test]
fn a_file_is_written_watched_and_removed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a/b.txt");
    let config = |rest: &str| format!("{{'filename':'{}'{rest}}}", path.display());
    let mut file = Instance::created("local_sensitive_file", &config(",'content_base64':'YWJj'")).unwrap();
    assert_eq!(
        file.show("id content_md5"),
        "'a9993e364706816aba3e25717850c26c9cd0d89d' '900150983cd24fb0d6963f7d28e17f72'"
    );
    assert_eq!(
        [&path, path.parent().unwrap()].map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777),
        [0o700; 2]
    );
    assert_eq!(file.action(&config(",'content':'abc'")), ".content .content_base64");
    assert!(file.still_exists());

    fs::write(&path, b"a\xe2\x82").unwrap();
    assert!(!file.still_exists());
    assert_eq!(show(&read("local_file", &config("")).unwrap(), "content content_base64"), "'a\u{fffd}\u{fffd}' 'YeKC'");
    refused(call("local", "direxists", Value::string(path.to_str().unwrap())), "not a directory");

    file.destroy().unwrap();
    assert_eq!(call("local", "direxists", Value::string(path.to_str().unwrap())), Ok(Value::bool(false)));
    refused(read("local_file", &config("")), "b.txt");
    refused(Instance::created("local_file", &config("")), "Set one of");
    refused(Instance::created("local_file", &config(",'content':'','source':'x'")), "Set only one");
    refused(Instance::created("local_file", &config(",'content':'','file_permission':'1777'")), "octal");
}

#[test]
fn a_command_gives_its_output() {
    let config = |allowed| {
        format!(
            "{{'command':'sh','arguments':['-c','cat >&2; exit 3'],'stdin':'in','allow_non_zero_exit_code':{allowed}}}"
        )
    };
    assert_eq!(show(&open("local_command", &config(true)), "exit_code stdout stderr"), "3 null 'in'");
    refused(read("local_command", &config(false)), "exit status: 3.\n\nin");
    refused(read("local_command", "{'command':'./no such program'}"), "cannot be run");
}

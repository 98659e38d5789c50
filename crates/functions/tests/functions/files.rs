//! Functions that read the disk.

use std::fs;

use tempfile::TempDir;
use terrane_functions::{Environment, Phase};
use terrane_os::Context;
use terrane_value::{Type, Value};

use crate::{call_in, check, check_error, environment_of, planning};

fn tree() -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().to_str().unwrap().to_owned();
    fs::create_dir_all(format!("{root}/sub/deep")).unwrap();
    for name in ["a.txt", ".b.txt", "é.md", "sub/c.txt", "sub/deep/d.yml"] {
        fs::write(format!("{root}/{name}"), "a").unwrap();
    }
    fs::write(format!("{root}/sub/binary"), [0xff, 0]).unwrap();
    (directory, root)
}

#[test]
fn a_file_that_is_written_again_is_read_again_unless_none_may_change() {
    for (may_change, expected) in [(true, "b"), (false, "a")] {
        let (_directory, root) = tree();
        let mut environment = environment_of(Phase::Validate);
        environment.files_may_change &= may_change;
        let read = || call_in(&environment, "file", &[Value::string(format!("{root}/a.txt"))]).unwrap();
        assert_eq!(read(), Value::string("a"));
        fs::write(format!("{root}/a.txt"), "b").unwrap();
        assert_eq!(read(), Value::string(expected));
    }
}

#[test]
fn paths_start_in_the_folder_and_the_home_of_the_run() {
    let (_directory, root) = tree();
    let environment = Environment::new(Phase::Validate, &Context::new(format!("{root}/sub"), [("HOME", &root)]));
    let call = |name, path| call_in(&environment, name, &[Value::string(path)]).unwrap();
    assert_eq!([call("file", "c.txt"), call("file", "~/a.txt")], ["a", "a"].map(Value::string));
    assert_eq!(call("fileexists", "../a.txt"), Value::bool(true));
    assert_eq!(call("abspath", "x"), Value::string(format!("{root}/sub/x")));
    assert_eq!(call("pathexpand", "~/x"), Value::string(format!("{root}/x")));
    let found = call_in(&environment, "fileset", &[".", "**/*.yml"].map(Value::string));
    assert_eq!(found, Ok(Value::set(Type::String, vec![Value::string("deep/d.yml")])));
}

#[test]
fn contents_and_hashes() {
    let (_directory, root) = tree();
    check(&format!(r#"file("{root}/missing/../a.txt")"#), r#""a" : string"#);
    check(&format!(r#"file(sensitive("{root}/a.txt"))"#), r#""a" : string sensitive at ."#);
    check(&format!(r#"filebase64("{root}/sub/binary")"#), r#""/wA=" : string"#);
    for hash in ["md5", "sha1", "sha256", "sha512", "base64sha256", "base64sha512"] {
        check(&format!(r#"file{hash}("{root}/a.txt") != {hash}("a")"#), "false : bool");
    }
    check_error(&format!(r#"file("{root}/sub/binary")"#), "not UTF-8");
    check_error(&format!(r#"file("{root}/sub")"#), "directory");
    check_error(&format!(r#"filesha1("{root}/missing")"#), "does not exist");
    check(&format!(r#"fileexists("{root}/a.txt")"#), "true : bool");
    check(&format!(r#"fileexists("{root}/missing")"#), "false : bool");
    check_error(&format!(r#"fileexists("{root}/sub")"#), "directory");
}

#[test]
fn glob_patterns() {
    let (_directory, root) = tree();
    let cases = [
        ("*.txt", r#"".b.txt", "a.txt""#),
        ("**/*.txt", r#"".b.txt", "a.txt", "sub/c.txt""#),
        ("sub/**", r#""sub/binary", "sub/c.txt", "sub/deep/d.yml""#),
        ("?.md", r#""\u00e9.md""#),
        ("[!.é]*", r#""a.txt""#),
        ("{a,sub/{c,deep/d}}.*", r#""a.txt", "sub/c.txt", "sub/deep/d.yml""#),
        ("sub", ""),
    ];
    for (pattern, files) in cases {
        check(&format!(r#"fileset("{root}", "{pattern}")"#), &format!("[{files}] : set(string)"));
    }
    check(&format!(r#"fileset("{root}/sub/", "../a.*")"#), r#"["../a.txt"] : set(string)"#);
    check_error(&format!(r#"fileset("{root}", "[a")"#), "class");
    check_error(&format!(r#"fileset("{root}", "{{a")"#), "not closed");
}

#[cfg(unix)]
#[test]
fn globs_follow_links_but_not_in_circles() {
    let (_directory, root) = tree();
    std::os::unix::fs::symlink(format!("{root}/sub/deep"), format!("{root}/link")).unwrap();
    std::os::unix::fs::symlink(&root, format!("{root}/sub/up")).unwrap();
    check(&format!(r#"fileset("{root}", "**/*.yml")"#), r#"["link/d.yml", "sub/deep/d.yml"] : set(string)"#);
}

#[test]
fn a_rewritten_file_is_read_again() {
    let (_directory, root) = tree();
    let (environment, path) = (planning(), format!("{root}/a.txt"));
    for turn in 10..60 {
        fs::write(&path, turn.to_string()).unwrap();
        assert_eq!(call_in(&environment, "file", &[Value::string(&path)]), Ok(Value::string(turn.to_string())));
        assert_eq!(environment.read_text(&path).unwrap().unwrap(), turn.to_string());
    }
}

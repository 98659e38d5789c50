//! Functions that read the disk.

use std::fs;

use tempfile::TempDir;
use terrane_functions::{Environment, Phase};
use terrane_value::Value;

use crate::{call_in, check, check_error, planning};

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
        let mut environment = Environment::new(Phase::Validate);
        environment.files_may_change &= may_change;
        let read = || call_in(&environment, "file", &[Value::string(format!("{root}/a.txt"))]).unwrap();
        assert_eq!(read(), Value::string("a"));
        fs::write(format!("{root}/a.txt"), "b").unwrap();
        assert_eq!(read(), Value::string(expected));
    }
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

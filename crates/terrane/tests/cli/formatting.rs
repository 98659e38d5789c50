//! `fmt`: which files it reads, what it prints and how it writes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::Stack;

const UNTIDY: &str = "locals {\na=1\n}\n";
const TIDY: &str = "locals {\n  a = 1\n}\n";

#[test]
fn a_check_lists_what_would_change_and_writes_nothing() {
    let stack = Stack::new(UNTIDY);
    for name in ["a.tfvars", "a.tftest.hcl", "other.hcl", ".hidden.tf", "sub/b.tofu", ".terraform/c.tf"] {
        stack.write(name, UNTIDY);
    }
    stack.write("tidy.tf", TIDY);
    assert_eq!(stack.run("fmt -check").exits(3).stdout, "a.tftest.hcl\na.tfvars\nmain.tf\n");
    assert_eq!(stack.run("fmt -check -list=false").exits(3).stdout, "");
    assert_eq!(stack.run("fmt -check ./sub/../sub/").exits(3).stdout, "sub/b.tofu\n");
    assert_eq!(stack.read("main.tf"), UNTIDY);

    assert_eq!(stack.ok("fmt -recursive").stdout, "a.tftest.hcl\na.tfvars\nmain.tf\nsub/b.tofu\n");
    assert_eq!(stack.ok("fmt -check -recursive").stdout, "");
    assert_eq!([stack.read("sub/b.tofu"), stack.read(".terraform/c.tf")], [TIDY, UNTIDY]);
}

#[test]
fn the_result_or_a_diff_can_be_printed() {
    let stack = Stack::new(UNTIDY);
    assert_eq!(stack.run_with_input("fmt -", UNTIDY).exits(0).stdout, TIDY);
    assert_eq!(stack.run_with_input("fmt -check -", UNTIDY).exits(3).stdout, "");
    assert_eq!(stack.ok("fmt -list=false -write=false").stdout, TIDY);
    assert_eq!(
        stack.run("fmt -check -diff").exits(3).stdout,
        "main.tf\n--- old/main.tf\n+++ new/main.tf\n@@ -1,3 +1,3 @@\n locals {\n-a=1\n+  a = 1\n }\n"
    );
}

#[test]
fn a_faulty_file_is_left_alone_and_the_others_are_formatted() {
    let stack = Stack::new(UNTIDY);
    stack.write("broken.tf", "locals {\na=\n").write("notes.txt", "");
    stack.run("fmt").exits(2).says("broken.tf line 2");
    assert_eq!([stack.read("broken.tf"), stack.read("main.tf")], ["locals {\na=\n", TIDY]);
    stack.run("fmt absent.tf").exits(2).says("cannot read absent.tf");
    stack.run("fmt notes.txt").exits(2).says("Unsupported kind of file");
}

#[test]
fn links_modes_and_foreign_bytes_survive() {
    let stack = Stack::empty();
    fs::write(stack.path("real.txt"), b"# caf\xe9 \xc3\xa9\na=\"\xc3\xa9\"\n").unwrap();
    fs::set_permissions(stack.path("real.txt"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.txt", stack.path("link.tfvars")).unwrap();
    stack.ok("fmt");
    assert_eq!(fs::read(stack.path("real.txt")).unwrap(), b"# caf\xe9 \xc3\xa9\na = \"\xc3\xa9\"\n");
    assert_eq!(fs::metadata(stack.path("real.txt")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(stack.path("link.tfvars").is_symlink());
    assert_eq!(stack.files(), ["link.tfvars", "real.txt"]);
}

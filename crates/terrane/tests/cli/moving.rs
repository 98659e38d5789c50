//! A folder that goes to another job, one on a file system without links, and one that is entered through a link.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use terrane_install::platform;
use terrane_loopback::provider_registry::package;

use crate::harness::Stack;
use crate::plugins;

const MAIN: &str = "resource \"test_object\" \"a\" { name = \"a\" }\nmodule \"m\" { source = \"./m\" }";

fn installed() -> String {
    format!(".terraform/providers/example.com/terrane/test/1.0.0/{}", platform())
}

/// Not yet initialised. Its provider is an archive in the mirror of the home that comes with it.
fn with_packed_plugin() -> (Stack, Stack) {
    let (home, _) = plugins::stack(MAIN.lines().next().unwrap());
    let plugin = fs::read(home.path(&installed()).join("terraform-provider-test_v1.0.0")).unwrap();
    let mirror = home.path(".terraform.d/plugins/example.com/terrane/test");
    fs::create_dir_all(&mirror).unwrap();
    let archive = package(&[("terraform-provider-test", &plugin)]);
    fs::write(mirror.join(format!("terraform-provider-test_1.0.0_{}.zip", platform())), archive).unwrap();
    let stack = Stack::new(MAIN);
    stack.write("settings.tf", &home.read("settings.tf")).write("m/main.tf", "");
    (stack, home)
}

fn at(home: &Stack, line: &str) -> String {
    format!("HOME={} {line}", home.path("").display())
}

/// Links stay links, as in `tar`.
fn moved(stack: Stack) -> Stack {
    let next = Stack::empty();
    assert!(Command::new("cp").arg("-RP").arg(stack.path(".")).arg(next.path("")).status().unwrap().success());
    next
}

#[test]
fn the_next_job_applies_with_another_home_and_path_and_no_permission_to_run() {
    let (stack, home) = with_packed_plugin();
    stack.ok(&at(&home, "plan -init -out=saved"));
    fs::remove_dir_all(home.path(".cache")).unwrap();
    let next = moved(stack);
    let plugin = next.path(&installed()).join("terraform-provider-test");
    fs::set_permissions(plugin, Permissions::from_mode(0o644)).unwrap();
    next.ok("apply saved").says("1 added");
}

#[test]
fn a_mirror_in_the_folder_moves_with_it() {
    let (stack, launcher) = plugins::stack("");
    let plugin = fs::read_to_string(&launcher.executable).unwrap();
    assert_eq!(moved(stack).read(&format!("{}/terraform-provider-test_v1.0.0", installed())), plugin);
}

#[test]
fn init_replaces_a_link_into_the_cache_whether_or_not_it_leads_anywhere() {
    for cache_is_gone in [false, true] {
        let (stack, home) = with_packed_plugin();
        stack.ok(&at(&home, "init"));
        let old_home = Stack::empty();
        let entry = old_home.path(&format!("{}-0123456789abcdef", platform()));
        fs::rename(stack.path(&installed()), &entry).unwrap();
        symlink(&entry, stack.path(&installed())).unwrap();
        stack.ok("validate");
        if cache_is_gone {
            fs::remove_dir_all(&entry).unwrap();
            stack.fails("validate").says("Missing required provider");
        }
        stack.ok(&at(&home, "init"));
        drop(old_home);
        fs::remove_dir_all(home.path(".cache")).unwrap();
        stack.ok("validate");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_links_everything_is_copied() {
    let (stack, home) = with_packed_plugin();
    let refusals = ["link", "linkat", "symlink", "symlinkat"]
        .map(|call| format!("int {call}() {{ errno = EPERM; return -1; }}\n"));
    home.write("fat.c", &format!("#include <errno.h>\n{}", refusals.concat())).write("far/main.tf", "# far");
    let compiled =
        Command::new("cc").args(["-shared", "-fPIC", "-o", "fat.so", "fat.c"]).current_dir(home.path("")).status();
    assert!(compiled.unwrap().success());
    stack.write("far.tf", &format!("module \"far\" {{ source = {:?} }}", home.path("far")));
    let unpacked_mirror = format!("-plugin-dir={}", home.path("terraform.d/plugins").display());
    for source in ["", &unpacked_mirror] {
        let preload = format!("LD_PRELOAD={}", home.path("fat.so").display());
        stack.ok(&at(&home, &format!("{preload} init {source}")));
        stack.ok(&format!("{preload} apply -auto-approve"));
        assert!(!stack.path(&installed()).is_symlink() && !stack.path(".terraform/modules/far").is_symlink());
        fs::remove_dir_all(stack.path(".terraform")).unwrap();
        fs::remove_file(stack.path(".terraform.lock.hcl")).unwrap();
    }
}

#[test]
fn the_working_directory_is_spelt_as_in_pwd_while_that_is_true() {
    let output = r#"output "o" { value = [path.cwd, abspath(path.root)] }"#;
    let (stack, elsewhere) = (Stack::new(output), Stack::empty());
    stack.write("sub/main.tf", output);
    symlink(stack.path(""), elsewhere.path("prod")).unwrap();
    let [real, link, other] = [stack.path("").canonicalize().unwrap(), elsewhere.path("prod"), elsewhere.path("")]
        .map(|path| path.display().to_string());
    for (pwd, chdir, expected) in [
        (&*link, ".", [&*link, &*link]),
        (&format!("{link}/./sub/../"), ".", [&link, &link]),
        (&link, "sub", [&link, &format!("{real}/sub")]),
        (&other, ".", [&real, &real]),
        ("/gone", ".", [&real, &real]),
        (".", ".", [&real, &real]),
    ] {
        stack.ok(&format!("PWD={pwd} -chdir={chdir} apply -auto-approve"));
        assert_eq!(stack.ok(&format!("-chdir={chdir} output -json o")).json(), serde_json::json!(expected), "{pwd}");
    }
}

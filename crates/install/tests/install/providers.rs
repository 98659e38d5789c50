use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use sha2::{Digest, Sha256};
use terrane_install::{InstallOptions, Located, LockFileChange, platform};

use crate::{LOCK_FILE, Machine, outcome, summary, upgrade};

const FILES: &[(&str, &str)] =
    &[("terraform-provider-x_v1.0.0", "plugin\n"), ("docs/a.txt", "a\n"), ("docs.txt", "b\n")];
const FILES_H1: &str = "h1:abqr04K1thj/YYXkxo4hkOyziLuBLtNeV+HVt9sqbIw=";
const MISMATCH: &str = "Provider package differs from the lock file";

fn readonly() -> InstallOptions {
    InstallOptions { readonly: true, ..InstallOptions::default() }
}

#[test]
fn an_archive_is_unpacked_locked_and_found_again() {
    let machine = Machine::with_mirror();
    machine.packed("x", "1.0.0", FILES);
    assert_eq!(summary(machine.locate("x", "")), "Missing required provider");
    let done = machine.init(&[("x", "< 2, >= 1"), ("terraform.io/builtin/terraform", "")]).unwrap();
    assert_eq!(done.lock_file, LockFileChange::Created);
    let expected = format!(
        "provider \"registry.opentofu.org/hashicorp/x\" {{\n  version     = \"1.0.0\"\n  \
         constraints = \">= 1.0.0, < 2.0.0\"\n  hashes = [\n    \"{FILES_H1}\",\n  ]\n}}\n"
    );
    assert_eq!(machine.read(LOCK_FILE).split_once("\n\n").unwrap().1, expected);
    let Located::Plugin(_, executable) = machine.locate("x", "").unwrap() else { panic!("not a plugin") };
    let dir = format!("work/.terraform/providers/registry.opentofu.org/hashicorp/x/1.0.0/{}", platform());
    assert_eq!(executable.path, machine.path(&dir).join("terraform-provider-x_v1.0.0"));
    assert_eq!(executable.checksum, FILES_H1);
    assert_ne!(fs::metadata(executable.path).unwrap().mode() & 0o100, 0);
}

#[test]
fn a_folder_is_linked_into_the_data_folder() {
    let mut machine = Machine::with_mirror();
    machine.set("TF_DATA_DIR", "../data");
    machine.unpacked("mirror", "x", "1.0.0");
    machine.init(&[("x", "")]).unwrap();
    assert!(machine.path("data/providers/registry.opentofu.org/hashicorp/x/1.0.0").join(platform()).is_symlink());
    assert_eq!(machine.names_in("work"), [".terraform.lock.hcl"]);
}

#[test]
fn the_newest_allowed_version_is_selected_and_kept_until_an_upgrade() {
    let machine = Machine::with_mirror();
    for version in ["1.2.0", "1.10.0", "1.11.0-rc1", "2.0.0"] {
        machine.unpacked("mirror", "x", version);
    }
    machine.write("mirror/registry.opentofu.org/hashicorp/x/1.12.0/plan9_mips/terraform-provider-x", "");
    assert_eq!(outcome(machine.init(&[("x", "~> 1.2")])), "1.10.0 Mirror");
    let written = machine.read(LOCK_FILE);
    assert_eq!(outcome(machine.init(&[("x", ">= 1")])), "1.10.0 AlreadyInstalled");
    assert_eq!(machine.read(LOCK_FILE), written);
    assert_eq!(outcome(machine.init(&[("x", ">= 2")])), "Locked provider version not allowed");
    assert_eq!(summary(machine.locate("x", ">= 2")), "Locked provider version not allowed");
    assert_eq!(outcome(machine.init_with(&[("x", "")], upgrade())), "2.0.0 Mirror");
    assert_eq!(outcome(machine.init_with(&[("x", "1.11.0-rc1")], upgrade())), "1.11.0-rc1 Mirror");
    assert_eq!(outcome(machine.init_with(&[("x", "> 2")], upgrade())), "Provider not found");
    assert_eq!(machine.init(&[]).unwrap().lock_file, LockFileChange::Updated);
    assert!(!machine.read(LOCK_FILE).contains("hashicorp/x"));
}

#[test]
fn a_lock_file_that_needs_no_change_is_left_as_it_is() {
    let machine = Machine::with_mirror();
    machine.packed("x", "1.0.0", FILES);
    let text = machine.lock("x", "1.0.0", &["zh:other", FILES_H1]);
    assert_eq!(machine.init_with(&[("x", "")], upgrade()).unwrap().lock_file, LockFileChange::Unchanged);
    assert_eq!(machine.read(LOCK_FILE), text);
}

#[test]
fn an_archive_may_match_by_its_own_checksum() {
    let machine = Machine::with_mirror();
    let digest = Sha256::digest(fs::read(machine.packed("x", "1.0.0", FILES)).unwrap());
    let zh = format!("zh:{}", String::from_iter(digest.iter().map(|byte| format!("{byte:02x}"))));
    let text = machine.lock("x", "1.0.0", &[&zh]);
    assert_eq!(machine.init_with(&[("x", "")], readonly()).unwrap().warnings[0].summary, "Lock file left as it was");
    assert_eq!(machine.read(LOCK_FILE), text);
    machine.init(&[("x", "")]).unwrap();
    assert!(machine.read(LOCK_FILE).contains(&format!("\"{FILES_H1}\",\n    \"{zh}\",")));
}

#[test]
fn a_failure_leaves_nothing_behind() {
    let machine = Machine::with_mirror();
    machine.packed("a", "1.0.0", &[("terraform-provider-a", "")]);
    machine.packed("escapes", "1.0.0", &[("terraform-provider-escapes", ""), ("../../outside", "")]);
    machine.packed("empty", "1.0.0", &[("terraform-provider-empty2", "")]);
    fs::write(machine.packed("damaged", "1.0.0", &[]), "not an archive").unwrap();
    machine.packed("x", "1.0.0", FILES);
    let text = machine.lock("x", "1.0.0", &["h1:other"]);
    for (name, expected) in [
        ("x", MISMATCH),
        ("missing", "Provider not found"),
        ("escapes", "Cannot unpack a provider package"),
        ("damaged", "Cannot unpack a provider package"),
        ("empty", "Provider executable not found"),
    ] {
        assert_eq!(outcome(machine.init(&[("a", ""), (name, "")])), expected);
    }
    assert_eq!(outcome(machine.init_with(&[("a", "")], readonly())), "Lock file out of date");
    assert_eq!((machine.names_in("work"), machine.read(LOCK_FILE)), (vec![".terraform.lock.hcl".to_owned()], text));
}

#[test]
fn a_changed_package_is_refused_and_init_restores_it() {
    let machine = Machine::with_mirror();
    machine.packed("x", "1.0.0", FILES);
    machine.init(&[("x", "")]).unwrap();
    let Located::Plugin(_, executable) = machine.locate("x", "").unwrap() else { panic!("not a plugin") };
    fs::write(&executable.path, "other").unwrap();
    assert_eq!(summary(machine.locate("x", "")), MISMATCH);
    assert_eq!(outcome(machine.init(&[("x", "")])), "1.0.0 Mirror");
    assert_eq!(fs::read_to_string(&executable.path).unwrap(), "plugin\n");
}

#[test]
fn a_large_plugin_is_hashed_once_until_it_changes() {
    let machine = Machine::with_mirror();
    let content = "x".repeat(100_000);
    machine.packed("x", "1.0.0", &[("terraform-provider-x", &content)]);
    machine.init(&[("x", "")]).unwrap();
    let entries = || machine.names_in("home/.cache/terrane/hashes");
    let entry = format!("home/.cache/terrane/hashes/{}", entries()[0]);
    let Located::Plugin(_, executable) = machine.locate("x", "").unwrap() else { panic!("not a plugin") };
    assert_eq!(entries().len(), 1);

    // A false entry is believed, which shows that the plugin is not read. A damaged one is not.
    let true_entry = machine.read(&entry);
    let hex = |text: &str| String::from_iter(Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")));
    machine.write(&entry, true_entry.replace(&hex(&content), &"0".repeat(64)));
    assert_eq!(summary(machine.locate("x", "")), MISMATCH);
    fs::hard_link(&executable.path, machine.path("another data folder")).unwrap();
    let knows_births = fs::metadata(&executable.path).unwrap().created().is_ok();
    assert_eq!(machine.locate("x", "").is_err(), knows_births);
    machine.write(&entry, &true_entry[..true_entry.len() - 1]);
    machine.locate("x", "").unwrap();

    // The same inode, size and time of modification.
    let modified = fs::metadata(&executable.path).unwrap().modified().unwrap();
    fs::write(&executable.path, content.replace('x', "y")).unwrap();
    fs::File::options().write(true).open(&executable.path).unwrap().set_modified(modified).unwrap();
    assert_eq!(summary(machine.locate("x", "")), MISMATCH);
}

#[test]
fn a_package_that_opentofu_downloaded_is_used() {
    let machine = Machine::new();
    machine.lock("x", "1.0.0", &[FILES_H1]);
    assert_eq!(outcome(machine.init(&[("x", "")])), "Service discovery failed");
    let dir = format!("work/.terraform/providers/registry.opentofu.org/hashicorp/x/1.0.0/{}", platform());
    for (name, content) in FILES {
        machine.write(&format!("{dir}/{name}"), content);
    }
    assert_eq!(outcome(machine.init(&[("x", "")])), "1.0.0 AlreadyInstalled");
}

#[test]
fn plugin_dirs_replace_all_other_sources_and_may_be_the_data_folder() {
    let machine = Machine::with_mirror();
    machine.unpacked("mirror", "x", "2.0.0");
    let executable = machine.unpacked("work/.terraform/providers", "x", "1.0.0");
    let options = InstallOptions { plugin_dirs: vec![".terraform/providers".into()], ..InstallOptions::default() };
    assert_eq!(outcome(machine.init_with(&[("x", "")], options)), "1.0.0 Mirror");
    assert_eq!(machine.read(&executable), "plugin\n");
}

#[test]
fn terraforms_entry_keeps_its_version() {
    let machine = Machine::with_mirror();
    machine.packed("x", "1.0.0", FILES);
    machine.unpacked("mirror", "x", "2.0.0");
    let text = machine.lock("x", "1.0.0", &["h1:theirs"]);
    machine.write(LOCK_FILE, text.replace("opentofu.org", "terraform.io"));
    assert_eq!(outcome(machine.init(&[("x", "")])), "1.0.0 Mirror");
    let text = machine.read(LOCK_FILE);
    assert!(text.contains(FILES_H1) && !text.contains("terraform.io") && !text.contains("theirs"), "{text}");
}

#[test]
fn a_linked_lock_file_stays_a_link() {
    let machine = Machine::with_mirror();
    machine.packed("x", "1.0.0", FILES);
    machine.write("common.hcl", "");
    symlink("../common.hcl", machine.path(LOCK_FILE)).unwrap();
    machine.init(&[("x", "")]).unwrap();
    assert!(machine.path(LOCK_FILE).is_symlink() && machine.read("common.hcl").contains(FILES_H1));
}

#[test]
fn a_damaged_lock_file_is_refused_and_kept() {
    let machine = Machine::with_mirror();
    let good = machine.lock("x", "1.0.0", &["h1:a"]);
    for (text, expected) in [
        (format!("<<<<<<< HEAD\n{good}"), "Syntax error"),
        (good.repeat(2), "Invalid lock file"),
        (good.replace("1.0.0", "1.0"), "Invalid lock file"),
        (good.replace("registry.opentofu.org/", ""), "Invalid lock file"),
        (good.replace("version", "release"), "Invalid lock file"),
        (good.replace("h1:", ""), "Invalid lock file"),
    ] {
        machine.write(LOCK_FILE, &text);
        assert_eq!(outcome(machine.init(&[])), expected, "{text}");
        assert_eq!(machine.read(LOCK_FILE), text);
    }
}

//! Files and programs, on the real system.

use std::fs;
use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use terrane_os::{
    Access, Capture, Context, Durability, Errors, Scratch, StagedFile, Status, lock, permissions, replace_file,
    symlink, write_options,
};

fn shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

#[test]
fn a_program_may_fill_its_pipes_in_any_order() {
    let input = vec![b'x'; 1 << 20];
    let capture = Capture { input: Some(&input), ..Capture::default() };
    let output = capture.run(shell("head -c 300000 /dev/zero >&2; cat; exit 3")).unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(3), 300_000));
    assert!(output.stdout == input);
    assert_eq!(capture.run(shell("echo unread")).unwrap().stdout, b"unread\n");
    assert_eq!(Capture { max_bytes: 4, ..Capture::default() }.run(shell("yes")).unwrap().stdout, b"y\ny\n");
}

#[test]
fn a_program_is_given_up_when_it_is_late_or_the_run_is_interrupted() {
    let late = Capture { patience: Duration::from_millis(1), ..Capture::default() };
    assert_eq!(late.run(shell("exec sleep 600")).unwrap_err().kind(), ErrorKind::TimedOut);
    let interrupted = Capture { is_interrupted: &|| true, ..Capture::default() };
    assert_eq!(interrupted.run(shell("exec sleep 600")).unwrap_err().kind(), ErrorKind::Interrupted);
}

/// The agent ends once nobody reads it, so waiting for it would hang this test.
#[test]
fn an_agent_that_keeps_the_error_output_does_not_hold_up_an_answer() {
    let capture = Capture { errors: Errors::KeptOnFailure, ..Capture::default() };
    assert_eq!(capture.run(shell("(while echo; do sleep 1; done) >&2 & echo key")).unwrap().stdout, b"key\n");
    assert_eq!(capture.run(shell("echo why >&2; false")).unwrap().stderr, b"why\n");
}

#[test]
fn a_program_is_found_by_the_path_of_its_run() {
    let dir = tempfile::tempdir().unwrap();
    symlink("/bin/sh", dir.path().join("only-here")).unwrap();
    let context = Context::new("/", [("PATH", dir.path())]);
    assert!(context.command("only-here").args(["-c", ":"]).status().unwrap().success());
    assert_eq!(context.command("sh").status().unwrap_err().kind(), ErrorKind::NotFound);
    // Leaving an unchanged PATH alone is what lets std spawn without a fork.
    assert_eq!(Context::of_process().unwrap().command("sh").get_envs().count(), 0);
}

#[test]
fn a_users_file_keeps_its_link_and_its_mode_and_a_private_one_does_not() {
    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("file"), dir.path().join("link"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, permissions(0o660)).unwrap();
    symlink(&file, &link).unwrap();
    let seen = |path| (fs::read_to_string(path).unwrap(), Status::at(path).unwrap().mode & 0o777);

    drop(StagedFile::new(&link, b"never", Access::AsBefore, Durability::Whole).unwrap());
    assert_eq!((seen(&file), fs::read_dir(&dir).unwrap().count()), (("old".into(), 0o660), 2));
    replace_file(&link, b"new", Access::AsBefore, Durability::Whole).unwrap();
    replace_file(&link, b"secret", Access::Owner, Durability::Synced).unwrap();
    assert_eq!([seen(&file), seen(&link)], [("new".into(), 0o660), ("secret".into(), 0o600)]);
}

#[test]
fn a_lock_keeps_out_another_run_in_the_same_process() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let [first, second] = [(); 2].map(|()| write_options(0o600).open(&file).unwrap());
    assert!(lock::try_take(&first).unwrap() && lock::is_held(file.path()) && !lock::try_take(&second).unwrap());
    lock::release(&first);
    assert!(lock::try_take(&second).unwrap());
}

#[test]
fn only_an_abandoned_scratch_folder_is_removed() {
    let dir = tempfile::tempdir().unwrap();
    let in_use = Scratch::new(dir.path(), "s-").unwrap();
    for name in ["s-left/part", "s-new", "other/part"] {
        fs::create_dir_all(dir.path().join(name)).unwrap();
    }
    Scratch::remove_abandoned(dir.path(), "s-");
    assert_eq!(["s-left", "s-new", "other"].map(|name| dir.path().join(name).exists()), [false, true, true]);
    assert!(in_use.path().exists());
}

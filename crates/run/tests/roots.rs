//! Several roots in one process, and what a run leaves when it is dropped.

mod harness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle, scope};

use harness::{Folder, apply, init};
use terrane_diag::Diagnostics;
use terrane_engine::PlanOptions;
use terrane_loopback::http_backend::States;
use terrane_plan::{Event, EventSink, Plan, PlanMode};
use terrane_run::{Applied, Approval, Assignment, Operator, Options, Root, Rounds, Run, RunKind, state};
use terrane_secrets::Watch;
use terrane_testprovider::wait_until;

/// It stays in the middle of its apply until there is a file `go`.
const MAIN: &str = r#"
    variable "from_environment" {}
    variable "from_file" {}
    variable "from_option" {}
    locals { source = "./${file("which.txt")}" }
    module "local" { source = local.source }
    resource "test_object" "a" {
      name = "a"
      text = var.from_environment
    }
    resource "terraform_data" "waits" {
      depends_on = [test_object.a]
      provisioner "local-exec" {
        command = "echo $WHO > begun; for _ in $(seq 6000); do [ -e go ] && exit; sleep 0.01; done; exit 1"
      }
    }
    resource "local_file" "last" {
      depends_on = [terraform_data.waits]
      filename   = "out/last.txt"
      content    = templatefile("text.tftpl", { workspace = terraform.workspace })
    }
    output "seen" {
      value = join(" ", [var.from_environment, var.from_file, var.from_option, file("name.txt"), module.local.name])
    }
    output "cwd" { value = abspath(".") }
"#;

/// The same relative paths, with `name` in every value.
fn named(name: &str) -> (Folder, Root) {
    let folder = Folder::new(&[
        ("main.tf", MAIN),
        ("terraform.tfvars", &format!("from_file = \"{name}\"")),
        ("name.txt", name),
        ("text.tftpl", &format!("{name} in ${{workspace}}")),
        ("which.txt", name),
        (&format!("{name}/main.tf"), r#"output "name" { value = file("${path.module}/../name.txt") }"#),
    ]);
    folder.add_plugin();
    let options = Options { variables: vec![Assignment::Text(format!("from_option={name}"))], ..Options::default() };
    let root = folder.root(&[("TF_VAR_from_environment", name), ("WHO", name), ("TF_WORKSPACE", name)], options);
    init(&root);
    (folder, root)
}

fn begin<'a>(scope: &'a Scope<'a, '_>, root: &'a Root) -> ScopedJoinHandle<'a, Result<Applied, Diagnostics>> {
    let thread = terrane_os::deep_thread().spawn_scoped(scope, || apply(root)).unwrap();
    wait_until("the provisioner", || root.context().path("begun").exists() || thread.is_finished());
    thread
}

#[track_caller]
fn assert_whole(folder: &Folder, name: &str, applied: &Applied) {
    assert_eq!(applied.outputs["seen"].value.as_str().unwrap(), [name; 5].join(" "));
    assert_eq!(folder.path(""), std::path::Path::new(applied.outputs["cwd"].value.as_str().unwrap()));
    assert_eq!(folder.read("begun").trim(), name);
    assert_eq!(folder.read("out/last.txt"), format!("{name} in {name}"));
    assert!(folder.read("a.json").contains(&format!("\"{name}\"")));
    assert!(folder.read(&format!("terraform.tfstate.d/{name}/terraform.tfstate")).contains("out/last.txt"));
}

#[test]
fn two_roots_that_run_at_once_each_see_their_own_files_and_variables() {
    let ((east, east_root), (west, west_root)) = (named("east"), named("west"));
    scope(|scope| {
        let (first, second) = (begin(scope, &east_root), begin(scope, &west_root));
        east.write("go", "");
        west.write("go", "");
        assert_whole(&east, "east", &first.join().unwrap().unwrap());
        assert_whole(&west, "west", &second.join().unwrap().unwrap());
    });
}

#[test]
fn stopping_one_root_leaves_the_other_whole() {
    let ((east, east_root), (west, west_root)) = (named("east"), named("west"));
    scope(|scope| {
        let (stopped, other) = (begin(scope, &east_root), begin(scope, &west_root));
        east.stop.raise();
        let errors = stopped.join().unwrap().err();
        let was_waiting = !other.is_finished();
        west.write("go", "");
        assert!(errors.is_some() && was_waiting);
        assert_whole(&west, "west", &other.join().unwrap().unwrap());
    });
    let kept = state::read(&east_root).unwrap().state.instances.into_keys().map(|address| address.to_string());
    assert_eq!(kept.collect::<Vec<_>>(), ["terraform_data.waits", "test_object.a"]);
    assert!(!east.path("out").exists());
}

#[test]
fn dropping_a_run_releases_its_lock_and_ends_its_plugins() {
    let folder = Folder::new(&[("main.tf", r#"resource "test_object" "a" { name = "a" }"#)]);
    let (launcher, root) = (folder.add_plugin(), folder.root(&[], Options::default()));
    init(&root);
    let open = || Run::open(&root, RunKind::Apply, PlanMode::Normal);
    let is_serving = || launcher.processes().iter().any(|(_, socket)| socket.exists());

    let run = open().unwrap();
    Rounds::new(&run, &PlanOptions::default()).unwrap().plan().unwrap();
    assert!(is_serving());
    assert_eq!(open().err().unwrap()[0].summary, "Error acquiring the state lock");
    drop(run);
    assert!(!is_serving() && open().is_ok());
}

#[test]
fn an_operator_who_does_not_answer_approves_nothing() {
    let folder = Folder::new(&[("main.tf", r#"resource "terraform_data" "a" {}"#)]);
    let (root, options) = (folder.root(&[], Options::default()), PlanOptions::default());
    let run = Run::open(&root, RunKind::Apply, options.mode).unwrap();
    let rounds = Rounds::new(&run, &options).unwrap();
    let plan = rounds.plan().unwrap();
    assert_eq!(rounds.apply(&plan, Approval::Ask).err().unwrap()[0].summary, "Not approved");
    drop(run);
    assert!(!state::read(&root).unwrap().exists());
}

/// It panics when a round has been applied, before the state is written.
#[derive(Default)]
struct Faulty(Watch);

impl EventSink for Faulty {
    fn emit(&self, _: Event) {}
}

impl Operator for Faulty {
    fn report(&self, _: Diagnostics) {}

    fn secrets(&self) -> &Watch {
        &self.0
    }

    fn follow_round(&self, _: usize, _: &Plan, apply: &mut dyn FnMut()) {
        apply();
        panic!("a bug");
    }
}

#[test]
fn a_panic_releases_a_local_lock_and_loses_no_change() {
    let folder = Folder::new(&[("main.tf", r#"resource "terraform_data" "a" {}"#)]);
    let root = folder.root(&[], Options::default());
    let faulty = Root::new(root.environment.clone(), Options::default(), Arc::new(Faulty::default()), Arc::default());
    assert!(catch_unwind(AssertUnwindSafe(|| apply(&faulty))).is_err());
    assert_eq!(apply(&root).unwrap().counts.add, 0);
    assert!(folder.read("terraform.tfstate").contains("terraform_data"));
}

#[test]
fn a_panic_saves_a_remote_state_and_releases_its_lock() {
    let states = States::default();
    let server = states.serve();
    let url = format!("{}/s", server.url());
    let arguments = format!("address = \"{url}\"\nlock_address = \"{url}/lock\"\nunlock_address = \"{url}/lock\"");
    let folder = Folder::new(&[("main.tf", &format!("terraform {{\nbackend \"http\" {{\n{arguments}\n}}\n}}"))]);
    let root = folder.root(&[], Options::default());
    init(&root);
    let seen = || states.with("/s", |slot| (slot.lock.is_some(), slot.text.is_some()));

    let mut before = None;
    let run = catch_unwind(AssertUnwindSafe(|| {
        let held = state::edit::hold(&root, "test").unwrap();
        held.replace(&Default::default()).unwrap();
        before = Some(seen());
        panic!("a bug");
    }));
    assert!(run.is_err());
    assert_eq!((before, seen()), (Some((true, false)), (false, true)));
}

//! A process that makes run after run does not grow. It measures the whole process, so it is the only test here.
#![cfg(target_os = "linux")]

mod harness;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness::{Folder, apply, init};
use terrane_engine::PlanOptions;
use terrane_run::{Approval, Options, Root, Rounds, Run, RunKind, Saved};
use terrane_testprovider::wait_until;

/// Less than one pointer for each run.
const SLACK_BYTES: usize = 4096;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: Every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: The caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: The caller's promise is the same.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Every run changes something, and one in fifty also starts a plugin and a provisioner.
const MAIN: &str = r#"
    variable "turn" { type = number }
    variable "secret" {
      default   = "hunter2-hunter2"
      sensitive = true
    }
    module "local" {
      source = "./module"
      text   = templatefile("text.tftpl", { turn = var.turn })
    }
    resource "terraform_data" "each" { input = [module.local.text, var.secret, regex("[0-9]+|${var.turn}", "7")] }
    output "text" { value = module.local.text }
"#;

const OUTSIDE: &str = r#"
    resource "test_object" "a" { name = "a${var.turn}" }
    resource "terraform_data" "command" {
      triggers_replace = var.turn
      provisioner "local-exec" { command = "echo ${var.turn}" }
    }
"#;

fn plan_and_apply_saved(root: &Root) {
    let options = PlanOptions::default();
    let planning = Run::open(root, RunKind::Plan, options.mode).unwrap();
    Rounds::new(&planning, &options).unwrap().plan().unwrap();
    drop(planning);
    let saved = Saved::read(root, "saved").unwrap();
    let run = Run::of_saved(root, &saved, &options).unwrap();
    Rounds::new(&run, &options).unwrap().apply(saved.plan(), Approval::Saved(&saved)).unwrap();
}

fn take_turns(plain: &Folder, with_plugin: &Folder, turns: Range<usize>) {
    for turn in turns {
        let folder = if turn % 50 == 0 { with_plugin } else { plain };
        let options = Options { plan_out: (turn % 3 == 0).then(|| "saved".into()), ..Options::default() };
        let root = folder.root(&[("TF_VAR_turn", &turn.to_string())], options);
        if turn % 3 == 0 {
            plan_and_apply_saved(&root);
        } else {
            apply(&root).unwrap();
        }
        assert!(folder.read("terraform.tfstate").contains(&format!("\"turn {turn}\"")));
    }
}

#[test]
fn a_thousand_runs_leave_no_bytes_threads_or_files_behind() {
    let module = "variable \"text\" {}\noutput \"text\" { value = var.text }";
    let files = [("main.tf", MAIN), ("module/main.tf", module), ("text.tftpl", "turn ${turn}")];
    let (plain, with_plugin) = (Folder::new(&files), Folder::new(&files));
    with_plugin.write("outside.tf", OUTSIDE);
    with_plugin.add_plugin();
    [&plain, &with_plugin].iter().for_each(|folder| init(&folder.root(&[], Options::default())));
    let count = |folder| std::fs::read_dir(folder).unwrap().count();
    let measure = || (LIVE_BYTES.load(Relaxed), count("/proc/self/task"), count("/proc/self/fd"));

    // What a process makes only once, such as its async runtime, is there after these.
    take_turns(&plain, &with_plugin, 0..53);
    let (bytes, threads, files) = measure();
    take_turns(&plain, &with_plugin, 53..1053);
    // The system may list a thread for a moment after it was joined.
    wait_until("the end of the threads", || measure().1 <= threads);
    let after = measure();
    println!("bytes, threads and files: {:?}, then {after:?}", (bytes, threads, files));
    assert!(after.0 <= bytes + SLACK_BYTES && after.2 <= files);
}

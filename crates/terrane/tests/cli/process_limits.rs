//! Runs under a limit on memory, and with few threads to be had.

#![cfg(target_os = "linux")]

use std::process::{Command, Output};

use terrane_loopback::Server;
use terrane_loopback::s3::S3;

use crate::harness::Stack;
use crate::plugins::stack;

const MAIN: &str = r#"
    ephemeral "test_token" "t" { name = "t" }
    resource "test_object" "a" {
      count = 30
      name  = "a${count.index}"
    }
    resource "terraform_data" "b" {
      count = 12
      provisioner "local-exec" { command = "sleep 0.05" }
    }
"#;

/// Lets the process start only so many threads. Unlike `ulimit -u` it also binds root.
const FEW_THREADS: &str = r#"
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <errno.h>
    #include <stdlib.h>
    static int left;
    __attribute__((constructor)) static void start(void) { left = atoi(getenv("THREADS")); unsetenv("LD_PRELOAD"); }
    int pthread_create(void *thread, void *settings, void *work, void *argument) {
      int (*real)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "pthread_create");
      return __sync_fetch_and_sub(&left, 1) > 0 ? real(thread, settings, work, argument) : EAGAIN;
    }
"#;

/// The script has terrane as `$0`.
fn shell(stack: &Stack, script: &str) -> (Option<i32>, String) {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_terrane")]).current_dir(stack.path("")).env_clear();
    command.env("HOME", stack.path("")).env("PATH", std::env::var_os("PATH").unwrap()).envs(terrane_loopback::OFFLINE);
    let Output { status, stderr, .. } = command.output().unwrap();
    (status.code(), String::from_utf8_lossy(&stderr).into())
}

#[test]
fn a_limit_on_memory_leaves_room_for_the_heap() {
    for limit in ["-v 4000000", "-v 2000000", "-d 2000000"] {
        let (stack, _) = stack(MAIN);
        let (code, said) = shell(&stack, &format!("ulimit {limit} && exec \"$0\" apply -auto-approve -parallelism=50"));
        assert_eq!((code, stack.instances().len()), (Some(0), 42), "{said}");
    }
}

#[test]
fn a_thread_that_is_refused_is_an_error_and_loses_nothing() {
    let tools = Stack::empty();
    let compile = "cc -shared -fPIC -o few.so few.c -ldl";
    assert_eq!(shell(tools.write("few.c", FEW_THREADS), compile).0, Some(0));
    let mut codes = Vec::new();
    for threads in (0..12).chain([100]) {
        let store = S3::new("eu-west-1");
        store.buckets.create("state");
        let server = Server::http(move |request| store.answer(request));
        let (stack, _) = stack(MAIN);
        let backend = format!(
            "terraform {{\nbackend \"s3\" {{\nbucket = \"state\"\nkey = \"k\"\nregion = \"eu-west-1\"\naccess_key = \"a\"\n\
             secret_key = \"s\"\nuse_path_style = true\nuse_lockfile = true\nendpoints = {{ s3 = {:?} }}\n}}\n}}",
            server.url().replace("localhost", "127.0.0.1")
        );
        stack.write("backend.tf", &backend).ok("init");
        let preload = format!("THREADS={threads} LD_PRELOAD={}", tools.path("few.so").display());
        let (code, said) = shell(&stack, &format!("{preload} exec \"$0\" apply -auto-approve"));
        assert!(
            code == Some(0) || code == Some(1) && said.contains("temporarily unavailable"),
            "{threads}: {code:?} {said}"
        );
        codes.push(code);
        // The provider would refuse to make an object again that the state had lost, and a lock would stop this too.
        stack.ok("apply -auto-approve");
    }
    assert_eq!((codes[0], codes[12]), (Some(1), Some(0)));
}

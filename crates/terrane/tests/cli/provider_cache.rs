//! The cache of providers: terrane's own, and one that the user names.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;
use terrane_install::platform;
use terrane_loopback::Server;
use terrane_loopback::provider_registry::{ProviderRegistry, SigningKey};

use crate::harness::{Stack, wait_until};
use crate::registries::{
    LOCK_FILE, archive, downloads, files_below, online, plugin_path, publish, registry, require, stack, zip_path,
};

/// `init` for a user whose cache is in the folder of `user`.
fn init_as(user: &Stack, server: &Server) -> String {
    online(server, &format!("XDG_CACHE_HOME={} init", user.path("").display()))
}

fn count(stack: &Stack, name: &str) -> usize {
    files_below(&stack.path("")).iter().filter(|found| *found == name).count()
}

fn links(stack: &Stack) -> u64 {
    fs::metadata(stack.path(&plugin_path("1.0.0"))).unwrap().nlink()
}

fn serving(text: &str) -> Server {
    let mut registry = ProviderRegistry::new(SigningKey::generate());
    registry.publish("acme/x", "1.0.0", &[(&platform(), archive("x", text))]);
    registry.serve()
}

#[test]
fn many_inits_at_once_download_and_store_a_package_once() {
    let (server, user) = (registry().serve(), Stack::empty());
    let stacks = [(); 6].map(|()| stack(&server));
    for running in stacks.each_ref().map(|stack| stack.start(&init_as(&user, &server))) {
        running.finish().exits(0);
    }
    assert_eq!((downloads(&server), count(&user, "terraform-provider-x")), (1, 1));
    for stack in &stacks {
        assert_eq!(stack.read(&plugin_path("1.0.0")), "1.0.0");
        assert_eq!((stack.read(LOCK_FILE), links(stack)), (stacks[0].read(LOCK_FILE), 7));
    }
}

#[test]
fn a_cache_hit_gives_the_same_lock_file_and_with_a_full_one_needs_no_request() {
    let (server, user) = (registry().serve(), Stack::empty());
    let first = stack(&server);
    first.ok(&init_as(&user, &server));
    let full = first.read(LOCK_FILE);

    let requests = server.requests().len();
    stack(&server).write(LOCK_FILE, &full).ok(&init_as(&user, &server)).says("from the cache");
    assert_eq!(server.requests().len(), requests);

    for dropped in ["\"zh:", "\"h1:", ""] {
        let clone = stack(&server);
        clone.write(LOCK_FILE, &String::from_iter(full.split_inclusive('\n').filter(|line| !line.contains(dropped))));
        clone.ok(&init_as(&user, &server)).says("from the cache");
        assert_eq!(clone.read(LOCK_FILE), full);
    }
    assert_eq!(downloads(&server), 1);

    let other = full.replace("\"zh:", "\"zh:0").replace("\"h1:", "\"h1:0");
    stack(&server).write(LOCK_FILE, &other).fails(&init_as(&user, &server)).says("differs from the lock file");
}

#[test]
fn a_damaged_or_removed_entry_is_fetched_again() {
    let server = registry().serve();
    let stack = stack(&server);
    stack.ok(&online(&server, "init"));
    let full = stack.read(LOCK_FILE);

    stack.write(&plugin_path("1.0.0"), "damaged").fails("plan").says("differs from the lock file");
    stack.ok(&online(&server, "init"));
    assert_eq!((stack.read(&plugin_path("1.0.0")), downloads(&server)), ("1.0.0".into(), 2));

    for dir in [".cache", ".terraform"] {
        fs::remove_dir_all(stack.path(dir)).unwrap();
    }
    stack.fails("plan").says("Missing required provider");
    stack.ok(&online(&server, "init"));

    for record in fs::read_dir(stack.path(".cache/terrane/archives")).unwrap() {
        let path = record.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("h1:", "h1:0")).unwrap();
    }
    fs::remove_file(stack.path(LOCK_FILE)).unwrap();
    stack.ok(&online(&server, "providers lock"));
    assert_eq!(
        (stack.read(&plugin_path("1.0.0")), stack.read(LOCK_FILE), downloads(&server)),
        ("1.0.0".into(), full, 4)
    );
}

#[test]
fn a_kill_in_mid_download_leaves_nothing_that_lasts() {
    for line in ["init", "TERRANE_PROVIDER_CACHE=off init"] {
        let server = registry().serve_with(|request, reply| {
            if request.path == zip_path() && request.repeat == 0 { reply.stalled_after(40) } else { reply }
        });
        let stack = stack(&server);
        let running = stack.start(&online(&server, line));
        wait_until("the download", || downloads(&server) == 1);
        running.signal(Signal::KILL);
        running.finish();
        assert!(!stack.exists(LOCK_FILE) && !stack.exists(".terraform/providers"));
        assert_eq!(count(&stack, "package.zip"), 1);

        stack.ok(&online(&server, line));
        assert_eq!((stack.read(&plugin_path("1.0.0")), count(&stack, "package.zip")), ("1.0.0".into(), 0));
    }
}

#[test]
fn a_kill_leaves_no_trace_of_the_providers_that_were_ready() {
    let mut registry = registry();
    publish(&mut registry, "acme/y", "1.0.0");
    let server =
        registry.serve_with(|request, reply| if request.path == zip_path() { reply.stalled_after(40) } else { reply });
    let stack = stack(&server);
    let running = stack.write("main.tf", &require(&[("acme/x", ""), ("acme/y", "")])).start(&online(&server, "init"));
    wait_until("both downloads", || downloads(&server) == 2 && count(&stack, "terraform-provider-y") == 1);
    running.signal(Signal::KILL);
    running.finish();
    assert!(!stack.exists(".terraform"));
}

#[test]
fn many_inits_may_share_one_folder() {
    let server = registry().serve();
    for line in ["init", "TERRANE_PROVIDER_CACHE=off init"] {
        let stack = stack(&server);
        for running in [(); 6].map(|()| stack.start(&online(&server, line))) {
            running.finish().exits(0);
        }
        let installed = files_below(&stack.path(".terraform")).len();
        assert_eq!((stack.read(&plugin_path("1.0.0")), installed), ("1.0.0".into(), 2));
    }
}

#[test]
fn an_init_that_waits_takes_over_from_one_that_is_killed() {
    let server = registry().serve_with(|request, reply| {
        if request.path == zip_path() && request.repeat == 0 { reply.stalled_after(40) } else { reply }
    });
    let (user, first, second) = (Stack::empty(), stack(&server), stack(&server));
    let stuck = first.start(&init_as(&user, &server));
    wait_until("the download", || downloads(&server) == 1);
    let mut waiting = second.start(&init_as(&user, &server));
    waiting.wait_for_line("Waiting for another process");
    stuck.signal(Signal::KILL);
    waiting.finish().exits(0);
    assert_eq!(second.read(&plugin_path("1.0.0")), "1.0.0");
}

#[test]
fn a_kill_in_mid_unpack_leaves_nothing_that_lasts() {
    let text = "plugin\n".repeat(1 << 20);
    let server = serving(&text);
    let stack = stack(&server);
    let running = stack.start(&online(&server, "init"));
    wait_until("the unpacking", || count(&stack, "terraform-provider-x") == 1);
    running.signal(Signal::KILL);
    running.finish();
    stack.ok(&online(&server, "init"));
    assert!(stack.read(&plugin_path("1.0.0")) == text);
    assert_eq!((count(&stack, "terraform-provider-x"), links(&stack), count(&stack, "package.zip")), (2, 2, 0));
}

#[test]
fn two_builds_of_one_version_do_not_replace_each_other() {
    let user = Stack::empty();
    let stacks = ["one", "two"].map(|text| {
        let server = serving(text);
        let stack = stack(&server);
        stack.ok(&init_as(&user, &server));
        stack
    });
    assert_eq!(stacks.map(|stack| stack.read(&plugin_path("1.0.0"))), ["one", "two"]);
}

#[test]
fn a_named_cache_has_opentofus_layout() {
    let (server, shared) = (registry().serve(), Stack::empty());
    let first = stack(&server);
    first.ok(&online(&server, &format!("TF_PLUGIN_CACHE_DIR={} init", shared.path("").display())));
    let cached = shared.path(plugin_path("1.0.0").trim_start_matches(".terraform/providers/"));
    assert_eq!(first.path(&plugin_path("1.0.0")).canonicalize().unwrap(), cached.canonicalize().unwrap());

    let (second, third) = (stack(&server), stack(&server));
    let setting = format!("plugin_cache_dir = {:?}\n", shared.path(""));
    second.write(".tofurc", &(second.read(".tofurc") + &setting)).write(LOCK_FILE, &first.read(LOCK_FILE));
    second.ok("init").says("from the cache");
    third
        .write(".tofurc", &(setting + "plugin_cache_may_break_dependency_lock_file = true\n" + &first.read(".tofurc")));
    third.ok(&online(&server, "init")).says("from the cache");
    assert_eq!((third.read(LOCK_FILE).matches("\"zh:").count(), downloads(&server)), (0, 1));
}

#[test]
fn without_a_cache_the_data_folder_holds_the_package() {
    let server = registry().serve();
    for line in
        ["TERRANE_PROVIDER_CACHE=off init", "HOME= TF_CLI_CONFIG_FILE=.tofurc init", "XDG_CACHE_HOME=/dev/null init"]
    {
        let stack = stack(&server);
        stack.ok(&online(&server, line));
        assert_eq!(files_below(&stack.path(".terraform/providers")).len(), 2, "{line}");
    }
    stack(&server).fails(&online(&server, "TF_PLUGIN_CACHE_DIR=/dev/null/cache init")).says("/dev/null/cache");
    stack(&server).fails("TERRANE_PROVIDER_CACHE=no init").says("TERRANE_PROVIDER_CACHE");
}

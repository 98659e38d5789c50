//! Threads, and how large and how many they may be under the limits of this process.
//!
//! A thread that only makes a run faster must leave room for what the run cannot do without: the heap, plugins and
//! the programs of provisioners. Only Linux counts threads against a limit, and only there are the limits read.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io, thread};

use tokio::runtime::Handle;

/// What the limits on nesting assume. Pages that are never touched cost nothing but address space.
const FULL_STACK_BYTES: u64 = 256 << 20;
const SMALLEST_STACK_BYTES: u64 = 16 << 20;

/// The program itself, and what the allocator reserves at its start.
const FIXED_BYTES: u64 = 1280 << 20;
/// Under a limit on memory, this many stacks share half of the rest.
const STACKS: u64 = 16;
/// Those of the command itself, of snapshots and of stopping.
const ESSENTIAL_STACKS: u64 = 3;

/// Our own threads that are not spare, and those of one plugin.
const ESSENTIAL_TASKS: u64 = 16;
/// A spare thread that runs a command also takes one for its output, a shell and a program.
const TASKS_PER_THREAD: u64 = 4;
/// Under a higher limit than this, it is not worth counting what the user runs already.
const AMPLE_TASKS: u64 = 4096;

static LIMITS: LazyLock<String> = LazyLock::new(|| fs::read_to_string("/proc/self/limits").unwrap_or_default());

/// For the start of the program. glibc's allocator has little to do here, yet it would reserve 64 MiB for each thread,
/// which under `ulimit -v` is the room of the stacks.
#[allow(unsafe_code)]
pub fn share_one_c_heap() {
    // SAFETY: It takes plain integers, and only decides which heap later threads use.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// For a thread that recurses as deep as a configuration or a value nests.
pub fn deep_thread() -> thread::Builder {
    thread::Builder::new().stack_size(stack_bytes() as usize)
}

/// How many deep threads may run at once for the sake of speed alone.
pub fn spare_threads() -> usize {
    static SPARE: LazyLock<u64> = LazyLock::new(|| {
        let by_memory = room_for_stacks().map(|bytes| (bytes / stack_bytes()).saturating_sub(ESSENTIAL_STACKS));
        let tasks = [tasks_left_to_user(), tasks_left_to_cgroup()].into_iter().flatten();
        let by_tasks = tasks.map(|left| left.saturating_sub(ESSENTIAL_TASKS) / TASKS_PER_THREAD);
        by_tasks.chain(by_memory).min().unwrap_or(u64::MAX)
    });
    usize::try_from(*SPARE).unwrap_or(usize::MAX)
}

/// Does the work for up to `most` items at once, and gives the results in the order of the items. If the system grants
/// no more threads, this one does it all.
pub fn side_by_side<I: Sync, T: Send>(items: &[I], most: usize, work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(places.map_while(|at| Some((at, work(items.get(at)?)))))
    };
    thread::scope(|scope| {
        let helpers = (1..items.len().min(most)).take_while(|&number| number <= spare_threads());
        let helpers = Vec::from_iter(helpers.flat_map(|_| deep_thread().spawn_scoped(scope, take_items)));
        let mut results = take_items();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    })
}

/// The async runtime behind the plugins, connections and pipes of all runs. No task on it may block.
///
/// It has one thread, since tokio's own pools panic when the system grants no more. That starts at the first use and
/// never ends, which [`Detached`](crate::Detached) relies on. So a task outlasts its run, unless it ends with the
/// socket or pipe that it serves.
pub fn runtime() -> io::Result<&'static Handle> {
    static HANDLE: LazyLock<io::Result<Handle>> = LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new().name("runtime".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    });
    HANDLE.as_ref().map_err(|error| io::Error::new(error.kind(), error))
}

/// For a task of the [`runtime`]: runs work that blocks on a thread of its own, which is left behind if nobody waits
/// for it any more.
pub async fn unblocked<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    receiver.await.map_err(io::Error::other)
}

fn stack_bytes() -> u64 {
    room_for_stacks().map_or(FULL_STACK_BYTES, |bytes| (bytes / STACKS).clamp(SMALLEST_STACK_BYTES, FULL_STACK_BYTES))
}

/// A thread's stack counts against both limits.
fn room_for_stacks() -> Option<u64> {
    let limit = ["Max address space", "Max data size"].into_iter().filter_map(soft_limit).min()?;
    Some(limit.saturating_sub(FIXED_BYTES) / 2)
}

fn soft_limit(name: &str) -> Option<u64> {
    LIMITS.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// `ulimit -u` counts the threads of all of the user's processes, and does not bind root.
fn tasks_left_to_user() -> Option<u64> {
    let limit = soft_limit("Max processes").filter(|&limit| limit < AMPLE_TASKS)?;
    let user = fs::metadata("/proc/self").ok().map(|own| own.uid()).filter(|&user| user != 0)?;
    let processes = fs::read_dir("/proc").ok()?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    let folders = processes.filter_map(|process| fs::metadata(process.path().join("task")).ok());
    // The folder has a link for each thread, and the two that every folder has.
    let used = folders.filter(|tasks| tasks.uid() == user).map(|tasks| tasks.nlink().saturating_sub(2)).sum();
    Some(limit.saturating_sub(used))
}

/// Under the tightest `pids.max` of this control group and those above it, in either version.
fn tasks_left_to_cgroup() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let of = |(marker, mount): (&str, &'static str)| {
        Some((Path::new(mount), groups.lines().find_map(|line| line.split_once(marker))?.1))
    };
    let (mount, group) = [(":pids:/", "/sys/fs/cgroup/pids"), ("0::/", "/sys/fs/cgroup")].into_iter().find_map(of)?;
    let left = |group: &Path| {
        let number = |name| fs::read_to_string(mount.join(group).join(name)).ok()?.trim().parse::<u64>().ok();
        Some(number("pids.max")?.saturating_sub(number("pids.current")?))
    };
    Path::new(group).ancestors().filter_map(left).min()
}

//! Runs the vertices of a graph on a pool of threads, each after all that it waits for.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_diag::{Diagnostic, Diagnostics};

use crate::Interrupt;
use crate::dag::Dag;

/// Evaluation recurses as deep as the configuration nests. Pages that are never touched cost nothing.
const STACK_SIZE: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// Keeps a core busy: one job runs for each core.
    Compute,
    /// Mostly waits for a provider: `-parallelism` jobs run.
    Provider,
}

/// The independent pieces of one vertex, such as a resource's instances.
#[derive(Clone, Copy)]
pub struct Jobs {
    pub count: usize,
    pub lane: Lane,
}

impl Jobs {
    pub const NONE: Jobs = Jobs::compute(0);

    pub const fn compute(count: usize) -> Jobs {
        Jobs { count, lane: Lane::Compute }
    }
}

/// A vertex starts, runs its jobs side by side and, if they all succeed, finishes. If it fails, what waits for it never starts.
pub trait Work: Sync {
    fn start(&self, vertex: usize) -> Result<Jobs, Diagnostics>;
    fn job(&self, vertex: usize, index: usize) -> Result<(), Diagnostics>;
    fn finish(&self, vertex: usize) -> Result<(), Diagnostics>;
}

/// Runs the `live` vertices, which must include all that they wait for.
pub fn run(dag: &Dag, live: &[bool], work: &dyn Work, parallelism: usize, interrupt: &Interrupt) -> Diagnostics {
    let mut queue = Queue {
        vertices: (0..dag.len()).map(|v| Progress { waiting: dag.waits_of(v).len(), ..Progress::default() }).collect(),
        lanes: [cores(), parallelism.max(1)].map(|limit| LaneQueue { tasks: VecDeque::new(), running: 0, limit }),
        threads: 1,
        errors: Diagnostics::new(),
    };
    for vertex in (0..dag.len()).filter(|&v| live[v] && dag.waits_of(v).is_empty()) {
        queue.push(Lane::Compute, Task::Start(vertex));
    }
    let pool =
        Pool { dependents: dag.reversed(), live, work, interrupt, queue: Mutex::new(queue), wake: Condvar::new() };
    thread::scope(|scope| pool.serve(scope));
    pool.queue.into_inner().errors
}

fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
}

enum Task {
    Start(usize),
    Jobs(usize, Range<usize>),
    Finish(usize),
}

enum Outcome {
    Forked(Jobs),
    JobsDone(Diagnostics),
    Finished,
    Failed(Diagnostics),
}

#[derive(Default)]
struct Progress {
    waiting: usize,
    tasks_left: usize,
    failed: bool,
}

struct LaneQueue {
    tasks: VecDeque<Task>,
    running: usize,
    limit: usize,
}

struct Queue {
    vertices: Vec<Progress>,
    lanes: [LaneQueue; 2],
    threads: usize,
    errors: Diagnostics,
}

impl Queue {
    fn push(&mut self, lane: Lane, task: Task) {
        self.lanes[lane as usize].tasks.push_back(task);
    }

    /// Provider calls go first: they are what a run waits for.
    fn ready_lane(&self) -> Option<usize> {
        (0..2)
            .rev()
            .find(|&lane| self.lanes[lane].running < self.lanes[lane].limit && !self.lanes[lane].tasks.is_empty())
    }
}

struct Pool<'a> {
    dependents: Dag,
    live: &'a [bool],
    work: &'a dyn Work,
    interrupt: &'a Interrupt,
    queue: Mutex<Queue>,
    wake: Condvar,
}

impl Pool<'_> {
    fn serve<'scope>(&'scope self, scope: &'scope thread::Scope<'scope, '_>) {
        let mut queue = self.queue.lock();
        loop {
            let Some(lane) = queue.ready_lane().filter(|_| !self.interrupt.is_raised()) else {
                if queue.lanes.iter().all(|lane| lane.running == 0) {
                    self.wake.notify_all();
                    return;
                }
                self.wake.wait(&mut queue);
                continue;
            };
            let task = queue.lanes[lane].tasks.pop_front().expect("a ready lane has a task");
            queue.lanes[lane].running += 1;

            // Each thread that takes a task calls one more, so threads exist only while there is work for them.
            let limit: usize = queue.lanes.iter().map(|lane| lane.limit).sum();
            let grow = queue.ready_lane().is_some() && !self.wake.notify_one() && queue.threads < limit;
            queue.threads += usize::from(grow);

            let (Task::Start(vertex) | Task::Jobs(vertex, _) | Task::Finish(vertex)) = task;
            let outcome = MutexGuard::unlocked(&mut queue, || {
                if grow {
                    // Without the new thread the work is only slower.
                    let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || self.serve(scope));
                }
                self.perform(task)
            });
            queue.lanes[lane].running -= 1;
            self.advance(&mut queue, vertex, outcome);
        }
    }

    fn perform(&self, task: Task) -> Outcome {
        let finish = |vertex| self.work.finish(vertex).map(|()| Outcome::Finished);
        let outcome = match task {
            Task::Start(vertex) => guarded(|| {
                let jobs = self.work.start(vertex)?;
                match jobs {
                    Jobs { count: 0, .. } => finish(vertex),
                    Jobs { count: 1, lane: Lane::Compute } => self.work.job(vertex, 0).and_then(|()| finish(vertex)),
                    _ => Ok(Outcome::Forked(jobs)),
                }
            }),
            Task::Jobs(vertex, range) => Ok(Outcome::JobsDone(
                range.filter_map(|index| guarded(|| self.work.job(vertex, index)).err()).flatten().collect(),
            )),
            Task::Finish(vertex) => guarded(|| finish(vertex)),
        };
        outcome.unwrap_or_else(Outcome::Failed)
    }

    fn advance(&self, queue: &mut Queue, vertex: usize, outcome: Outcome) {
        match outcome {
            Outcome::Forked(Jobs { count, lane }) => {
                let chunk = if lane == Lane::Compute { count.div_ceil(cores() * 4) } else { 1 };
                queue.vertices[vertex].tasks_left = count.div_ceil(chunk);
                for start in (0..count).step_by(chunk) {
                    queue.push(lane, Task::Jobs(vertex, start..count.min(start + chunk)));
                }
            }
            Outcome::JobsDone(errors) => {
                let progress = &mut queue.vertices[vertex];
                progress.tasks_left -= 1;
                progress.failed |= !errors.is_empty();
                if progress.tasks_left == 0 && !progress.failed {
                    queue.lanes[Lane::Compute as usize].tasks.push_front(Task::Finish(vertex));
                }
                queue.errors.extend(errors);
            }
            Outcome::Finished => {
                for &next in self.dependents.waits_of(vertex) {
                    queue.vertices[next].waiting -= 1;
                    if queue.vertices[next].waiting == 0 && self.live[next] {
                        queue.push(Lane::Compute, Task::Start(next));
                    }
                }
            }
            Outcome::Failed(errors) => queue.errors.extend(errors),
        }
    }
}

/// A bug in one job must not keep the others from saving their results.
fn guarded<T>(work: impl FnOnce() -> Result<T, Diagnostics>) -> Result<T, Diagnostics> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let detail = "A part of this run stopped on a bug in terrane. Every finished change has been saved.";
        Err(Diagnostic::error("Internal error", detail).into())
    })
}

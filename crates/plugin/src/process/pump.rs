//! Keeps a connection going from whichever thread is awake.
//!
//! Handing each call to the runtime's thread and back costs more than a simple call itself. So a caller sends its own
//! request, and that thread is left with what arrives and with what no caller waits for.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;

type Connection = Pin<Box<dyn Future<Output = ()> + Send>>;

/// However busy others keep the connection, a caller then gets back to its own answer.
const MOST_POLLS_IN_A_ROW: usize = 4;

/// It is also the connection's waker.
pub struct Pump(Mutex<State>);

struct State {
    turn: Turn,
    /// The connection was woken, and has not been polled since.
    is_due: bool,
    /// How many threads are polling their calls. Each looks at `is_due` next.
    callers: usize,
    /// Looks at `is_due` when nobody else will.
    task: Waker,
    /// The callers that the poll under way has news for. Woken now, they would find half an answer and a held lock.
    answered: Vec<Thread>,
}

enum Turn {
    Free(Connection),
    /// A thread is polling the connection. It looks at `is_due` next.
    Taken,
    Over,
}

impl Pump {
    /// Must be called on the runtime's thread.
    pub fn start(connection: impl Future<Output = ()> + Send + 'static) -> Arc<Pump> {
        let (turn, task) = (Turn::Free(Box::pin(connection)), Waker::noop().clone());
        let pump = Arc::new(Pump(Mutex::new(State { turn, is_due: true, callers: 0, task, answered: Vec::new() })));
        let kept = pump.clone();
        tokio::spawn(poll_fn(move |context| {
            kept.0.lock().task.clone_from(context.waker());
            kept.poll_if_due();
            if matches!(kept.0.lock().turn, Turn::Over) { Poll::Ready(()) } else { Poll::Pending }
        }));
        pump
    }

    /// Runs a call on this thread, which must not be the runtime's.
    pub fn complete<T>(self: &Arc<Pump>, call: impl Future<Output = T>) -> T {
        let waker = Waker::from(Arc::new(Caller { pump: self.clone(), thread: thread::current() }));
        let mut call = pin!(call);
        loop {
            self.0.lock().callers += 1;
            let polled = catch_unwind(AssertUnwindSafe(|| call.as_mut().poll(&mut Context::from_waker(&waker))));
            self.0.lock().callers -= 1;
            self.poll_if_due();
            match polled {
                Ok(Poll::Ready(answer)) => return answer,
                Ok(Poll::Pending) => thread::park(),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
    }

    fn poll_if_due(self: &Arc<Pump>) {
        for _ in 0..MOST_POLLS_IN_A_ROW {
            let Some(mut connection) = self.take_turn() else { return };
            let waker = Waker::from(self.clone());
            // A connection that is over is dropped, which fails every open call.
            let poll =
                move || connection.as_mut().poll(&mut Context::from_waker(&waker)).is_pending().then_some(connection);
            let turn = catch_unwind(AssertUnwindSafe(poll)).ok().flatten().map_or(Turn::Over, Turn::Free);

            let mut state = self.0.lock();
            state.turn = turn;
            let answered = std::mem::take(&mut state.answered);
            let task = matches!(state.turn, Turn::Over).then(|| state.task.clone());
            drop(state);
            answered.iter().for_each(Thread::unpark);
            task.into_iter().for_each(Waker::wake);
        }
        self.wake_by_ref();
    }

    fn take_turn(&self) -> Option<Connection> {
        let mut state = self.0.lock();
        match std::mem::replace(&mut state.turn, Turn::Taken) {
            Turn::Free(connection) if std::mem::take(&mut state.is_due) => Some(connection),
            unchanged => {
                state.turn = unchanged;
                None
            }
        }
    }
}

impl Wake for Pump {
    fn wake(self: Arc<Pump>) {
        let mut state = self.0.lock();
        state.is_due = true;
        if state.callers == 0 && matches!(state.turn, Turn::Free(_)) {
            let task = state.task.clone();
            drop(state);
            task.wake();
        }
    }
}

struct Caller {
    pump: Arc<Pump>,
    thread: Thread,
}

impl Wake for Caller {
    fn wake(self: Arc<Caller>) {
        let mut state = self.pump.0.lock();
        if matches!(state.turn, Turn::Taken) {
            state.answered.push(self.thread.clone());
        } else {
            drop(state);
            self.thread.unpark();
        }
    }
}

//! How downloads tell whoever watches them how far they are.

/// Downloads may run side by side, so each gets a [`Transfer`] of its own.
pub trait Progress: Send + Sync {
    fn start(&self, name: &str, size: Option<u64>) -> Box<dyn Transfer>;
}

/// One download. It has failed if it is dropped before it finishes.
pub trait Transfer: Send {
    /// The bytes so far. The number falls when a download starts again.
    fn advance(&mut self, position: u64);
    fn finish(self: Box<Self>);
}

/// Shows nothing.
pub struct Silent;

impl Progress for Silent {
    fn start(&self, _: &str, _: Option<u64>) -> Box<dyn Transfer> {
        Box::new(Silent)
    }
}

impl Transfer for Silent {
    fn advance(&mut self, _: u64) {}
    fn finish(self: Box<Self>) {}
}

//! The levels of `TF_LOG`, which the logs of plugins and of terrane itself share.

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"][self as usize]
    }

    /// In either case.
    pub fn named(name: &str) -> Option<Level> {
        let levels = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];
        levels.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
    }
}

//! `-deprecation`: which warnings about deprecated variables and outputs of modules are shown.

use terrane_config::Config;
use terrane_diag::Diagnostic;

use crate::args::{self, Args, flags};

/// A warning is hidden if the address that it opens with begins with one of these.
pub struct Hidden(Vec<String>);

impl Hidden {
    pub fn new(args: &Args, config: &Config) -> Result<Hidden, Diagnostic> {
        let is_local = |source: &str| ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start));
        let fetched = config.modules.iter().filter(|node| !node.path.is_root() && !is_local(&node.source));
        Ok(Hidden(match args.value(&flags::DEPRECATION) {
            None | Some("module:all") => Vec::new(),
            Some("module:local") => fetched.map(|node| format!("{}.", node.path)).collect(),
            Some("module:none") => vec![String::new()],
            Some(other) => {
                let fault = format!("is module:all, module:local or module:none, not {other:?}");
                return Err(args::invalid(&flags::DEPRECATION, &fault));
            }
        }))
    }

    pub fn includes(&self, warning: &Diagnostic) -> bool {
        is_deprecation(warning) && self.0.iter().any(|start| warning.detail.starts_with(start))
    }
}

pub fn is_deprecation(warning: &Diagnostic) -> bool {
    matches!(&*warning.summary, "Deprecated variable" | "Deprecated output")
}

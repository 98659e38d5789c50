//! What an argument draws on, for the finder of secrets.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, ResourceInstance};
use terrane_config::Config;
use terrane_secrets::Origin;
use terrane_value::Path;

use super::trace::{Source, Trace, Want};

pub struct Origins<'a> {
    config: &'a Config,
    /// The instances of a resource share their answers.
    known: RefCell<FxHashMap<Origin, Option<Rc<[Origin]>>>>,
}

impl<'a> Origins<'a> {
    pub fn new(config: &'a Config) -> Origins<'a> {
        Origins { config, known: RefCell::default() }
    }

    /// `None` if the block is gone, or too intricate to follow.
    pub fn of(&self, address: &ResourceInstance, path: &Path) -> Option<Rc<[Origin]>> {
        let mut known = self.known.borrow_mut();
        known.entry((address.config_resource(), path.clone())).or_insert_with_key(|it| self.trace(it)).clone()
    }

    fn trace(&self, (resource, path): &Origin) -> Option<Rc<[Origin]>> {
        let (module, block) = super::block_of(self.config, resource)?;
        let trace = Trace::of_argument(self.config, module, block, path);
        let origin = |source: Source<'_>| {
            let module = self.config.node(source.module).path.clone();
            let path = if let Want::Value(path) = source.want { path } else { Path(Vec::new()) };
            (ConfigResource { module, resource: source.block.address.clone() }, path)
        };
        (!trace.is_incomplete).then(|| trace.sources.into_iter().map(origin).collect())
    }
}

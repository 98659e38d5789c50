//! One configuration of a plugin: when its process starts and ends, and where its schemas come from.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use terrane_os::Context;
use terrane_provider::Problem;
use tokio::sync::Notify;

use crate::process::{Launch, Process};
use crate::schemas::{Functions, Schemas, cache};
use crate::wire::{self, Method};
use crate::{Attachment, Plugin, convert};

/// The largest plugins need a second or so. This allows for a cold disk and a virus scanner.
const START_PATIENCE: Duration = Duration::from_secs(60);

pub enum Origin {
    Installed(Plugin),
    Attached(Attachment),
}

/// What the handles of one provider have in common.
struct Shared {
    origin: Origin,
    context: Context,
    cached: OnceLock<Option<Schemas>>,
    /// From the plugin in this run. Once it has been asked, the cached ones are no longer given out.
    asked: OnceLock<Result<Schemas, Problem>>,
}

pub struct Handle {
    shared: Arc<Shared>,
    /// Closing replaces it, so that a later call starts another process. A crash does not.
    life: Mutex<Arc<Life>>,
    /// Whether `configure` was called in any life.
    was_configured: AtomicBool,
    pub deferral_allowed: AtomicBool,
}

/// What lasts as long as one process.
#[derive(Default)]
struct Life {
    process: OnceLock<Result<Process, Problem>>,
    interrupt_start: Notify,
    schemas_requested: OnceLock<Result<(), Problem>>,
    configured: AtomicBool,
    functions: OnceLock<Result<Functions, Problem>>,
}

impl Life {
    fn running(&self) -> Option<&Process> {
        self.process.get()?.as_ref().ok()
    }

    fn process(&self, Shared { origin, context, .. }: &Shared) -> Result<&Process, Problem> {
        let launch = Launch { context, patience: START_PATIENCE, interrupt: &self.interrupt_start };
        let started = self.process.get_or_init(|| match origin {
            Origin::Installed(plugin) => launch.start(plugin),
            Origin::Attached(attachment) => launch.attach(attachment),
        });
        started.as_ref().map_err(Problem::clone)
    }
}

impl Handle {
    pub fn new(origin: Origin, context: Context) -> Handle {
        Handle::sharing(Arc::new(Shared { origin, context, cached: OnceLock::new(), asked: OnceLock::new() }))
    }

    pub fn sibling(&self) -> Handle {
        Handle::sharing(self.shared.clone())
    }

    fn sharing(shared: Arc<Shared>) -> Handle {
        Handle { shared, life: Mutex::default(), was_configured: false.into(), deferral_allowed: false.into() }
    }

    fn life(&self) -> Arc<Life> {
        self.life.lock().clone()
    }

    pub fn address(&self) -> &terrane_addr::Provider {
        match &self.shared.origin {
            Origin::Installed(Plugin { address, .. }) | Origin::Attached(Attachment { address, .. }) => address,
        }
    }

    pub fn schemas(&self) -> Result<&Schemas, Problem> {
        if self.shared.asked.get().is_none()
            && let Some(cached) = self.shared.cached.get_or_init(|| self.read_cache())
        {
            return Ok(cached);
        }
        self.shared.asked.get_or_init(|| self.ask_for_schemas()).as_ref().map_err(Problem::clone)
    }

    /// Returns whether cached schemas were in use until now.
    pub fn bypass_cache(&self) -> bool {
        let was_cached = self.shared.asked.get().is_none() && matches!(self.shared.cached.get(), Some(Some(_)));
        self.shared.asked.get_or_init(|| self.ask_for_schemas());
        was_cached
    }

    fn cache_entry(&self) -> Option<PathBuf> {
        if let Origin::Installed(plugin) = &self.shared.origin {
            cache::path(plugin, &self.shared.context)
        } else {
            None
        }
    }

    fn read_cache(&self) -> Option<Schemas> {
        let (protocol, cached) = cache::read(&self.cache_entry()?)?;
        Some(Schemas::new(self.address().clone(), protocol, cached.schemas, Ok(cached.identities)))
    }

    fn ask_for_schemas(&self) -> Result<Schemas, Problem> {
        let life = self.life();
        let process = life.process(&self.shared)?;
        let mut response: wire::SchemasResponse = process.call(Method::Schemas, ())?;
        convert::first_error(std::mem::take(&mut response.diagnostics))?;
        life.schemas_requested.get_or_init(|| Ok(()));
        let identities: Result<wire::IdentitySchemasResponse, _> =
            process.call_if_implemented(Method::IdentitySchemas, ()).map(Option::unwrap_or_default);
        if let (Some(entry), Ok(identities)) = (self.cache_entry(), &identities) {
            let responses = cache::Responses { schemas: response.clone(), identities: identities.clone() };
            let _ = cache::write(&entry, process.protocol, &responses);
        }
        Ok(Schemas::new(self.address().clone(), process.protocol, response, identities))
    }

    pub fn call<A: Message + Default>(&self, method: Method, request: impl Message) -> Result<A, Problem> {
        let schemas = self.schemas()?;
        let life = self.life();
        if method == Method::Configure {
            life.configured.store(true, Ordering::Release);
            self.was_configured.store(true, Ordering::Release);
        } else if needs_configuration(method)
            && self.was_configured.load(Ordering::Acquire)
            && !life.configured.load(Ordering::Acquire)
        {
            // A new process would fall back on its defaults, which may mean another account or cluster.
            let detail = format!("The plugin of {} was shut down before {}.", self.address(), method.name());
            return Err(Problem::error("Provider closed", detail));
        }
        let process = life.process(&self.shared)?;
        if !schemas.capabilities.get_provider_schema_optional {
            // Such a plugin may set itself up while it answers this.
            life.schemas_requested.get_or_init(|| process.call(Method::Schemas, ())).clone()?;
        }
        process.call(method, request)
    }

    /// Those of the schema, and those that the plugin adds once it is configured.
    pub fn all_functions(&self) -> Result<Functions, Problem> {
        let schemas = self.schemas()?;
        let life = self.life();
        if !life.configured.load(Ordering::Acquire) {
            return schemas.functions();
        }
        let ask = || {
            let response = life.process(&self.shared)?.call_if_implemented(Method::Functions, ())?;
            let wire::FunctionsResponse { functions, diagnostics } = response.unwrap_or_default();
            convert::first_error(diagnostics)?;
            let mut functions = schemas.decode_functions(&functions)?;
            functions.extend(schemas.functions()?.iter().map(|(name, function)| (name.clone(), function.clone())));
            Ok(Arc::new(functions))
        };
        life.functions.get_or_init(ask).clone()
    }

    pub fn error_output(&self) -> String {
        self.life().running().map(Process::error_output).unwrap_or_default()
    }

    pub fn interrupt(&self) {
        let life = self.life();
        life.interrupt_start.notify_waiters();
        if let Some(process) = life.running() {
            process.stop();
        }
    }

    pub fn end_process(&self) {
        let life = std::mem::take(&mut *self.life.lock());
        life.interrupt_start.notify_waiters();
        // One that is still starting ends when its caller lets go of it.
        if let Some(process) = life.running() {
            process.close();
        }
    }
}

fn needs_configuration(method: Method) -> bool {
    use Method::*;
    !matches!(method, ValidateProvider | ValidateResource | ValidateData | ValidateEphemeral | CallFunction)
}

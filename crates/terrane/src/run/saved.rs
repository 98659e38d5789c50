//! Saved plans: what goes into one, and the checks that it still means what was reviewed.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_addr::{ModulePath, Name, ResourceInstance, Target};
use terrane_config::{Config, Input, Inputs, ModuleRequest, Modules};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_engine::PlanOptions;
use terrane_os::{MAX_STATE_FILE_BYTES, read_file};
use terrane_plan::{Plan, PlanMode, Reason, SavedBackend, SavedModule, SavedPlan, SavedPlanError, SavedProvider};
use terrane_state::{Encryption, LocalPaths, Snapshot, State, StateError};
use terrane_value::Value;

use crate::commands::Context;
use crate::project::backend::{self, Location, Place, Settings};
use crate::project::providers::Plugins;
use crate::project::{Project, encryption, state_error, variables, workspace};
use crate::until_exit;

/// Beside the local backend's own settings: the file that the workspace and `-state` led to.
const STATE_FILE: &str = "state_file";

pub fn bundle(plan: Plan, project: &Project, plugins: &Plugins, backend: &Location, snapshot: &Snapshot) -> SavedPlan {
    let mut dirs = HashSet::new();
    let modules = project.config.modules.iter().map(|node| {
        let sources = if dirs.insert(&node.module.dir) { &node.module.sources[..] } else { &[] };
        let files = sources.iter().map(|source| (source.name().into(), source.text().into())).collect();
        SavedModule { path: node.path.clone(), dir: node.module.dir.clone(), files }
    });
    let mut settings = backend.settings.to_values();
    settings.extend(
        backend.place.paths().map(|paths| (STATE_FILE.into(), Value::string(paths.state.written().to_string_lossy()))),
    );
    SavedPlan {
        plan,
        modules: modules.collect(),
        providers: plugins.identities.clone(),
        workspace: project.workspace.clone(),
        backend: SavedBackend { kind: backend.settings.name().into(), settings },
        state_version: snapshot.version.to_string(),
    }
}

pub fn write(path: &str, saved: &SavedPlan, encryption: &Encryption) -> Result<(), Diagnostic> {
    SavedPlan::write(path, &encryption.seal(&saved.encode()).map_err(state_error)?).map_err(|error| {
        Diagnostic::error("Cannot save the plan", format!("The plan cannot be written to {path}: {error}."))
    })
}

/// The saved plan that is being applied.
pub struct Origin<'a> {
    pub path: &'a str,
    pub saved: &'a SavedPlan,
    pub place: &'a Place,
}

impl Origin<'_> {
    /// Saves a later round beside it, and returns the file's name. `state` is what that round was planned from.
    ///
    /// The state has its version only once it is written, and the lock is gone by then. So nothing is saved if
    /// another run has changed the state meanwhile.
    pub fn save_next(&self, context: &Context, plan: &Plan, state: &State) -> Result<Option<String>, Diagnostics> {
        let stored = self.place.read()?;
        if !stored.state.same_content(state) {
            return Ok(None);
        }
        let SavedPlan { modules, providers, workspace, backend, .. } = self.saved.clone();
        let state_version = stored.version.to_string();
        let next = SavedPlan { plan: plan.clone(), modules, providers, workspace, backend, state_version };
        let path = format!("{}.next", self.path);
        write(&path, &next, &encryption::here(context, &plan.variables)?.plan)?;
        Ok(Some(path))
    }
}

pub fn read(context: &Context, path: &str) -> Result<&'static SavedPlan, Diagnostics> {
    Ok(open(context, path, &bytes(path)?)?.ok_or_else(|| unreadable(path, SavedPlanError::NotAPlan))?)
}

pub fn bytes(path: &str) -> Result<Vec<u8>, Diagnostic> {
    read_file(path, MAX_STATE_FILE_BYTES).map_err(|error| unreadable(path, error.into()))
}

/// `None` if the bytes are no plan.
pub fn open(context: &Context, path: &str, bytes: &[u8]) -> Result<Option<&'static SavedPlan>, Diagnostics> {
    let damaged = |cause: String| unreadable(path, SavedPlanError::Damaged(cause));
    let decrypt = |planned: &BTreeMap<Name, Value>| -> Result<_, Diagnostics> {
        match encryption::here(context, planned)?.plan.open(bytes, &format_args!("The plan {path}")) {
            Err(StateError::Invalid(cause)) => Err(damaged(cause).into()),
            opened => Ok(opened.map_err(state_error)?.text),
        }
    };
    let decoded = match Encryption::is_sealed_plan(bytes) {
        true if !Encryption::is_envelope(bytes) => return Err(damaged("it is cut short or not JSON".into()).into()),
        true => SavedPlan::decode(&decrypt(&BTreeMap::new())?),
        false => match SavedPlan::decode(bytes) {
            Err(SavedPlanError::NotAPlan) => return Ok(None),
            // Only to learn whether plain text is accepted. The keys of the state may come from the plan's variables.
            Ok(saved) => decrypt(&saved.plan.variables).map(|_| Ok(saved))?,
            Err(error) => Err(error),
        },
    };
    Ok(Some(until_exit(decoded.map_err(|error| unreadable(path, error))?)))
}

/// It comes from the working directory, as the plan's own does.
pub fn state_encryption<'a>(
    context: &'a Context,
    saved: &SavedPlan,
    config: &Config,
) -> Result<&'a Encryption, Diagnostics> {
    let encryption = &encryption::here(context, &saved.plan.variables)?.state;
    if config.root().encryption.as_ref().is_some_and(|block| block.state.is_some()) && !encryption.is_configured() {
        return Err(refusal("It was made with encryption of the state, and the files in this folder have none.").into());
    }
    Ok(encryption)
}

pub fn unreadable(path: &str, error: SavedPlanError) -> Diagnostic {
    Diagnostic::error("Cannot read the saved plan", format!("{path} {error}."))
}

struct SavedModules<'a> {
    dirs: HashMap<&'a ModulePath, &'a str>,
    files: HashMap<&'a str, &'a [(String, String)]>,
}

impl Modules for SavedModules<'_> {
    fn locate(&self, request: &ModuleRequest) -> Result<String, Diagnostics> {
        let missing = || refusal(format!("It lacks the module {}.", request.path)).into();
        self.dirs.get(&request.path).map(|&dir| dir.into()).ok_or_else(missing)
    }

    fn files(&self, dir: &str) -> Result<Vec<Source>, Diagnostics> {
        Ok(self
            .files
            .get(dir)
            .copied()
            .unwrap_or_default()
            .iter()
            .map(|(name, text)| Source::new(name, text))
            .collect())
    }
}

/// The configuration as it was. Its warnings were shown with the plan.
pub fn config(context: &Context, saved: &SavedPlan) -> Result<&'static Config, Diagnostics> {
    let with_files = saved.modules.iter().filter(|module| !module.files.is_empty());
    let modules = SavedModules {
        dirs: saved.modules.iter().map(|module| (&module.path, &*module.dir)).collect(),
        files: with_files.map(|module| (&*module.dir, &module.files[..])).collect(),
    };
    let mut inputs = Inputs::default();
    saved.plan.variables.iter().for_each(|(name, value)| inputs.add_value(name.clone(), value.clone()));
    let (config, diagnostics) = Config::load(&modules, context.outside(&inputs, &saved.workspace));
    config.map(until_exit).ok_or(diagnostics)
}

/// The plan's own variables, and the ephemeral ones from this command.
pub fn inputs(context: &Context, saved: &SavedPlan, config: &Config) -> Result<BTreeMap<Name, Input>, Diagnostics> {
    let (root, plan) = (config.root(), &saved.plan);
    // Files and the environment are there whether or not they were meant for this plan, but a flag is a request.
    let mut flagged = Inputs::default();
    let mut diagnostics = variables::add_flags(&mut flagged, &context.args);
    let (flagged, faults) = flagged.resolve(root);
    diagnostics.extend(faults);
    for (name, input) in &flagged {
        let (Some(variable), Some(planned)) = (root.variables.get(name), plan.variables.get(name)) else { continue };
        if variable.prepare(Some(&input.value)) != variable.prepare(Some(planned)) {
            diagnostics
                .push(refusal(format!("It was made with another value of {name:?} than {} gives.", input.origin)));
        }
    }
    context.ui.check(diagnostics)?;

    let mut inputs = match root.variables.values().any(|variable| variable.ephemeral) {
        true => variables::gather(context)?,
        false => Inputs::default(),
    };
    plan.variables.iter().for_each(|(name, value)| inputs.add_value(name.clone(), value.clone()));
    variables::resolve(context, &inputs, root, |variable| plan.ephemeral_variables.contains(&variable.name))
}

fn refusal(cause: impl AsRef<str>) -> Diagnostic {
    Diagnostic::error("The saved plan cannot be applied", format!("{} Make a new plan.", cause.as_ref()))
}

/// Wrappers repeat the flags of `plan` for `apply`, so those are refused only if they ask for something else.
pub fn check_request(context: &Context, saved: &SavedPlan, options: &PlanOptions) -> Result<(), Diagnostic> {
    let (plan, workspace) = (&saved.plan, workspace(context)?);
    let differs = |asked: &[Target], planned: &[Target]| {
        !asked.is_empty() && asked.iter().collect::<HashSet<_>>() != planned.iter().collect()
    };
    let is_created = |address: &ResourceInstance| {
        let mut changes = plan.changes_with_deferred();
        changes.any(|it| it.address == *address && (it.action.creates() || it.reason == Some(Reason::ReplaceByRequest)))
    };
    let cause: String = if plan.errored {
        "It is incomplete, since planning failed.".into()
    } else if saved.workspace != workspace {
        format!("It was made in the workspace {:?}, and this is {workspace:?}.", saved.workspace)
    } else if options.mode != PlanMode::Normal && options.mode != plan.mode {
        "It was made without the -destroy or -refresh-only that is given now.".into()
    } else if differs(&options.targets, &plan.targets) || differs(&options.excludes, &plan.excludes) {
        "It was made without the -target or -exclude that is given now.".into()
    } else if !options.replace.iter().all(is_created) {
        "It was made without the -replace that is given now.".into()
    } else {
        return Ok(());
    };
    Err(refusal(cause))
}

pub fn check_providers(saved: &SavedPlan, plugins: &Plugins) -> Result<(), Diagnostic> {
    let describe = |provider: &SavedProvider| {
        format!("{} ({})", provider.version, provider.checksum.as_deref().unwrap_or("built in"))
    };
    for now in &plugins.identities {
        let then = saved.providers.iter().find(|then| then.address == now.address);
        if then != Some(now) {
            let (name, then) = (now.address.short(), then.map_or("none".into(), describe));
            return Err(refusal(format!("The provider {name} was {then}, and now it is {}.", describe(now))));
        }
    }
    Ok(())
}

pub fn place(context: &Context, saved: &SavedPlan, encryption: &Encryption) -> Result<Place, Diagnostic> {
    let mut values = saved.backend.settings.clone();
    let file = values.remove(STATE_FILE);
    let planned = Settings::of_type(&saved.backend.kind).and_then(|empty| empty.with(&values));
    let planned = planned.map_err(|error| refusal(error.detail))?;
    let place_of = |settings| backend::home(context, settings)?.place(&saved.workspace, encryption);
    let (mut place, recorded) = (place_of(&planned)?, backend::recorded(context)?);
    if let Some(recorded) = recorded.as_ref().filter(|recorded| **recorded != planned) {
        // Each job of a pipeline may have credentials of its own for the same state.
        // The name of a place leaves out the query of a URL, which may be all that tells two states apart.
        let same_url = recorded.value.get("address") == planned.value.get("address");
        let may_be_same = planned.kind.is_some() && recorded.name() == planned.name() && same_url;
        let now =
            may_be_same.then(|| place_of(recorded)).transpose()?.filter(|now| now.to_string() == place.to_string());
        place = now.ok_or_else(|| refusal("The backend has changed since it was made."))?;
    }
    if let Some(file) = file.as_ref().and_then(Value::as_str) {
        place = place.with_paths(LocalPaths::new(context.os.locate(file)));
    }
    Ok(backend::with_state_flag(context, place))
}

pub fn check_state(saved: &SavedPlan, snapshot: &Snapshot) -> Result<(), Diagnostic> {
    if saved.state_version == snapshot.version.to_string() {
        return Ok(());
    }
    let lineage = &saved.plan.previous_state.lineage;
    if !lineage.is_empty() && *lineage != snapshot.state.lineage {
        return Err(refusal("It was made from another state: the lineage differs."));
    }
    Err(Diagnostic::error("Saved plan is stale", "The state has changed since the plan was made. Make a new plan."))
}

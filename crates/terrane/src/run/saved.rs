//! Saved plans: what goes into one, and the checks that it still means what was reviewed.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_addr::{ModulePath, Name, ResourceInstance, Target};
use terrane_config::{Config, Input, Inputs, ModuleRequest, Modules};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_engine::PlanOptions;
use terrane_plan::{Plan, PlanMode, SavedBackend, SavedModule, SavedPlan, SavedPlanError, SavedProvider};
use terrane_state::{LocalPaths, Snapshot};
use terrane_value::Value;

use crate::args::flags;
use crate::commands::Context;
use crate::project::backend::{self, Location};
use crate::project::providers::Plugins;
use crate::project::{Project, variables, workspace};
use crate::until_exit;

/// Beside the backend's own settings: the file that the workspace and `-state` led to.
const STATE_FILE: &str = "state_file";

pub fn bundle(plan: Plan, project: &Project, plugins: &Plugins, backend: &Location, snapshot: &Snapshot) -> SavedPlan {
    let mut dirs = HashSet::new();
    let modules = project.config.modules.iter().map(|node| {
        let sources = if dirs.insert(&node.module.dir) { &node.module.sources[..] } else { &[] };
        let files = sources.iter().map(|source| (source.name().into(), source.text().into())).collect();
        SavedModule { path: node.path.clone(), dir: node.module.dir.clone(), files }
    });
    let mut settings = backend.settings.to_values();
    settings.insert(STATE_FILE.into(), Value::string(backend.paths.state.to_string_lossy()));
    SavedPlan {
        plan,
        modules: modules.collect(),
        providers: plugins.identities.clone(),
        workspace: project.workspace.clone(),
        backend: SavedBackend { kind: backend::LOCAL.into(), settings },
        state_version: snapshot.version.to_string(),
    }
}

pub fn read(path: &str) -> Result<&'static SavedPlan, Diagnostic> {
    SavedPlan::read(path).map(until_exit).map_err(|error| unreadable(path, error))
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

    fn files(&self, dir: &str) -> Result<Vec<&'static Source>, Diagnostics> {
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
pub fn config(saved: &SavedPlan) -> Result<&'static Config, Diagnostics> {
    let with_files = saved.modules.iter().filter(|module| !module.files.is_empty());
    let modules = SavedModules {
        dirs: saved.modules.iter().map(|module| (&module.path, &*module.dir)).collect(),
        files: with_files.map(|module| (&*module.dir, &module.files[..])).collect(),
    };
    let mut inputs = Inputs::default();
    saved.plan.variables.iter().for_each(|(name, value)| inputs.add_value(name.clone(), value.clone()));
    let (config, diagnostics) = Config::load(&modules, &inputs, &saved.workspace);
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
        plan.changes.iter().any(|change| change.address == *address && change.action.creates())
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

pub fn state_paths(context: &Context, saved: &SavedPlan) -> Result<LocalPaths, Diagnostic> {
    let mut settings = saved.backend.settings.clone();
    let planned = settings.remove(STATE_FILE).filter(|_| saved.backend.kind == backend::LOCAL);
    let Some(planned) = planned.as_ref().and_then(Value::as_str) else {
        return Err(refusal(format!("It is for the backend {:?}, which is not supported.", saved.backend.kind)));
    };
    if backend::recorded(context)?.is_some_and(|recorded| recorded.to_values() != settings) {
        return Err(refusal("The backend has changed since it was made."));
    }
    Ok(LocalPaths::new(context.args.value(&flags::STATE).unwrap_or(planned)))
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

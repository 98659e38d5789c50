//! `terrane workspace`: several states for one configuration.

use std::fs;
use std::io;

use terrane_addr::Mode;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_os::RunPath;
use terrane_state::{Backup, DEFAULT_WORKSPACE, RemoteBackend, State, Workspaces};

use super::{Command, Context, Exit, Outcome};
use crate::args::{Flag, flags};
use crate::project::backend::{self, Home};
use crate::project::{self, Project, is_workspace_overridden, select_workspace, state_error};
use crate::run::{Run, edit};
use crate::ui::Output;

pub const LIST: Command = Command {
    name: "workspace list",
    summary: "List the workspaces.",
    description: "The current one has an asterisk.",
    operands: "",
    max_operands: 0,
    flags: &[flags::VARIABLES],
    lacks: &[],
    output: Output::Data,
    run: list,
};

pub const SHOW: Command = Command {
    name: "workspace show",
    summary: "Print the name of the current workspace.",
    description: "TF_WORKSPACE overrides the one that was selected.",
    run: show,
    ..LIST
};

pub const NEW: Command = Command {
    name: "workspace new",
    summary: "Create a workspace and select it.",
    description: "Each workspace has a state of its own.",
    operands: "NAME",
    max_operands: 1,
    flags: &[&[STATE], flags::LOCKING, flags::VARIABLES],
    lacks: &[],
    output: Output::Log,
    run: new,
};

pub const SELECT: Command = Command {
    name: "workspace select",
    summary: "Make a workspace the current one.",
    description: "The choice lasts for this working directory.",
    flags: &[&[OR_CREATE], flags::VARIABLES],
    run: select,
    ..NEW
};

pub const DELETE: Command = Command {
    name: "workspace delete",
    summary: "Delete a workspace with its state and backups.",
    description: "It must not be the current one, and its state must hold no managed objects.",
    flags: &[&[FORCE], flags::LOCKING, flags::VARIABLES],
    run: delete,
    ..NEW
};

const STATE: Flag = Flag::with_value("state", "PATH", "Begin with a copy of this state file.");
const OR_CREATE: Flag = Flag::switch("or-create", "Create it if it does not exist.");
const FORCE: Flag = Flag::switch("force", "Delete it even if it has objects. They live on, unmanaged.");

struct Known {
    home: Home,
    names: Vec<String>,
    current: String,
    project: Project,
}

impl Known {
    fn find(context: &Context) -> Result<Known, Diagnostics> {
        let project = Project::load_root(context)?;
        let home = backend::home(context, &backend::settings(context, &project)?)?;
        Ok(Known { names: home.workspaces()?, home, current: project.workspace.clone(), project })
    }

    fn place(&self, context: &Context, name: &str) -> Result<backend::Place, Diagnostics> {
        Ok(self.home.place(name, &crate::project::encryption::of(context, &self.project)?.state)?)
    }

    fn require(&self, name: &String) -> Result<(), Diagnostic> {
        if self.names.contains(name) {
            return Ok(());
        }
        let hint = did_you_mean(name, &self.names);
        let detail = format!("There is no workspace {name:?}.{hint} \"terrane workspace new\" creates one.");
        Err(Diagnostic::error("Unknown workspace", detail))
    }
}

fn list(context: &'static Context) -> Outcome {
    let Known { names, current, .. } = Known::find(context)?;
    for name in names {
        context.ui.say(&format!("{} {name}", if name == current { '*' } else { ' ' }));
    }
    context.ui.print("\n");
    if is_workspace_overridden()? {
        context.ui.eprint(&format!("TF_WORKSPACE makes {current:?} the current workspace.\n"));
    }
    Ok(Exit::Success)
}

fn show(context: &'static Context) -> Outcome {
    context.ui.say(&project::workspace(context)?);
    Ok(Exit::Success)
}

fn new(context: &'static Context) -> Outcome {
    let (name, known) = (name(context)?, Known::find(context)?);
    if is_workspace_overridden()? && *name != known.current {
        return Err(overridden(&known).into());
    }
    if known.names.contains(name) {
        return Err(Diagnostic::error("Workspace exists", format!("Workspace {name:?} already exists.")).into());
    }
    let initial = context.args.value(&STATE).map(|path| edit::read_given(context, path)).transpose()?;
    create(context, &known, name, initial)
}

fn select(context: &'static Context) -> Outcome {
    let (name, known) = (name(context)?, Known::find(context)?);
    if is_workspace_overridden()? {
        return Err(overridden(&known).into());
    }
    if context.args.is_on(&OR_CREATE) && !known.names.contains(name) {
        return create(context, &known, name, None);
    }
    known.require(name)?;
    if *name != known.current {
        select_workspace(context, name)?;
        context.ui.say(&format!("Selected the workspace {name:?}."));
    }
    Ok(Exit::Success)
}

fn delete(context: &'static Context) -> Outcome {
    let [name] = edit::operands(context, ["NAME"])?;
    let known = Known::find(context)?;
    known.require(name)?;
    let refuse = |detail: String| Err(Diagnostic::error("Cannot delete the workspace", detail).into());
    if name == DEFAULT_WORKSPACE {
        return refuse("The default workspace always exists.".into());
    }
    if *name == known.current {
        return refuse(format!("{name:?} is the current workspace. Select another first."));
    }
    let place = known.place(context, name)?.with_backup(Backup::Dated);
    Run::writing(context, &place, "workspace-delete", |run, held| {
        let managed = run.snapshot.state.instances.keys().filter(|address| address.resource.mode == Mode::Managed);
        // What a crashed run was creating may exist too.
        let unfinished = run.snapshot.unfinished.iter().map(|intent| &intent.address);
        let addresses: std::collections::BTreeSet<_> = managed.chain(unfinished).collect();
        let objects: String = addresses.iter().map(|address| format!("\n  {address}")).collect();
        if !objects.is_empty() && !context.args.is_on(&FORCE) {
            return refuse(format!(
                "{name:?} still has objects. Destroy them, or give them up with -force.\n{objects}"
            ));
        }
        // Under the lock, so that no run can begin between the check and the removal.
        if let Some(remote) = place.remote() {
            if !objects.is_empty() {
                held.back_up_before(&State::default())?;
            }
            RemoteBackend::new(remote.store.clone()).delete().map_err(state_error)?;
        } else if let Home::Local(places) = &known.home {
            let folder = places.workspace_dir.join(name);
            fs::remove_dir_all(&folder).map_err(|error| failure("remove", &folder, error))?;
        }
        if !objects.is_empty() {
            let detail = format!("These objects may still exist, and no state knows them now.\n{objects}");
            context.ui.report([Diagnostic::warning("Objects given up", detail)]);
        }
        context.ui.say(&format!("Deleted the workspace {name:?}."));
        Ok(Exit::Success)
    })
}

fn name(context: &Context) -> Result<&String, Diagnostic> {
    let [name] = edit::operands(context, ["NAME"])?;
    let detail = || format!("{name:?} cannot name a workspace. Use letters, digits, \"-\", \"_\" and \".\".");
    Workspaces::is_valid_name(name).then_some(name).ok_or_else(|| Diagnostic::error("Invalid workspace name", detail()))
}

/// A copied state gets a lineage of its own.
fn create(context: &'static Context, known: &Known, name: &str, initial: Option<State>) -> Outcome {
    let place = known.place(context, name)?;
    if let Home::Local(places) = &known.home {
        let folder = places.workspace_dir.join(name);
        fs::create_dir_all(&folder).map_err(|error| failure("create", &folder, error))?;
    }
    // In a shared store, a workspace is there once its state is.
    if let Some(state) = initial.or_else(|| place.remote().map(|_| State::default())) {
        Run::writing(context, &place, "workspace-new", |run, held| {
            if run.snapshot.exists() {
                return Err(Diagnostic::error(
                    "Workspace exists",
                    format!("Workspace {name:?} already exists: another run has just made it."),
                )
                .into());
            }
            held.commit(&state, |_| false)?;
            Ok(Exit::Success)
        })?;
    }
    select_workspace(context, name)?;
    context.ui.say(&format!("Created the workspace {name:?}, and selected it."));
    Ok(Exit::Success)
}

fn overridden(known: &Known) -> Diagnostic {
    let detail = format!("TF_WORKSPACE makes {:?} the current workspace. Unset it, or change it.", known.current);
    Diagnostic::error("Cannot select a workspace", detail)
}

fn failure(action: &str, path: &RunPath, error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot change the workspaces", format!("Cannot {action} {}: {error}.", path.display()))
}

//! `terrane init`

use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::{InstallOptions, Installed, LockFileChange, ModuleFolder, Origin};
use terrane_state::State;
use terrane_testing::{Purpose, Suite};

use super::{Command, Context, Exit, Outcome};
use crate::args::{self, Flag, flags};
use crate::project::backend::{self, Change};
use crate::project::modules::{self, OnDisk};
use crate::project::{Project, providers, tests, variables, workspace};
use crate::ui::{Output, Ui};
use crate::until_exit;

pub const COMMAND: Command = Command {
    name: "init",
    summary: "Prepare a folder: its modules, its backend, its providers and their lock file.",
    description: "It is safe to run at any time, and changes no object.",
    operands: "",
    max_operands: 0,
    flags: &[
        &[UPGRADE, LOCKFILE, PLUGIN_DIR, GET, tests::DIRECTORY, FROM_MODULE],
        &[BACKEND, CLOUD, BACKEND_CONFIG, RECONFIGURE, MIGRATE_STATE, FORCE_COPY],
        &[flags::INPUT, flags::JSON],
        flags::VARIABLES,
        flags::LOCKING,
        flags::DIAGNOSTICS,
    ],
    lacks: &["ignore-remote-version"],
    output: Output::Log,
    run,
};

const UPGRADE: Flag = Flag::switch("upgrade", "Choose the newest versions allowed, whatever is locked.");
const LOCKFILE: Flag = Flag::with_value("lockfile", "readonly", "Leave the lock file as it is.");
const PLUGIN_DIR: Flag = Flag::with_value("plugin-dir", "DIR", "Install providers only from here. May be repeated.");
const GET: Flag = Flag::on_by_default("get", "Do not install modules.");
const FROM_MODULE: Flag = Flag::with_value("from-module", "SOURCE", "First copy this module into the empty folder.");
const BACKEND: Flag = Flag::on_by_default("backend", "Do not set up the backend.");
const CLOUD: Flag = Flag::on_by_default("cloud", "The same as -backend=false.");
const BACKEND_CONFIG: Flag =
    Flag::with_value("backend-config", "NAME=VALUE", "Set an argument of the backend, or name a file of them.");
const RECONFIGURE: Flag = Flag::switch("reconfigure", "Change the backend, and leave the old one's state behind.");
const MIGRATE_STATE: Flag = Flag::switch("migrate-state", "Change the backend, and offer to copy the state.");
const FORCE_COPY: Flag = Flag::switch("force-copy", "As -migrate-state, without asking.");

fn run(context: &'static Context) -> Outcome {
    initialize(context)?;
    let ui = &context.ui;
    ui.show_diagnostics();
    match &ui.stream {
        Some(stream) => stream.message("info", "output", "terrane is initialized.", &[]),
        None => ui.print(&format!("{}\n", ui.style.success("terrane is initialized."))),
    }
    Ok(Exit::Success)
}

/// For `-init`. The flags of `init` itself then have their defaults.
pub fn if_asked(context: &'static Context) -> Result<(), Diagnostics> {
    if context.args.is_on(&flags::INIT) { initialize(context) } else { Ok(()) }
}

fn initialize(context: &'static Context) -> Result<(), Diagnostics> {
    let Context { args, ui, .. } = context;
    let options = InstallOptions {
        upgrade: args.is_on(&UPGRADE),
        readonly: match args.value(&LOCKFILE) {
            Some("readonly") => true,
            None => false,
            Some(other) => return Err(args::invalid(&LOCKFILE, &format!("takes \"readonly\", not {other:?}")).into()),
        },
        plugin_dirs: args.values(&PLUGIN_DIR).map(Into::into).collect(),
        attached: providers::attached(context)?.into_keys().collect(),
    };
    let change = match (args.is_on(&RECONFIGURE), args.is_on(&MIGRATE_STATE), args.is_on(&FORCE_COPY)) {
        (true, true, _) => return Err(args::conflict(&RECONFIGURE, &MIGRATE_STATE).into()),
        (true, _, true) => return Err(args::conflict(&RECONFIGURE, &FORCE_COPY).into()),
        (true, ..) => Change::Reconfigure,
        (_, _, true) => Change::ForceCopy,
        (_, true, _) => Change::Migrate,
        _ => Change::Refuse,
    };

    if args.value(&BACKEND).is_some() && args.value(&CLOUD).is_some() {
        let detail = "-backend and -cloud are two names for one option. Give only one.";
        return Err(Diagnostic::error("Conflicting options", detail).into());
    }

    if let Some(source) = args.value(&FROM_MODULE) {
        terrane_install::copy_module(&modules::hosts(context)?, source)?;
        // The source is not shown, since it may hold a password.
        ui.say("Copied the module into this folder.");
    }
    let (project, suite) = install_modules(context, options.upgrade)?;
    if project.config.root().sources.is_empty() && suite.files.is_empty() {
        ui.say("This folder has no configuration files, so there is nothing to prepare.");
        return Ok(());
    }
    let mut state: &State = until_exit(State::default());
    let snapshot = if args.is_on(&BACKEND) && args.is_on(&CLOUD) {
        Some(backend::initialize(context, &project, args.values(&BACKEND_CONFIG), change)?)
    } else if project.config.root().encryption.is_some() {
        // This is how a configuration is checked by those who have no keys.
        None
    } else {
        // A backend that is ready still tells which providers its state needs.
        project.backend(context).ok().map(|backend| backend.place.read()).transpose()?
    };
    if context.interrupt.is_raised() {
        return Err(Diagnostic::error("Interrupted", "No provider was installed. Run \"terrane init\" again.").into());
    }
    if let Some(snapshot) = snapshot.map(until_exit) {
        state = providers::adopt_registry(&snapshot.state, project.config);
    }

    let mut requirements = providers::requirements(project.config, &[state])?;
    suite.add_requirements(project.config, &mut requirements);
    let installation =
        providers::with_installer(context, &requirements, |installer| installer.install(&requirements, &options))?;
    for Installed { provider, version, origin } in &installation.providers {
        let is_new = !matches!(origin, Origin::BuiltIn | Origin::AlreadyInstalled);
        let verb = if is_new { "installed " } else { "" };
        ui.say(&format!("Provider {} {version}: {verb}{origin}", provider.short()));
    }
    announce_lock_file(ui, installation.lock_file);
    ui.report(installation.warnings);
    Ok(())
}

pub fn announce_lock_file(ui: &Ui, change: LockFileChange) {
    match change {
        LockFileChange::Unchanged => {}
        LockFileChange::Created => {
            ui.say("Created .terraform.lock.hcl. Commit it, to get the same versions next time.")
        }
        LockFileChange::Updated => ui.say("Updated .terraform.lock.hcl. Review the change and commit it."),
    }
}

pub fn install_modules(context: &'static Context, upgrade: bool) -> Result<(Project, Suite), Diagnostics> {
    let (workspace, inputs) = (workspace(context)?, variables::gather(context)?);
    let hosts = modules::hosts(context)?;
    let modules = OnDisk(match context.args.is_on(&GET) {
        true => ModuleFolder::for_init(&hosts, upgrade),
        false => ModuleFolder::installed(&context.environment),
    });
    let (config, diagnostics) = Config::load_for_init(&modules, context.outside(&inputs, &workspace));
    let Some(config) = config else { return Err(diagnostics) };
    context.ui.report(diagnostics);
    let project = Project { workspace, inputs, config: until_exit(config) };
    let suite = tests::load(context, &project, &modules, Purpose::Install)?;
    for module in modules.0.finish()? {
        let version = module.version.map(|version| format!(" {version}")).unwrap_or_default();
        context.ui.say(&format!("Module {}{version}: {}", module.path.join("."), module.dir));
    }
    Ok((project, suite))
}

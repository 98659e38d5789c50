//! Provider and module installation, and the lock file. Knows nothing of evaluation.
//!
//! Everything starts from an [`Environment`]: `Environment::of_process(launch_dir)`, after any `-chdir`.
//!
//! **Modules.** A [`ModuleFolder`] answers the configuration loader's question of where a called module is.
//! - `init`: `ModuleFolder::for_init(&environment, upgrade)`, [`ModuleFolder::locate`] for each call while the
//!   configuration loads, then [`ModuleFolder::finish`], which writes `modules.json` and lists the modules.
//! - Other commands: `ModuleFolder::installed(&environment)` and the same `locate`, which then changes nothing.
//!
//! **Providers.** Load the [`CliConfig`] and make an [`Installer`] of it, the environment and the [`BuiltIn`] versions.
//! The [`Requirements`] are those of the configuration plus the providers in the state.
//! - `init`: [`Installer::install`] selects, installs, writes the lock file and reports what it chose.
//! - Other commands: [`Installer::locate`] gives each provider's built-in version or verified executable.
//!   Show [`Installer::dev_override_warning`] too.
//!
//! Only the local file system is a source. What needs a download is refused by name, unless OpenTofu has already
//! installed it.

mod cli_config;
mod environment;
mod files;
mod modules;
mod providers;

pub use cli_config::CliConfig;
pub use environment::{Environment, platform};
pub use modules::{InstalledModule, ModuleCall, ModuleFolder};
pub use providers::{
    BuiltIn, Executable, InstallOptions, Installation, Installed, Installer, Located, Lock, LockFile, LockFileChange,
    Origin, Requirements,
};

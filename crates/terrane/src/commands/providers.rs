//! `terrane providers`

use std::collections::BTreeSet;

use terrane_config::{Config, ModuleId};
use terrane_install::{ModuleFolder, Requirements};
use terrane_testing::{Purpose, Suite};

use super::{Command, Context, Exit, Outcome};
use crate::args::flags;
use crate::project::modules::OnDisk;
use crate::project::providers::adopt_registry;
use crate::project::{Project, tests};
use crate::ui::Output;
use crate::until_exit;

pub const COMMAND: Command = Command {
    name: "providers",
    summary: "Show which module needs which provider.",
    description: "It also lists the providers that the state needs.",
    operands: "",
    max_operands: 0,
    flags: &[&[tests::DIRECTORY], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &[],
    output: Output::Data,
    run,
};

struct Branch {
    label: String,
    branches: Vec<Branch>,
}

fn run(context: &'static Context) -> Outcome {
    let project = Project::load(context)?;
    project.require_configuration()?;
    let snapshot = until_exit(project.backend(context)?.place.read()?);
    let modules = OnDisk(ModuleFolder::installed(&context.environment));
    let mut tree = branches(project.config, ModuleId::ROOT);
    for file in tests::load(context, &project, &modules, Purpose::Use)?.files {
        let (label, mut requirements) = (format!("test {}", file.path), Requirements::new());
        Suite { files: vec![file] }.add_requirements(project.config, &mut requirements);
        if !requirements.is_empty() {
            tree.push(Branch { label, branches: leaves(requirements) });
        }
    }
    let mut text = String::from("\nProviders required by configuration:\n.\n");
    draw(&tree, "", &mut text);

    let in_state: BTreeSet<_> = adopt_registry(&snapshot.state, project.config).providers().into_iter().collect();
    if !in_state.is_empty() {
        text.push_str("\nProviders required by state:\n");
        text.extend(in_state.iter().map(|provider| format!("\n    provider[{provider}]\n")));
    }
    context.ui.print(&terrane_render::text::printable(&(text + "\n")));
    Ok(Exit::Success)
}

fn branches(config: &Config, id: ModuleId) -> Vec<Branch> {
    let node = config.node(id);
    let call = |(name, &child)| Branch { label: format!("module.{name}"), branches: branches(config, child) };
    leaves(node.module.requirements()).into_iter().chain(node.children.iter().map(call)).collect()
}

fn leaves(requirements: Requirements) -> Vec<Branch> {
    let leaf =
        |(provider, constraints)| Branch { label: format!("provider[{provider}] {constraints}"), branches: vec![] };
    requirements.into_iter().map(leaf).collect()
}

fn draw(branches: &[Branch], indent: &str, text: &mut String) {
    for (at, branch) in branches.iter().enumerate() {
        let (fork, below) = if at + 1 < branches.len() { ("├── ", "│   ") } else { ("└── ", "    ") };
        text.extend([indent, fork, branch.label.trim_end(), "\n"]);
        draw(&branch.branches, &format!("{indent}{below}"), text);
    }
}

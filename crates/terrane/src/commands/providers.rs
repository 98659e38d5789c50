//! `terrane providers`

use std::collections::BTreeSet;

use terrane_config::{Config, ModuleId};
use terrane_diag::Diagnostic;
use terrane_install::Requirements;
use terrane_run::project::providers::adopt_registry;
use terrane_run::project::suite;
use terrane_run::{Project, Root};
use terrane_testing::Suite;

use super::{Cli, Command, Exit, Outcome, Output};
use crate::args::flags;

pub const COMMAND: Command = Command {
    name: "providers",
    summary: "Show which module needs which provider.",
    description: "It also lists the providers that the state needs.",
    operands: "",
    max_operands: 0,
    flags: &[&[flags::TEST_DIRECTORY], flags::VARIABLES, flags::DIAGNOSTICS],
    lacks: &[],
    output: Output::Data,
    run,
};

struct Branch {
    label: String,
    branches: Vec<Branch>,
}

fn run(cli: &Cli, root: &Root) -> Outcome {
    let project = Project::load(root)?;
    if project.config.root().sources.is_empty() {
        return Err(Diagnostic::error("No configuration files", "This folder has no .tf or .tofu files.").into());
    }
    let snapshot = project.read_state(root)?;
    let mut tree = branches(&project.config, ModuleId::ROOT);
    for file in suite::load(root, &project)?.files {
        let (label, mut requirements) = (format!("test {}", file.path), Requirements::new());
        Suite { files: vec![file] }.add_requirements(&project.config, &mut requirements);
        if !requirements.is_empty() {
            tree.push(Branch { label, branches: leaves(requirements) });
        }
    }
    let mut text = String::from("\nProviders required by configuration:\n.\n");
    draw(&tree, "", &mut text);

    let in_state: BTreeSet<_> =
        adopt_registry(root, &snapshot.state, &project.config).providers().into_iter().collect();
    if !in_state.is_empty() {
        text.push_str("\nProviders required by state:\n");
        text.extend(in_state.iter().map(|provider| format!("\n    provider[{provider}]\n")));
    }
    cli.ui.print(&terrane_render::text::printable(&(text + "\n")));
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

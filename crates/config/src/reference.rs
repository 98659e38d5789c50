//! What the start of a traversal refers to.

use terrane_addr::{self as addr, Mode, Name};
use terrane_diag::{Diagnostic, Diagnostics, Result};
use terrane_syntax::{StepKind, Traversal};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference<'a> {
    Variable(&'a Name),
    Local(&'a Name),
    /// Without its key.
    Resource(addr::Resource),
    /// Without its key or output.
    Module(&'a Name),
    Count(&'a Name),
    Each(&'a Name),
    SelfObject,
    Path(&'a Name),
    /// `terraform.NAME` or `tofu.NAME`.
    Terraform(&'a Name),
}

/// Kept for future editions of the language.
const RESERVED_ROOTS: [&str; 3] = ["template", "lazy", "arg"];

const LANGUAGE_ROOTS: [&str; 12] =
    ["var", "local", "module", "count", "each", "self", "path", "terraform", "tofu", "data", "ephemeral", "resource"];

/// Whether a reference that starts with this name is to a managed resource of that type.
pub(crate) fn is_resource_type(root: &str) -> bool {
    !LANGUAGE_ROOTS.contains(&root) && !RESERVED_ROOTS.contains(&root)
}

impl<'a> Reference<'a> {
    /// The reference, and how many steps after the root belong to it.
    pub fn parse(traversal: &'a Traversal) -> Result<(Reference<'a>, usize)> {
        let root = &traversal.root.text;
        let name = |position: usize, form: &str| match traversal.steps.get(position).map(|step| &step.kind) {
            Some(StepKind::Attribute(name)) => Ok(name),
            _ => Err(incomplete(traversal, form)),
        };
        let named = |make: fn(&'a Name) -> Reference<'a>| Ok((make(name(0, "NAME")?), 1));
        let prefixed = |mode| {
            let (type_name, name) = (name(0, "TYPE.NAME")?.clone(), name(1, "TYPE.NAME")?.clone());
            Ok((Reference::Resource(addr::Resource { mode, type_name, name }), 2))
        };
        match root.as_str() {
            "var" => named(Reference::Variable),
            "local" => named(Reference::Local),
            "module" => named(Reference::Module),
            "count" => named(Reference::Count),
            "each" => named(Reference::Each),
            "path" => named(Reference::Path),
            "terraform" | "tofu" => named(Reference::Terraform),
            "self" => Ok((Reference::SelfObject, 0)),
            "data" => prefixed(Mode::Data),
            "ephemeral" => prefixed(Mode::Ephemeral),
            "resource" => prefixed(Mode::Managed),
            reserved if RESERVED_ROOTS.contains(&reserved) => {
                let detail =
                    format!("The name {root:?} is reserved. For a resource of that type, write resource.{root}.NAME.");
                Err(Diagnostic::error("Reserved name", detail).at(&traversal.root.span).into())
            }
            _ => {
                let resource =
                    addr::Resource { mode: Mode::Managed, type_name: root.clone(), name: name(0, "NAME")?.clone() };
                Ok((Reference::Resource(resource), 1))
            }
        }
    }

    /// Whether this is exactly `count.index` or `each.key`.
    pub(crate) fn is_instance_key(traversal: &Traversal) -> bool {
        traversal.steps.len() == 1
            && match Reference::parse(traversal) {
                Ok((Reference::Count(name), _)) => name == "index",
                Ok((Reference::Each(name), _)) => name == "key",
                _ => false,
            }
    }
}

#[cold]
fn incomplete(traversal: &Traversal, form: &str) -> Diagnostics {
    let root = &traversal.root.text;
    let detail = match is_resource_type(root) {
        true => format!(
            "Nothing is named {root:?} here. If it is a resource type, write {root}.NAME. If it is text, put it in quotes."
        ),
        false => format!("A reference that starts with {root:?} has the form {root}.{form}."),
    };
    Diagnostic::error("Invalid reference", detail).at(&traversal.span()).into()
}

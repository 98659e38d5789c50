//! What the blocks of a graph refer to, read from their text.

use std::collections::BTreeSet;

use super::model::{Failure, Module, PREFIX};
use super::text;
use crate::round::Outline;

/// The labels of blocks in an address or any other text.
pub fn labels(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| word.starts_with(PREFIX))
}

pub fn of(root: &Module) -> Outline {
    let mut outline = Outline::default();
    root.add_instances("", &mut outline.instances);
    add(root, &BTreeSet::new(), &mut outline);
    outline
}

/// All in a module need what its call does, and the call needs all in it. Returns their labels.
fn add(module: &Module, inherited: &BTreeSet<String>, outline: &mut Outline) -> BTreeSet<String> {
    let mut added = BTreeSet::new();
    for (at, block) in module.blocks.iter().enumerate() {
        let (label, mut needs) = (block.label(), inherited.clone());
        // A block refers only to earlier ones, whose needs are complete.
        for (named, indirect) in labels(&text::of_block(module, at)).filter_map(|it| outline.needs.get_key_value(it)) {
            needs.extend(indirect.iter().chain([named]).cloned());
        }
        let inner = add(&block.module, &needs, outline);
        needs.extend(inner.iter().cloned());
        outline.needs.insert(label.clone(), needs);
        if block.kind.is_managed() {
            outline.creates_first.extend(block.create_before_destroy.then(|| label.clone()));
            outline.ignored.extend(block.ignored().map(|list| (label.clone(), list)));
        }
        outline.failing.extend(block.failure.filter(|&it| it != Failure::Tolerated).map(|_| label.clone()));
        added.extend(inner.into_iter().chain([label]));
    }
    added
}

#[cfg(test)]
mod tests {
    use super::super::model::{Block, Kind, Term};
    use super::*;

    #[test]
    fn needs_pass_through_modules_and_leave_the_unrelated_out() {
        let block = |id, kind, targets: &[usize]| {
            let value = targets.iter().map(|&target| Term::Reference { target, form: 0 }).collect();
            Block { id, name: id, kind, value, ..Block::default() }
        };
        let module =
            Module { blocks: vec![block(4, Kind::Variable, &[]), block(6, Kind::Output, &[])], ..Module::default() };
        let call = Block { module, ..block(3, Kind::Call, &[1]) };
        let blocks = vec![block(1, Kind::Local, &[]), block(2, Kind::Local, &[]), call, block(5, Kind::Output, &[3])];
        let needs = of(&Module { blocks, ..Module::default() }).needs;
        assert_eq!(Vec::from_iter(&needs["g0_4"]), ["g0_1"]);
        assert_eq!(Vec::from_iter(&needs["g0_5"]), ["g0_1", "g0_3", "g0_4", "g0_6"]);
    }
}

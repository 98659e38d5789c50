//! Makes a trial smaller for as long as it shows the same kind of difference.

use serde_json::{Value, json};

use super::batch::{self, Trial};
use super::facts::items;
use super::model::{Block, Module, Repetition};
use super::{Find, kind_of, unlisted};
use crate::Result;
use crate::options::Options;

/// One thing to leave out. Cuts name what they take by identity, so that they combine.
#[derive(Clone)]
enum Cut {
    /// A block, with its objects in the state.
    Block(usize, String),
    Setting(usize, fn(&mut Block)),
    Refactoring(String),
    Stored(Value),
    Selection(String),
}

const SETTINGS: [fn(&mut Block); 8] = [
    |block| block.repetition = Repetition::Single,
    |block| block.value.truncate(block.value.len() / 2),
    |block| block.trigger.clear(),
    |block| block.depends_on.clear(),
    |block| block.create_before_destroy = false,
    |block| (block.ignore_changes, block.replace_triggered_by) = (None, None),
    |block| (block.precondition, block.postcondition) = (None, false),
    |block| (block.failure, block.sensitive) = (None, false),
];

pub fn smallest(options: &Options, mut find: Find) -> Result<Find> {
    let kind = kind_of(&find.differences[0]);
    let attempt = |trials: Vec<Trial>| -> Result<Vec<Option<Find>>> {
        let outcomes = batch::compare(options, &trials)?;
        let judge = |(trial, outcome): (Trial, batch::Outcome)| {
            let mut differences = unlisted(&trial, &outcome);
            let at = differences.iter().position(|difference| kind_of(difference) == kind)?;
            differences.swap(0, at);
            Some(Find { trial, differences })
        };
        Ok(trials.into_iter().zip(outcomes).map(judge).collect())
    };
    // Whole blocks go first, which leaves few settings to try.
    let mut fine = false;
    for _ in 0..options.shrink_steps {
        let cuts = cuts(&find.trial, fine);
        let alone = attempt(cuts.iter().map(|cut| without(&find.trial, cut)).collect())?;
        let harmless = cuts.iter().zip(&alone).filter(|(_, found)| found.is_some());
        let mut trial = find.trial.clone();
        let together = harmless.map(|(cut, _)| {
            trial = without(&trial, cut);
            trial.clone()
        });
        match attempt(together.collect())?.into_iter().flatten().next_back() {
            Some(smaller) => find = smaller,
            None if fine => break,
            None => fine = true,
        }
    }
    Ok(find)
}

fn cuts(trial: &Trial, fine: bool) -> Vec<Cut> {
    let mut cuts = Vec::new();
    add_cuts(&trial.root, fine, &mut cuts);
    if fine {
        cuts.extend(items(&trial.state["resources"]).iter().cloned().map(Cut::Stored));
        cuts.extend(trial.selections.iter().cloned().map(Cut::Selection));
    }
    cuts.retain(|cut| {
        let smaller = without(trial, cut);
        (&smaller.root, &smaller.state, &smaller.selections) != (&trial.root, &trial.state, &trial.selections)
    });
    cuts
}

fn add_cuts(module: &Module, fine: bool, cuts: &mut Vec<Cut>) {
    cuts.extend(module.refactorings.iter().cloned().map(Cut::Refactoring));
    for block in &module.blocks {
        cuts.push(Cut::Block(block.id, block.label()));
        cuts.extend(SETTINGS.iter().filter(|_| fine).map(|&setting| Cut::Setting(block.id, setting)));
        add_cuts(&block.module, fine, cuts);
    }
}

fn without(trial: &Trial, cut: &Cut) -> Trial {
    let mut trial = trial.clone();
    cut_module(&mut trial.root, cut);
    let stays = |resource: &&Value| match cut {
        Cut::Stored(stored) => stored != *resource,
        Cut::Block(_, label) => {
            let module = resource["module"].as_str().unwrap_or_default();
            resource["name"] != *label && !module.split(['.', '[']).any(|part| part == label)
        }
        _ => true,
    };
    trial.state["resources"] = json!(items(&trial.state["resources"]).iter().filter(stays).collect::<Vec<_>>());
    if let Cut::Selection(flag) = cut {
        let is_filter = |flag: &str| trial.mode.filter.is_some_and(|filter| flag.starts_with(filter));
        trial.selections.retain(|other| other != flag);
        if !trial.selections.iter().any(|flag| is_filter(flag)) {
            trial.mode.filter = None;
        }
    }
    trial
}

fn cut_module(module: &mut Module, cut: &Cut) {
    module.blocks.retain(|block| !matches!(cut, Cut::Block(id, _) if *id == block.id));
    module.refactorings.retain(|text| !matches!(cut, Cut::Refactoring(gone) if gone == text));
    for block in &mut module.blocks {
        match cut {
            Cut::Setting(id, clear) if *id == block.id => clear(block),
            _ => cut_module(&mut block.module, cut),
        }
    }
}

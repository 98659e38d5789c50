//! What the search for causes carries along: the part of a value that is wanted, and what names mean.

use std::rc::Rc;

use terrane_addr::{InstanceKey, Name};
use terrane_config::{Config, ModuleId, Reference, Repetition};
use terrane_syntax::{Expr, ExprKind, Step, StepKind, Traversal};

/// Which instance, attribute or element is wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Fixed(InstanceKey),
    /// One of the keys in the address of the instance being explained. Those of its modules come first.
    Level(usize),
    /// One, but only evaluation could tell which.
    One,
    All,
    /// Only which ones there are.
    Keys,
}

/// What the names in an expression mean.
#[derive(Clone)]
pub struct Scope<'a> {
    pub module: ModuleId,
    /// Of each module step.
    pub keys: Vec<Pick>,
    /// That of the block which holds the expression, and the instance meant.
    pub repetition: Option<(&'a Repetition, Pick)>,
    pub bound: Vec<(&'a str, Binding<'a>)>,
}

#[derive(Clone)]
pub enum Binding<'a> {
    Key(Pick),
    Element(&'a Expr, Rc<Scope<'a>>, Pick),
    /// Of a `dynamic` block: it has the element as `value`.
    Iterator(&'a Expr, Rc<Scope<'a>>),
}

impl<'a> Scope<'a> {
    pub fn of_module(module: ModuleId, keys: Vec<Pick>) -> Rc<Scope<'a>> {
        Rc::new(Scope { module, keys, repetition: None, bound: Vec::new() })
    }

    pub fn caller(&self, config: &'a Config) -> Option<(&'a terrane_config::ModuleCall, Rc<Scope<'a>>)> {
        let (call, module) = (config.call(self.module)?, config.node(self.module).parent?);
        let (key, keys) = self.keys.split_last()?;
        let repetition = Some((&call.repetition, key.clone()));
        Some((call, Rc::new(Scope { module, keys: keys.to_vec(), repetition, bound: Vec::new() })))
    }

    pub fn binding(&self, name: &str) -> Option<&Binding<'a>> {
        self.bound.iter().rev().find(|(bound, _)| *bound == name).map(|(_, binding)| binding)
    }

    /// What an expression picks when it is used as an index.
    pub fn key(&self, expr: &Expr) -> Pick {
        let known = match &expr.kind {
            ExprKind::String(name) => Some(named(name)),
            ExprKind::Traversal(traversal) => match self.binding(&traversal.root.text) {
                Some(Binding::Key(key)) if traversal.steps.is_empty() => Some(key.clone()),
                Some(_) => None,
                None => self.own_key(traversal),
            },
            _ => terrane_eval::constant(expr).ok().filter(|value| value.marks().is_empty()).and_then(|value| {
                value.as_name().map(named).or_else(|| Some(Pick::Fixed(InstanceKey::Int(value.as_i64()?))))
            }),
        };
        known.filter(|key| matches!(key, Pick::Fixed(_) | Pick::Level(_))).unwrap_or(Pick::One)
    }

    pub fn own_key(&self, traversal: &Traversal) -> Option<Pick> {
        let (repetition, key) = self.repetition.as_ref().filter(|_| traversal.steps.len() == 1)?;
        let is_set = matches!(repetition, Repetition::ForEach(Expr { kind: ExprKind::Call(call), .. }) if call.name.text == "toset");
        match Reference::parse(traversal).ok()?.0 {
            Reference::Count(_) => Some(key.clone()),
            Reference::Each(name) if name == "key" || is_set => Some(key.clone()),
            _ => None,
        }
    }
}

/// How the search came to an expression.
#[derive(Clone)]
pub struct Way<'a> {
    pub scope: Rc<Scope<'a>>,
    pub through: Rc<[String]>,
    pub is_sure: bool,
}

impl<'a> Way<'a> {
    /// How many names are kept. One more shows that there were others.
    const MAX_NAMES: usize = 3;

    pub fn sure_if(&self, is_sure: bool) -> Way<'a> {
        Way { is_sure: self.is_sure && is_sure, ..self.clone() }
    }

    pub fn within(&self, scope: &Rc<Scope<'a>>) -> Way<'a> {
        Way { scope: scope.clone(), ..self.clone() }
    }

    pub fn binding(&self, names: impl IntoIterator<Item = (&'a str, Binding<'a>)>) -> Way<'a> {
        let mut scope = Scope::clone(&self.scope);
        scope.bound.extend(names);
        self.within(&Rc::new(scope))
    }

    pub fn past(self, name: impl FnOnce() -> String) -> Way<'a> {
        let name = match self.through.len() {
            0..Way::MAX_NAMES => name(),
            Way::MAX_NAMES => "...".to_owned(),
            _ => return self,
        };
        Way { through: self.through.iter().cloned().chain([name]).collect(), ..self }
    }
}

pub fn named(name: &Name) -> Pick {
    Pick::Fixed(InstanceKey::String(name.clone()))
}

pub fn after_steps(steps: &[Step], picks: &[Pick]) -> Vec<Pick> {
    let steps = steps.iter().map(|step| match &step.kind {
        StepKind::Attribute(name) | StepKind::Key(name) => named(name),
        StepKind::Index(index) => Pick::Fixed(InstanceKey::Int(*index)),
    });
    steps.chain(picks.iter().cloned()).collect()
}

pub fn first_or_all(picks: &[Pick]) -> (Pick, &[Pick]) {
    picks.split_first().map_or((Pick::All, picks), |(first, rest)| (first.clone(), rest))
}

/// The instance that is picked from a resource or a module call, and what is picked from that.
pub fn instance<'p>(repetition: &Repetition, picks: &'p [Pick]) -> (Pick, &'p [Pick]) {
    match (repetition, first_or_all(picks)) {
        (Repetition::Count(_) | Repetition::ForEach(_), split) | (_, split @ (Pick::Keys, _)) => split,
        // A splat makes a list of a single object.
        (_, (Pick::All | Pick::Fixed(InstanceKey::Int(_)), rest)) => (Pick::Fixed(InstanceKey::None), rest),
        _ => (Pick::Fixed(InstanceKey::None), picks),
    }
}

pub fn loop_way<'a>(
    way: &Way<'a>,
    key: Option<&'a str>,
    value: &'a str,
    collection: &'a Expr,
    element: Pick,
) -> Way<'a> {
    let key = key.map(|name| (name, Binding::Key(element.clone())));
    way.binding(key.into_iter().chain([(value, Binding::Element(collection, way.scope.clone(), element))]))
}

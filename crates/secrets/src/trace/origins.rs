//! What the search alone cannot tell, and the references of the configuration can.
//!
//! An argument that draws on a sensitive output of another state is a secret though no search finds one in it: it may
//! be a piece of that output, or an earlier value of it. And a weak secret, such as `admin`, is there by chance in an
//! argument that draws on nothing that holds it.

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{ConfigResource, Mode, Resource, ResourceInstance};
use terrane_schema::Block;
use terrane_value::{Name, Path, PathStep, Value, View};

use super::Secrets;
use crate::index::MIN_EMBEDDED_LENGTH;
use crate::members;
use crate::object::{Copies, Verdict};

/// No longer text is anywhere by chance.
const MAX_WEAK_LENGTH: usize = 15;
const REMOTE_STATE: &str = "terraform_remote_state";
const OUTPUTS: &str = "outputs";

/// A part of the objects of a resource.
pub type Origin = (ConfigResource, Path);

/// The instance that an object belongs to.
#[derive(Clone, Copy)]
pub struct Owner<'o> {
    pub address: &'o ResourceInstance,
    /// All that its block draws on for the argument at a path. `None` if that is not known.
    pub origins: &'o dyn Fn(&Path) -> Option<Rc<[Origin]>>,
}

#[derive(Default)]
pub(super) struct Holders {
    /// Positions among the objects.
    objects: FxHashMap<ConfigResource, Vec<usize>>,
    /// The names of the sensitive outputs of other states.
    lent: FxHashMap<ConfigResource, FxHashSet<Name>>,
    /// The escaped secrets that may be in a text by chance.
    weak: FxHashSet<Name>,
    secrets: RefCell<FxHashMap<Origin, Rc<FxHashSet<Name>>>>,
}

impl Holders {
    fn is_lent(&self, (resource, path): &Origin) -> bool {
        let [outputs, name, ..] = &path.0[..] else { return false };
        outputs.name().is_some_and(|it| it == OUTPUTS)
            && self.lent.get(resource).zip(name.name()).is_some_and(|(lent, name)| lent.contains(name))
    }
}

fn is_weak(secret: &str) -> bool {
    secret.len() < MIN_EMBEDDED_LENGTH || (secret.len() <= MAX_WEAK_LENGTH && !members::is_mixed(secret))
}

fn outputs<'v>(resource: &Resource, object: &'v Value) -> &'v [(Name, Value)] {
    let is_remote = resource.mode == Mode::Data && resource.type_name == REMOTE_STATE;
    object.get(OUTPUTS).filter(|_| is_remote).and_then(Value::entries).unwrap_or_default()
}

/// The open strings and numbers of what can be configured, each with its path, which ends at a set.
fn leaves(block: &Block, object: &Value) -> Vec<(Path, Name)> {
    fn add(value: &Value, steps: &mut Vec<PathStep>, found: &mut Vec<(Path, Name)>) {
        let mut below = |step, item| {
            steps.push(step);
            add(item, steps, found);
            steps.pop();
        };
        match value.view() {
            _ if !value.marks().is_empty() => {}
            View::List(items) | View::Tuple(items) => {
                items.iter().zip(0..).for_each(|(item, at)| below(PathStep::Index(at), item));
            }
            _ if let Some(entries) = value.entries() => {
                entries.iter().for_each(|(key, item)| below(PathStep::Key(key.clone()), item));
            }
            _ => members::open(value, &mut |text| found.push((Path(steps.clone()), text))),
        }
    }
    let mut found = Vec::new();
    for (name, value) in object.entries().unwrap_or_default() {
        if block.attributes.get(name).is_none_or(|it| it.optional || !it.computed) {
            add(value, &mut vec![PathStep::Attribute(name.clone())], &mut found);
        }
    }
    found
}

/// As far along the path as the value goes.
fn nearest<'v>(value: &'v Value, steps: &[PathStep]) -> &'v Value {
    let part = steps.first().and_then(|step| match step {
        PathStep::Attribute(name) | PathStep::Key(name) => value.get(name),
        PathStep::Index(at) => value.elements()?.get(usize::try_from(*at).ok()?),
    });
    part.map_or(value, |part| nearest(part, &steps[1..]))
}

impl Secrets<'_> {
    fn holders(&self) -> &Holders {
        self.holders.get_or_init(|| {
            let mut holders = Holders::default();
            // By their texts, since a value that was read without a schema has other types.
            let mut is_placed: FxHashMap<_, _> =
                self.noted.unmarked.iter().map(|secret| (members::texts(secret), false)).collect();
            for (at, object) in self.objects().iter().enumerate() {
                holders.objects.entry(object.resource.clone()).or_default().push(at);
                for (name, value) in object.sides.iter().flat_map(|side| outputs(&object.resource.resource, side)) {
                    if let Some(is_placed) = is_placed.get_mut(&members::texts(value)) {
                        *is_placed = true;
                        holders.lent.entry(object.resource.clone()).or_default().insert(name.clone());
                    }
                }
            }
            // No reference leads to a secret of an earlier test run, or to one whose mark a move has lost.
            let unplaced = is_placed.into_iter().filter(|(_, is_placed)| !is_placed).flat_map(|(texts, _)| texts);
            let escaped = &self.flow().escaped;
            holders.weak = escaped.texts().filter(|text| is_weak(text)).cloned().collect();
            for text in unplaced.chain(self.lost_marks().iter().flat_map(members::texts)) {
                escaped.secrets_in(&text).into_iter().for_each(|secret| _ = holders.weak.remove(secret));
            }
            holders
        })
    }

    /// The escaped secrets that any instance has there, before or after.
    fn secrets_at(&self, origin: &Origin) -> Rc<FxHashSet<Name>> {
        let holders = self.holders();
        let search = |(resource, path): &Origin| {
            let objects = holders.objects.get(resource).into_iter().flatten().map(|at| &self.objects()[*at]);
            let texts = objects.flat_map(|it| &it.sides).flat_map(|side| members::texts(nearest(side, &path.0)));
            Rc::new(texts.flat_map(|text| self.flow().escaped.secrets_in(&text)).cloned().collect())
        };
        holders.secrets.borrow_mut().entry(origin.clone()).or_insert_with_key(search).clone()
    }

    /// Whether an escaped secret may have come from there.
    fn carries(&self, origin: &Origin) -> bool {
        let holders = self.holders();
        !holders.objects.contains_key(&origin.0) || holders.is_lent(origin) || !self.secrets_at(origin).is_empty()
    }

    pub(super) fn weigh_origins(&self, owner: Owner<'_>, block: &Block, sides: [&Value; 2], copies: &mut Copies<'_>) {
        if self.noted.unmarked.is_empty() && self.flow().escaped.is_empty() {
            return;
        }
        let holders = self.holders();
        if let Some(lent) = holders.lent.get(&owner.address.config_resource()) {
            let outputs = sides.iter().flat_map(|side| outputs(&owner.address.resource, side));
            let texts = outputs.filter(|(name, _)| lent.contains(name)).flat_map(|(_, value)| members::texts(value));
            copies.verdicts.extend(texts.map(|text| (text, Verdict::Secret)));
        }
        let may_borrow = !holders.lent.is_empty()
            && (owner.origins)(&Path(Vec::new())).is_some_and(|origins| origins.iter().any(|it| holders.is_lent(it)));
        if may_borrow {
            sides.iter().for_each(|side| self.hide_borrowed(owner, &leaves(block, side), copies));
        }
        if !holders.weak.is_empty() {
            copies.by_chance = self.by_chance(owner, sides.map(|side| leaves(block, side)));
        }
    }

    /// A function may make a whole manifest from one text. Where the search finds the secret in a part of that, the
    /// other parts stay open.
    fn hide_borrowed(&self, owner: Owner<'_>, leaves: &[(Path, Name)], copies: &mut Copies<'_>) {
        let mut borrowers: FxHashMap<Origin, Vec<&Name>> = FxHashMap::default();
        for (path, text) in leaves.iter().filter(|(_, text)| !text.is_empty()) {
            let origins = (owner.origins)(path).unwrap_or_default();
            for origin in origins.iter().filter(|origin| self.holders().is_lent(origin)) {
                borrowers.entry(origin.clone()).or_default().push(text);
            }
        }
        for (origin, texts) in borrowers {
            let lent = self.secrets_at(&origin);
            let mut found = texts.iter().flat_map(|text| self.flow().escaped.secrets_in(text));
            if !found.any(|secret| lent.contains(secret)) {
                copies.verdicts.extend(texts.into_iter().map(|text| (text.clone(), Verdict::Secret)));
            }
        }
    }

    /// The weak secrets that the arguments hold, and that none of them can have copied. The block tells that of a new
    /// value, and the dependencies in the state of an old one.
    fn by_chance(&self, owner: Owner<'_>, [before, after]: [Vec<(Path, Name)>; 2]) -> FxHashSet<Name> {
        let weak_in = |leaves: Vec<(Path, Name)>| -> FxHashSet<(Path, &Name)> {
            let found = leaves.iter().flat_map(|(path, text)| {
                self.flow().escaped.secrets_in(text).into_iter().map(|secret| (path.clone(), secret))
            });
            found.filter(|(_, secret)| self.holders().weak.contains(*secret)).collect()
        };
        let had_carrier = LazyCell::new(|| {
            let stored = self.states.iter().filter_map(|state| state.instances.get(owner.address));
            let mut dependencies = stored.flat_map(|it| it.objects()).flat_map(|(_, it)| it.dependencies.iter());
            dependencies.any(|resource| self.carries(&(resource.clone(), Path(Vec::new()))))
        });
        let (before, after) = (weak_in(before), weak_in(after));
        let [mut unrelated, mut copied] = [FxHashSet::default(), FxHashSet::default()];
        for place @ (path, secret) in before.union(&after) {
            let may_be_copy = match self.plan.is_some() && after.contains(place) {
                true => (owner.origins)(path).is_none_or(|origins| origins.iter().any(|origin| self.carries(origin))),
                false => *had_carrier,
            };
            if may_be_copy { &mut copied } else { &mut unrelated }.insert(Name::clone(secret));
        }
        &unrelated - &copied
    }
}

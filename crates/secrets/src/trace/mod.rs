//! Follows the secrets of a plan or a state to where they stand unmarked.
//!
//! How widely a text is sought depends on how sure it is to be a secret, and on what hiding it costs the reader:
//!
//! | Text | Sought in |
//! | --- | --- |
//! | Anything marked, and its lines and strings | Decoded text, which OpenTofu would not show at all |
//! | What the configuration calls sensitive, or a provider has generated | Also the results of every provider |
//! | What has escaped: it was found in such a result, or came from another state | Also arguments and outputs |
//!
//! So a value that has been through `nonsensitive` is shown, unless a provider has let it out too.

mod decoded;
mod origins;

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, Mode, ResourceInstance};
use terrane_config::Config;
use terrane_plan::{Change, ImportKey, NotedSecrets, Plan};
use terrane_provider::Providers;
use terrane_schema::{Block, Schema};
use terrane_state::State;
use terrane_value::{Marks, Name, Value};

use self::decoded::{Marked, Words};
use self::origins::Holders;
pub use self::origins::{Origin, Owner};
use crate::index::{self, Index, MIN_WORD_LENGTH};
use crate::object::{Copies, Field, Role, fields, with_echoes_marked};
use crate::{members, stored};

/// Studies nothing until the first question, and nothing at all if nothing is sensitive.
pub struct Secrets<'a> {
    plan: Option<(&'a Plan, &'a Config)>,
    states: Vec<&'a State>,
    noted: &'a NotedSecrets,
    providers: &'a Providers,
    objects: OnceCell<Vec<Object>>,
    flow: OnceCell<Flow>,
    marked: OnceCell<Marked>,
    words: OnceCell<Words>,
    holders: OnceCell<Holders>,
}

struct Object {
    schema: Option<Arc<Schema>>,
    resource: ConfigResource,
    /// Before and after. A stored object has only the second.
    sides: [Value; 2],
}

#[derive(Default)]
pub(crate) struct Flow {
    /// The arguments that the configuration made sensitive.
    pub given: FxHashSet<Value>,
    /// The documents that are sensitive by their schema, and that the configuration passed unmarked.
    pub vouched: FxHashSet<Value>,
    pub declared: Index,
    escaped: Index,
    /// The texts that providers made from secrets.
    renderings: Index,
    /// Those of data sources, which is where templates are.
    rendered: Vec<Name>,
}

impl Flow {
    pub fn has_escapes(&self) -> bool {
        !self.escaped.is_empty() || !self.renderings.is_empty()
    }

    pub fn is_in(&self, text: &str, by_chance: &FxHashSet<Name>) -> bool {
        self.escaped.secrets_in(text).into_iter().any(|secret| !by_chance.contains(secret))
            || self.renderings.is_in(text)
    }

    pub fn is_in_value(&self, value: &Value) -> bool {
        self.escaped.is_in_value(value) || self.renderings.is_in_value(value)
    }

    /// Returns whether the object has a rendering.
    fn follow(&mut self, object: &Object) -> bool {
        let Copies { echoed, renderings, .. } = Copies::find(self, &object.fields());
        echoed.iter().for_each(|secret| insert_with_credentials(&mut self.escaped, secret));
        for text in renderings.iter().filter(|text| text.len() >= MIN_WORD_LENGTH) {
            if !self.renderings.contains(text) {
                self.renderings.insert(text);
                self.rendered.extend(object.is_data().then(|| text.clone()));
            }
        }
        !renderings.is_empty()
    }
}

impl Object {
    fn is_data(&self) -> bool {
        self.resource.resource.mode == Mode::Data
    }

    fn fields(&self) -> [Vec<Field<'_>>; 2] {
        self.sides.each_ref().map(|side| fields(self.schema.as_ref().map(|it| &it.block), side, self.is_data()))
    }
}

/// The configuration may take a document or a URL apart.
fn insert_with_credentials(index: &mut Index, secret: &Name) {
    if !index.contains(secret) {
        index.insert(secret);
        members::credentials_in(secret, &mut |text| index.insert(&text));
    }
}

fn changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes_with_deferred().chain(&plan.drift)
}

impl<'a> Secrets<'a> {
    pub fn of_plan(plan: &'a Plan, config: &'a Config, providers: &'a Providers) -> Secrets<'a> {
        let states = vec![&plan.prior_state, &plan.previous_state];
        Secrets { plan: Some((plan, config)), states, ..Secrets::of_state(&plan.prior_state, &plan.secrets, providers) }
    }

    pub fn of_state(state: &'a State, noted: &'a NotedSecrets, providers: &'a Providers) -> Secrets<'a> {
        let (objects, flow, marked, words, holders) = Default::default();
        Secrets { plan: None, states: vec![state], noted, providers, objects, flow, marked, words, holders }
    }

    fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.plan.into_iter().flat_map(|(plan, _)| changes(plan))
    }

    fn variables(&self, sensitive: bool) -> impl Iterator<Item = &'a Value> {
        self.plan.into_iter().flat_map(move |(plan, config)| {
            let is_wanted = move |name| config.root().variables.get(name).is_some_and(|it| it.sensitive == sensitive);
            plan.variables.iter().filter(move |(name, _)| is_wanted(*name)).map(|(_, value)| value)
        })
    }

    fn sensitive_outputs(&self) -> Vec<&'a Value> {
        let stored = self.states.iter().flat_map(|state| state.outputs.values());
        let planned = self.plan.iter().flat_map(|(plan, _)| plan.outputs.values());
        let planned = planned.flat_map(|it| [(&it.before, it.before_sensitive), (&it.after, it.after_sensitive)]);
        stored.map(|it| (&it.value, it.sensitive)).chain(planned).filter(|it| it.1).map(|it| it.0).collect()
    }

    fn has_any(&self) -> bool {
        let mut stored = self.states.iter().flat_map(|it| it.instances.values()).flat_map(|it| it.objects());
        !self.noted.is_empty()
            || self.variables(true).next().is_some()
            || !self.sensitive_outputs().is_empty()
            || self.changes().any(|it| !(it.before.deep_marks() | it.after.deep_marks()).is_empty())
            || stored.any(|(_, object)| !object.sensitive_paths.is_empty())
    }

    /// A plan has no change for a data source that it has read, nor for what its targets leave out.
    fn objects(&self) -> &[Object] {
        self.objects.get_or_init(|| {
            if !self.has_any() {
                return Vec::new();
            }
            let object = |provider: &terrane_addr::ProviderInstance, address: &ResourceInstance, sides| Object {
                schema: stored::schema(self.providers, &provider.config.provider, address),
                resource: address.config_resource(),
                sides,
            };
            let of_change = |it: &Change| object(&it.provider, &it.address, [it.before.clone(), it.after.clone()]);
            let mut objects: Vec<Object> = self.changes().map(of_change).collect();
            let changed = self.changes().filter(|change| !change.before.is_null());
            let changed: FxHashSet<_> = changed.map(|change| (&change.address, change.deposed.as_ref())).collect();
            let mut seen = FxHashSet::default();
            for (address, instance) in self.states.iter().flat_map(|state| &state.instances) {
                for (deposed, stored) in instance.objects() {
                    if !changed.contains(&(address, deposed)) && seen.insert(std::ptr::from_ref(stored).addr()) {
                        let mut found = object(&instance.provider, address, [Value::dynamic(), Value::dynamic()]);
                        found.sides[1] = stored::decode(stored, found.schema.as_deref()).unwrap_or_else(Value::dynamic);
                        objects.push(found);
                    }
                }
            }
            objects
        })
    }

    /// What was marked in an object that has since moved to another type or schema, where its paths lead nowhere.
    fn lost_marks(&self) -> Vec<Value> {
        let Some((plan, _)) = self.plan else { return Vec::new() };
        let lost = |change: &Change| {
            let instance = plan.previous_state.instances.get(&change.address)?;
            let (_, object) = instance.objects().find(|(deposed, _)| *deposed == change.deposed.as_ref())?;
            let is_lost = |path: &terrane_value::Path| {
                let name = path.0.first().and_then(|step| step.name());
                name.is_some_and(|name| !change.before.is_null() && change.before.get(name).is_none())
            };
            object.sensitive_paths.iter().any(is_lost).then(|| stored::decode(object, None))?
        };
        changes(plan).filter_map(lost).collect()
    }

    fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| {
            let mut flow = self.sources();
            let mut waiting: Vec<&Object> = self.objects().iter().filter(|object| !flow.follow(object)).collect();
            if flow.has_escapes() {
                waiting.retain(|object| object.fields().iter().flatten().any(Field::has_rendering));
                // One provider may render what another has rendered, and the objects are in no order.
                let mut count = usize::MAX;
                while std::mem::replace(&mut count, waiting.len()) > waiting.len() {
                    waiting.retain(|object| !flow.follow(object));
                }
            }
            flow
        })
    }

    fn sources(&self) -> Flow {
        let mut flow = Flow { given: self.noted.marked.iter().cloned().collect(), ..Flow::default() };
        let Flow { given, vouched, declared, escaped, .. } = &mut flow;
        let lost = self.lost_marks();
        for value in &lost {
            members::each_marked(value, &mut |part| members::all(part, &mut |text| escaped.insert(&text)));
        }
        for secret in &self.noted.unmarked {
            members::telling(secret, &mut |text| {
                insert_with_credentials(escaped, &text);
                // A string is often how one state hands a whole object to the next.
                members::documents(&text).iter().for_each(|it| members::telling(it, &mut |text| escaped.insert(&text)));
            });
        }
        let mut declare = |text: Name| insert_with_credentials(declared, &text);
        self.variables(true).for_each(|value| members::telling(value, &mut declare));
        // An output is often a whole resource or module, with all its ids.
        self.sensitive_outputs().into_iter().for_each(|value| members::credentials(value, &mut declare));
        for field in self.objects().iter().flat_map(|object| object.fields()).flatten() {
            match field.role {
                Role::Result => members::each_marked(field.value, &mut |it| members::credentials(it, &mut declare)),
                _ => {
                    field.each_given_secret(given, &mut |part| members::telling(part, &mut declare));
                    field.each_named_secret(&mut declare);
                }
            }
        }
        let configured = self.plan.map_or(0, |(plan, _)| plan.changes_with_deferred().count());
        for object in self.objects().iter().take(configured) {
            let [_, after] = object.fields();
            vouched.extend(after.iter().filter(|it| it.is_veiled_document(given)).map(|it| it.value.clone()));
        }
        flow
    }

    /// Both sides of a change, with the marks that follow from their own, and what else is to be hidden in them.
    pub fn in_object(&self, owner: Owner, block: &Block, before: &Value, after: &Value) -> ([Value; 2], Copies<'_>) {
        let (flow, sides) = (self.flow(), [before, after]);
        if self.objects().is_empty() && sides.iter().all(|side| side.deep_marks().is_empty()) {
            return (sides.map(Value::clone), Copies::default());
        }
        let mut copies = Copies::find(flow, &sides.map(|side| fields(Some(block), side, false)));
        self.weigh_origins(owner, block, sides, &mut copies);
        (sides.map(|side| with_echoes_marked(block, side)), copies)
    }

    pub fn in_outputs(&self) -> Copies<'_> {
        Copies::of_output(self.flow())
    }

    /// Whether what names the object to import may be shown. The id of a `random_password` is the password.
    pub fn hides_import(&self, change: &Change) -> bool {
        change.import.as_ref().is_some_and(|key| {
            let flow = self.flow();
            let key = import_value(key);
            import_is_own_secret(change) || flow.is_in_value(&key) || flow.declared.is_in_value(&key)
        })
    }

    /// Words of our own about the plan, which may quote a key or a provider.
    pub fn scrub(&self, text: &str) -> String {
        let flow = self.flow();
        if flow.has_escapes() { index::scrubbed(&[&flow.escaped], text) } else { text.to_owned() }
    }

    /// Every text that stands unmarked somewhere and must be hidden, with a mark.
    pub fn escaped(&self) -> Vec<Value> {
        let flow = self.flow();
        let texts = flow.escaped.texts().chain(flow.renderings.texts());
        texts.map(|text| Value::from_name(text.clone()).with_marks(Marks::SENSITIVE)).collect()
    }
}

pub(crate) fn import_value(key: &ImportKey) -> Value {
    match key {
        ImportKey::Id(id) => Value::string(id),
        ImportKey::Identity(identity) => identity.clone(),
    }
}

/// Before the object has been read, any secret that it will have may be its id.
pub(crate) fn import_is_own_secret(change: &Change) -> bool {
    let Some(key) = change.import.as_ref().map(import_value) else { return false };
    let mut is_unread = false;
    members::each_marked(&change.after, &mut |part| is_unread |= change.before.is_null() && !part.is_known());
    is_unread || Index::of([&change.before, &change.after]).is_in_value(&key)
}

//! The ends of a move, and the addresses that they stand for.

use std::collections::BTreeMap;

use terrane_addr::{InstanceKey, Mode, ModuleInstance, ModuleStep, Name, Resource, ResourceInstance, Target};

/// One end of a move, from the root. A key of `None` stands for any, and is kept as it is.
#[derive(Clone, PartialEq)]
pub struct Pattern {
    pub modules: Vec<(Name, Option<InstanceKey>)>,
    pub resource: Option<(Resource, Option<InstanceKey>)>,
}

impl Pattern {
    pub fn new(holder: &[Name], end: &Target, keyed: bool) -> Pattern {
        let (module, resource) = match end {
            Target::Module(module) => (module, None),
            Target::Resource(whole) => {
                (&whole.module, Some((whole.resource.clone(), keyed.then_some(InstanceKey::None))))
            }
            Target::Instance(one) => (&one.module, Some((one.resource.clone(), Some(one.key.clone())))),
        };
        let inner = module.iter().map(|step| (step.name.clone(), Some(step.key.clone())));
        let mut modules: Vec<_> = holder.iter().map(|name| (name.clone(), None)).chain(inner).collect();
        if let (Some(last), None, false) = (modules.last_mut(), &resource, keyed) {
            last.1 = None;
        }
        Pattern { modules, resource }
    }

    fn leads_to(&self, module: &[ModuleStep], steps: usize) -> bool {
        module.len() >= steps
            && self.modules[..steps]
                .iter()
                .zip(module)
                .all(|((name, key), step)| *name == step.name && fits(key, &step.key))
    }

    pub fn covers(&self, address: &ResourceInstance) -> bool {
        let resource = self.resource.as_ref().is_none_or(|(resource, key)| {
            *resource == address.resource && fits(key, &address.key) && self.modules.len() == address.module.len()
        });
        resource && self.leads_to(&address.module, self.modules.len())
    }

    /// The addresses that it covers, in order. They lie close together, so the rest of a large state is not looked at.
    pub fn covered_in<'s, T>(
        &'s self,
        instances: &'s BTreeMap<ResourceInstance, T>,
    ) -> impl Iterator<Item = &'s ResourceInstance> {
        let open = self.modules.iter().position(|(_, key)| key.is_none());
        let steps = open.map_or(self.modules.len(), |at| at + 1);
        let own_resource = self.resource.as_ref().filter(|_| open.is_none());

        let module = ModuleInstance(self.modules[..steps].iter().map(first_step).collect());
        let least = (Resource { mode: Mode::Data, type_name: Name::new(), name: Name::new() }, None);
        let (resource, key) = own_resource.cloned().unwrap_or(least);
        let first = ResourceInstance { module, resource, key: key.unwrap_or_default() };

        let is_near = move |address: &&ResourceInstance| match own_resource {
            Some(_) => self.covers(address),
            None => self.leads_to(&address.module, steps),
        };
        instances.range(first..).map(|(address, _)| address).take_while(is_near).filter(|address| self.covers(address))
    }

    /// Whether it names the address's resource, under any key, or, with a `depth`, the module instance there.
    pub fn names(&self, address: &ResourceInstance, depth: Option<usize>) -> bool {
        match (&self.resource, depth) {
            (Some((resource, _)), None) => {
                *resource == address.resource
                    && self.modules.len() == address.module.len()
                    && self.leads_to(&address.module, self.modules.len())
            }
            // As in OpenTofu, the move of a resource names the module instance that it is directly in.
            (_, Some(depth)) => self.modules.len() == depth + 1 && self.leads_to(&address.module, depth + 1),
            (None, None) => false,
        }
    }

    /// Whether it is one module instance, and a move gives an object that instance's key.
    pub fn is_entered(&self, from: &ResourceInstance, to: &ResourceInstance) -> bool {
        let Some(last) = self.modules.len().checked_sub(1) else { return false };
        self.resource.is_none()
            && self.covers(to)
            && self.modules[last].1.is_some()
            && from.module[last] != to.module[last]
    }

    /// Whether `other` can be this pattern or a part of it.
    pub fn contains(&self, other: &Pattern) -> bool {
        let agree = |a: &Option<InstanceKey>, b: &Option<InstanceKey>| b.as_ref().is_none_or(|b| fits(a, b));
        let modules = self.modules.len() <= other.modules.len()
            && self.modules.iter().zip(&other.modules).all(|(a, b)| a.0 == b.0 && agree(&a.1, &b.1));
        modules
            && self.resource.as_ref().is_none_or(|(resource, key)| {
                self.modules.len() == other.modules.len()
                    && other.resource.as_ref().is_some_and(|b| b.0 == *resource && (key.is_none() || *key == b.1))
            })
    }
}

/// The first module instance that a step of a pattern stands for: without a key, if any will do.
pub fn first_step((name, key): &(Name, Option<InstanceKey>)) -> ModuleStep {
    ModuleStep { name: name.clone(), key: key.clone().unwrap_or_default() }
}

fn fits(pattern: &Option<InstanceKey>, key: &InstanceKey) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern == key)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn key(random: &mut Rng) -> InstanceKey {
        [InstanceKey::None, InstanceKey::Int(-1), InstanceKey::Int(0), InstanceKey::String("".into())]
            [random.usize(..4)]
        .clone()
    }

    fn address(random: &mut Rng) -> ResourceInstance {
        let name = |random: &mut Rng| Name::from(["a", "ab"][random.usize(..2)]);
        let steps = (0..random.usize(..3)).map(|_| ModuleStep { name: name(random), key: key(random) }).collect();
        let mode = [Mode::Data, Mode::Ephemeral, Mode::Managed][random.usize(..3)];
        let resource = Resource { mode, type_name: "t".into(), name: name(random) };
        ResourceInstance { module: ModuleInstance(steps), resource, key: key(random) }
    }

    #[test]
    fn the_search_finds_what_a_look_at_every_address_would() {
        let random = &mut Rng::with_seed(1);
        let instances: BTreeMap<_, _> = (0..1500).map(|_| (address(random), ())).collect();
        let mut found = 0;
        for _ in 0..1000 {
            let ResourceInstance { module, resource, key } = address(random);
            let modules =
                module.iter().map(|step| (step.name.clone(), random.bool().then(|| step.key.clone()))).collect();
            let pattern =
                Pattern { modules, resource: random.bool().then(|| (resource, random.bool().then_some(key))) };
            assert!(pattern.covered_in(&instances).eq(instances.keys().filter(|address| pattern.covers(address))));
            found += usize::from(pattern.covered_in(&instances).next().is_some());
        }
        assert!(found > 500);
    }
}

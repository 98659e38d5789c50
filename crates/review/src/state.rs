//! The objects and outputs of a state, each as the diff that would create it.

use terrane_addr::{DeposedKey, Name, ResourceInstance};
use terrane_config::Config;
use terrane_diag::Result;
use terrane_plan::NotedSecrets;
use terrane_provider::Providers;
use terrane_secrets::Secrets;
use terrane_state::State;
use terrane_value::{Type, Value};

use crate::diff::Diff;
use crate::disclosure::Censor;
use crate::{Disclosure, Schemas};

pub struct StateReview<'a> {
    pub state: &'a State,
    schemas: Schemas<'a>,
    censor: Censor<'a>,
}

pub struct StoredEntry<'a> {
    pub deposed: Option<&'a DeposedKey>,
    pub is_tainted: bool,
    pub diff: Diff,
}

impl<'a> StateReview<'a> {
    pub fn new(
        state: &'a State,
        config: Option<&'a Config>,
        noted: &'a NotedSecrets,
        providers: &'a Providers,
    ) -> Self {
        let censor = Censor::new(Secrets::of_state(state, noted, providers), config);
        StateReview { state, schemas: Schemas(providers), censor }
    }

    /// The current object of an instance, and its deposed ones. The state must have it.
    pub fn objects(&self, address: &ResourceInstance, shown: Disclosure) -> Result<Vec<StoredEntry<'a>>> {
        let (instance, nothing) = (&self.state.instances[address], Value::null(Type::Dynamic));
        let entries = instance.objects().map(|(deposed, object)| {
            let (schema, value) = self.schemas.decode(&instance.provider.config.provider, address, object)?;
            let diff = self.censor.object(address, &schema.block, [&nothing, &value], &[], shown);
            Ok(StoredEntry { deposed, is_tainted: object.tainted, diff })
        });
        entries.collect()
    }

    pub fn outputs(&self, shown: Disclosure) -> impl Iterator<Item = (Name, Diff)> {
        let outputs = self.state.outputs.iter();
        outputs
            .map(move |(name, it)| (name.clone(), self.censor.output([None, Some((&it.value, it.sensitive))], shown)))
    }
}

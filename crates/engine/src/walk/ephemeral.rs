//! Ephemeral resources: opened in each phase that needs them, renewed on time, and closed when it ends.

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_addr::{Mode, ProviderInstance, ResourceInstance};
use terrane_diag::Diagnostics;
use terrane_plan::Activity;
use terrane_provider::Provider;
use terrane_schema::planned_data;
use terrane_value::{Marks, Type, Value};

use super::{Connection, Member, Phase, Readiness, Walk};
use crate::graph::NodeId;
use crate::object::Site;

#[derive(Default)]
pub struct Leases {
    held: Mutex<Held>,
    changed: Condvar,
}

#[derive(Default)]
struct Held {
    /// In the order of opening.
    leases: Vec<Lease>,
    ending: bool,
}

#[derive(Clone)]
struct Lease {
    node: NodeId,
    address: ResourceInstance,
    provider: (Arc<ProviderInstance>, Arc<dyn Provider>),
    /// Marked as a whole, so that an error in renewing or closing shows none of it.
    object: Value,
    private: Vec<u8>,
    renew_at: Option<SystemTime>,
}

impl Walk<'_> {
    /// `pending` says that something which the resource depends on has yet to be applied.
    pub fn open_ephemeral(&self, node: NodeId, member: &Member, pending: bool) -> Result<(), Diagnostics> {
        let scope = self.scope(self.frame_of(node, member));
        let mut evaluator = self.evaluator_for(node, member, &scope);
        let connection = self.connection_for(node, member)?;
        let site = Site::declared(self, node, &member.address, connection)?;
        self.check_preconditions(node, member, &mut evaluator)?;
        let config = self.decode_resource(node, &mut evaluator)?;
        let plain = config.unmarked();

        let unready = matches!(connection.readiness, Readiness::Blind(_) | Readiness::Unusable(_));
        let value = if pending || unready || !config.is_wholly_known() {
            planned_data(site.block(), &plain)
        } else {
            site.validate(&config)?;
            let open = || site.accept(connection.provider.open_ephemeral(site.type_name(), &plain));
            let opened = site.reported(Activity::Open, &nothing(), open, |_| nothing())?;
            self.ephemerals.held.lock().leases.push(Lease {
                node,
                address: member.address.clone(),
                provider: (connection.address.clone(), connection.provider.clone()),
                object: opened.object.value.clone().with_marks(Marks::EPHEMERAL),
                private: opened.object.private,
                renew_at: opened.renew_at,
            });
            self.ephemerals.changed.notify_all();
            opened.object.value
        };
        self.conclude(node, member, &mut evaluator, site.marked_like(&value, &config).with_marks(Marks::EPHEMERAL))
    }

    pub(super) fn with_leases(&self, work: impl FnOnce() -> Diagnostics) -> Diagnostics {
        let any = self.graph.resources.iter().any(|&node| self.graph.resource(node).mode() == Mode::Ephemeral);
        if !any || self.phase == Phase::Validate {
            return work();
        }
        let result = std::thread::scope(|scope| {
            if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, || self.renew_until_the_end()) {
                return terrane_diag::no_thread(error).into();
            }
            let result = work();
            self.ephemerals.held.lock().ending = true;
            self.ephemerals.changed.notify_all();
            result
        });
        // In reverse, since a provider may be configured from one that was opened earlier.
        let leases = std::mem::take(&mut self.ephemerals.held.lock().leases);
        for lease in leases.iter().rev() {
            self.with_lease(lease, Activity::Close, |site| {
                site.accept(lease.provider.1.close_ephemeral(site.type_name(), &lease.private))
            });
        }
        result
    }

    fn renew_until_the_end(&self) {
        let mut held = self.ephemerals.held.lock();
        while !held.ending {
            let next = held.leases.iter().enumerate().filter_map(|(at, lease)| Some((lease.renew_at?, at))).min();
            match next.map(|(time, at)| (time.duration_since(SystemTime::now()), at)) {
                None => self.ephemerals.changed.wait(&mut held),
                Some((Ok(wait), _)) => drop(self.ephemerals.changed.wait_for(&mut held, wait)),
                Some((Err(_), at)) => {
                    let lease = held.leases[at].clone();
                    let renewed = MutexGuard::unlocked(&mut held, || {
                        self.with_lease(&lease, Activity::Renew, |site| {
                            site.accept(lease.provider.1.renew_ephemeral(site.type_name(), &lease.private))
                        })
                    });
                    (held.leases[at].private, held.leases[at].renew_at) = renewed.unwrap_or((lease.private, None));
                }
            }
        }
    }

    /// A failure here belongs to no vertex, so it joins the walk's own diagnostics.
    fn with_lease<T>(
        &self,
        lease: &Lease,
        activity: Activity,
        call: impl FnOnce(&Site<'_>) -> Result<T, Diagnostics>,
    ) -> Option<T> {
        let connection =
            Connection { address: &lease.provider.0, provider: &lease.provider.1, readiness: &Readiness::Ready };
        let result = Site::declared(self, lease.node, &lease.address, connection)
            .inspect(|site| site.confide(&lease.object))
            .and_then(|site| site.reported(activity, &nothing(), || call(&site), |_| nothing()));
        self.warnings.lock().keep(result)
    }
}

fn nothing() -> Value {
    Value::null(Type::Dynamic)
}

//! Reads a data source while planning, or plans to read it during apply.

use std::sync::OnceLock;

use terrane_diag::Diagnostics;
use terrane_plan::{Action, Change, PlanMode, Reason};
use terrane_schema::planned_data;
use terrane_value::Value;

use super::Planner;
use super::deferral::Obstacle;
use crate::graph::NodeId;
use crate::object::{Loaded, Site, decode_stored};
use crate::walk::Member;

impl Planner<'_> {
    pub(super) fn plan_data(&self, node: NodeId, member: &Member, slot: &OnceLock<Change>) -> Result<(), Diagnostics> {
        let (walk, address) = (&self.walk, &member.address);
        let resource = walk.graph.resource(node);
        let keep_stored = || {
            self.current(address)
                .into_iter()
                .for_each(|object| member.set(decode_stored(&resource.schema.block, object)));
            Ok(())
        };
        // When destroying, a data source runs only because a provider or a validation needs it.
        if self.mode() != PlanMode::Destroy && !self.selection.covers(node, address) && !self.earlier.rereads(node) {
            return keep_stored();
        }
        if let Some(obstacle) = self.upstream_obstacle(node) {
            return self.defer_read(node, member, obstacle);
        }

        let site = Site::declared(walk, node, address, walk.connection_for(node, member)?)?;
        let scope = walk.scope(walk.frame_of(node, member));
        let mut evaluator = walk.evaluator_for(node, member, &scope);
        walk.check_preconditions(node, member, &mut evaluator)?;
        let config = walk.decode_resource(node, &mut evaluator)?;
        let plan_read = |after: &Value, reason| {
            if self.mode() == PlanMode::Normal {
                slot.get_or_init(|| Change {
                    reason: Some(reason),
                    moved_from: self.moves.origin(address).cloned(),
                    ..site.change(Action::Read, site.null(), after.clone())
                });
            }
        };

        let put_off = match config.is_wholly_known() {
            false => Some(Reason::ReadBecauseConfigUnknown),
            true => self.must_wait(node, member).then_some(Reason::ReadBecauseDependencyPending),
        };
        if let Some(reason) = put_off {
            if (self.mode() != PlanMode::Normal && !self.shows_what_exists()) || !self.selection.covers(node, address) {
                return keep_stored();
            }
            let value = site.marked_like(&planned_data(site.block(), &config.unmarked()), &config);
            plan_read(&value, reason);
            self.write(address, None, None);
            return walk.conclude(node, member, &mut evaluator, value);
        }

        let scoped = resource.declaration.check.is_some();
        let defer = |obstacle| {
            if self.mode() == PlanMode::Normal { self.defer_read(node, member, obstacle) } else { keep_stored() }
        };
        if let Some(obstacle) = Obstacle::before_asking(&site, true) {
            return defer(obstacle);
        }
        let value = match site.read_data(&config).map_err(|errors| Obstacle::behind(&site, errors)) {
            Ok(value) => {
                let found = Loaded::bare(value);
                self.record(&site, None, Some(&found), None, true)?;
                found.value
            }
            Err(Ok(obstacle)) => return defer(obstacle),
            Err(Err(errors)) if scoped => {
                walk.fail_scoped_read(node, member, errors);
                self.write(address, None, None);
                site.marked_like(&planned_data(site.block(), &config.unmarked()), &config)
            }
            Err(Err(errors)) => return Err(errors),
        };
        // A check judges the world as apply leaves it.
        if scoped {
            plan_read(&value, Reason::ReadBecauseCheckNested);
        }
        walk.conclude(node, member, &mut evaluator, value)
    }
}

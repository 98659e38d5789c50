//! A plan, as `show -json` gives it.

use std::collections::BTreeMap;

use terrane_addr::{COMPATIBILITY_VERSION, Mode, Name, ResourceInstance};
use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_plan::{
    Action, Change, DeferralReason, Deferred, Opening, OutputChange, Plan, PlanMode, Reason, RelevantAttribute,
};
use terrane_review::Schemas;
use terrane_state::Output;
use terrane_value::{Type, Value};

use super::Writer;
use super::checks::write_checks;
use super::config::write_configuration;
use super::state::{ModuleTree, write_state};

/// What a plan lists for one instance.
#[derive(Clone, Copy)]
enum Entry<'a> {
    /// With what defers it, if a later round makes it.
    Change(&'a Change, Option<&'a Deferred>),
    Opening(&'a Opening),
}

impl<'a> Entry<'a> {
    fn address(self) -> &'a ResourceInstance {
        match self {
            Entry::Change(change, _) => &change.address,
            Entry::Opening(opening) => &opening.address,
        }
    }
}

/// By module instance, with its ephemeral resources first.
fn entries(plan: &Plan) -> Vec<Entry<'_>> {
    let changes = plan.listed().into_iter().map(|it| Entry::Change(it.change, it.deferred));
    let mut entries: Vec<_> = plan.opened.iter().map(Entry::Opening).chain(changes).collect();
    if !plan.opened.is_empty() {
        entries.sort_by_key(|entry| &entry.address().module);
    }
    entries
}

pub fn plan(plan: &Plan, config: &Config, schemas: Schemas<'_>) -> Result<String, Diagnostics> {
    let mut json = Writer::default();
    json.object(|json| {
        json.key("format_version").string("1.2");
        json.key("terraform_version").string(COMPATIBILITY_VERSION);
        write_variables(json, plan, config);
        write_planned_values(json.key("planned_values"), plan, schemas)?;

        let is_drift = |change: &&Change| change.action != Action::NoOp || plan.mode == PlanMode::RefreshOnly;
        let drift = plan.drift.iter().filter(is_drift).map(|change| Entry::Change(change, None));
        write_changes(json, "resource_drift", drift.collect());
        write_changes(json, "resource_changes", entries(plan));
        json.members("output_changes", &plan.outputs, write_output_change);

        let outputs = prior_outputs(plan);
        if !plan.prior_state.instances.is_empty() || !outputs.is_empty() {
            write_state(json.key("prior_state"), &plan.prior_state, &outputs, &[], schemas)?;
        }
        write_configuration(json.key("configuration"), config, schemas)?;
        write_relevant(json, plan);
        write_checks(json, &plan.checks);
        json.objects("deferred_changes", &plan.deferred, write_deferred);
        json.text("timestamp", &plan.timestamp);
        json.key("errored").literal(plan.errored);
        Ok::<(), Diagnostics>(())
    })?;
    Ok(json.finish())
}

/// A plan does not hold what an ephemeral variable was set to, so such a one is null.
fn write_variables(json: &mut Writer, plan: &Plan, config: &Config) {
    let variables = config.root().variables.iter().map(|(name, variable)| {
        let default = variable.default.as_ref().filter(|_| !plan.ephemeral_variables.contains(name));
        (name, plan.variables.get(name).or(default))
    });
    json.members("variables", variables, |json, value| {
        json.object(|json| json.key("value").value(value.unwrap_or(&Value::null(Type::Dynamic))));
    });
}

fn write_planned_values(json: &mut Writer, plan: &Plan, schemas: Schemas<'_>) -> Result<(), Diagnostics> {
    json.object(|json| {
        let outputs = plan.outputs.iter().filter(|(_, change)| change.action != Action::Delete);
        json.members("outputs", outputs, |json, change| {
            // OpenTofu loses the type of an output that stays null.
            let untyped = (change.action == Action::NoOp && change.after.is_null()).then(|| Value::null(Type::Dynamic));
            json.output(change.before_sensitive || change.after_sensitive, untyped.as_ref().unwrap_or(&change.after));
        });
        // OpenTofu lists a forgotten object too, without values.
        let goes =
            |entry: &Entry| matches!(entry, Entry::Change(it, _) if it.action == Action::Delete || it.deposed.is_some());
        let mut remaining: Vec<_> = entries(plan).into_iter().filter(|entry| !goes(entry)).collect();
        // Here alone OpenTofu orders by the text of the address, so that `a[10]` comes before `a[1]`.
        remaining.sort_by_cached_key(|entry| entry.address().to_string());
        let tree = ModuleTree::new(remaining.into_iter().map(|entry| (&entry.address().module, entry)));
        let nothing = Value::null(Type::Dynamic);
        tree.write(json.key("root_module"), &|json, entry: Entry| {
            let (provider, after) = match entry {
                Entry::Change(change, _) => (&change.provider.config.provider, &change.after),
                Entry::Opening(opening) => (&opening.provider.config.provider, &nothing),
            };
            let schema = schemas.resource(provider, &entry.address().resource)?;
            json.object(|json| {
                json.key("address").display(entry.address());
                json.identity(entry.address(), provider);
                json.attributes(schema.version, after);
            });
            Ok(())
        })
    })
}

/// OpenTofu refreshes outputs along with objects, so its prior state has each new value that is already known.
fn prior_outputs(plan: &Plan) -> BTreeMap<Name, Output> {
    let mut outputs = plan.prior_state.outputs.clone();
    for (name, change) in &plan.outputs {
        if change.action == Action::Delete || !change.after.is_wholly_known() {
            continue;
        }
        if change.after.is_null() {
            outputs.remove(name);
        } else {
            outputs.insert(name.clone(), Output { value: change.after.clone(), sensitive: change.after_sensitive });
        }
    }
    outputs
}

fn write_changes(json: &mut Writer, key: &str, mut entries: Vec<Entry<'_>>) {
    let drops_data = |change: &Change| change.action == Action::Delete && change.address.resource.mode == Mode::Data;
    entries.retain(|entry| !matches!(entry, Entry::Change(it, _) if drops_data(it)));
    // OpenTofu lists shallower modules first.
    entries.sort_by_key(|entry| entry.address().module.len());
    json.objects(key, entries, |json, entry| match entry {
        Entry::Change(change, deferred) => {
            write_change(json, change);
            json.text("deferred", deferred.map_or("", |item| deferral_name(item.reason)));
        }
        Entry::Opening(opening) => write_opening(json, opening),
    });
}

fn write_opening(json: &mut Writer, Opening { address, provider }: &Opening) {
    json.key("address").display(address);
    if !address.module.is_root() {
        json.key("module_address").display(&address.module);
    }
    json.identity(address, &provider.config.provider);
    json.key("change").object(|json| {
        json.key("actions").literal(r#"["open"]"#);
        json.key("before").null();
        json.key("after").null();
        json.key("after_unknown").literal("{}");
        json.key("before_sensitive").literal(false);
        json.key("after_sensitive").literal(false);
    });
}

fn write_change(json: &mut Writer, change: &Change) {
    json.key("address").display(&change.address);
    if let Some(from) = &change.moved_from {
        json.key("previous_address").display(from);
    }
    if !change.address.module.is_root() {
        json.key("module_address").display(&change.address.module);
    }
    json.identity(&change.address, &change.provider.config.provider);
    json.text("deposed", change.deposed.as_ref().map_or("", |key| &key.0));
    json.key("change").object(|json| {
        json.key("actions").literal(action_names(change.action));
        json.key("before").value(&change.before);
        json.key("after").value(&change.after);
        if change.after.is_wholly_known() {
            json.key("after_unknown").literal("{}");
        } else {
            json.key("after_unknown").unknown_flags(&change.after);
        }
        json.key("before_sensitive").sensitive_flags(&change.before);
        json.key("after_sensitive").sensitive_flags(&change.after);
        json.unless_empty("replace_paths", |json| {
            json.array(|json| change.replace_paths.iter().for_each(|path| json.path(path)));
        });
        json.importing(change.import.as_ref());
        json.text("generated_config", change.generated_config.as_deref().unwrap_or(""));
    });
    json.text("action_reason", change.reason.map_or("", reason_name));
}

fn write_output_change(json: &mut Writer, change: &OutputChange) {
    json.object(|json| {
        json.key("actions").literal(action_names(change.action));
        json.key("before").value(&change.before);
        if change.after.is_known() {
            json.key("after").value(&change.after);
        }
        if change.after.is_wholly_known() {
            json.key("after_unknown").literal(false);
        } else {
            json.key("after_unknown").unknown_flags(&change.after);
        }
        // OpenTofu keeps one flag for both sides.
        let sensitive = change.before_sensitive || change.after_sensitive;
        json.key("before_sensitive").literal(sensitive);
        json.key("after_sensitive").literal(sensitive);
    });
}

fn write_relevant(json: &mut Writer, plan: &Plan) {
    let address = |each: &RelevantAttribute| format!("{}{}", each.resource, each.key.clone().unwrap_or_default());
    let mut relevant: Vec<_> = plan.relevant.iter().map(|each| (address(each), &each.path)).collect();
    relevant.sort();
    relevant.dedup();
    json.objects("relevant_attributes", relevant, |json, (address, path)| {
        json.key("resource").string(&address);
        json.key("attribute").path(path);
    });
}

/// OpenTofu has no such member. The shape is that of Terraform's, with `address`, `waits_for`, `at_risk` and `detail` added.
fn write_deferred(json: &mut Writer, deferred: &Deferred) {
    write_deferral(json, deferred);
    if let Some(change) = &deferred.change {
        json.key("resource_change").object(|json| write_change(json, change));
    }
}

pub(crate) fn write_deferral(json: &mut Writer, deferred: &Deferred) {
    json.key("address").string(&deferred.subject());
    json.key("reason").string(deferral_name(deferred.reason));
    json.key("waits_for").array(|json| deferred.waits_for.iter().for_each(|address| json.string(address)));
    if deferred.may_be_deleted() || deferred.may_be_replaced() {
        json.key("at_risk").literal(true);
    }
    json.text("detail", &deferred.note);
}

fn deferral_name(reason: DeferralReason) -> &'static str {
    match reason {
        DeferralReason::InstanceCountUnknown => "instance_count_unknown",
        DeferralReason::ResourceConfigUnknown => "resource_config_unknown",
        DeferralReason::ProviderConfigUnknown => "provider_config_unknown",
        DeferralReason::AbsentPrerequisite => "absent_prereq",
        DeferralReason::DependencyDeferred => "deferred_prereq",
        DeferralReason::DependentDeferred => "deferred_dependent",
        DeferralReason::ChangeUnchecked => "unchecked_change",
    }
}

fn action_names(action: Action) -> &'static str {
    match action {
        Action::NoOp => r#"["no-op"]"#,
        Action::Create => r#"["create"]"#,
        Action::Read => r#"["read"]"#,
        Action::Update => r#"["update"]"#,
        Action::DeleteThenCreate => r#"["delete","create"]"#,
        Action::CreateThenDelete => r#"["create","delete"]"#,
        Action::Delete => r#"["delete"]"#,
        Action::Forget => r#"["forget"]"#,
        Action::ForgetThenCreate => r#"["forget","create"]"#,
    }
}

pub(crate) fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "replace_because_tainted",
        Reason::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
        Reason::ReplaceByRequest => "replace_by_request",
        Reason::ReplaceByTriggers => "replace_by_triggers",
        Reason::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
        Reason::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
        Reason::DeleteBecauseCountIndex => "delete_because_count_index",
        Reason::DeleteBecauseEachKey => "delete_because_each_key",
        Reason::DeleteBecauseEnabledFalse => "delete_because_enabled_false",
        Reason::DeleteBecauseNoModule => "delete_because_no_module",
        Reason::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
        Reason::ReadBecauseConfigUnknown => "read_because_config_unknown",
        Reason::ReadBecauseDependencyPending => "read_because_dependency_pending",
        Reason::ReadBecauseCheckNested => "read_because_check_nested",
        Reason::ForgetBecauseDeclared => "forgot_because_lifecycle_destroy_in_config",
        Reason::ForgetBecauseStored => "forgot_because_lifecycle_destroy_in_state",
    }
}

impl Writer {
    pub(crate) fn importing(&mut self, key: Option<&terrane_plan::ImportKey>) {
        let Some(key) = key else { return };
        self.key("importing").object(|json| match key {
            terrane_plan::ImportKey::Id(id) => json.text("id", id),
            terrane_plan::ImportKey::Identity(identity) => json.key("identity").value(identity),
        });
    }
}

//! `time_static`, `time_offset` and `time_rotating`, which each keep a moment and its parts.
//!
//! Each works by filling in the attributes that are unknown, so a timestamp stays spelled as it was configured.

use terrane_formats::time::Timestamp;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::calendar::{self, PART_NAMES, Unit};
use super::{bad_id, block, imported};
use crate::host::{Checks, Draft, Fields, Outcome, ResourceType, invalid};

const TIMESTAMP_RULE: &str = "be an RFC 3339 timestamp, like 2024-01-31T08:30:00Z";

fn block_with_parts<'a>(attributes: impl IntoIterator<Item = (&'a str, Attribute)>) -> Block {
    block(attributes.into_iter().chain(PART_NAMES.map(|name| (name, Attribute::computed(Type::Number)))))
}

fn timestamp_argument(name: &str) -> (&str, Attribute) {
    (name, Attribute::optional_computed(Type::String))
}

fn check_timestamp(checks: &mut Checks<'_>, name: &str) {
    checks.text(name, |text| calendar::parse(text).is_some(), TIMESTAMP_RULE);
}

/// The moment in an attribute, or None if it has none yet.
fn moment(object: &impl Fields, name: &str) -> Outcome<Option<Timestamp>> {
    let text = object.field(name).as_str();
    text.map(|text| calendar::parse(text).ok_or_else(|| invalid(name, TIMESTAMP_RULE))).transpose()
}

fn shifted(start: Timestamp, object: &Draft, name: &str, unit: Unit) -> Outcome<Timestamp> {
    calendar::add(start, object.integer(name).unwrap_or(0), unit)
        .ok_or_else(|| invalid(name, "keep the result within the years 0 to 9999"))
}

fn fill_timestamps(object: &mut Draft, names: &[&str], moment: Timestamp) {
    let text = Value::string(moment.to_string());
    names.iter().for_each(|name| object.set_if_unknown(name, text.clone()));
}

fn fill_parts(object: &mut Draft, moment: Timestamp) {
    calendar::parts(moment).for_each(|(name, part)| object.set_if_unknown(name, Value::int(part)));
}

/// Works out the rest of an object from the moment that it starts from.
type Fill = fn(&mut Draft, Timestamp) -> Outcome<()>;

fn filled(mut object: Draft, base: Timestamp, fill: Fill) -> Outcome {
    fill(&mut object, base).map(|()| object.finish())
}

/// Starts from the moment in the attribute `base`, or from now if that has none yet.
fn applied(planned: &Value, base: &str, fill: Fill) -> Outcome {
    filled(Draft::of(planned), moment(planned, base)?.unwrap_or_else(Timestamp::now), fill)
}

/// An object to import, in which all that can be worked out is unknown.
fn to_import(empty: Draft) -> Draft {
    let names = PART_NAMES.into_iter().chain(["id", "base_rfc3339", "rfc3339", "rotation_rfc3339"]);
    names.fold(imported(empty), |object, name| object.with(name, Value::dynamic()))
}

/// Reads an import ID of a timestamp and one amount for each name, of which all but one may be empty.
fn import_amounts(id: &str, names: &[&str], object: &mut Draft) -> Option<Timestamp> {
    let (base, amounts) = id.split_once(',')?;
    let amounts: Vec<&str> = amounts.split(',').collect();
    for (name, amount) in names.iter().zip(&amounts).filter(|(_, amount)| !amount.is_empty()) {
        object.set(name, Value::int(amount.parse().ok()?));
    }
    calendar::parse(base).filter(|_| amounts.len() == names.len() && names.iter().any(|name| object.is_set(name)))
}

fn static_at(object: &mut Draft, moment: Timestamp) -> Outcome<()> {
    fill_timestamps(object, &["id", "rfc3339"], moment);
    fill_parts(object, moment);
    Ok(())
}

pub(super) const STATIC: ResourceType = ResourceType {
    block: || block_with_parts([timestamp_argument("rfc3339")]),
    validate: |checks, _| check_timestamp(checks, "rfc3339"),
    plan: |plan| {
        plan.compute_on_change(&[]);
        plan.replace_on_change(&["rfc3339", "triggers"]);
        if !plan.is_create() {
            plan.planned.set("id", plan.prior.field("id").clone());
        } else if let Some(moment) = moment(plan.config, "rfc3339")? {
            plan.planned.set("id", plan.config.field("rfc3339").clone());
            static_at(&mut plan.planned, moment)?;
        }
        Ok(())
    },
    create: |planned, _| applied(planned, "rfc3339", static_at),
    import: Some(|id, empty| {
        let moment = calendar::parse(id).ok_or_else(|| bad_id("2024-01-31T08:30:00Z"))?;
        filled(to_import(empty), moment, static_at)
    }),
    ..ResourceType::PLAIN
};

/// In the order in which the plugin adds them, which matters at the end of a month.
const OFFSETS: [(&str, Unit); 6] = [
    ("offset_days", Unit::Days),
    ("offset_hours", Unit::Hours),
    ("offset_minutes", Unit::Minutes),
    ("offset_months", Unit::Months),
    ("offset_seconds", Unit::Seconds),
    ("offset_years", Unit::Years),
];

fn offset_from(object: &mut Draft, base: Timestamp) -> Outcome<()> {
    fill_timestamps(object, &["base_rfc3339", "id"], base);
    if OFFSETS.iter().all(|(name, _)| object.field(name).is_known()) {
        let result = OFFSETS.iter().try_fold(base, |moment, (name, unit)| shifted(moment, object, name, *unit))?;
        fill_timestamps(object, &["rfc3339"], result);
        fill_parts(object, result);
    }
    Ok(())
}

pub(super) const OFFSET: ResourceType = ResourceType {
    block: || {
        let offsets = OFFSETS.map(|(name, _)| (name, Attribute::optional(Type::Number)));
        let timestamps = [timestamp_argument("base_rfc3339"), ("rfc3339", Attribute::computed(Type::String))];
        block_with_parts(offsets.into_iter().chain(timestamps))
    },
    validate: |checks, _| {
        check_timestamp(checks, "base_rfc3339");
        checks.at_least_one(&OFFSETS.map(|(name, _)| name));
    },
    plan: |plan| {
        plan.compute_on_change(&[]);
        plan.replace_on_change(&["triggers"]);
        if !plan.is_create() && OFFSETS.iter().any(|(name, _)| plan.changes(name)) {
            if !plan.config.is_set("base_rfc3339") {
                plan.planned.set("base_rfc3339", plan.prior.field("base_rfc3339").clone());
            }
            if let Some(base) = moment(&plan.planned, "base_rfc3339")? {
                offset_from(&mut plan.planned, base)?;
            }
        }
        Ok(())
    },
    create: |planned, _| applied(planned, "base_rfc3339", offset_from),
    update: |planned| applied(planned, "base_rfc3339", offset_from),
    import: Some(|id, empty| {
        let names =
            ["offset_years", "offset_months", "offset_days", "offset_hours", "offset_minutes", "offset_seconds"];
        let mut object = to_import(empty);
        let base = import_amounts(id, &names, &mut object);
        let base = base.ok_or_else(|| bad_id("BASE,YEARS,MONTHS,DAYS,HOURS,MINUTES,SECONDS, with at least one amount"));
        filled(object, base?, offset_from)
    }),
    ..ResourceType::PLAIN
};

/// Periods do not add up: the first of these that is set decides.
const PERIODS: [(&str, Unit); 5] = [
    ("rotation_years", Unit::Years),
    ("rotation_months", Unit::Months),
    ("rotation_minutes", Unit::Minutes),
    ("rotation_hours", Unit::Hours),
    ("rotation_days", Unit::Days),
];

const DEADLINE: &str = "rotation_rfc3339";

fn rotate_from(object: &mut Draft, base: Timestamp) -> Outcome<()> {
    let period = PERIODS.iter().find(|(name, _)| object.integer(name) > Some(0));
    let deadline = match (moment(object, DEADLINE)?, period) {
        (Some(deadline), _) => deadline,
        (None, Some((name, unit))) => shifted(base, object, name, *unit)?,
        (None, None) => return Err(invalid(DEADLINE, "be set when no other rotation_ argument is above zero")),
    };
    fill_timestamps(object, &["id", "rfc3339"], base);
    fill_timestamps(object, &[DEADLINE], deadline);
    fill_parts(object, deadline);
    Ok(())
}

fn is_due(object: &Value) -> Outcome<bool> {
    Ok(moment(object, DEADLINE)?.is_some_and(|deadline| Timestamp::now().unix_nanoseconds > deadline.unix_nanoseconds))
}

pub(super) const ROTATING: ResourceType = ResourceType {
    block: || {
        let periods = PERIODS.map(|(name, _)| (name, Attribute::optional(Type::Number)));
        block_with_parts(periods.into_iter().chain(["rfc3339", DEADLINE].map(timestamp_argument)))
    },
    validate: |checks, _| {
        ["rfc3339", DEADLINE].into_iter().for_each(|name| check_timestamp(checks, name));
        PERIODS.iter().for_each(|(name, _)| checks.at_least(name, 1));
        checks.at_least_one(&[&PERIODS.map(|(name, _)| name)[..], &[DEADLINE]].concat());
    },
    // An object whose time has come counts as gone, so the plan creates its successor.
    refresh: |prior, _| Ok((!is_due(prior)?).then(|| prior.clone())),
    plan: |plan| {
        plan.compute_on_change(&[]);
        let names = || PERIODS.iter().map(|(name, _)| *name).chain([DEADLINE]);
        if is_due(plan.prior)? {
            plan.replace_on_change(&[DEADLINE]);
        }
        if !plan.is_create() && names().any(|name| plan.changes(name)) {
            // Even a configured base that is not known yet is taken to stay, as the plugin does: a rotation is costly.
            plan.planned.set_if_unknown("rfc3339", plan.prior.field("rfc3339").clone());
            if let Some(base) = moment(&plan.planned, "rfc3339")?
                && names().all(|name| plan.config.field(name).is_known())
            {
                rotate_from(&mut plan.planned, base)?;
            }
        }
        plan.replace_on_change(&["rfc3339", "triggers"]);
        Ok(())
    },
    create: |planned, _| applied(planned, "rfc3339", rotate_from),
    update: |planned| applied(planned, "rfc3339", rotate_from),
    import: Some(|id, empty| {
        let names = ["rotation_years", "rotation_months", "rotation_days", "rotation_hours", "rotation_minutes"];
        let mut object = to_import(empty);
        let base = match id.split_once(',').and_then(|(base, rest)| calendar::parse(base).zip(calendar::parse(rest))) {
            Some((base, deadline)) => {
                fill_timestamps(&mut object, &[DEADLINE], deadline);
                Some(base)
            }
            None => import_amounts(id, &names, &mut object),
        };
        let base = base.ok_or_else(|| bad_id("BASE,ROTATION or BASE,YEARS,MONTHS,DAYS,HOURS,MINUTES"));
        filled(object, base?, rotate_from)
    }),
    ..ResourceType::PLAIN
};

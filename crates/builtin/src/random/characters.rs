//! `random_string` and `random_password`.

use terrane_provider::Problem;
use terrane_schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::{block, length, plan_once};
use crate::entropy::Dice;
use crate::host::{Checks, Draft, Fields, Outcome, Plan, ResourceType, invalid};

/// Each kind of character: the argument that allows it, the one that demands some, and the characters.
const KINDS: [(&str, &str, &str); 4] = [
    ("lower", "min_lower", "abcdefghijklmnopqrstuvwxyz"),
    ("numeric", "min_numeric", "0123456789"),
    ("special", "min_special", "!@#$%&*()-_=+[]{}<>:?"),
    ("upper", "min_upper", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
];

const BCRYPT_COST: u32 = 10;

pub(super) const STRING: ResourceType = ResourceType {
    block: || managed_block(attributes([("result", Attribute::computed(Type::String))])),
    schema_version: 2,
    validate: |checks, _| validate(checks),
    upgrade: |version, stored| (version > 0).then(|| Ok(upgraded(stored).finish())),
    plan,
    create: |planned, _| with_string(Draft::of(planned), &generate(planned)?),
    import: Some(|id, empty| with_string(imported(id, empty), id)),
    ..ResourceType::PLAIN
};

pub(super) const PASSWORD: ResourceType = ResourceType {
    block: || managed_block(password_attributes()),
    schema_version: 3,
    is_instant: false,
    upgrade: |version, stored| Some(upgrade_password(version, stored)),
    create: |planned, _| with_password(Draft::of(planned), &generate(planned)?),
    import: Some(|id, empty| with_password(imported(id, empty), id)),
    ..STRING
};

pub(super) const EPHEMERAL_PASSWORD: ResourceType = ResourceType {
    block: || Block::of_attributes(password_attributes()),
    is_instant: false,
    validate: PASSWORD.validate,
    create: |config, call| (PASSWORD.create)(&with_defaults(Draft::of(config)).finish(), call),
    ..ResourceType::PLAIN
};

fn managed_block(attributes: Vec<(&'static str, Attribute)>) -> Block {
    block(attributes.into_iter().chain([("number", Attribute::optional_computed(Type::Bool).deprecated())]))
}

fn password_attributes() -> Vec<(&'static str, Attribute)> {
    attributes(["bcrypt_hash", "result"].map(|name| (name, Attribute::computed(Type::String).sensitive())))
}

fn attributes<const N: usize>(results: [(&'static str, Attribute); N]) -> Vec<(&'static str, Attribute)> {
    let mut all =
        vec![("length", Attribute::required(Type::Number)), ("override_special", Attribute::optional(Type::String))];
    for (switch, minimum, _) in KINDS {
        all.extend([
            (switch, Attribute::optional_computed(Type::Bool)),
            (minimum, Attribute::optional_computed(Type::Number)),
        ]);
    }
    all.extend(results);
    all
}

fn defaults() -> impl Iterator<Item = (&'static str, Value)> {
    let pairs =
        KINDS.into_iter().flat_map(|(switch, minimum, _)| [(switch, Value::bool(true)), (minimum, Value::int(0))]);
    pairs.chain([("number", Value::bool(true))])
}

fn with_defaults(mut object: Draft) -> Draft {
    defaults().for_each(|(name, value)| object.set_if_null(name, value));
    object
}

fn validate(checks: &mut Checks<'_>) {
    let config = checks.config;
    checks.at_least("length", 1);
    if let Some(length) = config.integer("length").filter(|_| KINDS.iter().all(|kind| config.field(kind.1).is_known()))
    {
        let demanded: i128 = KINDS.iter().filter_map(|kind| config.integer(kind.1)).map(i128::from).sum();
        checks.require(i128::from(length) >= demanded, "length", "be at least the sum of the min_ arguments");
    }
    let is_off = |name| config.field(name).as_bool() == Some(false);
    for digits in ["number", "numeric"] {
        let all_off = [digits, "lower", "special", "upper"].into_iter().all(is_off);
        checks.require(!all_off, digits, "be true when lower, special and upper are all false");
    }
    checks.deprecated_argument("number", "Use numeric.");
}

fn generate(object: &Value) -> Outcome<String> {
    let (mut dice, mut allowed, mut result) = (Dice::default(), Vec::new(), Vec::new());
    for (switch, minimum, usual) in KINDS {
        let custom = Some(object.text("override_special")).filter(|custom| switch == "special" && !custom.is_empty());
        let characters: Vec<char> = custom.unwrap_or(usual).chars().collect();
        // A minimum holds even for a kind that is switched off.
        for _ in 0..length(object, minimum)? {
            result.push(dice.choose(&characters)?);
        }
        if object.flag(switch) {
            allowed.extend(characters);
        }
    }
    if allowed.is_empty() {
        return Err(invalid("numeric", "be true when lower, special and upper are all false"));
    }
    for _ in result.len()..length(object, "length")? {
        result.push(dice.choose(&allowed)?);
    }
    for index in 1..result.len() {
        result.swap(index, dice.below(index as u64 + 1)? as usize);
    }
    Ok(result.into_iter().collect())
}

/// Like the plugin, this hashes only the first 72 bytes.
fn hash(password: &str) -> Outcome<String> {
    let parts = bcrypt::hash_with_result(password, BCRYPT_COST);
    let parts =
        parts.map_err(|error| Problem::error("Password cannot be hashed", format!("bcrypt failed: {error}.")))?;
    Ok(parts.format_for_version(bcrypt::Version::TwoA))
}

fn with_string(object: Draft, result: &str) -> Outcome {
    Ok(object.with_text("id", result).with_text("result", result).finish())
}

fn with_password(object: Draft, result: &str) -> Outcome {
    Ok(object.with_text("id", "none").with_text("bcrypt_hash", hash(result)?).with_text("result", result).finish())
}

fn imported(id: &str, empty: Draft) -> Draft {
    with_defaults(empty).with("length", Value::int(id.len() as i64))
}

fn upgraded(stored: &Value) -> Draft {
    let mut object = with_defaults(Draft::of(stored));
    object.set("numeric", object.field("number").clone());
    object.set_if_null("length", Value::int(stored.text("result").len() as i64));
    object
}

fn upgrade_password(version: u64, stored: &Value) -> Outcome {
    let (mut object, result) = (upgraded(stored), stored.text("result"));
    // Version 0 had no hash, and some releases of version 2 stored a wrong one.
    if version == 0 || version == 2 && !bcrypt::verify(result, stored.text("bcrypt_hash")).unwrap_or(false) {
        object.set("bcrypt_hash", Value::string(hash(result)?));
    }
    Ok(object.finish())
}

fn plan(plan: &mut Plan<'_>) -> Outcome<()> {
    // `number` is the old name of `numeric`, and each follows the other.
    let (old, new) = (plan.config.field("number"), plan.config.field("numeric"));
    if old.as_bool().zip(new.as_bool()).is_some_and(|(old, new)| old != new) {
        return Err(invalid("number", "agree with numeric, which replaces it"));
    }
    let digits = [old, new].into_iter().find(|value| !value.is_null());
    let mut defaults: Vec<_> = defaults().collect();
    defaults.extend(digits.into_iter().flat_map(|digits| [("number", digits.clone()), ("numeric", digits.clone())]));
    plan_once(plan, &defaults, &["length", "number"])?;
    KINDS.iter().for_each(|(switch, minimum, _)| plan.replace_on_change(&[switch, minimum]));
    // Some releases stored "" for an argument that was not set.
    let special = plan.config.field("override_special");
    if special.is_known() && !(special.is_null() && plan.prior.text("override_special").is_empty()) {
        plan.replace_on_change(&["override_special"]);
    }
    Ok(())
}

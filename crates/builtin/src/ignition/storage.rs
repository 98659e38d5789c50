//! Disks, RAID arrays and filesystems.

use terrane_value::{Type, Value};

use super::{arguments, as_given, block, check_path, given, renamed, render, spec};
use crate::host::{Draft, Fields, Outcome, ResourceType, invalid, legacy, string_list};

pub(super) const DISK: ResourceType = ResourceType {
    block: || {
        let optional: [(Type, &[&str]); 2] =
            [(Type::Number, &["number", "sizemib", "startmib"]), (Type::String, &["label", "type_guid"])];
        let partition = legacy::block_list(arguments(&[], &optional));
        block(arguments(&["device"], &[(Type::Bool, &["wipe_table"])]), [("partition", partition)])
    },
    create: |config, _| render(config, &spec::DISK, build_disk),
    ..ResourceType::LEGACY
};

fn build_disk(disk: &mut Draft) -> Outcome {
    check_path(disk, "device")?;
    check_partitions(disk.items("partition"))?;
    let partitions = disk.items("partition").iter().map(|partition| {
        let keys = [("label", "label"), ("number", "number"), ("sizeMiB", "sizemib"), ("startMiB", "startmib")];
        let guid = ("typeGuid", Value::string(partition.text("type_guid")));
        Value::object(renamed(partition, &keys).into_iter().chain([guid]))
    });
    let mut entries = renamed(disk, &[("device", "device"), ("wipeTable", "wipe_table")]);
    entries.push(("partitions", Value::tuple(partitions.collect())));
    Ok(Value::object(entries))
}

fn check_partitions(partitions: &[Value]) -> Outcome<()> {
    for name in ["label", "number"] {
        let values: Vec<Value> = partitions.iter().map(|p| given(p, name)).filter(|value| !value.is_null()).collect();
        let count = values.len();
        if Value::set(Type::Dynamic, values).elements().is_some_and(|distinct| distinct.len() < count) {
            return Err(invalid("partition", format_args!("have a different {name} each time")));
        }
    }
    let extent = |partition| given(partition, "startmib").as_i64().zip(given(partition, "sizemib").as_i64());
    let mut extents: Vec<(i64, i64)> = partitions.iter().filter_map(extent).collect();
    extents.sort_unstable();
    if extents.windows(2).any(|pair| pair[0].0.saturating_add(pair[0].1) > pair[1].0) {
        return Err(invalid("partition", "not overlap another"));
    }
    Ok(())
}

pub(super) const RAID: ResourceType = ResourceType {
    block: || block(arguments(&["level", "name"], &[(string_list(), &["devices"]), (Type::Number, &["spares"])]), []),
    create: |config, _| render(config, &spec::RAID, build_raid),
    ..ResourceType::LEGACY
};

fn build_raid(raid: &mut Draft) -> Outcome {
    let level = raid.text("level");
    let number = level.strip_prefix("raid").unwrap_or(level);
    let is_redundant = level == "mirror" || ["1", "4", "5", "6", "10"].contains(&number);
    if !is_redundant && number != "0" && !["linear", "stripe"].contains(&level) {
        return Err(invalid(
            "level",
            "be linear, stripe, mirror, or one of 0, 1, 4, 5, 6 and 10, with or without \"raid\"",
        ));
    }
    if !is_redundant && !given(raid, "spares").is_null() {
        return Err(invalid("spares", "not be set at a level without redundancy"));
    }
    if raid.items("devices").iter().any(|device| device.as_str() == Some("")) {
        return Err(invalid("devices", "not hold an empty string"));
    }
    let mut entries = renamed(raid, &[("level", "level"), ("name", "name"), ("spares", "spares")]);
    entries.extend((!raid.items("devices").is_empty()).then(|| ("devices", raid.field("devices").clone())));
    Ok(Value::object(entries))
}

/// Each format, and the most bytes in its label.
const FORMATS: [(&str, usize); 5] = [("btrfs", 256), ("ext4", 16), ("swap", 15), ("vfat", 11), ("xfs", 12)];

pub(super) const FILESYSTEM: ResourceType = ResourceType {
    block: || {
        let optional: [(Type, &[&str]); 3] = [
            (Type::Bool, &["wipe_filesystem"]),
            (Type::String, &["label", "path", "uuid"]),
            (string_list(), &["options"]),
        ];
        block(arguments(&["device", "format"], &optional), [])
    },
    create: |config, _| render(config, &spec::FILESYSTEM, build_filesystem),
    ..ResourceType::LEGACY
};

fn build_filesystem(filesystem: &mut Draft) -> Outcome {
    check_path(filesystem, "device")?;
    if !filesystem.text("path").is_empty() {
        check_path(filesystem, "path")?;
    }
    let is_bare = ["format", "label", "path", "uuid"].iter().all(|name| filesystem.text(name).is_empty())
        && given(filesystem, "options").elements().is_none_or(<[Value]>::is_empty);
    match FORMATS.iter().find(|(format, _)| *format == filesystem.text("format")) {
        None if !is_bare => Err(invalid("format", "be btrfs, ext4, swap, vfat or xfs")),
        Some((format, limit)) if filesystem.text("label").len() > *limit => {
            Err(invalid("label", format_args!("have at most {limit} bytes for {format}")))
        }
        _ => as_given(filesystem),
    }
}

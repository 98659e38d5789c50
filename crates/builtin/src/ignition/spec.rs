//! Version 3.1.0 of Ignition's configuration, and how Go writes it as JSON.
//!
//! The text is a machine's user data, so the order of keys and the presence of empty objects must not change.

use std::fmt::Write;

use terrane_value::{PathError, Value, View, json};

pub(super) const VERSION: &str = "3.1.0";

pub(super) type Fields = &'static [(&'static str, Kind)];

/// A field's type and when it is written. By default that is whenever it is not null.
pub(super) enum Kind {
    Bool,
    Integer,
    /// Left out when zero.
    Count,
    Text,
    /// Always written, as "" if need be.
    Name,
    /// Always written, as {} if need be.
    Object(Fields),
    /// Left out when empty.
    List(&'static Kind),
    /// Always written, as null if need be.
    Devices,
}

use Kind::{Bool, Count, Devices, Integer, List, Name, Object, Text};

const TEXTS: Kind = List(&Name);
const OWNER: Kind = Object(&[("id", Integer), ("name", Text)]);

const RESOURCE: Kind = Object(&[
    ("compression", Text),
    ("httpHeaders", List(&Object(&[("name", Name), ("value", Text)]))),
    ("source", Text),
    ("verification", Object(&[("hash", Text)])),
]);

pub(super) const FILE: Kind = Object(&[
    ("group", OWNER),
    ("overwrite", Bool),
    ("path", Name),
    ("user", OWNER),
    ("append", List(&RESOURCE)),
    ("contents", RESOURCE),
    ("mode", Integer),
]);

pub(super) const DIRECTORY: Kind =
    Object(&[("group", OWNER), ("overwrite", Bool), ("path", Name), ("user", OWNER), ("mode", Integer)]);

pub(super) const LINK: Kind =
    Object(&[("group", OWNER), ("overwrite", Bool), ("path", Name), ("user", OWNER), ("hard", Bool), ("target", Name)]);

const PARTITION: Kind = Object(&[
    ("guid", Text),
    ("label", Text),
    ("number", Count),
    ("shouldExist", Bool),
    ("sizeMiB", Integer),
    ("startMiB", Integer),
    ("typeGuid", Text),
    ("wipePartitionEntry", Bool),
]);

pub(super) const DISK: Kind = Object(&[("device", Name), ("partitions", List(&PARTITION)), ("wipeTable", Bool)]);

pub(super) const FILESYSTEM: Kind = Object(&[
    ("device", Name),
    ("format", Text),
    ("label", Text),
    ("mountOptions", TEXTS),
    ("options", TEXTS),
    ("path", Text),
    ("uuid", Text),
    ("wipeFilesystem", Bool),
]);

pub(super) const RAID: Kind =
    Object(&[("devices", Devices), ("level", Name), ("name", Name), ("options", TEXTS), ("spares", Integer)]);

pub(super) const UNIT: Kind = Object(&[
    ("contents", Text),
    ("dropins", List(&Object(&[("contents", Text), ("name", Name)]))),
    ("enabled", Bool),
    ("mask", Bool),
    ("name", Name),
]);

pub(super) const GROUP: Kind = Object(&[("gid", Integer), ("name", Name), ("passwordHash", Text), ("system", Bool)]);

pub(super) const USER: Kind = Object(&[
    ("gecos", Text),
    ("groups", TEXTS),
    ("homeDir", Text),
    ("name", Name),
    ("noCreateHome", Bool),
    ("noLogInit", Bool),
    ("noUserGroup", Bool),
    ("passwordHash", Text),
    ("primaryGroup", Text),
    ("sshAuthorizedKeys", TEXTS),
    ("shell", Text),
    ("system", Bool),
    ("uid", Integer),
]);

/// The provider has no arguments for a proxy, TLS or timeouts, so those are always empty.
const IGNITION: Kind = Object(&[
    ("config", Object(&[("merge", List(&RESOURCE)), ("replace", RESOURCE)])),
    ("proxy", Object(&[])),
    ("security", Object(&[("tls", Object(&[]))])),
    ("timeouts", Object(&[])),
    ("version", Text),
]);

const STORAGE: Kind = Object(&[
    ("directories", List(&DIRECTORY)),
    ("disks", List(&DISK)),
    ("files", List(&FILE)),
    ("filesystems", List(&FILESYSTEM)),
    ("links", List(&LINK)),
    ("raid", List(&RAID)),
]);

pub(super) const CONFIG: Kind = Object(&[
    ("ignition", IGNITION),
    ("passwd", Object(&[("groups", List(&GROUP)), ("users", List(&USER))])),
    ("storage", STORAGE),
    ("systemd", Object(&[("units", List(&UNIT))])),
]);

impl Kind {
    fn leaves_out(&self, value: Option<&Value>) -> bool {
        match (self, value) {
            (Name | Object(_) | Devices, _) => false,
            (_, None) => true,
            (Count, Some(value)) => value.as_i64() == Some(0),
            (List(_), Some(value)) => value.elements().is_some_and(<[Value]>::is_empty),
            _ => false,
        }
    }

    /// Appends the JSON for a value. As in Go, keys match in any case, and unknown ones are dropped.
    pub fn write(&self, value: Option<&Value>, out: &mut String) -> Result<(), PathError> {
        match (self, value.map_or(View::Null, Value::view)) {
            (Bool, View::Bool(value)) => _ = write!(out, "{value}"),
            (Integer | Count, View::Number(number)) if number.to_i64().is_some() => _ = write!(out, "{number}"),
            (Text | Name, View::String(text)) => quote(text, out),
            (Name, View::Null) => out.push_str("\"\""),
            (Devices, View::Null) => out.push_str("null"),
            (Devices, _) => TEXTS.write(value, out)?,
            (List(element), View::Tuple(items) | View::List(items)) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    element.write(Some(item), out).map_err(|error| error.in_element(index))?;
                }
                out.push(']');
            }
            (Object(fields), View::Null | View::Object(_)) => {
                let entries = value.and_then(Value::entries).unwrap_or_default();
                let mut separator = "";
                out.push('{');
                for (key, kind) in *fields {
                    let found = entries.iter().rfind(|(name, item)| name.eq_ignore_ascii_case(key) && !item.is_null());
                    let item = found.map(|(_, item)| item);
                    if !kind.leaves_out(item) {
                        _ = write!(out, "{}\"{key}\":", std::mem::replace(&mut separator, ","));
                        kind.write(item, out).map_err(|error| error.in_attribute(&(*key).into()))?;
                    }
                }
                out.push('}');
            }
            (Bool, _) => return Err(PathError::new("expected a bool")),
            (Integer | Count, _) => return Err(PathError::new("expected a whole number")),
            (Text | Name, _) => return Err(PathError::new("expected a string")),
            (List(_), _) => return Err(PathError::new("expected an array")),
            (Object(_), _) => return Err(PathError::new("expected an object")),
        }
        Ok(())
    }
}

/// The Go of the plugin's day had no short escapes for backspace and form feed.
fn quote(text: &str, out: &mut String) {
    out.push('"');
    for piece in text.split_inclusive(['\x08', '\x0c']) {
        let (plain, mut quoted) = (piece.trim_end_matches(['\x08', '\x0c']), String::new());
        json::quote(plain, &mut quoted);
        out.push_str(&quoted[1..quoted.len() - 1]);
        piece[plain.len()..].bytes().for_each(|control| _ = write!(out, "\\u{control:04x}"));
    }
    out.push('"');
}

//! The journal as text, version 1.
//!
//! After the line `terrane journal 1`, each line is `CRC LENGTH JSON`: the CRC-32 of the JSON in eight hex digits, its
//! length in bytes, and an object whose one key names the kind of entry. `sample.journal` shows every kind.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use terrane_addr::{DeposedKey, InstanceKey, ResourceInstance};

use crate::file::read::{self, CheckForm, ObjectForm, OutputsForm, Reader};
use crate::file::write::{Writer, likely_size};
use crate::{Attributes, Instance, Operation, Record, Result, StateError, StateVersion, Ticket, Unfinished};

const MAGIC: &str = "terrane journal ";
pub(crate) const HEADING: &[u8] = b"terrane journal 1\n";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    /// The state file had this version and held the records up to `covers`. The first entry is the journal's base.
    Snapshot { version: StateVersion, covers: Ticket },
    /// The same for a write that is about to begin, and may never end.
    Writing { version: StateVersion, covers: Ticket },
    /// `was` is the fingerprint of the instance that the record displaced.
    Record { ticket: Ticket, record: Record, was: u64 },
}

/// An intent that is carried over from an earlier journal.
impl From<Unfinished> for Entry {
    fn from(intent: Unfinished) -> Entry {
        Entry::Record { ticket: Ticket::default(), record: intent.into(), was: 0 }
    }
}

/// Tells whether another writer changed an instance. It leaves out what engines rewrite without touching the object.
pub(crate) fn fingerprint(instance: Option<&Instance>) -> u64 {
    let (mut crc, mut length) = (crc32fast::Hasher::new(), 0u32);
    let mut add = |text: &str| {
        crc.update(text.as_bytes());
        length = length.wrapping_add(text.len() as u32);
    };
    for (deposed, object) in instance.into_iter().flat_map(Instance::objects) {
        add(deposed.map_or("current", |key| &key.0));
        add(if object.tainted { "tainted" } else { "ready" });
        match &object.attributes {
            Attributes::Json(json) => add(json),
            Attributes::Flat(flat) => flat.iter().flat_map(|(name, value)| [name, value]).for_each(|text| add(text)),
        }
    }
    u64::from(length) << 32 | u64::from(crc.finalize())
}

pub(crate) fn encode(entries: &[Entry], out: &mut Vec<u8>) {
    let size = |entry: &Entry| match entry {
        Entry::Record { record: Record::Instance { instance: Some(instance), .. }, .. } => likely_size(instance),
        _ => 256,
    };
    out.reserve(entries.iter().map(size).sum());
    let mut writer = Writer::default();
    for entry in entries {
        writer.out.clear();
        match entry {
            Entry::Snapshot { version, covers } | Entry::Writing { version, covers } => {
                let kind = if matches!(entry, Entry::Snapshot { .. }) { "snapshot" } else { "writing" };
                writer.text("{").string(kind).text(r#":{"lineage":"#).string(&version.lineage);
                writer.text(r#","serial":"#).number(version.serial).text(r#","checksum":"#).number(version.checksum);
                writer.text(r#","covers":"#).number(covers.0);
            }
            Entry::Record { ticket, record, was } => {
                encode_record(&mut writer, record, *was);
                writer.text(r#","n":"#).number(ticket.0);
            }
        }
        write_line(writer.text("}}").out.as_bytes(), out);
    }
}

pub(super) fn write_line(json: &[u8], out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = write!(out, "{:08x} {} ", crc32fast::hash(json), json.len());
    out.extend_from_slice(json);
    out.push(b'\n');
}

fn encode_record(writer: &mut Writer, record: &Record, was: u64) {
    match record {
        Record::Intent { address, operation, deposed, planned } => {
            writer.text(r#"{"intent":{"address":"#).string(&address.to_string());
            writer.text(r#","operation":"#).string(operation.name());
            if let Some(deposed) = deposed {
                writer.text(r#","deposed":"#).string(&deposed.0);
            }
            if let Some(planned) = planned {
                writer.text(r#","planned":"#).string(planned);
            }
        }
        Record::Instance { address, instance, settles } => {
            writer.text(r#"{"instance":{"address":"#).string(&address.to_string()).text(r#","was":"#).number(was);
            if let Some(deposed) = settles {
                writer.text(r#","settles":"#).string(deposed.as_ref().map_or("current", |key| &key.0));
            }
            if let Some(instance) = instance {
                writer.text(r#","provider":"#).string(&instance.provider.to_string()).text(r#","objects":"#);
                writer.list(instance.objects(), |writer, (deposed, object)| {
                    writer.object(&InstanceKey::None, deposed, None, object);
                });
            }
        }
        Record::Outputs(outputs) => _ = writer.text(r#"{"outputs":{"values":"#).outputs(outputs),
        Record::Checks(checks) => _ = writer.text(r#"{"checks":{"results":"#).checks(checks),
    }
}

/// Drops a torn tail. `path` is for messages.
pub(crate) fn decode(bytes: &[u8], path: &Path) -> Result<Vec<Entry>> {
    let Some(body) = bytes.strip_prefix(HEADING) else {
        let first = String::from_utf8_lossy(bytes.split(|&byte| byte == b'\n').next().unwrap_or_default());
        return match first.strip_prefix(MAGIC).and_then(|version| version.parse::<u32>().ok()) {
            _ if HEADING.starts_with(bytes) => Ok(Vec::new()),
            Some(version) => Err(StateError::Unsupported(format!(
                "The journal {} has format version {version}, and this terrane reads only 1 and 2. Run the terrane \
                 that wrote it once more, to fold it into the state file.",
                path.display()
            ))),
            None => Err(StateError::Unsupported(format!(
                "The file {} does not begin as a journal does, with the line \"{MAGIC}1\". Mend that line, or move \
                 the file away if it is not a journal.",
                path.display()
            ))),
        };
    };
    let (mut entries, mut reader) = (Vec::new(), Reader::default());
    read_lines(body, path, |json, line| {
        let damaged = |cause| StateError::JournalDamaged { path: path.into(), line, cause };
        entries.push(decode_entry(json, &mut reader).map_err(damaged)?);
        Ok(())
    })?;
    Ok(entries)
}

/// Calls `take` with the JSON and the number of each line after the heading, and returns the torn tail.
pub(super) fn read_lines<'a>(
    body: &'a [u8],
    path: &Path,
    mut take: impl FnMut(&'a str, usize) -> Result<()>,
) -> Result<&'a [u8]> {
    let (mut lines, mut number, mut rest) = (body.split_inclusive(|&byte| byte == b'\n'), 2, body);
    while let Some(line) = lines.next() {
        let Some(json) = verified(line) else {
            // A crash cuts the last line short, or leaves zeros where a block never reached the disk.
            let torn = !line.ends_with(b"\n") || line.contains(&0) && lines.all(|line| verified(line).is_none());
            let cause = "it does not match its checksum".into();
            return if torn {
                Ok(rest)
            } else {
                Err(StateError::JournalDamaged { path: path.into(), line: number, cause })
            };
        };
        take(json, number)?;
        (number, rest) = (number + 1, &rest[line.len()..]);
    }
    Ok(rest)
}

fn verified(line: &[u8]) -> Option<&str> {
    let (crc, rest) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    let (length, json) = rest.split_once(' ')?;
    let whole =
        length.parse() == Ok(json.len()) && u32::from_str_radix(crc, 16) == Ok(crc32fast::hash(json.as_bytes()));
    whole.then_some(json)
}

#[derive(Deserialize)]
struct VersionForm {
    lineage: String,
    serial: u64,
    checksum: u64,
    covers: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EntryForm<'a> {
    Snapshot(VersionForm),
    Writing(VersionForm),
    Intent {
        n: u64,
        address: String,
        operation: String,
        deposed: Option<String>,
        planned: Option<String>,
    },
    Instance {
        n: u64,
        address: String,
        was: u64,
        settles: Option<String>,
        provider: Option<String>,
        #[serde(borrow, default)]
        objects: Vec<ObjectForm<'a>>,
    },
    Outputs {
        n: u64,
        #[serde(borrow)]
        values: OutputsForm<'a>,
    },
    Checks {
        n: u64,
        results: Option<Vec<CheckForm>>,
    },
}

fn decode_entry<'a>(json: &'a str, reader: &mut Reader<'a>) -> Result<Entry, String> {
    let parse = |address: String| address.parse::<ResourceInstance>().map_err(|error| error.to_string());
    let (n, record, was) = match serde_json::from_str(json).map_err(|error| error.to_string())? {
        EntryForm::Writing(VersionForm { lineage, serial, checksum, covers }) => {
            return Ok(Entry::Writing { version: StateVersion { lineage, serial, checksum }, covers: Ticket(covers) });
        }
        EntryForm::Snapshot(VersionForm { lineage, serial, checksum, covers }) => {
            return Ok(Entry::Snapshot { version: StateVersion { lineage, serial, checksum }, covers: Ticket(covers) });
        }
        EntryForm::Intent { n, address, operation, deposed, planned } => {
            let operation = [Operation::Create, Operation::Update, Operation::Delete]
                .into_iter()
                .find(|known| known.name() == operation)
                .ok_or_else(|| format!("{operation:?} is not an operation"))?;
            let (deposed, planned) = (deposed.map(|key| DeposedKey(key.into())), planned.map(Into::into));
            (n, Record::Intent { address: parse(address)?, operation, deposed, planned }, 0)
        }
        EntryForm::Instance { n, address, was, settles, provider, objects } => {
            let address = parse(address)?;
            let provider = provider.map(|text| reader.provider(&text)).transpose()?;
            let mut instance = provider.map(|provider| Instance { provider, current: None, deposed: BTreeMap::new() });
            for object in objects {
                let instance = instance.as_mut().ok_or_else(|| format!("{address} names no provider"))?;
                reader.add_object(instance, object).map_err(|cause| format!("{address} {cause}"))?;
            }
            let settles = settles.map(|key| (key != "current").then(|| DeposedKey(key.into())));
            (n, Record::Instance { address, instance, settles }, was)
        }
        EntryForm::Outputs { n, values } => (n, Record::Outputs(read::outputs(values)?), 0),
        EntryForm::Checks { n, results } => (n, Record::Checks(read::checks(results.unwrap_or_default())), 0),
    };
    Ok(Entry::Record { ticket: Ticket(n), record, was })
}

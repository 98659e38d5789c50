//! A provider's schemas on disk, since a large plugin takes seconds to produce them.
//!
//! An entry is `MAGIC`, a CRC-32 of the rest, the protocol's number and the plugin's responses. Each is
//! its own index: each type's schema is a run of bytes behind its name, which reading skips without a copy.
//! The cache is only ever a short cut, so an entry that cannot be read or written is passed over.
//!
//! A plugin's environment can change its schemas. Feature switches are part of an entry's name, since they add and
//! remove attributes. Other variables only make an argument optional, and the engine asks again if one is missing.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use prost::Message;
use sha2::{Digest, Sha256};
use terrane_os::{Access, Context, Durability, Status, create_dirs, replace_file, user_id};

use crate::Plugin;
use crate::wire::{Bytes, IdentitySchemasResponse, Protocol, SchemasResponse};

/// Raise this when a response gains a field, since an entry holds only the fields that we know.
const VERSION: u32 = 2;
const MAGIC: &[u8] = b"terrane schemas\n";

#[derive(Message)]
pub struct Responses {
    #[prost(message, required, tag = "1")]
    pub schemas: SchemasResponse,
    /// Empty if the plugin is too old to have the call.
    #[prost(message, required, tag = "2")]
    pub identities: IdentitySchemasResponse,
}

pub fn path(plugin: &Plugin, context: &Context) -> Option<PathBuf> {
    let dir = plugin.cache_dir.as_ref().filter(|_| !plugin.checksum.is_empty())?;
    // A checksum may hold slashes.
    let digest = Sha256::digest(format!("{}\n{}{}", plugin.address, plugin.checksum, switches(context)));
    let name = hex::encode(&digest[..16]);
    Some(context.path(dir).join(format!("{name}.schemas-v{VERSION}")))
}

/// The names of the variables that are `true`, a line for each.
fn switches(context: &Context) -> String {
    let on = context.variables().iter().filter(|(_, value)| value.eq_ignore_ascii_case("true"));
    let names = on.filter_map(|(name, _)| name.to_str());
    names.filter(|name| !name.starts_with("TF_VAR_")).flat_map(|name| ["\n", name]).collect()
}

pub fn read(path: &Path) -> Option<(Protocol, Responses)> {
    let mut file = File::open(path).ok()?;
    // A schema says which values are secret, so it is not taken from another user.
    file.metadata().ok().filter(|metadata| Status::of(metadata).user == user_id())?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let bytes = Bytes::from(bytes);
    let (checksum, content) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    if u32::from_le_bytes(*checksum) != crc32fast::hash(content) {
        return None;
    }
    let (protocol, response) = content.split_first()?;
    Some((Protocol::from_number(*protocol)?, Responses::decode(bytes.slice_ref(response)).ok()?))
}

/// Not synced: the checksum finds what a power cut tore.
pub fn write(path: &Path, protocol: Protocol, response: &Responses) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_dirs(dir, 0o700)?;
    let mut content = Vec::with_capacity(1 + response.encoded_len());
    content.push(protocol as u8);
    response.encode(&mut content)?;
    let entry = [MAGIC, &crc32fast::hash(&content).to_le_bytes(), &content].concat();
    replace_file(path, &entry, Access::Owner, Durability::Eventual)
}

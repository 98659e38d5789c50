//! A gzip compressor whose output equals OpenTofu's byte for byte.
//!
//! `base64gzip` mostly feeds user data, where other bytes replace the server, and no two DEFLATE libraries make the
//! same choices. These modules make those of Go's `compress/flate` at its default level.

mod block;
mod huffman;
mod matcher;

use block::BitWriter;

/// No name, no time, and an unknown operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub fn compress(data: &[u8]) -> Vec<u8> {
    let mut writer = BitWriter::new(HEADER.to_vec());
    matcher::tokenize(data, |tokens, raw| writer.block(tokens, raw));
    // OpenTofu flushes the stream and then closes it, and each leaves an empty block.
    writer.stored_block(&[], false);
    writer.stored_block(&[], true);
    let mut out = writer.into_bytes();
    out.extend(crc32fast::hash(data).to_le_bytes());
    out.extend((data.len() as u32).to_le_bytes());
    out
}

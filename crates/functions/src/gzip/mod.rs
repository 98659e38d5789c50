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

/// With `flush`, the stream is as after Go's `Flush` and `Close`; without, as after `Close` alone.
pub fn gzip(data: &[u8], flush: bool) -> Vec<u8> {
    let mut writer = BitWriter::new(HEADER.to_vec());
    matcher::tokenize(data, |tokens, raw| writer.block(tokens, raw));
    if flush {
        writer.stored_block(&[], false);
    }
    writer.stored_block(&[], true);
    let mut out = writer.into_bytes();
    out.extend(crc32fast::hash(data).to_le_bytes());
    out.extend((data.len() as u32).to_le_bytes());
    out
}

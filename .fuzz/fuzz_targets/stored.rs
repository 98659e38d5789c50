//! The state file, the journal and the saved plan, told apart by their first line. Checksums are repaired first, since
//! no mutation would get past them.

#![no_main]

use std::fs;
use std::io::Write;

use terrane_plan::SavedPlan;
use terrane_state::{Backend, LocalBackend, LocalPaths, State, decode, encode};

const PLAN_HEADING_LENGTH: usize = "terrane plan 1\n".len();
const JOURNAL_HEADING: &[u8] = b"terrane journal 1\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"terrane p") {
        plan(bytes);
    } else if bytes.starts_with(b"terrane j") {
        journal(bytes);
    } else if let Ok(state) = decode(bytes) {
        rewrite(&state);
    }
});

fn rewrite(state: &State) {
    let written = encode(state);
    let read = decode(&written).expect("a state that was written can be read");
    assert_eq!((&read.lineage, read.serial), (&state.lineage, state.serial));
    assert_eq!(read.instances, state.instances);
    assert_eq!(read.outputs, state.outputs);
    assert!(read.same_content(state), "the checks have changed");
}

fn plan(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    if let Some((crc, body)) = bytes.get_mut(PLAN_HEADING_LENGTH..).and_then(<[u8]>::split_first_chunk_mut) {
        *crc = crc32fast::hash(body).to_le_bytes();
    }
    if let Ok(plan) = SavedPlan::decode(&bytes) {
        let written = plan.encode();
        let read = SavedPlan::decode(&written).expect("a plan that was written can be read");
        assert!(read.encode() == written, "the plan has changed");
    }
}

/// Any state file follows the journal, after an empty line.
fn journal(bytes: &[u8]) {
    let end = bytes.windows(2).position(|pair| pair == b"\n\n").map_or(bytes.len(), |at| at + 1);
    let (journal, state) = bytes.split_at(end);
    let paths = LocalPaths::new(terrane_fuzz::scratch().join("terraform.tfstate"));
    fs::write(paths.journal(), repaired(journal)).unwrap();
    fs::write(&paths.state, state).unwrap();
    if let Ok(snapshot) = LocalBackend::new(paths).read() {
        rewrite(&snapshot.state);
    }
}

/// Whole lines that hold a brace get the checksum and length of the text from there on. Others stay as damage.
fn repaired(journal: &[u8]) -> Vec<u8> {
    let Some(lines) = journal.strip_prefix(JOURNAL_HEADING) else { return journal.to_vec() };
    let mut out = JOURNAL_HEADING.to_vec();
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        let start = line.iter().position(|&byte| byte == b'{').filter(|_| line.ends_with(b"\n"));
        if let Some(json) = start.map(|start| &line[start..line.len() - 1]) {
            write!(out, "{:08x} {} ", crc32fast::hash(json), json.len()).unwrap();
        }
        out.extend(&line[start.unwrap_or(0)..]);
    }
    out
}

//! The state file, the journal, a store with segments and the saved plan, told apart by their first line. Each may be
//! encrypted. Checksums are repaired first, since no mutation would get past them.

#![no_main]

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::sync::{Arc, Mutex};

use terrane_plan::SavedPlan;
use terrane_state::{
    Backend, Cipher, Encryption, LocalBackend, LocalPaths, LockInfo, LockRequest, Opened, RemoteBackend, Rescued,
    Sealed, Segments, State, Store, StoreError, Stored, Tag, decode, encode,
};

const PLAN_HEADING_LENGTH: usize = "terrane plan 1\n".len();
const JOURNAL_HEADING: &[u8] = b"terrane journal 1\n";
const SEALED_HEADING: &[u8] = b"terrane journal 2\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"terrane p") {
        plan(bytes);
    } else if bytes.starts_with(b"terrane j") {
        journal(bytes);
    } else if let Some(objects) = bytes.strip_prefix(b"store\n") {
        store(objects);
    } else {
        state(bytes);
    }
});

/// Leaves the text as it is, so that mutations reach what is inside an envelope.
struct Transparent;

impl Cipher for Transparent {
    fn encrypts(&self) -> bool {
        true
    }

    fn accepts_plain_text(&self) -> bool {
        true
    }

    fn prepare(&self) -> Result<(), String> {
        Ok(())
    }

    fn seal(&self, text: &[u8]) -> Result<Sealed, String> {
        Ok(Sealed { metadata: BTreeMap::new(), data: text.into() })
    }

    fn open(&self, sealed: &Sealed) -> Result<Opened<'static>, String> {
        match sealed.metadata.len() {
            count @ 0..=1 => Ok(Opened { text: sealed.data.clone().into(), by_fallback: count == 1 }),
            _ => Err("the key is wrong".into()),
        }
    }
}

fn encryption() -> Encryption {
    Encryption::new(Arc::new(Transparent))
}

fn state(bytes: &[u8]) {
    let encryption = encryption();
    if let Ok(rescued) = Rescued::decode(bytes, &encryption, &"It") {
        rewrite(&rescued.state);
        let read = Rescued::decode(&rescued.encode(&encryption).unwrap(), &encryption, &"It");
        assert!(read.expect("an envelope that was written can be read").state.same_content(&rescued.state));
    }
    if Encryption::is_envelope(bytes) {
        assert!(Encryption::default().open(bytes, &"It").is_err(), "an envelope is taken for plain text");
        _ = encryption.open(bytes, &"It");
    }
}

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
    let (journal, state) = split_part(bytes);
    let paths =
        LocalPaths::new(terrane_os::Context::new(terrane_fuzz::scratch(), [("", ""); 0]).locate("terraform.tfstate"));
    fs::write(&paths.state, state).unwrap();
    let read = |journal: &[u8]| {
        fs::write(paths.journal(), journal).unwrap();
        LocalBackend::new(paths.clone()).with_encryption(encryption()).read().ok()
    };
    let journal = repaired(journal);
    let Some(snapshot) = read(&journal) else { return };
    rewrite(&snapshot.state);
    if let Some(lines) = journal.strip_prefix(JOURNAL_HEADING) {
        let mut sealed = SEALED_HEADING.to_vec();
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            sealed.extend([&encryption().seal(line).unwrap()[..], b"\n"].concat());
        }
        let same = read(&repaired(&sealed)).expect("encryption makes no journal unreadable");
        assert_eq!((same.version, same.unfinished), (snapshot.version, snapshot.unfinished));
    }
}

/// Up to the first empty line, and the rest.
fn split_part(bytes: &[u8]) -> (&[u8], &[u8]) {
    match bytes.windows(2).position(|pair| pair == b"\n\n") {
        Some(at) => (&bytes[..=at], &bytes[at + 2..]),
        None => (bytes, &[]),
    }
}

/// Whole lines that hold a brace get the checksum and length of the text from there on. Others stay as damage.
fn repaired(journal: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for line in journal.split_inclusive(|&byte| byte == b'\n') {
        let start = line.iter().position(|&byte| byte == b'{').filter(|_| line.ends_with(b"\n"));
        if let Some(json) = start.map(|start| &line[start..line.len() - 1]) {
            write!(out, "{:08x} {} ", crc32fast::hash(json), json.len()).unwrap();
        }
        out.extend(&line[start.unwrap_or(0)..]);
    }
    out
}

/// Each segment is a line with its name, its text and an empty line. The state comes last.
fn store(mut rest: &[u8]) {
    let mut segments = BTreeMap::new();
    while !rest.is_empty() && !rest.starts_with(b"{") {
        let (part, after) = split_part(rest);
        let mut lines = part.splitn(2, |&byte| byte == b'\n');
        let name = String::from_utf8_lossy(lines.next().unwrap_or_default()).into_owned();
        segments.insert(name, repaired(lines.next().unwrap_or_default()));
        rest = after;
    }
    let store = Memory { state: Mutex::new((!rest.is_empty()).then(|| rest.into())), segments: Mutex::new(segments) };
    let backend = RemoteBackend::new(Arc::new(store)).with_encryption(encryption());
    let Ok(before) = backend.read() else { return };
    backend
        .lock(&LockRequest::new("fuzz"))
        .and_then(|session| session.finish())
        .expect("what is read can be folded in");
    let after = backend.read().expect("what was folded in can be read");
    assert!(after.state.same_content(&before.state), "recovery has changed the state");
    assert_eq!(after.unfinished, before.unfinished);
}

struct Memory {
    state: Mutex<Option<Vec<u8>>>,
    segments: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Store for Memory {
    fn place(&self) -> String {
        "memory".into()
    }

    fn get(&self) -> Result<Stored, StoreError> {
        Ok(Stored { text: self.state.lock().unwrap().clone(), tag: Tag::default() })
    }

    fn put(&self, text: &[u8], _: &Tag) -> Result<Tag, StoreError> {
        *self.state.lock().unwrap() = Some(text.into());
        Ok(Tag::default())
    }

    fn delete(&self) -> Result<(), StoreError> {
        unreachable!("recovery deletes no state")
    }

    fn lock(&self, info: &LockInfo) -> Result<String, StoreError> {
        Ok(info.id.clone())
    }

    fn holds(&self, _: &str) -> Result<bool, StoreError> {
        Ok(true)
    }

    fn unlock(&self, _: &str) -> Result<(), StoreError> {
        Ok(())
    }

    fn segments(&self) -> Option<&dyn Segments> {
        Some(self)
    }
}

impl Segments for Memory {
    fn place(&self, name: &str) -> String {
        name.into()
    }

    fn list(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.segments.lock().unwrap().keys().cloned().collect())
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.segments.lock().unwrap().get(name).cloned())
    }

    fn put(&self, name: &str, text: &[u8]) -> Result<(), StoreError> {
        self.segments.lock().unwrap().insert(name.into(), text.into());
        Ok(())
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.segments.lock().unwrap().remove(name);
        Ok(())
    }
}

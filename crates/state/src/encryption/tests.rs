//! Envelopes and encrypted journals, with a toy cipher.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::journal::format::{self, Entry};
use crate::journal::sealed;
use crate::samples::{intent, paths_in, result, state};
use crate::*;

/// Each key is one byte, and 0 stands for the method `unencrypted`. No two texts in a row are sealed alike.
struct Toy {
    keys: Vec<u8>,
    nonce: AtomicU8,
}

pub(crate) fn toy(keys: &[u8]) -> Encryption {
    Encryption::new(Arc::new(Toy { keys: keys.into(), nonce: AtomicU8::new(0) }))
}

impl Cipher for Toy {
    fn encrypts(&self) -> bool {
        self.keys[0] != 0
    }

    fn accepts_plain_text(&self) -> bool {
        self.keys.contains(&0)
    }

    fn prepare(&self) -> Result<(), String> {
        Ok(())
    }

    fn seal(&self, text: &[u8]) -> Result<Sealed, String> {
        let (key, nonce) = (self.keys[0], self.nonce.fetch_add(1, Ordering::Relaxed));
        let data = text.iter().map(|byte| byte ^ key ^ nonce).collect();
        Ok(Sealed { metadata: [("toy".into(), vec![key, nonce])].into(), data })
    }

    fn open(&self, sealed: &Sealed) -> Result<Opened<'static>, String> {
        let Some(&[key, nonce]) = sealed.metadata.get("toy").map(Vec::as_slice) else { return Err("no key".into()) };
        let index = self.keys.iter().position(|&own| own == key).ok_or("wrong key")?;
        Ok(Opened { text: sealed.data.iter().map(|byte| byte ^ key ^ nonce).collect(), by_fallback: index > 0 })
    }
}

/// Whether the bytes have a part of a state or of a journal's entry.
pub(crate) fn has_plain_text(bytes: &[u8]) -> bool {
    ["\"attributes\"", "\"address\"", "\"outputs\""].iter().any(|word| String::from_utf8_lossy(bytes).contains(word))
}

fn backend(folder: &Path, encryption: Encryption) -> LocalBackend {
    LocalBackend::new(paths_in(folder)).with_encryption(encryption)
}

fn lock(backend: &LocalBackend) -> Box<dyn Session> {
    backend.lock(&LockRequest::new("test")).unwrap()
}

fn read_journal(bytes: &[u8], encryption: &Encryption) -> Result<Vec<Entry>, StateError> {
    format::decode(&sealed::open(bytes, "j".as_ref(), encryption)?.text, "j".as_ref())
}

const SAMPLE: &[u8] = include_bytes!("sample.journal");

/// The entries of the sample of version 1. The sample of version 2 has them in commits of one, two and the rest.
fn entries() -> Vec<Entry> {
    read_journal(include_bytes!("../journal/sample.journal"), &Encryption::default()).unwrap()
}

#[test]
fn the_journal_of_version_2_is_written_and_read_as_its_sample() {
    let (entries, encryption) = (entries(), toy(&[7]));
    let mut text = sealed::begin(&entries[..1], &encryption).unwrap();
    for commit in [&entries[1..3], &[], &entries[3..]] {
        sealed::append(commit, &encryption, &mut text).unwrap();
    }
    assert_eq!(text, SAMPLE);
    assert_eq!(read_journal(SAMPLE, &encryption).unwrap(), entries);
}

#[test]
fn a_torn_tail_costs_only_its_commit() {
    let (entries, encryption) = (entries(), toy(&[7]));
    for length in 0..SAMPLE.len() {
        let lines = SAMPLE[..length].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(read_journal(&SAMPLE[..length], &encryption).unwrap(), entries[..[0, 0, 1, 3][lines]], "{length}");
    }
}

#[test]
fn a_journal_tells_damage_from_a_missing_key() {
    let mut damaged = SAMPLE.to_vec();
    damaged[SAMPLE.split_inclusive(|&byte| byte == b'\n').take(2).map(<[u8]>::len).sum::<usize>() + 90] ^= 1;
    assert!(matches!(read_journal(&damaged, &toy(&[7])), Err(StateError::JournalDamaged { line: 3, .. })));
    assert!(matches!(read_journal(SAMPLE, &toy(&[8])), Err(StateError::NotDecrypted { .. })));
    assert!(matches!(read_journal(SAMPLE, &Encryption::default()), Err(StateError::Encrypted { .. })));
    let plain = include_bytes!("../journal/sample.journal");
    assert!(matches!(read_journal(plain, &toy(&[7])), Err(StateError::PlainText { .. })));
}

#[test]
fn a_state_tells_damage_from_a_missing_key() {
    let text = String::from_utf8(toy(&[7]).encode(&state(&[("a", "x")])).unwrap()).unwrap();
    let summary = |text: &str, encryption: Encryption| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("s"), text).unwrap();
        let error = backend(folder.path(), encryption).lock(&LockRequest::new("test")).err().unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("s")).unwrap(), text);
        error.summary()
    };
    assert_eq!(summary(&text, toy(&[8, 0])), "Cannot decrypt");
    assert_eq!(summary(&text, Encryption::default()), "Cannot decrypt");
    assert_eq!(summary(str::from_utf8(&encode(&state(&[]))).unwrap(), toy(&[7])), "Unexpected plain text");
    assert_eq!(summary(&text.replace("\"v0\"", "\"v1\""), toy(&[7])), "Unsupported state format");
    for damaged in
        [&text[..text.len() / 2], &text.replace("\"serial\":", "\"serial\":9"), &text.replace("a\":\"", "a\":\"!")]
    {
        assert_eq!(summary(damaged, toy(&[7])), "Damaged state", "{damaged}");
    }
}

#[test]
fn the_copy_of_a_write_that_was_cut_short_is_not_passed_over_for_want_of_its_key() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s"), "").unwrap();
    fs::write(folder.path().join("s.next"), toy(&[7]).encode(&state(&[("a", "x")])).unwrap()).unwrap();
    assert!(matches!(backend(folder.path(), toy(&[8])).read(), Err(StateError::NotDecrypted { .. })));
    assert!(matches!(backend(folder.path(), Encryption::default()).read(), Err(StateError::Encrypted { .. })));
    assert_eq!(backend(folder.path(), toy(&[7])).read().unwrap().state.instances.len(), 1);
}

#[test]
fn after_one_apply_no_file_needs_the_fallback() {
    for (old, new) in [(0, 7), (7, 8), (8, 0)] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("s"), toy(&[old]).encode(&state(&[("a", "x")])).unwrap()).unwrap();
        let session = lock(&backend(folder.path(), toy(&[old])));
        session.append(intent("b"));
        session.finish().unwrap();

        let moving = backend(folder.path(), toy(&[new, old]));
        let before = fs::read(folder.path().join("s")).unwrap();
        lock(&moving).finish().unwrap();
        assert_eq!(fs::read(folder.path().join("s")).unwrap(), before, "a plan leaves it");
        let session = lock(&moving);
        session.replace(&session.snapshot().state.clone());
        session.finish().unwrap();

        let after = backend(folder.path(), toy(&[new])).read().unwrap();
        assert!(after.state.same_content(&state(&[("a", "x")])) && after.unfinished.len() == 1 && !after.by_fallback);
        toy(&[new]).decode(&fs::read(folder.path().join("s.backup")).unwrap(), &"It").unwrap();
    }
}

#[test]
fn a_journal_that_is_kept_after_a_conflict_is_encrypted() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("s"), encode(&state(&[("a", "old")]))).unwrap();
    let session = lock(&backend(folder.path(), Encryption::default()));
    session.sync(session.append(result("a", Some("ours")))).unwrap();
    drop(session);
    fs::write(folder.path().join("s"), encode(&State { serial: 5, ..state(&[("a", "theirs")]) })).unwrap();

    let session = lock(&backend(folder.path(), toy(&[7, 0])));
    let [Notice::Conflict { journal, .. }] = &session.snapshot().notices[..] else { panic!("no conflict") };
    let kept = fs::read(journal).unwrap();
    assert!(!has_plain_text(&kept));
    assert!(String::from_utf8(decrypt_journal(&kept, journal, &toy(&[7])).unwrap().unwrap()).unwrap().contains("ours"));
}

use std::collections::BTreeMap;
use std::path::Path;

use terrane_addr::DeposedKey;
use terrane_value::Value;

use super::differences;
use super::format::{self, Entry, HEADING, fingerprint};
use super::replay::replay;
use crate::samples::{address, edit, instance, intent, random_state, result, state};
use crate::*;

fn version(state: &State) -> StateVersion {
    StateVersion::new(state, &encode(state))
}

fn entries(base: &State, records: &[Record]) -> Vec<Entry> {
    let mut state = base.clone();
    let mut entries = vec![Entry::Snapshot { version: version(base), covers: Ticket(0) }];
    for (n, record) in (1..).zip(records) {
        let was = fingerprint(record.apply(&mut state).as_ref());
        entries.push(Entry::Record { ticket: Ticket(n), record: record.clone(), was });
    }
    entries
}

fn text(entries: &[Entry]) -> Vec<u8> {
    let mut text = HEADING.to_vec();
    format::encode(entries, &mut text);
    text
}

fn read(text: &[u8]) -> Result<Vec<Entry>, StateError> {
    format::decode(text, Path::new("journal"))
}

fn random_records(random: &mut fastrand::Rng, count: usize) -> Vec<Record> {
    let record = |n: usize| match (random.choice(["a", "b[0]", "b[\"é\\n\"]"]).unwrap(), random.u8(..6)) {
        (name, 0 | 1) => intent(name),
        (name, 2 | 3) => result(name, Some(&n.to_string())),
        (name, 4) => result(name, None),
        _ => Record::Outputs(BTreeMap::from([("n".into(), Output { value: Value::int(n as i64), sensitive: false })])),
    };
    (0..count).map(record).collect()
}

#[test]
fn version_1_stays_as_it_is() {
    let key = DeposedKey("0000abcd".into());
    let mut replaced = instance("new");
    replaced.deposed.insert(key.clone(), instance("old").current.unwrap());
    let check =
        CheckResult { kind: CheckKind::Check, address: "check.c".into(), status: CheckStatus::Pass, objects: vec![] };
    let base = State { lineage: "line".into(), ..state(&[("a", "old")]) };
    let mut entries = entries(
        &base,
        &[
            intent("a"),
            Record::Instance { address: address("a"), instance: Some(replaced), settles: Some(None) },
            Record::Intent {
                address: address("a"),
                operation: Operation::Delete,
                deposed: Some(key.clone()),
                planned: None,
            },
            Record::Instance { address: address("a"), instance: None, settles: Some(Some(key)) },
            Record::Outputs(BTreeMap::from([("o".into(), Output { value: Value::string("x"), sensitive: true })])),
            Record::Checks(vec![check]),
        ],
    );
    entries[0] = Entry::Snapshot { version: StateVersion { checksum: 77, ..version(&base) }, covers: Ticket(0) };
    entries.push(Entry::Writing {
        version: StateVersion { serial: 2, checksum: 78, ..version(&base) },
        covers: Ticket(6),
    });
    let sample = include_str!("sample.journal");
    assert_eq!(String::from_utf8(text(&entries)).unwrap(), sample);
    assert_eq!(read(sample.as_bytes()).unwrap(), entries);
}

#[test]
fn random_journals_survive_and_turn_one_state_into_the_other() {
    for seed in 0..100 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (old, new) = (random_state(random), random_state(random));
        let entries = entries(&old, &[random_records(random, 2), differences(&old, &new)].concat());
        assert_eq!(read(&text(&entries)).unwrap(), entries, "seed {seed}");

        let entries = read(&text(&self::entries(&old, &differences(&old, &new)))).unwrap();
        assert!(replay(old.clone(), &version(&old), &entries).unwrap().state.same_content(&new), "seed {seed}");
    }
}

#[test]
fn a_journal_cut_at_any_byte_gives_the_records_before_the_cut() {
    for seed in 0..3 {
        let (base, records) = (state(&[("a", "base")]), random_records(&mut fastrand::Rng::with_seed(seed), 12));
        let (text, version) = (text(&entries(&base, &records)), version(&base));
        for cut in 0..=text.len() {
            let expected = MemoryJournal::new(base.clone());
            let whole = text[..cut].iter().filter(|&&byte| byte == b'\n').count().saturating_sub(2);
            records[..whole].iter().for_each(|record| _ = expected.append(record.clone()));

            let replayed = replay(base.clone(), &version, &read(&text[..cut]).unwrap()).unwrap();
            assert!(replayed.state.same_content(&expected.state()), "seed {seed}, cut {cut}");
            assert_eq!(replayed.unfinished, expected.unfinished(), "seed {seed}, cut {cut}");
            assert_eq!(replayed.state.serial, if base.same_content(&replayed.state) { 1 } else { 2 });
        }
    }
}

#[test]
fn damage_anywhere_but_the_very_end_is_reported() {
    let text = text(&entries(&state(&[]), &[intent("a"), result("a", Some("1"))]));
    for at in 0..text.len() - 1 {
        let mut damaged = text.clone();
        damaged[at] = b'~';
        assert!(read(&damaged).is_err(), "byte {at}");
    }
}

#[test]
fn zeros_are_a_torn_tail_only_if_nothing_follows() {
    let whole = text(&entries(&state(&[]), &[intent("a"), result("a", Some("1"))]));
    let zeroed = |at: usize| [&whole[..at], &[0; 8], &whole[at + 8..]].concat();
    assert_eq!(read(&zeroed(whole.len() - 20)).unwrap().len(), 2);
    assert!(matches!(read(&zeroed(HEADING.len() + 20)), Err(StateError::JournalDamaged { line: 2, .. })));
}

#[test]
fn a_later_version_is_refused() {
    assert!(read(b"terrane journal 3\n").unwrap_err().to_string().contains("format version 3"));
}

#[test]
fn only_what_another_writer_left_alone_is_merged() {
    let base = state(&[("kept", "0"), ("both", "0"), ("deleted", "0")]);
    let ours = [
        result("kept", Some("ours")),
        result("both", Some("ours")),
        result("deleted", None),
        result("new", Some("ours")),
        result("twice", Some("ours")),
    ];
    let theirs =
        State { serial: 5, ..state(&[("kept", "0"), ("both", "theirs"), ("deleted", "0"), ("twice", "theirs")]) };
    let replayed = replay(theirs.clone(), &version(&theirs), &entries(&base, &ours)).unwrap();
    let expected =
        state(&[("kept", "ours"), ("both", "theirs"), ("deleted", "0"), ("new", "ours"), ("twice", "theirs")]);
    assert!(replayed.state.same_content(&expected));
    assert_eq!((replayed.state.serial, replayed.disputed.conflicts), (6, vec![address("both"), address("twice")]));
    assert_eq!(replayed.disputed.kept, [address("deleted")]);
}

/// Replays the records on a later state that has `a` as it was, and gives the result, the conflicts and what is kept.
fn merged(ours: &[Record]) -> (State, Vec<String>, Vec<String>) {
    let base = state(&[("a", "old")]);
    let theirs = State { serial: 2, ..base.clone() };
    let replayed = replay(theirs.clone(), &version(&theirs), &entries(&base, ours)).unwrap();
    let names =
        |list: Vec<terrane_addr::ResourceInstance>| list.iter().map(|it| it.resource.name.to_string()).collect();
    (replayed.state, names(replayed.disputed.conflicts), names(replayed.disputed.kept))
}

#[test]
fn another_writers_state_loses_no_object_and_gets_none_twice() {
    for (ours, conflicts, kept) in [
        (vec![result("a", None)], "", "a"),
        (vec![edit("a", None)], "", "a"),
        (vec![edit("a", None), result("a", Some("new"))], "a", ""),
        (vec![edit("b", Some("old")), edit("a", None)], "b", "a"),
        (vec![edit("b", Some("refreshed")), edit("a", None), result("b", Some("updated"))], "b", "a"),
        (vec![edit("b", Some("old")), edit("a", None), result("a", Some("new"))], "ab", ""),
    ] {
        let found = merged(&ours);
        assert!(found.0.same_content(&state(&[("a", "old")])), "{ours:?}");
        assert_eq!((found.1.concat(), found.2.concat()), (conflicts.into(), kept.into()), "{ours:?}");
    }
    let (imported, ..) = merged(&[edit("b", Some("imported")), edit("a", Some("refreshed"))]);
    assert!(imported.same_content(&state(&[("a", "refreshed"), ("b", "imported")])));
}

#[test]
fn a_replacement_that_deletes_first_keeps_both_objects() {
    let (found, conflicts, kept) = merged(&[result("a", None), result("a", Some("new"))]);
    let found = &found.instances[&address("a")];
    assert_eq!((&found.current, conflicts.len(), kept.len()), (&instance("new").current, 0, 1));
    assert_eq!(found.deposed.values().collect::<Vec<_>>(), [&instance("old").current.unwrap()]);
}

#[test]
fn a_successor_with_the_old_id_deposes_nothing() {
    let mut again = instance("old");
    std::sync::Arc::make_mut(again.current.as_mut().unwrap()).private = vec![1];
    let created = Record::Instance { address: address("a"), instance: Some(again), settles: Some(None) };
    assert!(merged(&[result("a", None), created]).0.same_content(&state(&[("a", "old")])));
}

#[test]
fn a_replacement_that_creates_first_is_merged_up_to_its_delete() {
    let deposed = BTreeMap::from([(DeposedKey("0000abcd".into()), instance("old").current.unwrap())]);
    let both = Instance { deposed, ..instance("new") };
    let record = |instance, settles| Record::Instance { address: address("a"), instance: Some(instance), settles };
    let (found, conflicts, kept) = merged(&[
        record(Instance { current: None, ..both.clone() }, None),
        record(both.clone(), Some(None)),
        record(instance("new"), Some(both.deposed.keys().next().cloned())),
    ]);
    assert_eq!((&found.instances[&address("a")], conflicts.len(), kept.len()), (&both, 0, 1));
}

#[test]
fn what_another_writer_destroyed_after_a_snapshot_stays_gone() {
    let mut entries = entries(&state(&[]), &[result("a", Some("1"))]);
    entries.push(Entry::Snapshot { version: version(&state(&[("a", "1")])), covers: Ticket(1) });
    let theirs = State { serial: 3, ..state(&[]) };
    assert!(replay(theirs.clone(), &version(&theirs), &entries).unwrap().state.is_empty());
}

#[test]
fn an_announced_write_is_not_taken_for_another_writers() {
    // A merge would leave out the outputs.
    let outputs = BTreeMap::from([("o".into(), Output { value: Value::int(1), sensitive: false })]);
    let mut entries = entries(&state(&[]), &[result("a", Some("1")), Record::Outputs(outputs.clone())]);
    let file = State { serial: 2, ..state(&[("a", "1")]) };
    entries.push(Entry::Writing { version: version(&file), covers: Ticket(1) });
    assert_eq!(replay(file.clone(), &version(&file), &entries).unwrap().state.outputs, outputs);
}

#[test]
fn a_write_that_was_only_announced_covers_nothing_for_another_writer() {
    let mut entries = entries(&state(&[]), &[result("a", Some("1"))]);
    entries.push(Entry::Writing { version: version(&state(&[("a", "1")])), covers: Ticket(1) });
    let theirs = State { serial: 2, ..state(&[("b", "1")]) };
    let merged = replay(theirs.clone(), &version(&theirs), &entries).unwrap().state;
    assert!(merged.same_content(&state(&[("a", "1"), ("b", "1")])));
}

#[test]
fn changes_never_land_in_another_lineage() {
    let other = State { lineage: "other".into(), ..state(&[]) };
    assert!(replay(other.clone(), &version(&other), &entries(&state(&[]), &[result("a", Some("1"))])).is_err());
}

#[test]
fn differences_put_additions_first() {
    let records = differences(&state(&[("a", "1"), ("c", "1"), ("z", "1")]), &state(&[("b", "1"), ("c", "1")]));
    let record =
        |name, id: Option<&str>| Record::Instance { address: address(name), instance: id.map(instance), settles: None };
    assert_eq!(records, [record("b", Some("1")), record("a", None), record("z", None)]);
}

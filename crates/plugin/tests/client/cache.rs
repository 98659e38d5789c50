//! The schema cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// Loads a schema through a new handle, and says whether that took a process.
fn starts(bench: &Bench, plugin: Plugin) -> bool {
    let before = bench.launcher.processes().len();
    let schema = crate::open(plugin).resource_schema(Mode::Managed, OBJECT).unwrap().unwrap();
    assert!(schema.block.attributes["password"].write_only);
    bench.launcher.processes().len() > before
}

fn only_entry(bench: &Bench) -> PathBuf {
    let entries: Vec<_> = fs::read_dir(bench.file("cache")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1, "{entries:?}");
    entries[0].clone()
}

#[test]
fn a_known_checksum_needs_no_process() {
    for protocol in [Protocol::V5, Protocol::V6] {
        let bench = Bench::new(protocol, &[]);
        assert!(starts(&bench, bench.plugin()));
        assert!(!starts(&bench, bench.plugin()));
        let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(bench.file("cache")), mode(only_entry(&bench))), (0o700, 0o600));
        assert!(starts(&bench, Plugin { checksum: "h1:other".into(), ..bench.plugin() }));
    }
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let bench = Bench::new(Protocol::V6, &[]);
    starts(&bench, bench.plugin());
    let entry = only_entry(&bench);
    let whole = fs::read(&entry).unwrap();
    let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    for damaged in
        [Vec::new(), whole[..18].into(), whole[..whole.len() - 1].into(), flipped(0), flipped(whole.len() / 2)]
    {
        fs::write(&entry, damaged).unwrap();
        assert!(starts(&bench, bench.plugin()));
        assert_eq!(fs::read(&entry).unwrap(), whole);
    }
}

#[test]
fn a_run_does_without_a_cache() {
    let bench = Bench::new(Protocol::V6, &[]);
    let unwritable = Plugin { cache_dir: Some(bench.file("provider/cache")), ..bench.plugin() };
    let nameless = Plugin { checksum: String::new(), ..bench.plugin() };
    for plugin in [unwritable, nameless, Plugin { cache_dir: None, ..bench.plugin() }] {
        assert!(starts(&bench, plugin.clone()) && starts(&bench, plugin));
    }
}

#[test]
fn each_process_is_asked_for_its_schemas_unless_it_says_not_to() {
    for (quirks, requests) in [(&[][..], 1), (&[Quirk::Old], 2)] {
        let bench = Bench::new(Protocol::V5, quirks);
        bench.configured();
        ok(create(&*bench.configured(), r#"{"name":"a"}"#));
        assert_eq!(bench.launcher.calls().iter().filter(|call| *call == "GetProviderSchema").count(), requests);
    }
}

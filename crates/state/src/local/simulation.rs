//! A disk for tests. It fails chosen steps, knows what has been synced, and shows what a crash would leave.
//!
//! The files are real, and stand for the kernel's cache. Syncs are only recorded.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use fastrand::Rng;
use terrane_os::Step;

/// Far smaller than a real one, so that small states span many.
const SECTOR: usize = 64;

/// The files of a folder, by name.
pub type Image = BTreeMap<String, Vec<u8>>;

thread_local! {
    static ACTIVE: RefCell<Option<Rc<RefCell<Model>>>> = const { RefCell::new(None) };
}

pub struct Simulation(Rc<RefCell<Model>>);

struct Model {
    folder: PathBuf,
    random: Rng,
    steps: usize,
    failing: Range<usize>,
    /// A crash is pictured at one instant in this many, or never.
    crash_odds: Option<u32>,
    images: Vec<Image>,
    /// By inode: the file, kept open so that its number is not used again, and its content at its last sync.
    files: BTreeMap<u64, (File, Vec<u8>)>,
    /// The folder at its last sync.
    names: BTreeMap<String, u64>,
}

impl Simulation {
    /// All that is in the folder now counts as synced. The steps with these numbers find the disk full.
    pub fn new(folder: &Path, failing: Range<usize>) -> Simulation {
        let mut model = Model {
            folder: folder.into(),
            random: Rng::with_seed(0),
            steps: 0,
            failing,
            crash_odds: None,
            images: Vec::new(),
            files: BTreeMap::new(),
            names: BTreeMap::new(),
        };
        model.names = model.list();
        model.files.values_mut().for_each(|(file, synced)| *synced = content(file));
        Simulation(Rc::new(RefCell::new(model)))
    }

    /// Pictures crashes between steps and within writes, from the first failing step on if there is one. Failures
    /// are then of other kinds too.
    pub fn crashing(self, odds: u32, seed: u64) -> Simulation {
        let mut model = self.0.borrow_mut();
        (model.crash_odds, model.random) = (Some(odds), Rng::with_seed(seed));
        drop(model);
        self
    }

    /// Takes over this thread's disk while `work` runs.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = ACTIVE.replace(Some(self.0.clone()));
        let result = work();
        ACTIVE.set(outer);
        result
    }

    pub fn steps(&self) -> usize {
        self.0.borrow().steps
    }

    /// Pictures a crash at this instant, whatever the odds.
    pub fn crash_now(&self) {
        self.0.borrow_mut().crash();
    }

    /// What the crashes since the last call would have left.
    pub fn take_images(&self) -> BTreeSet<Image> {
        self.0.borrow_mut().images.drain(..).collect()
    }
}

pub(super) fn perform(step: Step<'_>, call: &dyn Fn() -> io::Result<()>) -> io::Result<()> {
    let Some(model) = ACTIVE.with_borrow(Clone::clone) else { return call() };
    let model = &mut *model.borrow_mut();
    let fails = model.failing.contains(&model.steps);
    model.steps += 1;
    if let Step::Write { file, bytes, offset } = step {
        file.write_all_at(&bytes[..model.random.usize(..bytes.len().max(1))], offset)?;
        model.maybe_crash();
    }
    if fails {
        let is_full = model.crash_odds.is_none() || model.random.bool();
        return Err(if is_full { io::ErrorKind::StorageFull } else { io::ErrorKind::Other }.into());
    }
    match step {
        Step::Sync(file) => {
            model.list();
            let (file, synced) = model.files.get_mut(&file.metadata()?.ino()).expect("a synced file has a name");
            *synced = content(file);
        }
        Step::SyncFolder => model.names = model.list(),
        Step::Write { .. } | Step::Other => call()?,
    }
    model.maybe_crash();
    Ok(())
}

impl Model {
    fn list(&mut self) -> BTreeMap<String, u64> {
        let mut names = BTreeMap::new();
        for entry in fs::read_dir(&self.folder).unwrap().map(Result::unwrap) {
            let (name, inode) = (entry.file_name().into_string().unwrap(), entry.metadata().unwrap().ino());
            // Nothing reads this one after a crash.
            if !name.ends_with(".lock.info") {
                self.files.entry(inode).or_insert_with(|| (File::open(entry.path()).unwrap(), Vec::new()));
                names.insert(name, inode);
            }
        }
        names
    }

    fn maybe_crash(&mut self) {
        let is_new = self.failing.is_empty() || self.steps > self.failing.start;
        if is_new && self.crash_odds.is_some_and(|odds| self.random.u32(..odds) == 0) {
            self.crash();
        }
    }

    /// A killed process leaves all that it wrote. A power cut leaves none of what was not synced, or any part of it.
    fn crash(&mut self) {
        let names = self.list();
        let killed = names.iter().map(|(name, inode)| (name.clone(), content(&self.files[inode].0))).collect();
        let synced = self.names.iter().map(|(name, inode)| (name.clone(), self.files[inode].1.clone())).collect();
        let mut mixed = Image::new();
        for name in names.keys().chain(self.names.keys()).collect::<BTreeSet<_>>() {
            if let Some(inode) = if self.random.bool() { names.get(name) } else { self.names.get(name) } {
                let (file, synced) = &self.files[inode];
                let mix = if name.ends_with(".journal") { cut_short } else { mix_sectors };
                mixed.insert(name.clone(), mix(&mut self.random, synced, &content(file)));
            }
        }
        self.images.extend([killed, synced, mixed]);
    }
}

fn content(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

/// Appended bytes arrive in order, but the length may arrive before them.
fn cut_short(random: &mut Rng, synced: &[u8], cached: &[u8]) -> Vec<u8> {
    let mut bytes = cached[..random.usize(synced.len()..=cached.len())].to_vec();
    if random.bool() {
        bytes.resize(cached.len(), 0);
    }
    bytes
}

fn mix_sectors(random: &mut Rng, synced: &[u8], cached: &[u8]) -> Vec<u8> {
    let mut bytes = synced.to_vec();
    bytes.resize(synced.len().max(cached.len()), 0);
    for (sector, new) in bytes.chunks_mut(SECTOR).zip(cached.chunks(SECTOR)) {
        if random.bool() {
            sector[..new.len()].copy_from_slice(new);
        }
    }
    bytes.truncate(if random.bool() { synced.len() } else { cached.len() });
    bytes
}

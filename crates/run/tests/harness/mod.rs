//! A temporary root folder, and runs in it that nobody attends.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use terrane_diag::Diagnostics;
use terrane_engine::PlanOptions;
use terrane_install::{Environment, platform};
use terrane_os::Context;
use terrane_plan::{Event, EventSink};
use terrane_run::project::init::{InitOptions, initialize};
use terrane_run::{Applied, Approval, Operator, Options, Root, Rounds, Run, RunKind, Stop};
use terrane_secrets::Watch;
use terrane_testprovider::{Launcher, Protocol, SETTINGS};

pub struct Folder {
    dir: tempfile::TempDir,
    pub stop: Arc<Stop>,
}

#[derive(Default)]
struct Nobody(Watch);

impl EventSink for Nobody {
    fn emit(&self, _: Event) {}
}

impl Operator for Nobody {
    fn report(&self, diagnostics: Diagnostics) {
        assert!(!diagnostics.has_errors(), "{diagnostics}");
    }

    fn secrets(&self) -> &Watch {
        &self.0
    }
}

impl Folder {
    pub fn new(files: &[(&str, &str)]) -> Folder {
        let folder = Folder { dir: tempfile::tempdir().unwrap(), stop: Arc::default() };
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The test provider keeps each object as `NAME.json` in the folder that it is started in.
    pub fn add_plugin(&self) -> Launcher {
        self.write("plugin.tf", SETTINGS);
        let package = format!("terraform.d/plugins/example.com/terrane/test/1.0.0/{}", platform());
        let program = self.path(&package).join("terraform-provider-test_v1.0.0");
        terrane_testprovider::install("run-testprovider", &program, &self.path("trace"), Protocol::V6, &[])
    }

    /// It has these variables and a home of its own, and of the process's only `PATH`.
    pub fn root(&self, variables: &[(&str, &str)], options: Options) -> Root {
        let (dir, path) = (self.dir.path().canonicalize().unwrap(), std::env::var("PATH").unwrap());
        let own = [("HOME", dir.to_str().unwrap()), ("PATH", &path)];
        let context = Context::new(&dir, own.iter().chain(&terrane_loopback::OFFLINE).chain(variables).copied());
        Root::new(Environment { context, launch_dir: dir }, options, Arc::new(Nobody::default()), self.stop.clone())
    }
}

pub fn init(root: &Root) {
    initialize(root, InitOptions::default()).unwrap();
}

pub fn apply(root: &Root) -> Result<Applied, Diagnostics> {
    let options = PlanOptions::default();
    let run = Run::open(root, RunKind::Apply, options.mode)?;
    let rounds = Rounds::new(&run, &options)?;
    let plan = rounds.plan()?;
    rounds.apply(&plan, Approval::All)
}

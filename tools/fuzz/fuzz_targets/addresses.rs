//! Addresses, versions, constraints, host names and module sources. An input of several lines is also read as a lock
//! file and as the CLI configuration.

#![no_main]
#![allow(dead_code, unused_imports, reason = "of the files below, only reading and writing are under test")]

// These files are taken one by one, since their crate would bring in an HTTP client and the SDKs of three clouds.
#[path = "../../../crates/install/src/modules/address.rs"]
mod address;
#[path = "../../../crates/install/src/cli_config/mod.rs"]
mod cli_config;
#[path = "../../../crates/install/src/environment.rs"]
mod environment;
#[path = "../../../crates/install/src/files.rs"]
mod files;
#[path = "../../../crates/install/src/hosts"]
mod hosts {
    mod name;
    pub use name::HostName;
}
#[path = "../../../crates/install/src/providers"]
mod providers {
    pub mod lock_file;

    /// For a warning that is not under test.
    fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
        items.into_iter().map(|item| item.to_string()).collect()
    }
}
#[path = "../../../crates/install/src/modules/source.rs"]
mod source;

// All that they want of that crate is `Url`.
extern crate url as terrane_net;

use std::fmt::{Debug, Display};
use std::fs;
use std::str::FromStr;

use address::Address;
use cli_config::CliConfig;
use environment::Environment;
use hosts::HostName;
use providers::lock_file::LockFile;
use source::ModuleSource;
use terrane_addr::{
    AbsResource, ConfigResource, Constraints, ModuleInstance, ModulePath, Provider, ProviderConfig, ProviderInstance,
    ResourceInstance, Target, Version,
};
use terrane_fuzz::{check_errors, scratch};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        addresses(text);
        versions(text);
        module_source(text);
        package(text);
        reads_back::<HostName>(text);
    }
    if bytes.contains(&b'\n') {
        files(bytes);
    }
});

fn reads_back<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) -> Option<T> {
    let read: T = text.parse().ok()?;
    assert_eq!(read.to_string().parse::<T>().expect("what was written can be read"), read);
    Some(read)
}

fn addresses(text: &str) {
    reads_back::<Target>(text);
    reads_back::<ModulePath>(text);
    reads_back::<ModuleInstance>(text);
    reads_back::<ConfigResource>(text);
    reads_back::<AbsResource>(text);
    reads_back::<ResourceInstance>(text);
    reads_back::<Provider>(text);
    reads_back::<ProviderConfig>(text);
    reads_back::<ProviderInstance>(text);
}

fn versions(text: &str) {
    let (terms, version) = text.rsplit_once(' ').unwrap_or((text, text));
    let all = [reads_back::<Constraints>(text), Constraints::for_module(text).ok(), terms.parse().ok()];
    if let Some(version) = reads_back::<Version>(version) {
        all.iter().flatten().for_each(|constraints| _ = constraints.allows(&version));
        assert!(version.to_string().parse::<Constraints>().is_ok_and(|exactly| exactly.allows(&version)));
    }
}

/// `modules.json` holds the normal form, which must name the same source when it is read.
fn module_source(text: &str) {
    if let Some(source) = ModuleSource::parse(text) {
        _ = source.absolute_path();
        assert_eq!(ModuleSource::parse(&source.to_string()), Some(source));
    }
}

fn package(text: &str) {
    let mut package = Address::new(text);
    _ = (address::may_hold_secret(text), address::without_secrets(text, &package.secrets()), package.shown());
    package.take("ref");
    assert_eq!(package.take("ref"), None);
    _ = (package.other_argument(), package.url());
}

fn files(bytes: &[u8]) {
    let context = terrane_os::Context::new(scratch(), [("TF_CLI_CONFIG_FILE", ".terraform.lock.hcl")]);
    let environment = Environment { context, launch_dir: scratch().into() };
    let path = environment.lock_file();
    fs::write(&path, bytes).unwrap();
    check_errors(&CliConfig::load(&environment).1);
    match LockFile::read(&environment) {
        Ok(locks) => {
            fs::write(&path, locks.to_string()).unwrap();
            assert_eq!(LockFile::read(&environment).expect("what was written can be read"), locks);
        }
        Err(errors) => check_errors(&errors),
    }
}

//! What the tests of several crates need around the plugin.

use std::time::Duration;

/// Requires the provider, and keeps its objects in the working folder.
pub const SETTINGS: &str = r#"
terraform {
  required_providers {
    test = { source = "example.com/terrane/test" }
  }
}
provider "test" { dir = "." }
"#;

/// Polls for a minute, and then fails the test.
#[track_caller]
pub fn wait_until(what: &str, has_come: impl Fn() -> bool) {
    for _ in 0..60_000 {
        if has_come() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    panic!("{what} never came");
}

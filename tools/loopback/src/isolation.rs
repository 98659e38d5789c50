//! Keeping tests away from every host but this one.

use std::process::Command;

/// Environment variables that send each request for another host to a loopback port where nothing listens.
pub const OFFLINE: [(&str, &str); 5] = [
    ("HTTP_PROXY", "http://127.0.0.1:1"),
    ("HTTPS_PROXY", "http://127.0.0.1:1"),
    ("NO_PROXY", "localhost,127.0.0.1"),
    // The metadata services of clouds are dialled without a proxy.
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("GCE_METADATA_HOST", "127.0.0.1:1"),
];

const MARK: &str = "TERRANE_TEST_ISOLATED";

/// Runs the calling test again in a network namespace that has only the loopback interface, and there runs `test`.
/// Call it once, as the whole body of a test. It needs `unshare` and `ip`, and fails without them.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let name = thread.name().expect("the test harness names a thread after its test");
    let script = r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@""#;
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c", script, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([name, "--exact", "--include-ignored", "--nocapture"])
        .env(MARK, "1")
        .output()
        .expect("this test needs the program unshare");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "in its own network:\n{stdout}\n{stderr}");
    print!("{stdout}{stderr}");
}

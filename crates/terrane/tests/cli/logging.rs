//! terrane's own lines under `TF_LOG`.

use crate::harness::Stack;

const MAIN: &str = r#"
variable "key" { sensitive = true }
resource "terraform_data" "a" { input = var.key }
"#;

#[test]
fn the_log_names_the_work_and_holds_no_value() {
    let stack = Stack::new(MAIN);
    let ran = stack.ok("TF_LOG=trace TF_LOG_PATH=log apply -auto-approve -var key=hunter2");
    let log = stack.read("log");
    assert!(log.contains("[DEBUG] terraform_data.a: Create took") && log.contains("var.key has its value"), "{log}");
    assert!(!log.contains("hunter2"), "{log}");
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_level_decides_what_is_written() {
    let stack = Stack::new(MAIN);
    stack.ok("TF_LOG_CORE=info validate").says("[INFO] terrane").never_says("[DEBUG]");
    assert_eq!(stack.ok("TF_LOG=off TF_LOG_CORE=info TF_LOG_PATH=log validate").stderr, "");
    assert!(!stack.exists("log"));
    stack.ok("TF_LOG=1 validate").says("Using TRACE").says("[TRACE] Reading main.tf");
    stack.ok("TF_LOG=json validate").says(r#"{"@level":"trace","@message":"Reading main.tf""#);
    stack.fails("TF_LOG=info TF_LOG_PATH=absent/log validate").says("TF_LOG_PATH names absent/log");
}

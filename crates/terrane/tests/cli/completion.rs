//! Shell completion, and its lines in the start files under a temporary home.

use crate::harness::Stack;

#[test]
fn candidates_come_from_the_tables_and_the_folder() {
    let stack = Stack::new("");
    stack.write("envs/prod.tfvars", "").write("terraform.tfstate.d/staging/x", "");
    let complete = |line: &str| stack.ok(&format!("COMP_LINE='terrane {line}' terrane")).stdout.replace('\n', " ");
    assert_eq!(complete("pl"), "plan ");
    assert_eq!(complete("-chdir=envs providers sc"), "schema ");
    assert_eq!(complete("-ch"), "-chdir= -chdir=. ");
    assert_eq!(complete("-chdir=e"), "envs/ envs/. ");
    assert_eq!(complete("plan -destroy -va"), "-var -var-file ");
    assert_eq!(complete("plan -var-file=envs/"), "envs/prod.tfvars ");
    assert_eq!(complete("plan -var-file e"), "envs/ envs/. ");
    assert_eq!(complete("init -get="), "false true ");
    assert_eq!(complete("fmt m"), "main.tf ");
    assert_eq!(complete("workspace select "), "default staging ");
    assert_eq!(complete("nonsense "), "");
    assert_eq!(stack.ok("COMP_POINT=10 COMP_LINE='terrane ap -json' terrane").stdout, "apply\n");
}

#[test]
fn installing_and_uninstalling_leave_the_rest_of_a_start_file() {
    let home = Stack::empty();
    home.fails("-install-autocomplete").says("No shell found");
    home.write(".bashrc", "complete -C /bin/tofu tofu").write(".zshrc", "").write(".config/fish/config.fish", "");

    home.ok("-install-autocomplete").says(".bashrc").says(".zshrc").says("terrane.fish");
    let program = shell_words::quote(&shell_words::quote(env!("CARGO_BIN_EXE_terrane"))).into_owned();
    assert_eq!(home.read(".bashrc"), format!("complete -C /bin/tofu tofu\ncomplete -C {program} terrane\n"));
    home.fails("-install-autocomplete").says("already installed");

    home.ok("-uninstall-autocomplete");
    assert_eq!(home.read(".bashrc"), "complete -C /bin/tofu tofu\n");
    assert_eq!(home.read(".zshrc"), "autoload -U +X bashcompinit && bashcompinit\n");
    assert!(!home.exists(".config/fish/completions/terrane.fish"));
    home.fails("-uninstall-autocomplete").says("not installed");
}

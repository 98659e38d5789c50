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
fn each_shell_gets_words_in_its_own_form() {
    let stack = Stack::new("");
    stack.write("my dir/$(a).tfvars", "");
    let complete = |shell: &str, line: &str| {
        let line = shell_words::quote(&format!("COMP_LINE=terrane {line}")).into_owned();
        stack.ok(&format!("COMP_SHELL={shell} {line} terrane")).stdout
    };
    assert_eq!(complete("bash", r"plan -var-file=my\ dir/"), "my\\ dir/\\$\\(a\\).tfvars\n");
    assert_eq!(complete("zsh", "plan -var-file=my"), "-var-file=my\\ dir/\n");
    assert_eq!(complete("fish", "plan -var-file=my"), "-var-file=my dir/\n");
    assert_eq!(complete("zsh", "fmt 'my d"), "my dir/\n");
    assert_eq!(complete("bash", "fmt \"my dir/"), "");
    assert_eq!(complete("fish", "-chdir='my dir' fmt "), "$(a).tfvars\n");
    assert_eq!(complete("zsh", "fmt ~/ma"), "~/main.tf\n");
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
    assert_eq!(home.read(".zshrc"), "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n");
    assert!(!home.exists(".config/fish/completions/terrane.fish"));
    home.fails("-uninstall-autocomplete").says("not installed");
}

#[test]
fn a_package_gets_completion_files_and_a_man_page() {
    let stack = Stack::empty();
    assert_eq!(stack.ok("-print-completion=bash").stdout, "complete -C terrane terrane\n");
    assert!(stack.ok("-print-completion=zsh").stdout.starts_with("#compdef terrane\n"));
    stack.fails("-print-completion=csh").says("bash, zsh or fish");
    stack.ok("-print-manual").says(".SS\n\\&state mv [OPTIONS]").says("\\&\\-auto\\-approve\n");
}

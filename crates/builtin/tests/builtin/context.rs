//! Providers use the folder and the variables of their run, not those of the process.

use std::fs;

use terrane_os::Context;

use crate::driver::*;

#[test]
fn relative_paths_start_in_the_folder_of_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let context = Context::new(folder.path(), [("WHO", "me")]);
    let mut file = Instance::created_in(&context, "local_file", "{'filename':'in/a','content':'${1 + 1}'}").unwrap();
    let directories = |destination| format!("{{'source_dir':'in','destination_dir':'{destination}'}}");
    let mut directory = Instance::created_in(&context, "template_dir", &directories("out")).unwrap();
    assert!(file.still_exists() && directory.still_exists());
    assert_eq!(fs::read_to_string(folder.path().join("out/a")).unwrap(), "2");
    refused(Instance::created_in(&context, "template_dir", &directories(".")), "working directory");

    let result = |type_name, config, name| show(&read_in(&context, type_name, config).unwrap(), name);
    assert_eq!(result("local_file", "{'filename':'out/a'}", "filename content"), "'out/a' '2'");
    assert_eq!(result("template_file", r"{'template':'${file(\'out/a\')}'}", "rendered"), "'2'");
    let command = "{'command':'/bin/sh','arguments':['-c','cat a; printf $WHO$CARGO'],'working_directory':'out'}";
    assert_eq!(result("local_command", command, "stdout"), "'2me'");

    directory.destroy().unwrap();
    file.destroy().unwrap();
    assert!(!folder.path().join("out").exists() && !folder.path().join("in/a").exists());
    let missing = read_in(&context, "local_file", "{'filename':'in/a'}");
    assert!(missing.unwrap_err().starts_with("in/a: "));
}

//! Expressions with the results that OpenTofu 1.11.5 gave for them, one file per topic.

use crate::describe;

fn replay(file: &str) {
    let lines: Vec<&str> = file.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(!lines.is_empty() && lines.len().is_multiple_of(2));
    let mut report = String::new();
    for case in lines.chunks(2) {
        let actual = format!("=> {}", describe(case[0]));
        if actual != case[1] {
            report += &format!("{}\n  expected {}\n  actual   {actual}\n", case[0], case[1]);
        }
    }
    assert!(report.is_empty(), "{report}");
}

macro_rules! topics {
    ($($topic:ident),*) => {$(
        #[test]
        fn $topic() {
            replay(include_str!(concat!("recorded/", stringify!($topic), ".txt")));
        }
    )*};
}

topics!(
    dates, documents, encodings, format, lists, maps, marks, networks, numbers, patterns, strings, unknowns, yaml_text
);

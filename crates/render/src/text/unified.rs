//! The difference between two versions of a file, in the form of `diff -u`. It is for `patch` too, so nothing is escaped.

use terrane_review::diff::{Edit, edits};

/// How many unchanged lines stand on each side of a change.
const CONTEXT: usize = 3;

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let lines: Vec<(Edit, &str)> = edits(&old, &new).map(|(edit, &line, _)| (edit, line)).collect();
    let changed: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].0 != Edit::Keep).collect();

    let mut out = format!("--- old/{name}\n+++ new/{name}\n");
    // Of the lines before a hunk, so many are not in the old file, and so many not in the new.
    let (mut added, mut removed) = (0, 0);
    for changes in changed.chunk_by(|one, next| next - one <= 2 * CONTEXT + 1) {
        let start = changes[0].saturating_sub(CONTEXT);
        let hunk = &lines[start..lines.len().min(changes[changes.len() - 1] + 1 + CONTEXT)];
        let [adds, removes] = [Edit::Add, Edit::Remove].map(|edit| hunk.iter().filter(|it| it.0 == edit).count());
        let (old, new) = (place(start - added, hunk.len() - adds), place(start - removed, hunk.len() - removes));
        out += &format!("@@ -{old} +{new} @@\n");
        (added, removed) = (added + adds, removed + removes);
        for (edit, line) in hunk {
            let sign = match edit {
                Edit::Add => "+",
                Edit::Remove => "-",
                Edit::Keep | Edit::Update => " ",
            };
            out.extend([sign, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
        }
    }
    out
}

fn place(lines_before: usize, count: usize) -> String {
    match count {
        0 => format!("{lines_before},0"),
        1 => format!("{}", lines_before + 1),
        _ => format!("{},{count}", lines_before + 1),
    }
}

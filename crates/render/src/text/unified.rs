//! The difference between two versions of a file, in the form of `diff -u`. It is for `patch` too, so nothing is escaped.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

/// How many unchanged lines stand on each side of a change.
const CONTEXT: u32 = 3;

pub fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    // Where a change could stand in several places, this picks the one that GNU diff mostly does.
    diff.postprocess_no_heuristic(&input);
    let changes: Vec<Hunk> = diff.hunks().collect();

    let mut out = format!("--- old/{name}\n+++ new/{name}\n");
    let write = |out: &mut String, sign: &str, side: &[Token], lines: Range<u32>| {
        for line in lines.map(|at| input.interner[side[at as usize]]) {
            out.extend([sign, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
        }
    };
    for hunk in changes.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (lead, trail) = (CONTEXT.min(first.before.start), CONTEXT.min(input.before.len() as u32 - last.before.end));
        let mut rest = first.before.start - lead..last.before.end + trail;
        out += &format!("@@ -{} +{} @@\n", place(&rest), place(&(first.after.start - lead..last.after.end + trail)));
        for change in hunk {
            write(&mut out, " ", &input.before, rest.start..change.before.start);
            write(&mut out, "-", &input.before, change.before.clone());
            write(&mut out, "+", &input.after, change.after.clone());
            rest.start = change.before.end;
        }
        write(&mut out, " ", &input.before, rest);
    }
    out
}

fn place(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

//! Files made at random from the grammar, with any layout, and what formatting does to them.

use fastrand::Rng;
use terrane_syntax::{format, parse_file};

use crate::shapes::meaning;
use crate::{body, source};

// In these forms `B` stands for a body, `E` for an expression and `T` for a piece of a template. A space stands for a
// gap within a line, and `_` for one that may hold line breaks.
const ITEMS: &[&str] = &[
    " a = E \n",
    " long-name = E # c\n",
    " é = \"${_E_}\" \r\n",
    " type = list \n",
    " type = \"map\" \n",
    " variable\tv { \nB } \n",
    " b\tlabel \"$${\\u00e9\" { // c\nB } \n",
    " b { a = E } \n",
    " \n",
    " /* c\n */ # c\n",
];
const LEAVES: &[&str] = &["a", "in", "e1", "null", "1", "0.5e3", "\"\"", "\" x \"", "a . 0", "[_]", "{_}"];
const FORMS: &[&str] = &[
    "E + E",
    "E\t- E",
    "E >= E",
    "E && E",
    "- E",
    "! E",
    "E ? E : E",
    "(_E_)",
    "(_E_)_*_(_E_)",
    "E\t. e1",
    "E\t. 0",
    "E . * . a",
    "E [_E_]",
    "E [ * ]",
    "f (_E_,_E_..._)",
    "p :: q :: f (_)",
    "[_E_,_E_,_]",
    "{_k = E \n \"long key\" : E ,_( E ) = E }",
    "[_for\tv\tin\tE_:_E\tif\tE_]",
    "{_for\tk , v\tin\tE_:_E_=>_E_..._}",
    "\"${_E_}\"",
    "\"TT\"",
    "(<<X\nT\n\tT\nX\n_)",
    "[<<-X\n\t\tT\n\tT\n\tX\n_]",
];
const PIECES: &[&str] =
    &["x", "\t", "$${", "${_E_}", "${~ E ~}", "%{ if\tE }T%{~ else }T%{ endif ~}", "%{ for\tv\tin\tE }T%{ endfor }"];
const GAPS: &[&str] = &["", "", "", " ", " ", "  \t", " /* c */"];
const BREAKS: &[&str] = &["", "", "", " ", "\n", "\n\n  ", "\r\n", " # c\n"];

fn expand(form: &str, depth: usize, random: &mut Rng, out: &mut String) {
    for symbol in form.chars() {
        let (choices, times) = match symbol {
            'B' if depth > 0 => (ITEMS, random.usize(1..4)),
            'B' => continue,
            'E' if depth > 0 && random.u8(..3) > 0 => (FORMS, 1),
            'E' => (LEAVES, 1),
            'T' => (&PIECES[..if depth > 0 { PIECES.len() } else { 3 }], 1),
            ' ' | '_' => {
                out.push_str(random.choice(if symbol == ' ' { GAPS } else { BREAKS }).unwrap());
                continue;
            }
            _ => {
                out.push(symbol);
                continue;
            }
        };
        for _ in 0..times {
            expand(random.choice(choices).unwrap(), depth.saturating_sub(1), random, out);
        }
    }
}

#[test]
fn formatting_keeps_the_meaning_and_is_idempotent() {
    let (mut random, mut checked) = (Rng::with_seed(1), 0);
    for _ in 0..3_000 {
        let mut text = String::new();
        expand("B", 4, &mut random, &mut text);
        // A few files repeat an argument, or break a line where that ends it.
        let (original, errors) = parse_file(&source(&text));
        if errors.is_empty() {
            let formatted = format(&source(&text)).unwrap();
            assert_eq!(meaning(&body(&formatted)), meaning(&original), "{text}");
            assert_eq!(format(&source(&formatted)).unwrap(), formatted, "{text}");
            assert_eq!(formatted.matches("# c").count(), text.matches("# c").count(), "{text}");
            checked += 1;
        }
    }
    assert!(checked > 2_000, "only {checked} files parse");
}

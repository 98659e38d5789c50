use terrane_syntax::format;

use crate::{faults, source};

#[track_caller]
fn assert_formats(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(format(&source(text)).unwrap(), *expected);
        assert_eq!(format(&source(expected)).unwrap(), *expected);
    }
}

#[test]
fn spaces() {
    assert_formats(&[
        ("a=f( 1 ,-2,b ... ) [ 0 ] . c\n", "a = f(1, -2, b...)[0].c\n"),
        ("a=! b&&1- -2>=c?{ }:{x=[ ]}\n", "a = !b && 1 - -2 >= c ? {} : { x = [] }\n"),
        (
            "a=[for x in[1]:x]\nb={for k,v in m:k=>-v ...}\n",
            "a = [for x in [1] : x]\nb = { for k, v in m : k => - v... }\n",
        ),
        ("a=\"x ${ b } ${{c=1}.c}%{ if d ~} %{ endif }\"\n", "a = \"x ${b} ${ { c = 1 }.c}%{if d~} %{endif}\"\n"),
        ("a = provider :: b :: c (1)\n", "a = provider::b::c(1)\n"),
        ("\u{feff}a=1  \r\n  \r\n\r\nb=2", "a = 1\r\n\r\n\r\nb = 2"),
    ]);
}

#[test]
fn indentation_counts_lines_not_brackets() {
    assert_formats(&[(
        "b {\na = f({\nx = [\n1,\n]\n}, {\n\t\t# note\n})\n}\n",
        "b {\n  a = f({\n    x = [\n      1,\n    ]\n    }, {\n    # note\n  })\n}\n",
    )]);
}

#[test]
fn neighbours_line_up() {
    assert_formats(&[
        ("a = 1 # x\ne\u{301}long = 22 # y\n\nb = 3\n", "a     = 1  # x\ne\u{301}long = 22 # y\n\nb = 3\n"),
        ("a = 1\nlong = [\n]\nb = 2\n", "a = 1\nlong = [\n]\nb = 2\n"),
        ("a = <<-T\n   x ${ y }\n T\nlong = 1\n", "a    = <<-T\n   x ${y}\n T\nlong = 1\n"),
    ]);
}

#[test]
fn old_spellings_are_replaced() {
    assert_formats(&[
        ("a = \"${path.root}\"\nb = { c = \"${path.root}\" }\n", "a = path.root\nb = { c = \"${path.root}\" }\n"),
        ("a = \"${\nb ?\n1 : 2\n}\"\n", "a = (b ?\n1 : 2)\n"),
        ("resource /* x */ a \"b\"{}\n", "resource \"a\" \"b\" {}\n"),
        (
            "variable a { type = \"list\" }\nvariable b { type = map }\n",
            "variable \"a\" { type = list(string) }\nvariable \"b\" { type = map(any) }\n",
        ),
        ("output a { type = \"list\" }\n", "output \"a\" { type = \"list\" }\n"),
    ]);
}

/// OpenTofu leaves out these parentheses, and its result does not parse.
#[test]
fn unwrapping_never_breaks_a_file() {
    assert_formats(&[
        ("a = \"${b + # why\nc}\"\n", "a = (b + # why\nc)\n"),
        ("a = \"${(b) +\n(c)}\"\n", "a = ((b) +\n(c))\n"),
    ]);
}

/// OpenTofu needs one run for each level.
#[test]
fn nested_interpolations_are_unwrapped_at_once() {
    assert_formats(&[
        ("a = \"${\"${\"${b}\"}\"}\"\n", "a = b\n"),
        ("a = \"${/* x */ \"${\nb\n}\" /* y */}\"\n", "a = /* x */ b /* y */\n"),
    ]);
}

/// OpenTofu writes `b.0.1` and `b.0.e1`, which do not parse, and `1.e1`, which is ten.
#[test]
fn a_step_never_becomes_part_of_a_number() {
    assert_formats(&[("a = [b.0 . 1, b.0 . e1, 1 . e1, b.0 . e]\n", "a = [b.0 .1, b.0 .e1, 1 .e1, b.0.e]\n")]);
}

#[test]
fn a_file_with_errors_is_not_formatted() {
    assert_eq!(faults(&format(&source("a = [\n")).unwrap_err()), [("Unclosed bracket", "[")]);
}

use terrane_syntax::{is_identifier, parse_expression};

use crate::{assert_refused, assert_shapes, faults, shape, source, value};

#[test]
fn operators_bind_and_group() {
    assert_shapes(&[
        ("a || b && c == d < e + f * g", "(Or a (And b (Equal c (Less d (Add e (Multiply f g))))))"),
        ("1 - 2 - 3", "(Subtract (Subtract 1 2) 3)"),
        ("a / b % c >= d != e", "(NotEqual (GreaterOrEqual (Modulo (Divide a b) c) d) e)"),
        ("-a.b + !c[0]", "(Add (Negate a.b) (Not c[0]))"),
        ("a ? b : c ? d : e", "(if a b (if c d e))"),
        ("a ? b ? 1 : 2 : 3", "(if a (if b 1 2) 3)"),
        ("a-1 - 1", "(Subtract a-1 1)"),
        ("(a ?\n 1 # why\n : 2)", "(parens (if a 1 2))"),
    ]);
}

#[test]
fn numbers_keep_their_digits() {
    assert_shapes(&[
        ("007", "7"),
        ("18446744073709551617", "#18446744073709551617"),
        ("1.e3", "#1.e3"),
        ("1e400", "#1e400"),
        ("0.10", "#0.10"),
        ("f(1...)", "(f... 1)"),
    ]);
}

#[test]
fn steps_and_splats() {
    assert_shapes(&[
        ("a.0.id[\"k\"][1]", "a[0].id[\"k\"][1]"),
        ("a[b].c", "(.c (index a b))"),
        ("a[1.5][-1]", "(index (index a #1.5) (Negate 1))"),
        ("a.*.b.0[1]", "([1] (splat a (.b[0] @)))"),
        ("a[*].b[0][k]", "(splat a (index (.b[0] @) k))"),
        ("a[*].b[*].c", "(splat a (splat (.b @) (.c @)))"),
        ("a.*", "(splat a @)"),
        ("provider::time::parse(1,\n 2,\n).year", "(.year (provider::time::parse 1 2))"),
    ]);
}

#[test]
fn collections() {
    assert_shapes(&[
        ("[1,\n 2,\n]", "(tuple 1 2)"),
        ("{ a = 1, \"b\": 2\n (c) = 3 # note\n null = 4 }", "(object \"a\" 1 \"b\" 2 (parens c) 3 \"null\" 4)"),
        ("{ a = 1, a = 2 }", "(object \"a\" 1 \"a\" 2)"),
        ("{ aws.east = aws.west }", "(object aws.east aws.west)"),
        ("[for v in xs : v if v]", "(for ,v xs v v)"),
        ("{\n for k, v in m : k => v... }", "(for k,v... m k v)"),
        ("{ for k in m : k => a ?\n 1 :\n 2\n if b }", "(for ,k m k (if a 1 2) b)"),
    ]);
}

#[test]
fn errors_point_at_the_cause() {
    for (text, summary, at) in [
        ("true ?\n \"on\" : \"off\"", "Syntax error", "\n"),
        ("x.0.1", "Malformed index", ".0.1"),
        ("1.2.3", "Malformed number", "1.2.3"),
        ("a.*.b.*.c", "Splat inside a splat", "*"),
        ("[1 2]", "Syntax error", "2"),
        ("{ a = 1 b = 2 }", "Syntax error", "b"),
        ("{ for = 1 }", "Syntax error", "="),
        ("[for k in m : k => 1]", "Keys in a tuple", "=>"),
        ("f(a..., b)", "Syntax error", ","),
        ("f(a, ...)", "Syntax error", "..."),
        ("a::b", "Syntax error", "\n"),
        ("'x'", "Unexpected character", "'"),
        ("[1,", "Unclosed bracket", "["),
        ("1 /* x", "Unclosed comment", "/*"),
    ] {
        assert_refused(&format!("v = {text}\n"), summary, at);
    }
}

#[test]
fn ranges_are_exact() {
    let expr = value("f( a.b[0] , -(1) ) [*] . é  # note");
    let mut texts = Vec::new();
    let mut pending = vec![&expr];
    while let Some(expr) = pending.pop() {
        texts.push(expr.span.text());
        expr.children(&mut |child| pending.push(child));
    }
    let expected = ["f( a.b[0] , -(1) ) [*] . é", "[*] . é", "[*]", "f( a.b[0] , -(1) )", "-(1)", "(1)", "1", "a.b[0]"];
    assert_eq!(texts, expected);
}

#[test]
fn a_lone_expression_ignores_line_breaks_and_must_end() {
    assert_eq!(shape(&parse_expression(&source("\n1 +\n2\n")).unwrap()), "(Add 1 2)");
    let error = parse_expression(&source("1 hunter2")).unwrap_err();
    assert_eq!(faults(&error), [("Syntax error", "hunter2")]);
    assert!(!error[0].detail.contains("hunter2"));
}

#[test]
fn keywords_are_bare_words() {
    let keyword = |text| value(text).as_keyword().map(str::to_owned);
    assert_eq!([keyword("all"), keyword("null")], [Some("all".into()), Some("null".into())]);
    assert_eq!([keyword("\"all\""), keyword("a.b"), keyword("(a)")], [None, None, None]);
    assert_eq!(["_a-1", "größe", "1a", "-a", "a.b", ""].map(is_identifier), [true, true, false, false, false, false]);
}

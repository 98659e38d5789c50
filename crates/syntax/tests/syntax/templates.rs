use terrane_syntax::{ExprKind, parse_template, quote};

use crate::{assert_refused, assert_shapes, shape, source, value};

#[track_caller]
fn assert_strings(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shape(&value(text)), format!("{expected:?}"), "{text}");
    }
}

#[test]
fn escapes() {
    assert_strings(&[
        (r#""""#, ""),
        (r#""a\n\t\"\\ \u00e9\U0001F600""#, "a\n\t\"\\ é😀"),
        (r#""$${k8s:ns} $$5 %%{x}""#, "${k8s:ns} $$5 %{x}"),
        (r#""$$${x} $%%{x} $${~x} a$""#, "$${x} $%{x} ${~x} a$"),
        ("<<T\nsvc\\\\.local\\n\nT", "svc\\\\.local\\n\n"),
    ]);
}

#[test]
fn heredocs() {
    assert_strings(&[
        ("<<T\nT", ""),
        ("<<E\nE y\n  E", "E y\n"),
        ("<<T\na\nT  ", "a\n"),
        ("<<-T\n    a\n  \n\n      b\n    T", "a\n  \n\n  b\n"),
        ("<<-T\n\ta\n\t\tb\n T", "a\n\tb\n"),
        ("<<-T\r\n  a\r\n\r\n  b\r\n  T\r", "a\r\n\r\nb\r\n"),
        ("<<-T\n  $${a}\n    %%{b}\n  T", "${a}\n  %{b}\n"),
    ]);
    assert_shapes(&[
        ("<<T\n${1}T\nT", r#"<1 "T\n">"#),
        ("<<-T\n  a\n${1}\n  T", r#"<"  a\n" 1 "\n">"#),
        ("<<-T\n  ${1} a\n   b\nT", r#"<1 " a\n b\n">"#),
        ("<<T\n${<<U\nT\nU\n}\nT", r#"<"T\n" "\n">"#),
        ("f(<<T\na\nT\n, 1)", r#"(f "a\n" 1)"#),
    ]);
}

#[test]
fn strip_markers_reach_one_line_and_come_before_the_indent() {
    assert_shapes(&[
        (r#""a\n ${~ 1 ~} \n b""#, r#"<"a" 1 "b">"#),
        ("<<T\na\n\n  ${~ 1 ~}  \n\n b\nT", r#"<"a\n\n" 1 "\n b\n">"#),
        ("<<T\na \n${~ 1}\nT", r#"<"a" 1 "\n">"#),
        ("<<T\na% \n${~1}a$\r\n${~1}a$  \n${~1}\nT", r#"<"a% " 1 "a$\r" 1 "a$" 1 "\n">"#),
        ("<<-T\n    %{ for n in xs ~}\n    - ${n}\n    %{ endfor ~}\n    T", r#"<(for n xs <"    - " n "\n">)>"#),
        ("<<-T\n  a\n  %{~ if c }\n  b\n  %{~ endif }\nT", r#"<"  a\n" (if c <"\n  b\n"> <>) "\n">"#),
    ]);
}

#[test]
fn only_a_lone_interpolation_keeps_its_type() {
    assert_shapes(&[
        (r#""${a}""#, "(wrap a)"),
        (r#"" ${~ a}""#, "<a>"),
        ("<<T\n${a ~}\nT", "<a>"),
        (r#""${{ a = "${b}" }.a}""#, r#"(wrap (.a (object "a" (wrap b))))"#),
        (r#""%{ if a }x%{ else }${b}%{ endif }""#, r#"<(if a <"x"> <b>)>"#),
        ("\"zone-${\n a ? \"x\" :\n b ? \"y\" : \"z\"\n}\"", r#"<"zone-" (if a "x" (if b "y" "z"))>"#),
    ]);
}

#[test]
fn a_template_file_has_no_backslash_escapes() {
    let template = |text| shape(&parse_template(&source(text)).unwrap());
    assert_eq!(template("a\\n \"${b}\"\n$${c}"), r#"<"a\\n \"" b "\"\n${c}">"#);
    assert_eq!(template("${a}"), "(wrap a)");
    assert_eq!(template(""), "\"\"");
}

#[test]
fn errors_point_at_the_cause() {
    for (text, summary, at) in [
        ("\"a\nb\"", "Unclosed string", "\""),
        (r#""a\.b""#, "Unknown escape in a string", "\\."),
        (r#""\ud800""#, "Unknown escape in a string", "\\u"),
        (r#""${k8s:ns}""#, "Syntax error", ":"),
        (r#""${}""#, "Syntax error", "}"),
        (r#""%{ if a }x""#, "Unclosed template directive", "%{ if a }"),
        (r#""%{ if a }%{ endfor }""#, "Misplaced template directive", "%{ endfor }"),
        (r#""%{ for a in b }%{ else }%{ endfor }""#, "Misplaced template directive", "%{ else }"),
        (r#""%{ elif a }""#, "Syntax error", "elif"),
        ("<<T\na", "Unclosed heredoc", "<<T"),
        ("<<T \na\nT", "Malformed heredoc", "<<"),
    ] {
        assert_refused(&format!("v = {text}\n"), summary, at);
    }
}

#[test]
fn any_quoted_text_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet = ['$', '%', '{', '}', '~', '\\', '"', '\n', '\r', '\u{1}', '\u{a0}', 'n', 'é'];
    for _ in 0..5_000 {
        let text: String = (0..random.usize(..7)).filter_map(|_| random.choice(alphabet)).collect();
        assert!(matches!(value(&quote(&text)).kind, ExprKind::String(read) if read == text), "{text:?}");
    }
}

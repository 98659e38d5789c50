use terrane_syntax::{Body, decode_text, enclosing_block, parse_file};

use crate::{assert_refused, body, faults, shape, source};

pub fn outline(body: &Body) -> String {
    let attributes = body.attributes.iter().map(|it| format!("{}={}", it.name.text, shape(&it.expr)));
    let blocks = body.blocks.iter().map(|block| {
        let labels: String = block.labels.iter().map(|label| format!(":{}", label.text)).collect();
        format!("{}{labels}{{{}}}", block.kind.text, outline(&block.body))
    });
    attributes.chain(blocks).collect::<Vec<_>>().join(" ")
}

#[test]
fn blocks_labels_and_comments() {
    let text = "\u{feff}// one\r\na \"b\\n\" c { # two\r\n  x = /* three\n */ 1\r\n  d {}\r\n  e { y = 2 }\r\n}";
    let body = body(text);
    assert_eq!(outline(&body), "a:b\n:c{x=1 d{} e{y=2}}");
    assert_eq!((body.blocks[0].header.text(), body.blocks[0].body.span.text()), ("a \"b\\n\" c", "{"));
}

#[test]
fn malformed_items() {
    for (text, summary, at) in [
        ("a = 1\na = 2\n", "Argument set twice", "a"),
        ("a = 1, b = 2\n", "Syntax error", ","),
        ("\"a\" = 1\n", "Syntax error", "\""),
        ("a\n{\n}\n", "Syntax error", "\n"),
        ("a {\n  b = 1 }\n", "Syntax error", "}"),
        ("a { b = 1\n c = 2\n}\n", "Syntax error", "\n"),
        ("a { b {} }\n", "Syntax error", "{"),
        ("a {} b {}\n", "Syntax error", "b"),
        ("a \"${b}\" {}\n", "Template in a block label", "${"),
        ("a {\n b {\n c = 1\n", "Unclosed bracket", "{"),
        ("a = 1\n}\n", "Syntax error", "}"),
    ] {
        assert_refused(text, summary, at);
    }
}

#[test]
fn parsing_resumes_after_an_error_without_reporting_what_follows_from_it() {
    let text = "a {\n  x = [1 2,\n    3]\n  y = 1\n  z = (1,\n}\nb {\n  ok = 1\n  s = \"one\n  two\"\n  t = 2\n}\n";
    let (body, diagnostics) = parse_file(&source(text));
    assert_eq!(faults(&diagnostics), [("Syntax error", "2"), ("Syntax error", ","), ("Unclosed string", "\"")]);
    assert_eq!(outline(&body), "a{x=? y=1 z=?} b{ok=1 s=? t=2}");
}

#[test]
fn blocks_of_checks_labels() {
    let body = body("a \"x\" {}\nb {}\na \"y\" {}\n");
    let labels: Vec<_> = body.blocks_of("a", 1).unwrap().iter().map(|block| block.labels[0].text.clone()).collect();
    assert_eq!(labels, ["x", "y"]);
    assert_eq!(faults(&body.blocks_of("b", 1).unwrap_err()), [("Too few block labels", "b")]);
    assert_eq!(faults(&body.blocks_of("a", 0).unwrap_err())[1], ("Too many block labels", "\"y\""));
}

#[test]
fn an_override_replaces_every_item_of_its_name() {
    let base = body("a = 1\nb = 1\nc = []\nd {}\nd {}\ndynamic \"e\" {}\ndynamic \"f\" {}\n");
    let over = body("a = 2\nc {}\ndynamic \"d\" {}\ne {}\n");
    assert_eq!(outline(&Body::merged(&base, &over)), "b=1 a=2 dynamic:f{} c{} dynamic:d{} e{}");
}

#[test]
fn the_enclosing_block_is_the_top_level_one() {
    let body = body("x = 1\nresource a \"b\" {\n  inner {\n    y = 2\n  }\n}\n");
    let inner = body.blocks[0].body.blocks[0].body.attributes[0].span.clone();
    assert_eq!(enclosing_block(&inner).as_deref(), Some("resource \"a\" \"b\""));
    assert_eq!(enclosing_block(&body.attributes[0].span), None);
}

#[test]
fn encodings() {
    let decode = |name: &str, bytes: &[u8]| match decode_text(name, bytes.to_vec()) {
        Ok(source) => source.text().to_owned(),
        Err(error) => error[0].detail.clone(),
    };
    assert_eq!(decode("a.tf.json", b"\xef\xbb\xbf{}"), "{}");
    assert_eq!(decode("a.tf", b"# caf\xe9\na = 1"), "# café\na = 1");
    assert_eq!(decode("a.tf", b"a = \"# caf\xe9\""), "The byte 0xe9 is not valid UTF-8. Save a.tf as UTF-8.");
    assert_eq!(decode("a.tftpl", b"# caf\xe9"), "The byte 0xe9 is not valid UTF-8. Save a.tftpl as UTF-8.");
    assert!(decode("a.tf", b"# note\ra = 1\r").contains("carriage return alone"));
    for utf16 in [&b"\xff\xfea\0=\0"[..], b"\xfe\xff\0a\0=", b"a\0=\0"] {
        assert_eq!(decode("a.tf", utf16), "a.tf is encoded as UTF-16. Save it as UTF-8.");
    }
}

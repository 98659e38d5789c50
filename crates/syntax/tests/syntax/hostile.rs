//! Input that is very deep, or damaged at random.

use terrane_syntax::{Expr, MAX_NESTING, format, parse_file, parse_json_file, parse_template};

use crate::{source, value};

fn on_large_stack(work: fn()) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(work).unwrap().join().unwrap();
}

fn height(expr: &Expr) -> usize {
    let mut below = 0;
    expr.children(&mut |child| below = below.max(height(child)));
    below + 1
}

#[test]
fn long_conditions_and_wide_collections_are_accepted() {
    on_large_stack(|| {
        assert_eq!(height(&value(&vec!["a.b == 1"; 2_000].join(" || "))), 2_001);
        assert_eq!(height(&value(&("a == 1 ? 2 : ".repeat(2_000) + "3"))), 2_002);
        assert_eq!(height(&value(&("[".repeat(2_000) + &"]".repeat(2_000)))), 2_000);
        assert_eq!(height(&value(&format!("[{}]", "1 + 2,".repeat(2 * MAX_NESTING)))), 3);
        assert_eq!(height(&value(&format!("\"{}\"", "%{ if a }x%{ endif }".repeat(2 * MAX_NESTING)))), 2);
    });
}

#[test]
fn every_way_to_grow_a_tree_meets_the_limit() {
    on_large_stack(|| {
        let many = 2 * MAX_NESTING;
        let nest = |open: &str, close: &str| format!("v = {}a{}\n", open.repeat(many), close.repeat(many));
        let chain_in_chain = format!("v = {}a{}\n", "(".repeat(10), ("+1".repeat(MAX_NESTING / 4) + ")").repeat(10));
        for text in [
            format!("v = {}1{}\n", "(".repeat(200_000), ")".repeat(200_000)),
            nest("[", "]"),
            nest("{a=", "}"),
            nest("f(", ")"),
            nest("\"${", "}\""),
            nest("!", ""),
            nest("a ? 1 : ", ""),
            nest("", " + 1"),
            nest("", "[k]"),
            nest("", "[*]"),
            nest("", ".*[0]"),
            chain_in_chain,
            format!("v = \"{}{}\"\n", "%{if a}".repeat(many), "%{endif}".repeat(many)),
            "a {\n".repeat(many) + &"}\n".repeat(many),
        ] {
            let (_, diagnostics) = parse_file(&source(&text));
            assert_eq!(
                diagnostics.iter().map(|it| &it.summary).collect::<Vec<_>>(),
                ["Nesting too deep"],
                "{text:.20}"
            );
        }
        assert_eq!(parse_json_file(&source(&"[".repeat(200_000))).1[0].summary, "Nesting too deep");
        assert_eq!(parse_template(&source(&"%{for a in b}".repeat(many))).unwrap_err()[0].summary, "Nesting too deep");
    });
}

#[test]
fn damaged_text_gives_errors_in_range_or_formats_to_text_that_parses() {
    let native = "a \"é\" b {\n  c = [for k, v in f(x...)[*].y : \"${~ v }\\n\" if !k] # é\n  d = { e = <<-T\n  %{ if a }é$${%{ endif }\n  T\n  }\n  g = \"${ 1.5e3 /* é */ }\"\n}\n";
    let json = r#"{"a": [{"é": "\u00e9${b[\"c\"]}"}, -1.5e3, null], "dynamic": {"x": {"content": {}}}}"#;
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5_000 {
        let mut text: Vec<char> = random.choice([native, json]).unwrap().chars().collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..text.len()), text[random.usize(..text.len())]);
            match random.u8(..8) {
                0 => text.truncate(at + 4),
                1..4 if text.len() > 1 => drop(text.remove(at)),
                _ => text.insert(at, other),
            }
        }
        let file = source(&String::from_iter(text));
        let (body, mut errors) = parse_json_file(&file);
        for attribute in &body.attributes {
            assert!(height(&attribute.expr) < 10);
            errors.keep(attribute.as_blocks(1));
        }
        errors.keep(parse_template(&file));
        if let Some(formatted) = errors.keep(format(&file)) {
            assert!(parse_file(&source(&formatted)).1.is_empty(), "{formatted}");
        }
        for span in errors.iter().filter_map(|error| error.subject.clone()) {
            assert!(file.text().get(span.start as usize..span.end as usize).is_some(), "{}", file.text());
        }
    }
}

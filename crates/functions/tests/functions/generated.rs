//! Inputs too large or too many to write down.

use terrane_functions::all;
use terrane_value::Value;

use crate::{call, call_in, evaluate, planning};

fn apply(name: &str, text: impl ToString) -> String {
    call(name, &[Value::string(text.to_string())]).unwrap().as_str().unwrap().into()
}

/// These span several blocks and several moves of the window. The digests are of OpenTofu's output.
#[test]
fn long_gzip_streams_match() {
    let check = |digest: &str, piece: fn(usize, usize) -> String| {
        let text: String = (0..12_000).map(|n| piece(n / 1000, n % 1000)).collect();
        let compressed = apply("base64gzip", &text);
        assert_eq!(apply("md5", &compressed), digest);
        assert_eq!(apply("base64gunzip", compressed), text);
    };
    check("a10312de33b23fbdac851b4bbfc923b9", |i, j| format!("{i}-{j}"));
    check("f246916e58179f839cbd48b79f461174", |_, _| "a".repeat(22));
    check("352e14cc7477f1da980f12fae71a3d5b", |i, j| apply("base64sha256", i * j)[..j % 17].into());
    check("9868d4c25122a06686e83728d02c743d", |_, j| apply("base64sha512", j % 372));
}

fn random_text(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

/// `fileset` is left out, because random patterns would search the disk.
#[test]
fn any_arguments_give_an_error_or_the_declared_type() {
    const SAMPLES: &str = r#"null; true; 0; 2; -1; 0.5; 1e30; pow(0, -1); -9223372036854775808; ""; "a"; "é%"; "::/0";
        "2024-01-01T00:00:00Z"; []; {}; [null]; [1, "a"]; [[], {}]; tolist([null]); toset([null]); toset([]);
        tolist([[1]]); tomap({}); { a = null }; { a = [null] }; true ? null : [1]; true ? null : { a = 1 }; local.s;
        jsondecode(local.s); split(",", local.s); [jsondecode(local.s), 1]; toset([local.s, "a"]); sensitive([1]);
        toset([jsondecode(local.s)]); tomap(jsondecode(local.s)); [sensitive(null)]; sensitive(local.s)"#;
    const PIECES: &[&str] = &[
        "%", "[", "]", "{", "}", "(", ")", "\\", "\"", "'", "é", "0", "1", "9", ".", ",", ":", "-", "/x", "$", "?",
        "x", "p", "Q", "h", "s", "\n", " ", "|", "!", "&", "^",
    ];
    let samples: Vec<Value> = SAMPLES.split(';').map(|source| evaluate(source.trim()).unwrap()).collect();
    let (mut random, environment) = (fastrand::Rng::with_seed(2), planning());
    for function in all().filter(|function| function.name != "fileset") {
        for _ in 0..600 {
            let count = function.parameters.len() + function.variadic.map_or(0, |_| random.usize(..4));
            let argument = |_| match random.usize(..3) {
                0 => Value::string(random_text(&mut random, PIECES, 8)),
                _ => samples[random.usize(..samples.len())].clone(),
            };
            let arguments: Vec<Value> = (0..count).map(argument).collect();
            if let Ok(result) = call_in(&environment, function.name, &arguments) {
                let fits = result.is_untyped() || terrane_value::conforms(&result.ty(), &function.returns.ty()).is_ok();
                assert!(fits, "{}{arguments:?} gave {result:?}", function.name);
            }
        }
    }
}

//! The files in `tests/cases`: each expression is followed by `=>` and what OpenTofu 1.11.5 planned for it.

use terrane_eval::Memo;

use crate::fixture::{Fixture, describe, expr};

fn check(cases: &str) {
    let fixture = Fixture::new();
    let lines: Vec<&str> = cases.lines().filter(|line| !line.starts_with('#')).collect();
    let mut wrong = Vec::new();
    for case in lines.chunks(2) {
        let (expr, memo) = (expr(case[0]), Memo::default());
        // The last evaluation finds what the one before has left in the memo.
        let evaluators =
            [fixture.evaluator(), fixture.evaluator().with_memo(&memo), fixture.evaluator().with_memo(&memo)];
        for mut evaluator in evaluators {
            let result = evaluator.evaluate(&expr);
            assert!(result.as_ref().err().is_none_or(|errors| errors.has_errors()), "{} fails silently", case[0]);
            let got = format!("=> {}", result.map_or("error".into(), |value| describe(&value)));
            if got != case[1] {
                wrong.push(format!("{}\n  expected {}\n  got      {got}", case[0], case[1]));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

macro_rules! recorded {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("../cases/", stringify!($name), ".txt")));
        }
    )*};
}

recorded!(access, calls, conditionals, loops, objects, operators, rendering, splats, templates);

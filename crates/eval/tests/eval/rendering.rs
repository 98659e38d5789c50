//! Templates from files and strings: their errors, their limits, and compiling them once.

use terrane_eval::render_template;

use crate::fixture::{Fixture, content, on_large_stack, places};

/// Evaluates the template `text`, which has itself as the variable `t`, and `n`.
fn recursive(text: &str, n: usize) -> Result<String, String> {
    let fixture = Fixture::new().with("t", &terrane_syntax::quote(text));
    let result = fixture.evaluate(&format!("templatestring(t, {{ t = t, n = {n} }})"));
    result.map(|value| content(&value)).map_err(|errors| errors.to_string())
}

#[test]
fn a_text_is_rendered_with_variables_and_functions() {
    let fixture = Fixture::new().with("vars", r#"{ name = "a" }"#);
    let render = |text| render_template(&fixture.context, "<inline>", text, &fixture.names["vars"]);
    assert_eq!(content(&render("hi ${upper(try(name.first, name))}").unwrap()), r#""hi A""#);
    let errors = render("${nmae}").unwrap_err();
    assert_eq!(places(&errors), ["Template variable not given @ nmae"]);
    assert!(errors[0].detail.ends_with(r#"Did you mean "name"?"#));
    let errors = render("${provider::test::tick(1)}").unwrap_err();
    assert_eq!(places(&errors), ["Provider function in a template @ provider::test::tick"]);
}

#[test]
fn a_text_is_compiled_once() {
    let fixture = Fixture::new().with("vars", "{}");
    let source = || {
        let errors = render_template(&fixture.context, "<inline>", "${a}", &fixture.names["vars"]).unwrap_err();
        errors[0].subject.clone().unwrap().source
    };
    assert_eq!(source().serial(), source().serial());
}

#[test]
fn a_file_is_rendered_as_it_is_now() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tftpl");
    let (fixture, call) = (Fixture::new(), format!("templatefile({:?}, {{}})", path.to_str().unwrap()));
    assert!(fixture.evaluate(&call).is_err());
    for text in ["first", "second"] {
        std::fs::write(&path, text).unwrap();
        assert_eq!(fixture.evaluate(&call).unwrap().as_str(), Some(text));
    }
}

#[test]
fn an_error_points_at_the_call_and_names_the_place_in_the_file() {
    let errors = Fixture::new().evaluate(r#"templatefile("tests/templates/tree.tftpl", { n = [[5]] })"#).unwrap_err();
    assert_eq!(places(&errors), ["Template cannot be rendered @ templatefile"]);
    assert!(errors[0].detail.starts_with("At tests/templates/tree.tftpl:1:13: Nothing to loop over."), "{errors}");
    assert_eq!(errors[0].values[0].statement, "is 5");
}

#[test]
fn recursion_that_ends_is_rendered() {
    on_large_stack(|| {
        let countdown = "${n}%{if n > 0}${templatestring(t, { t = t, n = n - 1 })}%{endif}";
        assert_eq!(recursive(countdown, 3).unwrap(), r#""3210""#);
    });
}

#[test]
fn endless_recursion_names_the_limit() {
    on_large_stack(|| {
        let again = "templatestring(t, { t = t, n = n })";
        for text in
            [format!("${{{again}}}"), format!("${{{again}}}${{{again}}}"), format!("${{try({again}, 1)}}").repeat(2)]
        {
            assert!(recursive(&text, 0).unwrap_err().contains("limit of 1024 levels"), "{text}");
        }
        let deep = format!("${{{}{again}{}}}", "abs(".repeat(4900), ")".repeat(4900));
        assert!(recursive(&deep, 0).unwrap_err().contains("levels of expressions"));
    });
}

//! Makes random expressions from the forms in `grammar.txt`, and smaller ones from a given one.

use std::collections::BTreeMap;
use std::fmt;

use crate::random::Random;

/// The sorts that a name of a loop, or a value of the wrong sort, may stand in for.
const VALUE_SORTS: [&str; 6] = ["any", "string", "number", "bool", "list", "collection"];

#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    sort: &'static str,
    form: &'static str,
    /// One for each hole of the form.
    parts: Vec<Expression>,
}

struct Hole {
    text_before: &'static str,
    sort: &'static str,
    in_loop: bool,
}

pub struct Grammar(BTreeMap<&'static str, Vec<&'static str>>);

/// The holes of a form, and the text after the last.
fn holes(mut form: &'static str) -> (Vec<Hole>, &'static str) {
    let mut holes = Vec::new();
    while let Some((text_before, rest)) = form.split_once('@') {
        let name = rest.trim_start_matches('@');
        let (sort, after) = name.split_at(name.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(name.len()));
        holes.push(Hole { text_before, sort, in_loop: rest.starts_with('@') });
        form = after;
    }
    (holes, form)
}

impl Grammar {
    pub fn load() -> Grammar {
        let (mut sorts, mut current) = (BTreeMap::<_, Vec<_>>::new(), "");
        for line in include_str!("grammar.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                Some(name) if !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase()) => current = name,
                _ => sorts.entry(current).or_default().push(line),
            }
        }
        Grammar(sorts)
    }

    pub fn expression(&self, random: &mut Random) -> Expression {
        let depth = random.pick(&[1, 2, 2, 3, 3, 4]);
        self.generate("any", depth, false, random)
    }

    fn generate(&self, sort: &'static str, depth: usize, in_loop: bool, random: &mut Random) -> Expression {
        let is_alias = |form: &str| form.starts_with('@') && self.0.contains_key(&form[1..]);
        let is_value = VALUE_SORTS.contains(&sort);
        let forms = self.0[sort].iter().copied();
        let fitting: Vec<_> = forms.filter(|form| is_alias(form) || form.contains('@') == (depth > 0)).collect();
        let form = match random.below(100) {
            0..35 if in_loop && matches!(sort, "any" | "string" | "key") => random.pick(&["k", "v", "v"]),
            35 | 36 if is_value => "@any",
            37 => random.pick(&["null", "local.any", "tostring(null)"]),
            38..55 if depth > 0 => random.pick(&self.0["wrapper"]),
            38..43 => "sensitive(@same)",
            _ if fitting.is_empty() => random.pick(&self.0[sort]),
            _ => random.pick(&fitting),
        };
        if is_alias(form) {
            return self.generate(&form[1..], depth, in_loop, random);
        }
        let part = |hole: Hole| {
            let depth = depth.saturating_sub(random.pick(&[1, 1, 2]));
            self.generate(if hole.sort == "same" { sort } else { hole.sort }, depth, in_loop || hole.in_loop, random)
        };
        Expression { sort, form, parts: holes(form).0.into_iter().map(part).collect() }
    }

    /// Each expression that results if one node gives way to a part of it or to a constant, shortest first.
    pub fn smaller(&self, expression: &Expression) -> Vec<Expression> {
        let mut smaller = self.variants(expression);
        let length = expression.to_string().len();
        smaller.retain(|variant| variant.to_string().len() < length);
        smaller.sort_by_cached_key(|variant| (variant.to_string().len(), variant.to_string()));
        smaller.dedup();
        smaller
    }

    fn variants(&self, whole: &Expression) -> Vec<Expression> {
        let mut variants: Vec<Expression> = whole.descendants().into_iter().cloned().collect();
        let constants = self.0[whole.sort].iter().filter(|form| !form.contains('@'));
        let constants = constants.enumerate().filter(|(index, form)| *index < 2 || form.starts_with("local."));
        variants.extend(constants.map(|(_, form)| Expression { sort: whole.sort, form, parts: Vec::new() }));
        for (index, part) in whole.parts.iter().enumerate() {
            variants.extend(self.variants(part).into_iter().map(|variant| {
                let mut whole = whole.clone();
                whole.parts[index] = variant;
                whole
            }));
        }
        variants
    }
}

impl Expression {
    fn descendants(&self) -> Vec<&Expression> {
        self.parts.iter().flat_map(|part| [part].into_iter().chain(part.descendants())).collect()
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (holes, end) = holes(self.form);
        holes.iter().zip(&self.parts).try_for_each(|(hole, part)| write!(f, "{}{part}", hole.text_before))?;
        f.write_str(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_hole_names_a_sort() {
        let grammar = Grammar::load();
        for form in grammar.0.values().flatten() {
            assert!(
                holes(form).0.iter().all(|hole| hole.sort == "same" || grammar.0.contains_key(hole.sort)),
                "{form}"
            );
        }
    }

    #[test]
    fn an_expression_shrinks_to_its_parts_and_to_constants() {
        let string = |form, parts| Expression { sort: "string", form, parts };
        let whole = string("upper(@string)", vec![string("md5(@string)", vec![string("\"long\"", Vec::new())])]);
        let smaller: Vec<String> = Grammar::load().smaller(&whole).iter().map(Expression::to_string).collect();
        for expected in ["\"long\"", "md5(\"long\")", "upper(\"long\")", "upper(md5(\"a\"))"] {
            assert!(smaller.iter().any(|text| text == expected), "{expected} is not in {smaller:?}");
        }
    }
}

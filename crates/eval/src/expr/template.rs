//! String templates: interpolation, `%{if}` and `%{for}`.

use terrane_functions::stable_prefix;
use terrane_syntax::{Expr, TemplateFor, TemplateIf, TemplatePart};
use terrane_value::{Excess, MAX_STRING_BYTES, Marks, Refinement, Type, Value, normalize};

use crate::Evaluator;
use crate::bindings::turns;

/// OpenTofu remembers no more bytes than this of how an unknown string starts.
const MAX_PREFIX_BYTES: usize = 128;

/// What is to say about some text besides its characters.
struct Written {
    known: bool,
    marks: Marks,
}

impl Written {
    const PLAIN: Written = Written { known: true, marks: Marks::NONE };
    const UNKNOWN: Written = Written { known: false, marks: Marks::NONE };
}

impl Evaluator<'_> {
    pub(super) fn template(&mut self, parts: &[TemplatePart]) -> Value {
        let mut text = String::with_capacity(64);
        let written = self.write_parts(parts, &mut text);
        if written.known {
            return Value::string(text).with_marks(written.marks);
        }
        let start = normalize(text[..text.floor_char_boundary(MAX_PREFIX_BYTES)].into());
        let known = Refinement { not_null: true, prefix: Some(stable_prefix(&start).into()), ..Refinement::default() };
        Value::unknown(Type::String).refined(known).with_marks(written.marks)
    }

    /// Appends the parts that come before the first one that is not wholly known.
    fn write_parts(&mut self, parts: &[TemplatePart], text: &mut String) -> Written {
        let mut marks = Marks::NONE;
        let mut unknown_from = None;
        for part in parts {
            self.reuse.note_step();
            let start = text.len();
            let written = match part {
                TemplatePart::Text(literal) => {
                    text.push_str(literal);
                    Written::PLAIN
                }
                TemplatePart::Interpolation(expr) => self.interpolate(expr, text),
                TemplatePart::If(choice) => self.within_directive(|this| this.write_if(choice, text)),
                TemplatePart::For(each) => self.within_directive(|this| this.write_for(each, text)),
            };
            marks |= written.marks;
            if !written.known {
                unknown_from.get_or_insert(start);
            }
        }
        text.truncate(unknown_from.unwrap_or(text.len()));
        Written { known: unknown_from.is_none(), marks }
    }

    fn within_directive(&mut self, write: impl FnOnce(&mut Self) -> Written) -> Written {
        self.depth += 1;
        let written = write(self);
        self.depth -= 1;
        written
    }

    fn interpolate(&mut self, expr: &Expr, text: &mut String) -> Written {
        let value = self.eval(expr);
        let written =
            Written { known: value.is_known(), marks: if value.is_null() { Marks::NONE } else { value.marks() } };
        if written.known {
            let string =
                self.require(expr, value, &Type::String, "Value cannot be interpolated", "An interpolated value");
            text.push_str(string.as_ref().and_then(Value::as_str).unwrap_or_default());
            self.bound_text(text, expr);
        }
        written
    }

    fn bound_text(&mut self, text: &str, expr: &Expr) {
        if text.len() > MAX_STRING_BYTES {
            self.fail_too_large(Excess::String, &expr.span);
        }
    }

    /// As in a conditional, the branch that is not taken gives its marks but not its errors.
    fn write_if(&mut self, directive: &TemplateIf, text: &mut String) -> Written {
        let Some((choice, marks)) = self.choose(&directive.condition) else { return Written::UNKNOWN };
        let mut written = Written { known: false, marks };
        for (branch, parts) in [(true, &directive.then), (false, &directive.otherwise)] {
            if choice == Some(branch) {
                let taken = self.write_parts(parts, text);
                written.known = taken.known;
                written.marks |= taken.marks;
            } else {
                let start = text.len();
                written.marks |= self.quietly(|this| this.write_parts(parts, text)).0.marks;
                text.truncate(start);
            }
        }
        written
    }

    fn write_for(&mut self, directive: &TemplateFor, text: &mut String) -> Written {
        let Some(collection) = self.iterable(&directive.collection, "A for directive").filter(Value::is_known) else {
            return Written::UNKNOWN;
        };
        let own_marks = collection.marks();
        let mut all = Written { known: true, marks: own_marks };
        self.bindings.enter(directive.key_name.clone(), directive.value_name.clone(), own_marks);
        for (key, value) in turns(&collection) {
            self.bindings.turn(key, value);
            let turn = self.write_parts(&directive.body, text);
            self.bound_text(text, &directive.collection);
            all.known &= turn.known && !self.given_up;
            all.marks |= turn.marks;
            if self.given_up {
                break;
            }
        }
        self.bindings.leave();
        // OpenTofu leaves out the marks of the body until all of it is known.
        if all.known { all } else { Written { known: false, marks: own_marks } }
    }
}

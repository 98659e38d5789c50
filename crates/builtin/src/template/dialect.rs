//! The template language as the plugin has it, from before Terraform 0.12 was released, translated into today's.
//!
//! A translation never adds or drops a line, so messages name the right one.

use std::ops::Range;

use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_syntax::{Call, Expr, ExprKind, parse_template};

/// The plugin's functions that still mean the same.
const UNCHANGED: &str = "abs base64decode base64encode base64gzip base64sha256 base64sha512 basename bcrypt ceil chomp \
    chunklist cidrhost cidrnetmask cidrsubnet coalesce compact concat contains csvdecode dirname distinct element file \
    filebase64 filebase64sha256 filebase64sha512 fileexists filemd5 filesha1 filesha256 filesha512 floor format \
    formatdate formatlist indent index join jsondecode jsonencode keys length log lookup lower matchkeys max md5 merge \
    min pathexpand pow replace reverse rsadecrypt setproduct sha1 sha256 sha512 signum slice sort split timeadd \
    timestamp title tobool tolist tomap tonumber tostring transpose trimspace upper urlencode uuid values zipmap";

/// Those that are gone or changed, with the text to put before and after their arguments.
const TRANSLATED: [(&str, &str, &str); 5] = [
    ("coalescelist", "tolist(coalescelist(", "))"),
    ("list", "tolist([", "])"),
    ("map", "[for a in [[", "]] : tomap({for i, key in a : key => a[i + 1] if i % 2 == 0})][0]"),
    ("sethaselement", "contains(", ")"),
    // A length of zero meant the rest of the string.
    ("substr", "[for a in [[", "]] : substr(a[0], a[1], tonumber(a[2]) == 0 ? -1 : a[2])][0]"),
];

/// Those whose results we cannot reproduce: sets had another order, and `flatten` left tuples alone.
const NOT_REPRODUCED: [&str; 4] = ["flatten", "setintersection", "setunion", "toset"];

type Edit = (Range<usize>, &'static str);

pub(super) fn parse(text: &str) -> Result<Expr, Diagnostics> {
    let mut text = with_modern_escapes(text);
    let parse = |text: &str| parse_template(Source::new("<template>", text));
    let template = parse(&text)?;
    let (mut edits, mut errors) = (Vec::new(), Diagnostics::new());
    visit_calls(&template, &mut |call| errors.extend(translate(call, &mut edits).err()));
    if errors.into_result(edits.is_empty())? {
        return Ok(template);
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    edits.into_iter().for_each(|(range, replacement)| text.replace_range(range, replacement));
    parse(&text)
}

/// The plugin pairs signs off from the left, so in `$$${a}` it finds `$$` and an interpolation. Today that is an escape.
fn with_modern_escapes(text: &str) -> String {
    let mut modern = String::with_capacity(text.len());
    for piece in text.split_inclusive('{') {
        let head = piece.strip_suffix('{').unwrap_or_default();
        let sign = if head.ends_with('%') { '%' } else { '$' };
        let (before, signs) = head.split_at(head.trim_end_matches(sign).len());
        if signs.len() >= 3 && signs.len() % 2 == 1 {
            modern.push_str(&format!("{before}${{\"{}\"}}{sign}{{", &signs[1..]));
        } else {
            modern.push_str(piece);
        }
    }
    modern
}

fn visit_calls(expr: &Expr, visit: &mut dyn FnMut(&Call)) {
    if let ExprKind::Call(call) = &expr.kind {
        visit(call);
    }
    expr.children(&mut |child| visit_calls(child, visit));
}

fn translate(call: &Call, edits: &mut Vec<Edit>) -> Result<(), Diagnostic> {
    let name = call.name.text.as_str();
    let refuse = |summary, detail: String| Err(Diagnostic::error(summary, detail).at(call.name.span));
    let Some((_, before, after)) = TRANSLATED.iter().find(|(old, ..)| *old == name).filter(|_| !call.expand_last)
    else {
        return if UNCHANGED.split(' ').any(|known| known == name) {
            Ok(())
        } else if NOT_REPRODUCED.contains(&name) || TRANSLATED.iter().any(|(old, ..)| *old == name) {
            let detail = format!(
                "The built-in template provider cannot reproduce the plugin's result for this call of {name}. \
                 Set TERRANE_BUILTIN_PROVIDERS=off to use the plugin, or use templatefile."
            );
            refuse("Function not supported", detail)
        } else {
            refuse("No such function", format!("The template provider has no function {name}. Try templatefile."))
        };
    };
    let count = call.arguments.len();
    let wanted = match name {
        "list" if count == 0 => "at least one argument",
        "map" if count == 0 || count % 2 == 1 => "pairs of a key and a value",
        "substr" if count != 3 => "three arguments",
        _ => "",
    };
    if !wanted.is_empty() {
        return refuse("Wrong number of arguments", format!("The function {name} takes {wanted}."));
    }
    let (start, close) = (call.name.span.start as usize, call.close.start as usize);
    let open = start + call.name.span.source.text()[start..close].find('(').unwrap_or_default();
    edits.extend([(start..call.name.span.end as usize, ""), (open..open + 1, *before), (close..close + 1, *after)]);
    Ok(())
}

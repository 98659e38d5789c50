//! Tuples, objects and `for` expressions.

use ecow::EcoString;

use super::{Parsed, Parser, SyntaxError, fitted};
use crate::lexer::{Kind, Token};
use crate::{Expr, ExprKind, For, ObjectItem};

/// The `k, v in collection` that expressions and template directives share.
pub(super) struct ForClause {
    pub key_name: Option<EcoString>,
    pub value_name: EcoString,
    pub collection: Expr,
}

impl Parser<'_> {
    /// Expressions with commas between them, and perhaps one after the last. Leaves the closing token.
    pub(super) fn comma_separated(&mut self, close: Kind) -> Parsed<Vec<Expr>> {
        let mut elements = Vec::new();
        while self.peek().kind != close && self.peek().kind != Kind::End {
            elements.push(self.expression()?);
            if self.take_if(Kind::Comma).is_none() {
                break;
            }
        }
        Ok(fitted(elements))
    }

    pub(super) fn tuple(&mut self) -> Parsed<Expr> {
        let open = self.take();
        if self.take_keyword("for") {
            return self.for_expression(open);
        }
        let elements = self.comma_separated(Kind::CloseBracket)?;
        let span = self.close(open, Kind::CloseBracket, "`,` or `]`")?;
        Ok(Expr { kind: ExprKind::Tuple(elements), span })
    }

    pub(super) fn object(&mut self) -> Parsed<Expr> {
        let open = self.take();
        if self.take_keyword("for") {
            return self.for_expression(open);
        }
        self.with_newlines(true, |parser| {
            let mut items = Vec::new();
            loop {
                while parser.take_if(Kind::Newline).is_some() {}
                if matches!(parser.peek().kind, Kind::CloseBrace | Kind::End) {
                    break;
                }
                items.push(parser.object_item()?);
                if parser.take_if(Kind::Comma).is_none() && parser.peek().kind != Kind::Newline {
                    break;
                }
            }
            let span = parser.close(open, Kind::CloseBrace, "`,`, `}` or the end of the line")?;
            Ok(Expr { kind: ExprKind::Object(fitted(items)), span })
        })
    }

    fn object_item(&mut self) -> Parsed<ObjectItem> {
        let mut key = self.expression()?;
        match &key.kind {
            ExprKind::Null => key.kind = ExprKind::String("null".into()),
            ExprKind::Bool(word) => key.kind = ExprKind::String(word.to_string().into()),
            ExprKind::Traversal(name) if name.steps.is_empty() => key.kind = ExprKind::String(name.root.text.clone()),
            _ => {}
        }
        if self.take_if(Kind::Colon).is_none() {
            self.expect(Kind::Assign, "`=` and a value after the key")?;
        }
        Ok(ObjectItem { key, value: self.expression()? })
    }

    pub(super) fn for_clause(&mut self) -> Parsed<ForClause> {
        let mut key_name = None;
        let mut value_name = self.name("a name for the element after `for`")?.text;
        if self.take_if(Kind::Comma).is_some() {
            key_name = Some(std::mem::replace(&mut value_name, self.name("a second name after `,`")?.text));
        }
        if !self.take_keyword("in") {
            return Err(self.unexpected("`in` and a collection"));
        }
        Ok(ForClause { key_name, value_name, collection: self.expression()? })
    }

    fn for_expression(&mut self, open: Token) -> Parsed<Expr> {
        let ForClause { key_name, value_name, collection } = self.for_clause()?;
        self.expect(Kind::Colon, "`:` after the collection")?;
        let makes_object = open.kind == Kind::OpenBrace;
        let mut key = None;
        if makes_object {
            key = Some(self.expression()?);
            self.expect(Kind::Arrow, "`=>` and a value, since a `for` in braces makes an object")?;
        }
        let value = self.expression()?;
        let next = self.peek();
        if !makes_object && matches!(next.kind, Kind::Arrow | Kind::Ellipsis) {
            let detail = "A `for` in square brackets makes a tuple, which has no keys. To make an object, use braces.";
            return Err(SyntaxError::new("Keys in a tuple", detail, &self.span(next)));
        }
        let group = self.take_if(Kind::Ellipsis).is_some();
        let condition = if self.take_keyword("if") { Some(self.expression()?) } else { None };
        let close = if makes_object { Kind::CloseBrace } else { Kind::CloseBracket };
        let span = self.close(open, close, "the closing bracket of the `for` expression")?;
        let parts = For { key_name, value_name, collection, key, value, condition, group };
        Ok(Expr { kind: ExprKind::For(Box::new(parts)), span })
    }
}

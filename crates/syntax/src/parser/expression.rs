//! Operators, terms, calls, and the steps and splats that follow a term.

use terrane_diag::Span;

use super::{Parsed, Parser, SyntaxError};
use crate::lexer::{Kind, Token};
use crate::{BinaryOp, Call, Conditional, Expr, ExprKind, NumberLiteral, Splat, Step, StepKind, Traversal, UnaryOp};

/// The operator and how tightly it binds. All of them group from the left.
fn binary_operator(kind: Kind) -> Option<(BinaryOp, u8)> {
    Some(match kind {
        Kind::Or => (BinaryOp::Or, 1),
        Kind::And => (BinaryOp::And, 2),
        Kind::Equal => (BinaryOp::Equal, 3),
        Kind::NotEqual => (BinaryOp::NotEqual, 3),
        Kind::Less => (BinaryOp::Less, 4),
        Kind::LessOrEqual => (BinaryOp::LessOrEqual, 4),
        Kind::Greater => (BinaryOp::Greater, 4),
        Kind::GreaterOrEqual => (BinaryOp::GreaterOrEqual, 4),
        Kind::Plus => (BinaryOp::Add, 5),
        Kind::Minus => (BinaryOp::Subtract, 5),
        Kind::Star => (BinaryOp::Multiply, 6),
        Kind::Slash => (BinaryOp::Divide, 6),
        Kind::Percent => (BinaryOp::Modulo, 6),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let first = parser.operators(0)?;
            if parser.take_if(Kind::Question).is_some() { parser.conditional(first) } else { Ok(first) }
        })
    }

    fn conditional(&mut self, condition: Expr) -> Parsed<Expr> {
        self.deepen()?;
        let then = self.expression()?;
        self.expect(Kind::Colon, "`:` and the result for when the condition is false")?;
        let otherwise = self.expression()?;
        let span = condition.span.to(&otherwise.span);
        Ok(Expr { kind: ExprKind::Conditional(Box::new(Conditional { condition, then, otherwise })), span })
    }

    /// A chain of the operators that bind more tightly than `floor`.
    fn operators(&mut self, floor: u8) -> Parsed<Expr> {
        let mut left = self.operand()?;
        while let Some((operator, binding)) = binary_operator(self.peek().kind).filter(|&(_, binding)| binding > floor)
        {
            self.deepen()?;
            self.take();
            let right = self.nested(|parser| parser.operators(binding))?;
            let span = left.span.to(&right.span);
            left = Expr { kind: ExprKind::Binary(operator, Box::new(left), Box::new(right)), span };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let term = match self.peek().kind {
            Kind::Minus => return self.unary(UnaryOp::Negate),
            Kind::Bang => return self.unary(UnaryOp::Not),
            Kind::Ident => self.name_or_call(),
            Kind::Number => self.number(),
            Kind::OpenQuote | Kind::OpenHeredoc => self.enclosed_template(),
            Kind::OpenParen => self.with_newlines(false, Self::parentheses),
            Kind::OpenBracket => self.with_newlines(false, Self::tuple),
            Kind::OpenBrace => self.with_newlines(false, Self::object),
            _ => Err(self.missing_operand()),
        };
        self.steps(term?)
    }

    fn missing_operand(&mut self) -> SyntaxError {
        let token = self.peek();
        if self.input.text[token.start as usize..].starts_with("<<") {
            let detail =
                "A heredoc starts with <<NAME or <<-NAME, and nothing may follow on that line, not even a space.";
            return SyntaxError::new("Malformed heredoc", detail, &self.input.span(token.start, token.start + 2));
        }
        self.unexpected("an expression")
    }

    fn unary(&mut self, operator: UnaryOp) -> Parsed<Expr> {
        let sign = self.take();
        let operand = self.nested(Self::operand)?;
        Ok(Expr { span: self.span(sign).to(&operand.span), kind: ExprKind::Unary(operator, Box::new(operand)) })
    }

    fn parentheses(&mut self) -> Parsed<Expr> {
        let open = self.take();
        let inner = self.expression()?;
        let span = self.close(open, Kind::CloseParen, "`)`")?;
        Ok(Expr { kind: ExprKind::Parens(Box::new(inner)), span })
    }

    fn number(&mut self) -> Parsed<Expr> {
        let token = self.take();
        let (text, span) = (self.text(token), self.span(token));
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        if mantissa.matches('.').count() > 1 || exponent.parse::<i64>().is_err() {
            let detail = "A number has digits, at most one decimal point and at most one exponent. \
                          A version or an address needs quotes.";
            return Err(SyntaxError::new("Malformed number", detail, &span));
        }
        let literal = text.parse().map_or_else(|_| NumberLiteral::Text(text.into()), NumberLiteral::Int);
        Ok(Expr { kind: ExprKind::Number(literal), span })
    }

    fn name_or_call(&mut self) -> Parsed<Expr> {
        let name = self.take();
        if matches!(self.peek().kind, Kind::OpenParen | Kind::DoubleColon) {
            return self.call(name);
        }
        let kind = match self.text(name) {
            "null" => ExprKind::Null,
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            _ => ExprKind::Traversal(Traversal { root: self.ident(name), steps: Vec::new() }),
        };
        Ok(Expr { kind, span: self.span(name) })
    }

    fn call(&mut self, first: Token) -> Parsed<Expr> {
        let mut name = self.ident(first);
        while self.take_if(Kind::DoubleColon).is_some() {
            let part = self.name("the rest of a function name after `::`")?;
            name.text.push_str("::");
            name.text.push_str(&part.text);
            name.span = name.span.to(&part.span);
        }
        let open = self.expect(Kind::OpenParen, "`(` after the name of a function")?;
        self.with_newlines(false, |parser| {
            let arguments = parser.comma_separated(Kind::CloseParen)?;
            let expand_last = parser.take_if(Kind::Ellipsis).is_some();
            let wanted = if expand_last { "`)`, since only the last argument can be expanded" } else { "`,` or `)`" };
            let close = parser.peek();
            let span = name.span.to(&parser.close(open, Kind::CloseParen, wanted)?);
            let call = Call { name, arguments, expand_last, close: parser.span(close) };
            Ok(Expr { kind: ExprKind::Call(Box::new(call)), span })
        })
    }

    fn steps(&mut self, mut expr: Expr) -> Parsed<Expr> {
        loop {
            let start = self.peek();
            if !matches!(start.kind, Kind::Dot | Kind::OpenBracket) {
                return Ok(expr);
            }
            self.take();
            expr = match (start.kind, self.take_if(Kind::Star)) {
                (Kind::Dot, None) => self.dot_step(start).and_then(|step| self.with_step(expr, step)),
                (Kind::Dot, Some(star)) => self.attribute_splat(expr, self.input.span(start.start, star.end)),
                (_, None) => self.with_newlines(false, |parser| parser.index(expr, start)),
                (_, Some(_)) => self.full_splat(expr, start),
            }?;
        }
    }

    fn with_step(&mut self, mut expr: Expr, step: Step) -> Parsed<Expr> {
        let span = expr.span.to(&step.span);
        if let ExprKind::Traversal(Traversal { steps, .. }) | ExprKind::Steps(_, steps) = &mut expr.kind {
            if steps.is_empty() {
                steps.reserve_exact(1);
            }
            steps.push(step);
            return Ok(Expr { span, ..expr });
        }
        self.deepen()?;
        Ok(Expr { kind: ExprKind::Steps(Box::new(expr), vec![step]), span })
    }

    /// What follows a dot: an attribute name, or an index in the old style.
    fn dot_step(&mut self, dot: Token) -> Parsed<Step> {
        let token = self.peek();
        let (text, span) = (self.text(token), self.input.span(dot.start, token.end));
        let kind = match token.kind {
            Kind::Ident => StepKind::Attribute(text.into()),
            Kind::Number => StepKind::Index(text.parse().map_err(|_| {
                let detail = "Only one whole number can follow a dot. Write indexes in brackets, as in [0][1].";
                SyntaxError::new("Malformed index", detail, &span)
            })?),
            _ => return Err(self.unexpected("an attribute name after `.`")),
        };
        self.take();
        Ok(Step { kind, span })
    }

    fn index(&mut self, collection: Expr, open: Token) -> Parsed<Expr> {
        let key = self.expression()?;
        let span = self.close(open, Kind::CloseBracket, "`]` after the key")?;
        match key.kind {
            ExprKind::String(key) => self.with_step(collection, Step { kind: StepKind::Key(key), span }),
            ExprKind::Number(NumberLiteral::Int(index)) => {
                self.with_step(collection, Step { kind: StepKind::Index(index), span })
            }
            _ => {
                self.deepen()?;
                Ok(Expr { span: collection.span.to(&span), kind: ExprKind::Index(Box::new(collection), Box::new(key)) })
            }
        }
    }

    /// `.*` applies only the steps written with a dot to each element. A `[key]` after them applies to the result.
    fn attribute_splat(&mut self, source: Expr, marker: Span) -> Parsed<Expr> {
        let mut each = Expr { kind: ExprKind::SplatItem, span: marker.clone() };
        while let Some(dot) = self.take_if(Kind::Dot) {
            if let Some(star) = self.take_if(Kind::Star) {
                let detail = "A `.*` cannot follow another `.*`. Write both as `[*]`.";
                return Err(SyntaxError::new("Splat inside a splat", detail, &self.span(star)));
            }
            let step = self.dot_step(dot)?;
            each = self.with_step(each, step)?;
        }
        self.splat(source, each, marker)
    }

    /// `[*]` applies all later steps to each element.
    fn full_splat(&mut self, source: Expr, open: Token) -> Parsed<Expr> {
        let marker = self.close(open, Kind::CloseBracket, "`]` after `[*`")?;
        let each = self.nested(|parser| parser.steps(Expr { kind: ExprKind::SplatItem, span: marker.clone() }))?;
        self.splat(source, each, marker)
    }

    fn splat(&mut self, source: Expr, each: Expr, marker: Span) -> Parsed<Expr> {
        self.deepen()?;
        Ok(Expr { span: source.span.to(&each.span), kind: ExprKind::Splat(Box::new(Splat { source, each, marker })) })
    }
}

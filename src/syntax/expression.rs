//! Parsing native expressions.

use std::mem::replace;

use super::cursor::{Parsed, Parser, check_height, failure};
use super::{
    Access, BinaryOperator, Call, Conditional, Expr, ExprKind, For, FunctionName, ObjectItem, Step, StepKind,
    Traversal, UnaryOperator,
};
use crate::diagnostic::Str;
use crate::value::{Number, Type, Value};

impl Parser<'_> {
    pub fn whole_expression(&mut self) -> Parsed<Expr> {
        self.in_brackets = true;
        let expr = self.expression()?;
        if self.ahead().is_empty() { check_height(expr) } else { Err(self.expected("the end of the expression")) }
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.descend()?;
        self.ahead();
        let start = self.at;
        let mut expr = self.operand()?;
        if self.operator().is_some() {
            expr = self.operations(start, expr)?;
        }
        if self.eat("?") {
            expr = self.conditional(start, expr)?;
        }
        self.depth -= 1;
        Ok(expr)
    }

    fn conditional(&mut self, start: usize, condition: Expr) -> Parsed<Expr> {
        let then = self.expression()?;
        self.expect(":", "\":\" and the result for a false condition")?;
        let otherwise = self.expression()?;
        Ok(self.node(start, ExprKind::Conditional(Box::new(Conditional { condition, then, otherwise }))))
    }

    fn operator(&mut self) -> Option<BinaryOperator> {
        Some(match self.ahead() {
            [b'|', b'|', ..] => BinaryOperator::Or,
            [b'&', b'&', ..] => BinaryOperator::And,
            [b'=', b'=', ..] => BinaryOperator::Equal,
            [b'!', b'=', ..] => BinaryOperator::NotEqual,
            [b'<', b'=', ..] => BinaryOperator::LessOrEqual,
            [b'>', b'=', ..] => BinaryOperator::GreaterOrEqual,
            [b'<', ..] => BinaryOperator::Less,
            [b'>', ..] => BinaryOperator::Greater,
            [b'+', ..] => BinaryOperator::Add,
            [b'-', ..] => BinaryOperator::Subtract,
            [b'*', ..] => BinaryOperator::Multiply,
            [b'/', b'*', ..] => return None,
            [b'/', ..] => BinaryOperator::Divide,
            [b'%', ..] => BinaryOperator::Modulo,
            _ => return None,
        })
    }

    /// Reads every operator and operand after `first`, with a stack of open chains in place of recursion.
    fn operations(&mut self, start: usize, first: Expr) -> Parsed<Expr> {
        let mut open: Vec<Chain> = Vec::new();
        let (mut start, mut operand) = (start, first);
        loop {
            let next = self.operator();
            let precedence = next.map_or(0, BinaryOperator::precedence);
            while let Some(mut chain) = open.pop_if(|chain| chain.pending.precedence() > precedence) {
                chain.rest.push((chain.pending, operand));
                start = chain.start;
                operand = self.node(start, ExprKind::Binary { first: chain.first, rest: chain.rest });
            }
            let Some(next) = next else { return Ok(operand) };
            match open.last_mut() {
                Some(chain) if chain.pending.precedence() == precedence => {
                    chain.rest.push((replace(&mut chain.pending, next), operand));
                }
                _ => open.push(Chain { start, first: Box::new(operand), rest: Vec::new(), pending: next }),
            }
            self.advance(next.symbol().len());
            self.ahead();
            start = self.at;
            operand = self.operand()?;
        }
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let ahead = self.ahead();
        let start = self.at;
        let kind = match ahead {
            [b'"', ..] => self.quoted_template(),
            [b'<', b'<', ..] => self.heredoc(),
            [b'0'..=b'9', ..] => self.number().map(ExprKind::Literal),
            [b'[', ..] => self.bracketed(Self::tuple),
            [b'{', ..] => self.bracketed(Self::object),
            [b'(', ..] => self.bracketed(Self::parenthesized),
            [b'-', ..] => self.unary(UnaryOperator::Negate),
            [b'!', ..] => self.unary(UnaryOperator::Not),
            _ => self.named(),
        };
        let base = self.node(start, kind?);
        if self.at_access() { self.with_accesses(start, base) } else { Ok(base) }
    }

    /// Consumes an opening bracket, and has `inside` read the rest with line breaks ignored.
    fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.advance(1);
        let outer = replace(&mut self.in_brackets, true);
        let result = inside(self);
        self.in_brackets = outer;
        result
    }

    fn unary(&mut self, operator: UnaryOperator) -> Parsed<ExprKind> {
        self.descend()?;
        self.advance(1);
        let operand = self.operand()?;
        self.depth -= 1;
        Ok(ExprKind::Unary(operator, Box::new(operand)))
    }

    fn parenthesized(&mut self) -> Parsed<ExprKind> {
        let inner = self.expression()?;
        self.expect(")", "\")\"")?;
        Ok(ExprKind::Wrapped(Box::new(inner)))
    }

    fn number(&mut self) -> Parsed<Value> {
        let (start, mut end, mut rest) = (self.at, self.at, self.bytes());
        // Dots count only when more of the number follows: `1.e3` is a number, and `1...` is not.
        loop {
            rest = match rest {
                [b'.', more @ ..] => {
                    rest = more;
                    continue;
                }
                [b'0'..=b'9', more @ ..]
                | [b'e' | b'E', b'0'..=b'9', more @ ..]
                | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', more @ ..] => more,
                _ => break,
            };
            end = self.text.len() - rest.len();
        }
        self.advance(end - start);
        self.number_from(start)
    }

    /// The number that was just consumed.
    pub fn number_from(&self, start: usize) -> Parsed<Value> {
        Number::parse(self.slice(start, self.at)).map(Value::number).map_err(|_| {
            let hint = "Write a number like 12, 0.5 or 1e6, of a usable size. Anything else needs quotes.";
            failure("Invalid number", &self.span_from(start), hint)
        })
    }

    fn named(&mut self) -> Parsed<ExprKind> {
        let start = self.at;
        let name = self.expect_name("an expression")?;
        if matches!(self.ahead(), [b'(', ..] | [b':', b':', ..]) {
            return self.call(start, name);
        }
        Ok(match name {
            "true" | "false" => ExprKind::Literal(Value::bool(name == "true")),
            "null" => ExprKind::Literal(Value::null(Type::Dynamic)),
            _ => ExprKind::Traversal(Traversal { root: name.into(), steps: Vec::new(), span: self.span_from(start) }),
        })
    }

    fn call(&mut self, start: usize, first: &str) -> Parsed<ExprKind> {
        let mut name = FunctionName { namespace: Vec::new(), name: first.into() };
        while self.eat("::") {
            name.namespace.push(replace(&mut name.name, self.expect_name("a function name after \"::\"")?.into()));
        }
        let name_span = self.span_from(start);
        if !self.ahead().starts_with(b"(") {
            return Err(self.expected("\"(\" and the function's arguments"));
        }
        let mut call = Box::new(Call { name, name_span, arguments: Vec::new(), expand_last: false });
        self.bracketed(|parser| parser.arguments(&mut call))?;
        Ok(ExprKind::Call(call))
    }

    fn arguments(&mut self, call: &mut Call) -> Parsed<()> {
        while !self.eat(")") {
            call.arguments.push(self.expression()?);
            if self.eat("...") {
                call.expand_last = true;
                return self.expect(")", "\")\", since only the last argument can end in \"...\"");
            }
            if !self.eat(",") {
                return self.expect(")", "\",\" or \")\" after an argument");
            }
        }
        Ok(())
    }

    fn tuple(&mut self) -> Parsed<ExprKind> {
        if self.eat_keyword("for") {
            return self.for_expression(false);
        }
        let mut elements = Vec::new();
        while !self.eat("]") {
            elements.push(self.expression()?);
            if !self.eat(",") {
                self.expect("]", "\",\" or \"]\" after an element")?;
                break;
            }
        }
        Ok(ExprKind::Tuple(elements))
    }

    fn object(&mut self) -> Parsed<ExprKind> {
        if self.eat_keyword("for") {
            return self.for_expression(true);
        }
        self.in_brackets = false;
        let mut items = Vec::new();
        while !self.skip(true).starts_with(b"}") {
            let key = self.expression()?;
            if !self.eat("=") && !self.eat(":") {
                return Err(self.expected("\"=\" and a value after the key"));
            }
            items.push(object_item(key, self.expression()?));
            if !self.eat(",") && !self.at_line_end() && !self.bytes().starts_with(b"}") {
                return Err(self.expected("\",\", a new line or \"}\" after a value"));
            }
        }
        self.advance(1);
        Ok(ExprKind::Object(items))
    }

    /// `key, value in collection`, shared with the `for` directive.
    pub fn for_header(&mut self) -> Parsed<(Option<Str>, Str, Expr)> {
        let mut names = (None, Str::from(self.expect_name("a variable name after \"for\"")?));
        if self.eat(",") {
            names = (Some(names.1), self.expect_name("a variable name for the value")?.into());
        }
        if !self.eat_keyword("in") {
            return Err(self.expected("\"in\" after the variable names"));
        }
        Ok((names.0, names.1, self.expression()?))
    }

    fn for_expression(&mut self, is_object: bool) -> Parsed<ExprKind> {
        let (key_name, value_name, collection) = self.for_header()?;
        self.expect(":", "\":\" after the collection")?;
        let value = self.expression()?;
        let mut each = Box::new(For { key_name, value_name, collection, key: None, value, filter: None, group: false });
        if is_object {
            self.expect("=>", "\"=>\" and a value after the key")?;
            each.key = Some(replace(&mut each.value, self.expression()?));
            each.group = self.eat("...");
        }
        if self.eat_keyword("if") {
            each.filter = Some(self.expression()?);
        }
        let (close, expected) = if is_object { ("}", "\"if\" or \"}\"") } else { ("]", "\"if\" or \"]\"") };
        self.expect(close, expected)?;
        Ok(ExprKind::For(each))
    }

    fn at_access(&mut self) -> bool {
        let ahead = self.ahead();
        matches!(ahead, [b'.' | b'[', ..]) && !ahead.starts_with(b"...")
    }

    fn with_accesses(&mut self, start: usize, mut base: Expr) -> Parsed<Expr> {
        let mut accesses = Vec::new();
        while self.at_access() {
            match (self.access()?, &mut base.kind) {
                (Access::Step(step), ExprKind::Traversal(traversal)) if accesses.is_empty() => {
                    traversal.span = self.span_from(start);
                    base.span = traversal.span.clone();
                    traversal.steps.push(step);
                }
                (access, _) => accesses.push(access),
            }
        }
        if accesses.is_empty() {
            return Ok(base);
        }
        Ok(self.node(start, ExprKind::Access { base: Box::new(base), accesses }))
    }

    fn access(&mut self) -> Parsed<Access> {
        let start = self.at;
        if self.eat(".") {
            return if self.eat("*") { self.attribute_splat(start) } else { self.dotted_step(start) };
        }
        let key = self.bracketed(|parser| {
            let key = if parser.eat("*") { None } else { Some(parser.expression()?) };
            parser.expect("]", "\"]\" after the index").map(|()| key)
        })?;
        let span = self.span_from(start);
        Ok(match key {
            Some(Expr { kind: ExprKind::Literal(key), .. }) => Access::Step(Step { kind: StepKind::Index(key), span }),
            Some(key) => Access::Index { key, span },
            None => Access::Splat { each: self.splat_accesses()?, span },
        })
    }

    fn splat_accesses(&mut self) -> Parsed<Vec<Access>> {
        self.descend()?;
        let mut each = Vec::new();
        while self.at_access() {
            each.push(self.access()?);
        }
        self.depth -= 1;
        Ok(each)
    }

    /// `.*` takes only the dotted steps after it.
    fn attribute_splat(&mut self, start: usize) -> Parsed<Access> {
        let span = self.span_from(start);
        let mut each = Vec::new();
        while self.at_access() && self.eat(".") {
            each.push(self.dotted_step(self.at - 1)?);
        }
        Ok(Access::Splat { each, span })
    }

    fn dotted_step(&mut self, start: usize) -> Parsed<Access> {
        let kind = if self.ahead().first().is_some_and(u8::is_ascii_digit) {
            let digits = self.at;
            let index = self.number();
            if self.slice(digits, self.at).contains('.') {
                let hint = "Write each index in brackets, as in a[0][1].";
                return Err(failure("Indexes after dots cannot be chained", &self.span_from(start), hint));
            }
            StepKind::Index(index?)
        } else {
            StepKind::Attribute(self.expect_name("an attribute name after \".\"")?.into())
        };
        Ok(Access::Step(Step { kind, span: self.span_from(start) }))
    }
}

/// Operators of one precedence, the last of which waits for its right operand.
struct Chain {
    start: usize,
    first: Box<Expr>,
    rest: Vec<(BinaryOperator, Expr)>,
    pending: BinaryOperator,
}

fn object_item(mut key: Expr, value: Expr) -> ObjectItem {
    let name = key.as_keyword().map(Value::string);
    let bare = name.is_some();
    if let Some(name) = name {
        key.kind = ExprKind::Literal(name);
    }
    ObjectItem { key, bare, value }
}

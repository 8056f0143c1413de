//! Data to expressions, with every name resolved. Code stays outside the heap.

use crate::Result;
use crate::primitives::PRIMITIVES;
use crate::reader::Datum;

pub enum Expression {
    Nil,
    Get(Place),
    Set(Place, Box<Expression>),
    If(Box<[Expression; 3]>),
    /// Those that run for their effects, and the one that gives the value.
    Begin(Vec<Expression>, Box<Expression>),
    Lambda(usize),
    /// The function, then its arguments.
    Call(Vec<Expression>),
}

#[derive(Clone, Copy)]
pub enum Place {
    /// An element of the one array that holds the program's globals and constants.
    Static(usize),
    /// An element of the frame that is `up` frames out. Element 0 of a frame is the next frame out.
    Frame { up: usize, index: usize },
}

#[derive(PartialEq)]
pub enum Static {
    Primitive(usize),
    Global(String),
    Constant(Datum),
}

pub struct Function {
    pub arity: usize,
    pub body: Expression,
}

/// The last function is the program itself.
#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub statics: Vec<Static>,
    /// The parameters of the functions that are being compiled, innermost last.
    scopes: Vec<Vec<Datum>>,
}

/// Where the statics hold the symbol `t`. The empty list is false, and everything else is true.
pub const TRUE: usize = 0;

pub fn compile(forms: &[Datum]) -> Result<Program> {
    let mut program = Program { statics: vec![Static::Constant(Datum::Symbol("t".into()))], ..Program::default() };
    for (_, operands) in forms.iter().filter_map(form).filter(|&(keyword, _)| keyword == "define") {
        let name = match operands.first() {
            Some(Datum::Symbol(name)) => Some(name.as_str()),
            signature => signature.and_then(form).map(|(name, _)| name),
        };
        program.intern(Static::Global(name.ok_or("`define` needs a name")?.into()));
    }
    program.lambda(&[], forms)?;
    Ok(program)
}

/// The symbol that a list starts with, and the rest of the list.
fn form(datum: &Datum) -> Option<(&str, &[Datum])> {
    let Datum::List(items) = datum else { return None };
    let [Datum::Symbol(keyword), operands @ ..] = items.as_slice() else { return None };
    Some((keyword, operands))
}

impl Program {
    fn intern(&mut self, wanted: Static) -> Place {
        Place::Static(self.statics.iter().position(|it| *it == wanted).unwrap_or_else(|| {
            self.statics.push(wanted);
            self.statics.len() - 1
        }))
    }

    fn primitive(&mut self, name: &str) -> Result<Place> {
        let index = PRIMITIVES.iter().position(|it| it.name == name);
        Ok(self.intern(Static::Primitive(index.ok_or_else(|| format!("`{name}` is not defined"))?)))
    }

    fn resolve(&mut self, name: &str) -> Result<Place> {
        let (symbol, global) = (Datum::Symbol(name.into()), Static::Global(name.into()));
        for (up, parameters) in self.scopes.iter().rev().enumerate() {
            if let Some(position) = parameters.iter().position(|it| *it == symbol) {
                return Ok(Place::Frame { up, index: position + 1 });
            }
        }
        if self.statics.contains(&global) { Ok(self.intern(global)) } else { self.primitive(name) }
    }

    fn expression(&mut self, datum: &Datum) -> Result<Expression> {
        use Datum::{List, Symbol};
        Ok(match (form(datum), datum) {
            (Some(("quote", [quoted])), _) => self.quote(quoted)?,
            (Some(("if", [test, yes, no])), _) => {
                Expression::If(Box::new([self.expression(test)?, self.expression(yes)?, self.expression(no)?]))
            }
            (Some(("begin", body)), _) => self.body(body)?,
            (Some(("lambda", [List(parameters), body @ ..])), _) => self.lambda(parameters, body)?,
            (Some(("let", [List(bindings), body @ ..])), _) => self.bind(bindings, body)?,
            (Some(("define", _)), _) if self.scopes.len() > 1 => return Err("`define` is for the top level".into()),
            (Some(("define" | "set!", [Symbol(name), value])), _) => {
                Expression::Set(self.resolve(name)?, Box::new(self.expression(value)?))
            }
            (Some(("define", [signature, body @ ..])), _) if let Some((name, parameters)) = form(signature) => {
                Expression::Set(self.resolve(name)?, Box::new(self.lambda(parameters, body)?))
            }
            (Some((keyword @ ("quote" | "if" | "lambda" | "let" | "define" | "set!"), _)), _) => {
                return Err(format!("this `{keyword}` is malformed").into());
            }
            (_, List(items)) if !items.is_empty() => Expression::Call(self.each(items)?),
            (_, Symbol(name)) => Expression::Get(self.resolve(name)?),
            _ => self.quote(datum)?,
        })
    }

    fn each(&mut self, data: &[Datum]) -> Result<Vec<Expression>> {
        data.iter().map(|datum| self.expression(datum)).collect()
    }

    fn quote(&mut self, datum: &Datum) -> Result<Expression> {
        Ok(match datum {
            Datum::List(items) if items.is_empty() => Expression::Nil,
            Datum::List(items) => {
                let list = self.primitive("list").map(Expression::Get);
                Expression::Call(
                    [list].into_iter().chain(items.iter().map(|it| self.quote(it))).collect::<Result<_>>()?,
                )
            }
            atom => Expression::Get(self.intern(Static::Constant(atom.clone()))),
        })
    }

    fn body(&mut self, forms: &[Datum]) -> Result<Expression> {
        let mut effects = self.each(forms)?;
        let last = effects.pop().unwrap_or(Expression::Nil);
        Ok(if effects.is_empty() { last } else { Expression::Begin(effects, Box::new(last)) })
    }

    fn lambda(&mut self, parameters: &[Datum], body: &[Datum]) -> Result<Expression> {
        self.scopes.push(parameters.to_vec());
        let body = self.body(body)?;
        self.scopes.pop();
        self.functions.push(Function { arity: parameters.len(), body });
        Ok(Expression::Lambda(self.functions.len() - 1))
    }

    /// `let` is a call of a function that is made on the spot.
    fn bind(&mut self, bindings: &[Datum], body: &[Datum]) -> Result<Expression> {
        let (mut names, mut call) = (Vec::new(), Vec::new());
        for binding in bindings {
            let Some((name, [value])) = form(binding) else { return Err("a binding is a name and a value".into()) };
            names.push(Datum::Symbol(name.into()));
            call.push(self.expression(value)?);
        }
        call.insert(0, self.lambda(&names, body)?);
        Ok(Expression::Call(call))
    }
}

//! Checks the types of a syntax tree and turns it into instructions, in one pass.

mod calls;
mod literals;
mod macros;
mod names;
mod requirements;

use cel::common::ast::{Expr, IdedExpr};
use cel::parser::PrattParser;

use crate::program::Instruction;
use crate::reads::operands;
use crate::types::Type;
use crate::{CompileError, Dialect, Environment, Program, Reads, ResourceName};

const MAX_LENGTH: usize = 100_000;
/// The API server has the same limit.
const MAX_DEPTH: usize = 250;
/// The parser copies what it has read at each call, so it takes up to the length times the calls.
const MAX_PARSER_WORK: usize = 20_000_000;
const STACK_BYTES: usize = 64 << 20;

type Compiled<T = Type> = Result<T, CompileError>;

struct Compiler<'a> {
    environment: &'a Environment,
    instructions: Vec<Instruction>,
    /// The variables of the macros around the expression, from the outermost.
    locals: Vec<(&'a str, Type)>,
    resources: Vec<ResourceName>,
    /// Set within the arguments of `format`.
    allows_mixed_literals: bool,
}

/// It works on a thread of its own, since the parser recurses deeply and may panic on odd input.
pub(crate) fn program(environment: &Environment, source: &str) -> Compiled<Program> {
    if source.len() > MAX_LENGTH {
        return Err(format!("longer than {MAX_LENGTH} bytes").into());
    }
    if source.len() * source.matches('(').count() > MAX_PARSER_WORK {
        return Err("too many calls for its length; move parts of it into variables".to_owned().into());
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, || {
            let expression = parse(source)?;
            if environment.dialect == Dialect::Kubernetes && has_short_exists_one(source) {
                return Err("with one variable, the macro is called `exists_one`".to_owned().into());
            }
            Compiler::run(environment, &expression)
        });
        thread
            .map_err(|error| error.to_string())?
            .join()
            .unwrap_or_else(|_| Err("not valid CEL".to_owned().into()))
    })
}

fn parse(source: &str) -> Compiled<IdedExpr> {
    let parser = PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH as u16);
    let expression = parser.parse(source).map_err(|errors| match errors.errors.first() {
        Some(first) => format!("line {}, column {}: {}", first.pos.0, first.pos.1, first.msg),
        None => errors.to_string(),
    })?;
    let mut level = vec![&expression];
    for _ in 0..MAX_DEPTH {
        level = level.into_iter().flat_map(operands).collect();
    }
    if level.is_empty() { Ok(expression) } else { Err(format!("nested more than {MAX_DEPTH} deep").into()) }
}

/// The parser takes `existsOne` for `exists_one` and leaves no trace of that, so the name is hidden from it.
fn has_short_exists_one(source: &str) -> bool {
    let hidden = source
        .contains("existsOne")
        .then(|| parse(&source.replace("existsOne", "existsOne_")).ok())
        .flatten();
    let mut pending = Vec::from_iter(&hidden);
    while let Some(expression) = pending.pop() {
        if matches!(&expression.expr, Expr::Call(call) if call.func_name == "existsOne_" && call.args.len() == 2)
        {
            return true;
        }
        pending.extend(operands(expression));
    }
    false
}

impl<'a> Compiler<'a> {
    fn new(environment: &'a Environment) -> Self {
        let (instructions, locals, resources) = Default::default();
        Self { environment, instructions, locals, resources, allows_mixed_literals: false }
    }

    fn run(environment: &'a Environment, expression: &'a IdedExpr) -> Compiled<Program> {
        let mut compiler = Self::new(environment);
        let result = compiler.expression(expression)?;
        let reads = Reads::of(expression, &environment.variables);
        let requirements = requirements::of(environment, expression);
        Ok(Program {
            instructions: compiler.instructions,
            result,
            reads,
            resources: compiler.resources,
            requirements,
        })
    }

    /// Adds the instructions that leave the expression's value as an operand, and returns its type.
    fn expression(&mut self, expression: &'a IdedExpr) -> Compiled {
        match &expression.expr {
            Expr::Literal(literal) => Ok(self.literal(literal)),
            Expr::List(list) => Ok(self.list(list)?.0),
            Expr::Map(map) => self.map(map),
            Expr::Struct(literal) => self.object(literal),
            Expr::Ident(name) => self.identifier(name),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(expanded) => self.standard_macro(expanded),
            Expr::Unspecified => Err("not valid CEL".to_owned().into()),
        }
    }

    fn condition(&mut self, expression: &'a IdedExpr) -> Compiled<()> {
        let found = self.expression(expression)?;
        self.checked(found.join(&Type::Bool), || format!("expected true or false, but the type is {found}"))
            .map(drop)
    }

    /// A lenient dialect takes an ill-typed expression for `dyn`.
    fn checked(&self, result: Option<Type>, fault: impl FnOnce() -> String) -> Compiled {
        match result {
            Some(result) => Ok(result),
            None if self.environment.dialect == Dialect::Kubernetes => Err(fault().into()),
            None => Ok(Type::Dyn),
        }
    }

    fn emit(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    /// Holds the place of a jump whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.emit(Instruction::Unbind);
        self.here() - 1
    }

    fn here(&self) -> usize {
        self.instructions.len()
    }
}

//! Rewrites a CEL condition so that its reads can be recorded, and its work can be counted.
//!
//! Each path into the input, such as `action.arguments.path`, becomes a variable of its own, so the
//! interpreter never holds more of the input than a rule asks for.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue, operators};
use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Result, bail, ensure, error};

use super::fact::{Fact, Probe, Step};
use super::pattern::Patterns;
use super::words::is_in;
use super::{functions, syntax};

const MAX_LENGTH: usize = 8192;

/// The names that a condition may read, each with its fields if those are fixed.
const ROOTS: [(&str, &[&str]); 9] = [
    ("action", &["arguments", "name", "tags"]),
    ("actor", &[]),
    ("conversation_mode", &[]),
    ("facts", &[]),
    ("memory", &["constraints", "preferences"]),
    ("session", &[]),
    ("surface", &[]),
    ("time", &[]),
    ("user", &[]),
];
const TYPES: &str = "bool bytes double int list map null_type string type uint";
/// The CEL functions that conditions may call, whatever a later version of the interpreter adds.
const FUNCTIONS: &str = "bool bytes contains double duration dyn endsWith getDate getDayOfMonth \
    getDayOfWeek getDayOfYear getFullYear getHours getMinutes getMonth getSeconds int lowerAscii \
    size split startsWith string timestamp trim type uint upperAscii";

/// The prefix of a fact's variable, followed by the fact's index. No name in CEL can begin with `$`.
pub(super) const FACT: &str = "$";
/// `@charge(value)` returns the value, after charging its size to the budget.
pub(super) const CHARGE: &str = "@charge";
/// `@range(value, extra)` returns a list's items or a map's sorted keys, charging `extra` for each.
pub(super) const RANGE: &str = "@range";
/// `@matches(text, index)` is whether the pattern with that index is found in the text.
pub(super) const MATCHES: &str = "@matches";
/// `@call(operands, index)` calls one of [`functions::FUNCTIONS`].
pub(super) const CALL: &str = "@call";

#[derive(Clone, Debug)]
pub(super) struct Condition {
    pub(super) expression: IdedExpr,
    pub(super) facts: Vec<Fact>,
}

impl Condition {
    pub(super) fn compile(source: &str, patterns: &mut Patterns) -> Result<Self> {
        ensure!(source.len() <= MAX_LENGTH, "the condition is longer than {MAX_LENGTH} bytes");
        let mut expression = syntax::parse(source)?;
        let mut compiler = Compiler { facts: Vec::new(), variables: Vec::new(), size: 0, patterns };
        compiler.rewrite(&mut expression)?;
        Ok(Self { expression, facts: compiler.facts })
    }
}

struct Compiler<'a> {
    patterns: &'a mut Patterns,
    facts: Vec<Fact>,
    /// The variables of the enclosing loops.
    variables: Vec<String>,
    /// The fixed cost of the nodes rewritten so far, excluding what is charged at run time.
    size: usize,
}

impl Compiler<'_> {
    fn rewrite(&mut self, node: &mut IdedExpr) -> Result<()> {
        self.size += 8;
        if let Some((path, probe)) = self.question(&node.expr) {
            return self.ask(node, path, probe);
        }
        match &mut node.expr {
            Expr::Ident(name) if self.variables.contains(name) => wrap(node, CHARGE, None),
            // A macro's own accumulator begins with `@`.
            Expr::Ident(name) if name.starts_with('@') || is_in(TYPES, name) => {}
            Expr::Ident(name) => bail!(
                "there is no {}; a condition reads {}",
                quoted(name),
                ROOTS.map(|it| it.0).join(", ")
            ),
            Expr::Literal(LiteralValue::String(text)) => self.size += text.inner().len(),
            Expr::Literal(LiteralValue::Bytes(bytes)) => self.size += bytes.inner().len(),
            Expr::Literal(_) => {}
            Expr::Select(select) => self.rewrite(&mut select.operand)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.rewrite(item))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else {
                        bail!("there are no message types")
                    };
                    self.rewrite(&mut entry.key).and_then(|()| self.rewrite(&mut entry.value))?;
                }
            }
            Expr::Call(call) if is_in("matches matchesGlob", &call.func_name) => {
                let name = call.func_name.clone();
                let Ok([subject, pattern]) = <[_; 2]>::try_from(take_operands(call)) else {
                    bail!("`{name}` takes a text and a pattern")
                };
                let pattern = text(&pattern).ok_or_else(|| {
                    error!("the pattern of `{name}` must be written out as a string")
                })?;
                let index = match &*name {
                    "matches" => self.patterns.add_regex(pattern)?,
                    _ => self.patterns.add_glob(pattern)?,
                };
                *node = subject;
                self.rewrite(node)?;
                wrap(node, MATCHES, Some(index));
            }
            Expr::Call(call)
                if let Some(index) =
                    functions::FUNCTIONS.iter().position(|it| it.name == call.func_name) =>
            {
                let function = &functions::FUNCTIONS[index];
                let operands = take_operands(call);
                ensure!(
                    function.operands.contains(&operands.len()),
                    "`{}` is written as `{}`",
                    function.name,
                    function.usage
                );
                node.expr = Expr::List(ListExpr::new(operands));
                self.rewrite(node)?;
                wrap(node, CALL, Some(index));
            }
            Expr::Call(CallExpr { func_name, target, args }) => {
                let is_operator =
                    !func_name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
                ensure!(
                    is_operator || is_in(FUNCTIONS, func_name),
                    "there is no function {}",
                    quoted(func_name)
                );
                target
                    .iter_mut()
                    .map(|it| &mut **it)
                    .chain(args)
                    .try_for_each(|it| self.rewrite(it))?;
            }
            Expr::Comprehension(fold) => {
                match self.path(&fold.iter_range.expr) {
                    Some(path) => self.ask(&mut fold.iter_range, path, Probe::Each)?,
                    None => self.rewrite(&mut fold.iter_range)?,
                }
                self.rewrite(&mut fold.accu_init)?;
                let before = self.size;
                self.variables.push(fold.iter_var.clone());
                self.rewrite(&mut fold.loop_cond)
                    .and_then(|()| self.rewrite(&mut fold.loop_step))?;
                self.variables.pop();
                wrap(&mut fold.iter_range, RANGE, Some(self.size - before));
            }
            Expr::Struct(_) | Expr::Unspecified => bail!("there are no message types"),
        }
        Ok(())
    }

    /// Puts a fact's variable in a node's place.
    fn ask(&mut self, node: &mut IdedExpr, path: Vec<Step>, probe: Probe) -> Result<()> {
        check_path(&path)?;
        node.expr = Expr::Ident(format!("{FACT}{}", self.facts.len()));
        self.facts.push(Fact::new(path, probe));
        Ok(())
    }

    /// The path and probe of an expression that only reads the input, or `None` for any other expression.
    fn question(&self, expression: &Expr) -> Option<(Vec<Step>, Probe)> {
        match expression {
            Expr::Select(select) if select.test => {
                Some((self.path_to(&select.operand, Step::Key(select.field.clone()))?, Probe::Has))
            }
            Expr::Call(call) => match (&*call.func_name, call.target.as_deref(), &call.args[..]) {
                ("size", Some(operand), []) | ("size", None, [operand]) => {
                    Some((self.path(&operand.expr)?, Probe::Size))
                }
                (operators::IN, None, [item, operand]) => {
                    Some((self.path(&operand.expr)?, Probe::Holds(text(item)?.to_owned())))
                }
                _ => Some((self.path(expression)?, Probe::Value)),
            },
            _ => Some((self.path(expression)?, Probe::Value)),
        }
    }

    fn path(&self, expression: &Expr) -> Option<Vec<Step>> {
        match expression {
            Expr::Ident(name) if !self.variables.contains(name) => {
                ROOTS.iter().any(|it| it.0 == name).then(|| vec![Step::Key(name.clone())])
            }
            Expr::Select(select) if !select.test => {
                self.path_to(&select.operand, Step::Key(select.field.clone()))
            }
            Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::INDEX => {
                let step = match &args.get(1)?.expr {
                    Expr::Literal(LiteralValue::Int(index)) => {
                        Step::Index((*index.inner()).try_into().ok()?)
                    }
                    _ => Step::Key(text(args.get(1)?)?.to_owned()),
                };
                self.path_to(args.first()?, step)
            }
            _ => None,
        }
    }

    fn path_to(&self, operand: &IdedExpr, step: Step) -> Option<Vec<Step>> {
        Some([self.path(&operand.expr)?, vec![step]].concat())
    }
}

fn check_path(path: &[Step]) -> Result<()> {
    let root = path[0].key();
    let fields = ROOTS.iter().find(|it| it.0 == root).map_or(&[][..], |it| it.1);
    match path.get(1).map(Step::key) {
        Some(field) if root != "facts" && !fields.contains(&field) => {
            bail!("`{root}` has no field {}; it has {}", quoted(field), listed(fields))
        }
        None if !fields.is_empty() => bail!("`{root}` is read by its fields, {}", listed(fields)),
        _ => Ok(()),
    }
}

fn text(node: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &node.expr {
        Some(text.inner())
    } else {
        None
    }
}

/// `a.f(b)` has the same operands as `f(a, b)`.
fn take_operands(call: &mut CallExpr) -> Vec<IdedExpr> {
    call.target.take().map(|it| *it).into_iter().chain(call.args.drain(..)).collect()
}

fn wrap(node: &mut IdedExpr, function: &str, number: Option<usize>) {
    let literal = |number: usize| Expr::Literal(LiteralValue::Int((number as i64).into()));
    let number = number.map(|number| IdedExpr { id: node.id, expr: literal(number) });
    let args = [std::mem::take(node)].into_iter().chain(number).collect();
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args });
}

//! Rewrites a parsed rule so that every costly or doubtful step goes through our functions.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op},
};
use serde_json::Value;

use super::{
    functions::{self, CALL},
    meter::{self, Patterns},
};
use crate::schema::validation::pattern;

/// Evaluation is recursive, and `orValue` copies its receiver.
const MAX_DEPTH: usize = 40;
const MAX_NODES: usize = 10_000;

const ACCUMULATOR: &str = "@result";
const TYPE_NAMES: [&str; 4] = ["bool", "int", "string", "uint"];

pub(super) struct Rewriter<'a> {
    schema: &'a Value,
    variables: Vec<String>,
    depth: usize,
    /// How many nodes have been visited, which is also what they cost.
    nodes: usize,
    pub patterns: Patterns,
    pub uses_old_self: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(schema: &'a Value, variables: &[&str]) -> Self {
        let variables = variables.iter().copied().chain([ACCUMULATOR]).chain(TYPE_NAMES).map(str::to_owned).collect();
        Self { schema, variables, depth: 0, nodes: 0, patterns: Patterns::new(), uses_old_self: false }
    }

    /// `None` if the expression cannot be evaluated here.
    pub fn rewrite(&mut self, mut node: IdedExpr) -> Option<IdedExpr> {
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        if self.depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return None;
        }
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) if self.variables.contains(name) => {}
            Expr::Ident(name) if name == "oldSelf" => self.uses_old_self = true,
            Expr::Select(select) => {
                select.field = self.unescape(&select.field);
                self.edit(&mut select.operand, None)?;
            }
            Expr::List(list) => {
                self.nodes += 10;
                list.elements.iter_mut().try_for_each(|item| self.edit(item, Some("@copy")))?;
            }
            Expr::Map(map) => {
                self.nodes += 30;
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return None };
                    self.edit(&mut entry.key, Some("@copy"))?;
                    self.edit(&mut entry.value, Some("@copy"))?;
                }
            }
            Expr::Comprehension(each) => {
                self.edit(&mut each.iter_range, None)?;
                let before = self.nodes;
                self.variables.push(each.iter_var.clone());
                self.edit(&mut each.loop_step, None)?;
                self.variables.pop();
                // The 4 is for the loop's condition, which the macro adds.
                let cost = literal(LiteralValue::Int(((self.nodes - before + 4) as i64).into()));
                each.iter_range = ours("@loop", vec![std::mem::take(&mut each.iter_range), cost]);
            }
            Expr::Call(call) => node = self.call(std::mem::take(call))?,
            _ => return None,
        }
        self.depth -= 1;
        Some(node)
    }

    /// Rewrites `node` in place, and passes its value through `guard`.
    fn edit(&mut self, node: &mut IdedExpr, guard: Option<&str>) -> Option<()> {
        let rewritten = self.rewrite(std::mem::take(node))?;
        *node = match guard {
            Some(guard) => ours(guard, vec![rewritten]),
            None => rewritten,
        };
        Some(())
    }

    fn call(&mut self, mut call: CallExpr) -> Option<IdedExpr> {
        let is_namespace = |it: &mut Box<IdedExpr>| matches!(&it.expr, Expr::Ident(name) if ["optional", "sets"].contains(&name.as_str()) && !self.variables.contains(name));
        if let Some(Expr::Ident(namespace)) = call.target.take_if(is_namespace).map(|it| it.expr) {
            call.func_name = format!("{namespace}.{}", call.func_name);
        }
        let accumulates =
            matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name == ACCUMULATOR);
        let guard = match (call.func_name.as_str(), call.args.len()) {
            ("or" | "orValue", 1) => return self.rewrite(lazily(call)?),
            (op::ADD, _) if accumulates => None,
            (name, _) if functions::is_ours(name) => return self.our_call(call),
            (op::CONDITIONAL | op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => None,
            (
                op::INDEX | op::MULTIPLY | op::DIVIDE | op::MODULO | "dyn" | "hasValue" | "value" | "optional.none",
                _,
            ) => None,
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => Some("@copy"),
            (op::OPT_INDEX | op::OPT_SELECT | "optional.of", _) => Some("@copy"),
            (op::NEGATE | "int" | "uint", _) => Some("@scalar"),
            ("string" | "type" | "startsWith" | "endsWith" | "lowerAscii" | "upperAscii" | "trim", _) => Some("@plain"),
            ("split" | "substring" | "charAt", _) | ("indexOf" | "lastIndexOf", 1) => Some("@plain"),
            _ => return None,
        };
        if let (op::OPT_SELECT, [_, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]) =
            (call.func_name.as_str(), &mut call.args[..])
        {
            *field = self.unescape(field).into();
        }
        call.target.as_deref_mut().into_iter().chain(&mut call.args).try_for_each(|it| self.edit(it, guard))?;
        Some(node(Expr::Call(call)))
    }

    fn our_call(&mut self, call: CallExpr) -> Option<IdedExpr> {
        let arguments: Vec<IdedExpr> = call.target.map(|it| *it).into_iter().chain(call.args).collect();
        if ["matches", "find", "findAll"].contains(&call.func_name.as_str()) {
            let Expr::Literal(LiteralValue::String(text)) = &arguments.get(1)?.expr else { return None };
            self.patterns.insert(text.inner().to_owned(), pattern::compile(text)?);
        }
        let arguments: Vec<_> = arguments.into_iter().map(|it| self.rewrite(it)).collect::<Option<_>>()?;
        functions::ARITIES.contains(&arguments.len()).then(|| ours(&call.func_name, arguments))
    }

    /// The field that a rule means by `name`. Escapes apply to declared fields, and not to a map's keys.
    fn unescape(&self, name: &str) -> String {
        let escapes = [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")];
        let field = escapes.iter().fold(name.to_owned(), |field, (escape, text)| field.replace(escape, text));
        let keyword = name.strip_prefix("__").and_then(|it| it.strip_suffix("__")).filter(|_| field == name);
        let field = keyword.map_or(field, str::to_owned);
        if field != name && declares(self.schema, &field) { field } else { name.to_owned() }
    }
}

fn declares(schema: &Value, field: &str) -> bool {
    let properties = schema["properties"].as_object().into_iter().flat_map(|it| it.values());
    let mut children = properties.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    schema["properties"].get(field).is_some() || children.any(|child| declares(child, field))
}

/// The server evaluates the argument of `or` and `orValue` only if it is needed, and the crate always does.
fn lazily(mut call: CallExpr) -> Option<IdedExpr> {
    let optional = call.target?;
    let method = |name: &str| call_node(name, Some(optional.clone()), Vec::new());
    let present = if call.func_name == "or" { (*optional).clone() } else { method("value") };
    Some(call_node(op::CONDITIONAL, None, vec![method("hasValue"), present, call.args.pop()?]))
}

fn ours(name: &str, arguments: Vec<IdedExpr>) -> IdedExpr {
    let first = [node(Expr::Ident(meter::VARIABLE.into())), literal(LiteralValue::String(name.to_owned().into()))];
    call_node(CALL, None, first.into_iter().chain(arguments).collect())
}

fn call_node(name: &str, target: Option<Box<IdedExpr>>, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target, args }))
}

fn literal(value: LiteralValue) -> IdedExpr {
    node(Expr::Literal(value))
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

//! Rewrites a parsed rule so that every costly or doubtful step goes through our functions.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op},
};
use serde_json::Value;

use super::{
    functions::{self, CALL},
    macros,
    meter::{self, Patterns},
    syntax::{ACCUMULATOR, function, literal, node, variable},
};
use crate::schema::validation::pattern;

/// Evaluation is recursive, and `orValue` copies its receiver.
const MAX_DEPTH: usize = 40;
const MAX_NODES: usize = 10_000;

const TYPE_NAMES: [&str; 4] = ["bool", "int", "string", "uint"];

pub(super) struct Rewriter<'a> {
    schema: &'a Value,
    variables: Vec<String>,
    depth: usize,
    /// How many nodes have been visited, which is also what they cost.
    pub nodes: usize,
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
                    self.edit(&mut entry.key, Some("@plain"))?;
                    self.edit(&mut entry.value, Some("@copy"))?;
                }
            }
            Expr::Comprehension(binding) if binding.accu_var != ACCUMULATOR => {
                // The server counts an empty list for it.
                self.nodes += 10;
                self.edit(&mut binding.accu_init, Some("@copy"))?;
                self.variables.push(binding.accu_var.clone());
                self.edit(&mut binding.result, None)?;
                self.variables.pop();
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
                // For the list or map that it starts from.
                self.nodes += if matches!(each.accu_init.expr, Expr::List(_)) { 30 } else { 0 };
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
        // A function such as `ip.isCanonical` wins over a variable named `ip`.
        if let Some(Expr::Ident(namespace)) = call.target.as_ref().map(|it| &it.expr)
            && let name = format!("{namespace}.{}", call.func_name)
            && (functions::is_ours(&name) || ["optional.of", "optional.none"].contains(&name.as_str()))
        {
            (call.func_name, call.target) = (name, None);
        }
        if macros::is_macro(&call) {
            return self.rewrite(macros::expand(call)?);
        }
        let accumulates =
            matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name == ACCUMULATOR);
        let guard = match (call.func_name.as_str(), call.args.len()) {
            (op::ADD, _) if accumulates => None,
            (name, _) if functions::is_ours(name) => return self.our_call(call),
            (op::CONDITIONAL | op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => None,
            (
                op::INDEX | op::MULTIPLY | op::DIVIDE | op::MODULO | "dyn" | "hasValue" | "value" | "optional.none",
                _,
            ) => None,
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => Some("@copy"),
            (op::OPT_INDEX | op::OPT_SELECT | "optional.of", _) => Some("@copy"),
            (op::NEGATE | "uint", _) => Some("@scalar"),
            ("int", _) => Some("@int"),
            ("string", _) => Some("@string"),
            ("type" | "startsWith" | "endsWith" | "lowerAscii" | "upperAscii" | "trim", _) => Some("@plain"),
            ("substring" | "charAt", _) => Some("@plain"),
            ("split", _) => Some("@split"),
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
        if ["matches", "find", "findAll"].contains(&call.func_name.as_str())
            && let Expr::Literal(LiteralValue::String(text)) = &arguments.get(1)?.expr
        {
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

fn ours(name: &str, arguments: Vec<IdedExpr>) -> IdedExpr {
    let first = [variable(meter::VARIABLE), literal(LiteralValue::String(name.to_owned().into()))];
    function(CALL, first.into_iter().chain(arguments))
}

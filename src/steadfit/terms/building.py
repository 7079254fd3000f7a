"""From a formula's factors and a table's Fields to Terms that have yet to learn.

Which categories keep every level follows R, so the model is that of `lm`. A category in a term has a
baseline if the rest of the term lies within an earlier one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from steadfit.core.wording import joined, quote
from steadfit.tables.field import MAX_POWER, Field
from steadfit.terms import arithmetic
from steadfit.terms.algebra import Factors
from steadfit.terms.base import Term
from steadfit.terms.category import Category
from steadfit.terms.curves import Curve, Shrunk, with_main_effects
from steadfit.terms.curves.curve import MAX_KNOTS
from steadfit.terms.number import Number
from steadfit.terms.polynomial import Polynomial
from steadfit.terms.powers import Powers
from steadfit.terms.product import Part, Product
from steadfit.terms.syntax import Mistake, Node
from steadfit.terms.variable import Variable, is_discrete

Fields = Mapping[str, Field]

CURVES = ("s", "yearly")
SETTINGS = {"ref": "base", "reference": "base"}  # their other names


def build_terms(expanded: list[Factors], fields: Fields, absorbed: Sequence[str]) -> list[Term]:
    terms: list[Term] = []
    holders: defaultdict[Node, set[int]] = defaultdict(set)  # the earlier terms that have each factor
    for k, column in enumerate(Node("column", name) for name in absorbed):
        holders[column] = holders[Node("call", "C", (column,))] = {-1 - k}
    for number, factors in enumerate(expanded):
        for node in (node for factor in factors for node in factor.walk()):
            if node.kind == "column" and node.text not in fields:
                raise Mistake(f"Column {quote(node.text)} is not among the features.", node.at)
        if len(factors) > 1:
            parts = [_part(factor, fields) for factor in factors]
            for k, part in enumerate(parts):
                rest = (holders[factor] for factor in factors if factor is not factors[k])
                if part.is_category and not set.intersection(*rest):
                    parts[k] = part.without_baseline()
            terms.append(Product(tuple(parts)))
        elif factors[0].calls(*CURVES):
            terms.append(_curve(factors[0], fields))
        elif not holders[factors[0]]:
            terms.append(_part(factors[0], fields))
        for factor in factors:
            holders[factor].add(number)
    return with_main_effects(list(dict.fromkeys(terms)))


def _part(node: Node, fields: Fields) -> Part:
    if node.calls(*CURVES):
        raise Mistake("For a curve in each level write s(x, by=g), and for a surface s(x, z).", node.at)
    if not node.calls("poly"):
        variable = _variable(node, fields)
        return Category((variable,)) if variable.kind == "category" else Number((variable,))
    given = _arguments(node, "x", "degree", "raw")
    x = given["x"]
    variables = (_variable(Node("call", "I", (x,)) if is_discrete(x) else x, fields),)  # hours as numbers
    if variables[0].kind == "category":
        raise Mistake(f"{quote(variables[0].name)} holds categories, which have no powers.", x.at)
    degree = _whole(given["degree"], MAX_POWER) if "degree" in given else 1
    if "raw" in given and _is_true(given["raw"]):
        return Powers(variables, tuple(range(1, degree + 1)))
    return Polynomial(variables, degree)


def _curve(node: Node, fields: Fields) -> Term:
    is_yearly = node.text == "yearly"
    given = _arguments(node, *(("x", "by", "k") if is_yearly else ("x", "z", "by", "k", "rough")))
    nodes = [given[name] for name in ("x", "z", "by") if name in given]
    variables = tuple(_variable(each, fields) for each in nodes)
    most_unnamed = 1 if is_yearly else 2
    if len(nodes) > 2 or sum(each.kind != "=" for each in node.operands) > most_unnamed:
        pair = "" if is_yearly else ", or two columns"
        raise Mistake(f"{node.text}() takes one column and by={pair}.", nodes[-1].at)
    if len({variable.label for variable in variables}) < len(variables):
        raise Mistake("A curve cannot use the same column twice.", nodes[-1].at)
    if is_yearly and variables[0].kind != "time":
        raise Mistake("yearly() needs a column of dates.", nodes[0].at)
    if variables[0].kind == "category" and "z" not in given:
        if len(given) > 1:
            raise Mistake("Categories have no curve. s(g) alone shrinks their effects.", nodes[0].at)
        return Shrunk(variables)
    k = _whole(given["k"], MAX_KNOTS) if "k" in given else 0
    if k == 1:
        raise Mistake("A curve needs at least 2 knots.", given["k"].at)
    return Curve(variables, "by" in given, is_yearly, "rough" in given and _is_true(given["rough"]), k)


def _variable(node: Node, fields: Fields) -> Variable:
    if node.kind == "column":
        return Variable((fields[node.text],))
    if node.calls("C"):
        return _category(node, fields)
    arithmetic.check(node, fields)
    if not node.columns:
        raise Mistake("This uses no column.", node.at)
    if node.kind != "call":  # as in poly(x / 10, 2)
        node = Node("call", "I", (node,))
    return Variable(tuple(fields[name] for name in node.columns), node, is_discrete(node))


def _category(node: Node, fields: Fields) -> Variable:
    given = _arguments(node, "x", "base")
    variable = _variable(given["x"], fields)
    variable = replace(variable, is_factor=variable.is_factor or variable.kind != "category")
    if (base := given.get("base")) is None:
        return variable
    if base.calls("Treatment"):
        if not base.operands:
            return variable
        base = _arguments(base, "base")["base"]
    if base.operands and not (base.kind == "-" and base.operands[0].kind == "number"):
        raise Mistake('The baseline is a level in quotes, as in C(zone, base="A").', base.at)
    base = replace(base, text=base.text or base.written())
    variable = replace(variable, base=base.text)
    if not variable.is_factor and variable.base_code < 0 and base.text != "(blank)":
        arithmetic.level_code(variable.fields[0], base)
    return variable


def _arguments(call: Node, *names: str) -> dict[str, Node]:
    """By name. The first is needed."""
    given = {}
    for k, node in enumerate(call.operands):
        name = SETTINGS.get(node.text, node.text) if node.kind == "=" else names[k] if k < len(names) else ""
        if name not in names or name in given:
            raise Mistake(f"{call.text}() takes {joined(names)}, each once at most.", node.at)
        given[name] = node.operands[0] if node.kind == "=" else node
    if names[0] not in given:
        raise Mistake(f"{call.text}() needs a column.", call.at)
    return given


def _whole(node: Node, most: int) -> int:
    if node.kind == "number" and float(node.text).is_integer() and 1 <= float(node.text) <= most:
        return int(float(node.text))
    raise Mistake(f"This must be a whole number from 1 to {most}.", node.at)


def _is_true(node: Node) -> bool:
    if node.text.upper() not in ("T", "TRUE", "1", "F", "FALSE", "0"):
        raise Mistake("This must be TRUE or FALSE.", node.at)
    return node.text[0] in "Tt1"

"""Formulas, as Python parses them and NumPy computes them in float64."""

import ast
import operator
import re

import numpy as np

SUFFIXES = {"k": "e3", "M": "e6", "m": "e-3", "u": "e-6"}
OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.remainder,
    ast.Pow: operator.pow,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


def sign(x):
    """As NumPy has it from version 2."""
    return np.where(x == 0, 0, x / np.abs(x)) if np.iscomplexobj(x) else np.sign(x)


def parse(formula):
    """An array's name, @h, becomes _h."""
    text = re.sub(r"\b([\d.]+)([kMmu])\b", lambda match: match[1] + SUFFIXES[match[2]], formula)
    return ast.parse(f"({text.replace('@', '_')})", mode="eval").body


def names_in(formula):
    """In the order of the text."""
    found = [node for node in ast.walk(parse(formula)) if isinstance(node, ast.Name)]
    return list(dict.fromkeys(node.id for node in sorted(found, key=lambda node: (node.lineno, node.col_offset))))


def operation_of(node):
    """The function, and its arguments."""
    if isinstance(node, ast.Call):
        return sign if node.func.id == "sign" else getattr(np, node.func.id), node.args
    if isinstance(node, ast.Compare):
        return OPERATORS[type(node.ops[0])], [node.left, *node.comparators]
    return OPERATORS[type(node.op)], [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]


def evaluate(formula, values, after_each=lambda function, result: result):
    """`after_each` sees the result of each operation, and may change it."""

    def value_of(node):
        if isinstance(node, ast.Constant):
            return np.asarray(node.value + 0.0)
        if isinstance(node, ast.Name):
            return np.asarray({"pi": np.pi, **values}[node.id])
        function, arguments = operation_of(node)
        result = np.asarray(function(*map(value_of, arguments)))
        return after_each(function, result.astype(float) if result.dtype == bool else result)

    with np.errstate(all="ignore"):
        return value_of(parse(formula))

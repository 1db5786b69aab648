"""The axes of a FlashInfer or SOL-ExecBench definition, and the constraints between them."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

from .._problem import Rejected
from .files import field, invalid


class Axes:
    def __init__(self, document: Any, file: Path) -> None:
        self.constants: dict[str, int] = {}
        self.variables: list[str] = []
        self.derived: dict[str, str] = {}  # in an order in which they can be computed
        self.constraints: list[str] = []
        entries, pending = field(document, "axes", dict, file), {}
        self.names = list(entries)
        for name, entry in entries.items():
            place = f"{file}: axes.{name}"
            kind = field(entry, "type", str, place)
            if kind == "expr":
                pending[name] = field(entry, "expression", str, place)
                _parsed(pending[name], place)
            elif kind == "const" and "value" in entry:
                self.constants[name] = field(entry, "value", int, place)
            elif kind in ("var", "const"):  # FlashInfer leaves out a value that it never saw.
                self.variables.append(name)
            else:
                raise invalid(place, f"its type `{kind}` is not const, var or expr")
        for text in field(document, "constraints", list, file, []):
            self._add_constraint(str(text), pending, file)
        while pending:
            known = {*self.constants, *self.variables, *self.derived}
            ready = [name for name, text in pending.items() if _names_in(text) <= known]
            if not ready:
                name, text = next(iter(pending.items()))
                raise invalid(
                    f"{file}: axes.{name}", f"`{text}` can't be computed from the other axes"
                )
            self.derived.update({name: pending.pop(name) for name in ready})

    def _add_constraint(self, text: str, pending: dict[str, str], file: Path) -> None:
        """One of the form `AXIS == EXPRESSION` defines that axis."""
        self.constraints.append(text)
        node = _parsed(text, f"{file}: constraints")
        if isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Eq]:
            name, value = ast.unparse(node.left), ast.unparse(node.comparators[0])
            if name in self.variables and _names_in(value) <= {*self.constants, *self.variables} - {
                name
            }:
                self.variables.remove(name)
                pending[name] = value

    def resolved(self, chosen: Any) -> dict[str, Any]:
        values = {**self.constants, **{name: chosen[name] for name in self.names if name in chosen}}
        for name, text in self.derived.items():
            value = eval(text, dict(values))
            if value != int(value) or value < 0:
                raise Rejected(f"{name} = {text} is {value}")
            values[name] = int(value)
        return values

    def check(self, values: dict[str, Any]) -> None:
        """`values` holds the axes and the inputs. A constraint on anything else is passed over."""
        for text in self.constraints:
            if _names_in(text) <= values.keys() and not eval(text, dict(values)):
                raise Rejected(f"the constraint `{text}` does not hold")


def _parsed(text: str, place: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise invalid(place, f"`{text}` is no Python expression") from None


def _names_in(text: str) -> set[str]:
    nodes = list(ast.walk(ast.parse(text.strip(), mode="eval")))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}

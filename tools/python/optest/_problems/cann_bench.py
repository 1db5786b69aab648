"""CANN-Bench: a task's folder, with proto.yaml, cases.yaml and golden.py.

Each row of cases.yaml runs under the type of its first tensor. The size `case` chooses the row,
and `shapes` whether it runs shrunk or as given.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from .._problem import Problem, Rejected, Size, Sizes, find
from .._worker import load_module
from .cann_cases import Case, parse_case, smaller
from .files import dtype_name, field, invalid, read_yaml
from .trial import elements, trial

FILES = ("proto.yaml", "cases.yaml", "golden.py")
SHRUNK_ELEMENTS = 2**13
MOST_TRIED_ELEMENTS = 2**22  # over all the trials of one case


class CannTask(Problem):
    only_dtypes = True
    kernel_may_fix_sizes = True

    def __init__(self, folder: Path, name: str | None) -> None:
        proto, cases, golden = (folder / file for file in FILES)
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            formats = f"a definition.json, or a CANN-Bench task's {', '.join(FILES)}"
            raise invalid(folder, f"it has no {missing[0]}; a problem's folder holds {formats}")
        self.files = [str(proto), str(cases), str(golden)]
        operator = field(read_yaml(proto), "operator", dict, proto)
        self.name = field(operator, "schema", str, proto).partition("(")[0].strip()
        self.kernel_name = self.name
        self.tensor_names, self.outputs = (
            [
                field(each, "name", str, f"{proto}: {key}")
                for each in field(operator, key, list, proto)
            ]
            for key in ("inputs", "outputs")
        )
        self.cases: dict[Any, Case] = {}
        for position, row in enumerate(field(read_yaml(cases), "cases", list, cases), 1):
            case = parse_case(row, position, self.tensor_names, cases)
            if self.cases.setdefault(case.number, case) is not case:
                raise invalid(cases, f"two cases have the case_id {case.number}")
        if not self.cases:
            raise invalid(cases, "it lists no case")
        self.dtypes = list(dict.fromkeys(map(_type_of, self.cases.values())))

        module = load_module(str(golden))
        self.golden: Callable[..., Any] = find(module, name or self.name, "--reference")
        self.prepare = getattr(module, "get_input", None)
        parameters = inspect.signature(self.golden).parameters.values()
        self.parameters = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        for case in self.cases.values():
            known = {*self.tensor_names, *case.attributes}
            if lacking := [
                p.name for p in self.parameters if p.default is p.empty and p.name not in known
            ]:
                raise invalid(
                    cases, f"case {case.number} gives no `{lacking[0]}`, which golden.py needs"
                )
        self.shrunk: dict[int, Case] = {}

    def sizes_for(self, dtype: torch.dtype) -> Sequence[Size]:
        cases = self._cases_of(dtype)
        for case in cases:
            if case.number not in self.shrunk:
                self.shrunk[case.number] = self._shrink(case)
        numbers = sorted(
            (case.number for case in cases), key=lambda n: self._is_awkward(self.shrunk[n])
        )
        return [Size("case", numbers[0], tuple(numbers)), Size("shapes", "shrunk", ("shrunk",))]

    def given_for(self, dtype: torch.dtype) -> Sequence[Sizes]:
        return [{"case": case.number, "shapes": "given"} for case in self._cases_of(dtype)]

    def _cases_of(self, dtype: torch.dtype) -> list[Case]:
        return [case for case in self.cases.values() if _type_of(case) == dtype_name(dtype)]

    @staticmethod
    def _is_awkward(case: Case) -> bool:
        """Whether it would make a poor usual case: it is large, constant, or has special values."""
        is_plain = all(0 < each.high - each.low <= 2**11 for each in case.operands())
        return case.elements() > SHRUNK_ELEMENTS or not is_plain

    def _shrink(self, case: Case) -> Case:
        spent = 0
        for candidate in smaller(case, SHRUNK_ELEMENTS):
            spent += max(candidate.elements(), SHRUNK_ELEMENTS)
            if spent > MOST_TRIED_ELEMENTS:
                break
            with trial():
                if elements(self.golden(*self._arguments(candidate))):
                    return candidate
        return case

    def _arguments(self, case: Case) -> list[Any]:
        tensors = {**dict.fromkeys(self.tensor_names), **case.tensors()}
        if self.prepare is not None:
            # It returns the tensors in the order of the golden function's parameters.
            names = [p.name for p in self.parameters if p.name in tensors]
            tensors.update(zip(names, self.prepare(**{**case.attributes, **tensors})))
        values = {**case.attributes, **tensors}
        return [values.get(p.name, p.default) for p in self.parameters]

    def inputs(self, dtype: torch.dtype, sizes: Sizes) -> Sequence[Any]:
        case = self.cases.get(sizes["case"])
        if case is None or _type_of(case) != dtype_name(dtype):
            raise Rejected(f"cases.yaml has no case {sizes['case']} in {dtype_name(dtype)}")
        return self._arguments(case if sizes["shapes"] == "given" else self.shrunk[case.number])

    def reference(self, dtype: torch.dtype, sizes: Sizes) -> Callable[..., Any]:
        return self.golden

    def output_names(self) -> Sequence[str]:
        return self.outputs


def _type_of(case: Case) -> str:
    return dtype_name(case.operands()[0].dtype)

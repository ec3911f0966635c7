"""Read a rule file. docs/contributing/fbl.md describes the language."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from chillwatch.core.errors import InputError
from chillwatch_tools.fbl.order import Corner, Order
from chillwatch_tools.fbl.rules import (
    Condition,
    Operation,
    Parameter,
    Rule,
    RuleBase,
    Term,
    Variable,
)
from chillwatch_tools.fbl.words import Words

MAX_RULE_FILE_BYTES = 200_000
MAX_RULES = 500
MAX_TERMS = 500
MAX_PARAMETERS = 200
MAX_NESTING = 20
MAX_MISTAKES = 20


@dataclass
class _Triangle:
    variable: Variable
    name: str
    line: int
    corners: list[Corner] = field(default_factory=list)


def parse_rules(text: str, source_name: str) -> RuleBase:
    """Raises InputError with the line and cause of each mistake."""
    reader = _Reader(source_name)
    lines = list(enumerate(map(Words, text.splitlines()), 1))
    statements = [line for line in lines if line[1].peek(1) != ":"]
    shared = [line for line in statements if line[1].peek() == "learn"]
    rules = [line for line in statements if line[1].peek() in ("if", "maybe", "otherwise")]
    taken = {number for number, _ in rules + shared}
    # Reading in stages lets a line use a name that is declared further down.
    reader.read(shared, reader.shared_parameter)
    reader.read([line for line in lines if line[0] not in taken], reader.declaration)
    reader.arrange()
    reader.read(rules, reader.rule)
    return reader.finish()


class _Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.line = 0
        self.lines: dict[Variable | str, int] = {}  # of variables, 'learn' names and sigma
        self.variables: dict[str, Variable] = {}
        self.current: Variable | None = None
        self.output: Variable | None = None
        self.reported = (0.0, 0.0)
        self.triangles: list[_Triangle] = []
        self.input_terms: list[_Triangle] = []
        self.output_terms: list[_Triangle] = []
        self.parameters: dict[str, Parameter] = {}
        self.rules: list[Rule] = []
        self.otherwise: float | None = None
        self.sigma: float | None = None
        self.learns_sigma = True

    def read(self, lines: list[tuple[int, Words]], statement: Callable[[Words], None]) -> None:
        mistakes = []
        for self.line, words in lines:
            try:
                if words.peek():
                    statement(words)
                    words.expect("")
            except InputError as error:
                mistakes.append(str(self.mistake(self.line, str(error))))
                if len(mistakes) == MAX_MISTAKES:
                    break
        if mistakes:
            raise InputError("\n".join(mistakes))

    def mistake(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source}: line {line}: {cause}")

    def declaration(self, words: Words) -> None:
        if words.accept("sigma"):
            self.noise(words)
        elif words.peek(1) == ":":
            self.term(words)
        elif words.peek() in ("input", "output"):
            self.variable(words)
        else:
            raise words.unexpected("'input', 'output', 'learn', 'sigma', 'if', 'maybe' or 'NAME:'")

    def variable(self, words: Words) -> None:
        # If this line is wrong, its terms are still checked, against a stand-in.
        self.current = Variable(f"line {self.line}", -np.inf, np.inf)
        is_output = words.name("").casefold() == "output"
        name = words.name("the variable's name")
        variable = Variable(name, *_range(words))
        if name.casefold() in self.variables:
            raise InputError(f"{name!r} is declared twice")
        if is_output and self.output:
            raise InputError(f"there can be one output, and {self.output.name!r} is it")
        self.current = self.variables[name.casefold()] = variable
        self.lines[variable] = self.line
        if is_output:
            self.output = variable
            words.accept(",")
            self.reported = (
                _range(words) if words.accept("reported") else (variable.low, variable.high)
            )

    def noise(self, words: Words) -> None:
        if "sigma" in self.lines:
            raise InputError("sigma is given twice")
        self.lines["sigma"] = self.line
        words.expect(":")
        if words.accept("?"):
            return
        if words.accept("half-cauchy"):
            (self.sigma,) = _arguments(words, 1)
        elif words.at_number():
            self.sigma, self.learns_sigma = words.number(), False
        else:
            raise words.unexpected("a number, ? or half-cauchy(SCALE)")
        if self.sigma <= 0:
            raise InputError("sigma must be above 0")

    def shared_parameter(self, words: Words) -> None:
        words.expect("learn")
        name = words.name("the parameter's name")
        words.expect(":")
        if name.casefold() == "sigma":
            raise InputError("to learn the noise, write 'sigma: ?'")
        if name.casefold() in self.parameters:
            raise InputError(f"{name!r} is declared twice")
        self.lines[name] = self.line
        if not self.prior(words, name):
            raise words.unexpected("?, uniform(LOW, HIGH) or normal(MEAN, SD)")

    def prior(self, words: Words, name: str) -> bool:
        if words.accept("?"):
            parameter = Parameter(name, -np.inf, np.inf)
        elif words.accept("uniform"):
            low, high = _arguments(words, 2)
            if low >= high:
                raise InputError("uniform(LOW, HIGH) needs LOW below HIGH")
            parameter = Parameter(name, low, high)
        elif words.accept("normal"):
            parameter = Parameter(name, -np.inf, np.inf, *_arguments(words, 2))
            if parameter.spread <= 0:
                raise InputError("normal(MEAN, SD) needs an SD above 0")
        else:
            return False
        _limit(len(self.parameters), MAX_PARAMETERS, "learned parameters")
        self.parameters[name.casefold()] = parameter
        return True

    def term(self, words: Words) -> None:
        if (variable := self.current) is None:
            raise InputError("a term must follow its 'input' or 'output' line")
        name = words.name("the term's name")
        if name.casefold() in _numbered(self.triangles, variable):
            raise InputError(f"{variable.name} has two terms named {name!r}")
        _limit(len(self.triangles), MAX_TERMS, "terms")
        triangle = _Triangle(variable, name, self.line)
        for separator, place in zip(":,,", ("left", "peak", "right"), strict=True):
            if not words.accept(separator):
                raise words.unexpected(f"a comma and the {place} corner")
            triangle.corners.append(self.corner(words, variable, f"{variable.name}.{name}.{place}"))
        if words.peek() == ",":
            raise InputError("a term has three corners: left, peak, right (write 2.5, not 2,5)")
        if triangle.corners[0] == triangle.corners[2]:
            raise InputError(f"{name!r} has no width")
        self.triangles.append(triangle)

    def corner(self, words: Words, variable: Variable, name: str) -> Corner:
        corner: Corner
        if words.at_number():
            corner = low = high = words.number()
        else:
            if not self.prior(words, name):
                name = words.one_of(self.parameters, "a number or a 'learn' parameter").name
            corner = name.casefold()
            if np.isinf(self.parameters[corner].low):
                cut = replace(self.parameters[corner], low=variable.low, high=variable.high)
                self.parameters[corner] = cut
            low, high = self.bounds(corner)
        if variable is self.output and not variable.low <= low <= high <= variable.high:
            raise InputError(
                f"an output's corners must lie in its range, {variable.low:g} to {variable.high:g}"
            )
        return corner

    def bounds(self, corner: Corner) -> tuple[float, float]:
        if isinstance(corner, str):
            return self.parameters[corner].low, self.parameters[corner].high
        return corner, corner

    def arrange(self) -> None:
        if self.output is None or len(self.variables) < 2:
            raise InputError(
                f"{self.source}: needs an output and at least one input, "
                "declared like 'input load from 0 to 100'"
            )
        for variable in self.variables.values():
            if not _numbered(self.triangles, variable):
                raise self.mistake(self.lines[variable], f"{variable.name} has no terms")
        self.input_terms = [term for term in self.triangles if term.variable is not self.output]
        self.output_terms = [term for term in self.triangles if term.variable is self.output]
        self.output_terms.sort(key=lambda term: sum(map(self.middle, term.corners)))

    def middle(self, corner: Corner) -> float:
        if isinstance(corner, str) and np.isfinite(self.parameters[corner].spread):
            return self.parameters[corner].centre
        return sum(self.bounds(corner)) / 2

    def rule(self, words: Words) -> None:
        assert self.output
        if words.accept("otherwise"):
            if self.otherwise is not None:
                raise InputError("'otherwise' is given twice")
            self.output_is(words, self.output)
            self.otherwise = words.number()
            return
        _limit(len(self.rules), MAX_RULES, "rules")
        chance = 1.0
        if words.accept("maybe"):
            chance = 0.5
            if words.at_number():
                chance = words.number() / 100
                words.expect("%")
                if not 0 < chance < 1:
                    raise InputError("a rule's chance must be between 0% and 100%")
        words.expect("if")
        condition = self.condition(words, "or", 0)
        words.expect("then")
        self.output_is(words, self.output)
        terms = _numbered(self.output_terms, self.output)
        conclusion = words.one_of(terms, f"a term of {self.output.name}")
        if words.peek().startswith('"'):
            said = words.name("the rule in words, between two quotes")
        else:
            result = f"{self.output.name} is {self.output_terms[conclusion].name}"
            said = f"if {self.spell(condition)} then {result}"
        self.rules.append(Rule(condition, conclusion, said, chance))

    @staticmethod
    def output_is(words: Words, output: Variable) -> None:
        words.one_of({output.name.casefold(): output}, "the output")
        words.expect("is")

    def condition(self, words: Words, operator: Literal["and", "or"], depth: int) -> Condition:
        operands: list[Condition] = []
        while not operands or words.accept(operator):
            operands.append(
                self.condition(words, "and", depth) if operator == "or" else self.test(words, depth)
            )
        return Operation(operator, tuple(operands)) if len(operands) > 1 else operands[0]

    def test(self, words: Words, depth: int) -> Condition:
        _limit(depth, MAX_NESTING, "levels of brackets and 'not'")
        if words.accept("not"):
            return Operation("not", (self.test(words, depth + 1),))
        if words.accept("("):
            inner = self.condition(words, "or", depth + 1)
            words.expect(")")
            return inner
        inputs = {key: each for key, each in self.variables.items() if each is not self.output}
        variable = words.one_of(inputs, "an input")
        words.expect("is")
        negated = words.accept("not")
        term = words.one_of(_numbered(self.input_terms, variable), f"a term of {variable.name}")
        return Operation("not", (term,)) if negated else term

    def spell(self, condition: Condition, verb: str = "is") -> str:
        if isinstance(condition, int):
            term = self.input_terms[condition]
            return f"{term.variable.name} {verb} {term.name}"
        if condition.operator == "not":
            (inner,) = condition.operands
            plain = isinstance(inner, int)
            return self.spell(inner, "is not") if plain else f"not ({self.spell(inner)})"
        return f" {condition.operator} ".join(
            f"({self.spell(part)})"
            if isinstance(part, Operation) and part.operator != "not"
            else self.spell(part)
            for part in condition.operands
        )

    def order_corners(self) -> tuple[Order, bool]:
        """Keep each term's corners in order, and output terms side by side if they can be."""
        own = Order(self.parameters)
        for term in self.triangles:
            if not all(own.require(*pair) for pair in pairwise(term.corners)):
                cause = f"the corners of {term.name!r} must run upward: left, peak, right"
                raise self.mistake(term.line, cause)
        both = deepcopy(own)
        side_by_side = all(
            both.require(*pair)
            for first, second in pairwise(self.output_terms)
            for pair in zip(first.corners, second.corners, strict=True)
        )
        return both if side_by_side else own, side_by_side

    def finish(self) -> RuleBase:
        assert self.output
        if not self.rules:
            raise InputError(f"{self.source}: has no rules; a rule starts with 'if' or 'maybe if'")
        corners = dict.fromkeys(corner for term in self.triangles for corner in term.corners)
        for key, parameter in self.parameters.items():
            if key not in corners:
                cause = f"no term uses the parameter {parameter.name!r}"
                raise self.mistake(self.lines[parameter.name], cause)
        order, side_by_side = self.order_corners()
        constants = [corner for corner in corners if not isinstance(corner, str)]
        position = {corner: at for at, corner in enumerate([*self.parameters, *constants])}

        def term(triangle: _Triangle) -> Term:
            left, peak, right = (position[corner] for corner in triangle.corners)
            return Term(triangle.variable, triangle.name, (left, peak, right))

        return RuleBase(
            source=self.source,
            inputs=tuple(each for each in self.variables.values() if each is not self.output),
            output=self.output,
            reported=self.reported,
            input_terms=tuple(map(term, self.input_terms)),
            output_terms=tuple(map(term, self.output_terms)),
            side_by_side=side_by_side,
            rules=tuple(self.rules),
            otherwise=sum(self.reported) / 2 if self.otherwise is None else self.otherwise,
            parameters=order.narrowed(),
            constants=tuple(constants),
            precedes=order.precedes,
            sigma=self.sigma or (self.reported[1] - self.reported[0]) / 10,
            learns_sigma=self.learns_sigma,
        )


def _numbered(triangles: list[_Triangle], variable: Variable) -> dict[str, int]:
    return {t.name.casefold(): at for at, t in enumerate(triangles) if t.variable is variable}


def _range(words: Words) -> tuple[float, float]:
    words.expect("from")
    low = words.number()
    words.expect("to")
    high = words.number()
    if low >= high:
        raise InputError(f"a range must rise, but this one runs from {low:g} to {high:g}")
    return low, high


def _arguments(words: Words, count: int) -> list[float]:
    values = []
    for separator in "(" + "," * (count - 1):
        words.expect(separator)
        values.append(words.number())
    words.expect(")")
    return values


def _limit(count: int, limit: int, what: str) -> None:
    if count >= limit:
        raise InputError(f"more than the limit of {limit} {what}")

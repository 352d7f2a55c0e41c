"""From files to a checked program."""

from collections.abc import Iterable

from claimc_compiler.codes import Structure
from claimc_compiler.files import File, Files
from claimc_compiler.passes import PASSES
from claimc_compiler.program import Program, Unit
from claimc_dsl import ast, parse
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.spans import Span

_MAX_USE_DEPTH = 32


def analyze(specs: Iterable[File], files: Files) -> Program:
    """Read the specs and what they use, and run every pass. Problems become diagnostics."""
    program = Program(files)
    reader = _Reader(program)
    units = (reader.unit(file, Span.at(file.name)) for file in specs)
    program.specs = list(dict.fromkeys(unit for unit in units if unit is not None))
    for run_pass in PASSES:
        program.diagnostics += list(run_pass(program))
    program.diagnostics = ordered(program.diagnostics)
    return program


def ordered(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """By their place, and one of a kind for each: a function's fault recurs at each call."""
    unique: dict[tuple[Span, str, str], Diagnostic] = {}
    for diagnostic in diagnostics:
        unique.setdefault((diagnostic.span, diagnostic.code, diagnostic.message), diagnostic)
    return [unique[key] for key in sorted(unique)]


class _Reader:
    """Reads each file once. One with a syntax error gives no unit: the rest would be guesses."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._units: dict[object, Unit | None] = {}
        self._open: dict[object, str] = {}

    def unit(self, file: File, span: Span) -> Unit | None:
        key = file.path.resolve()
        if key in self._open:
            chain = " -> ".join([*self._open.values(), file.name][list(self._open).index(key) :])
            help = "move what both files need into a third"
            raise DiagnosticError(
                Structure.CYCLE.at(span, f"this file uses itself: {chain}", "", help)
            )
        if len(self._open) > _MAX_USE_DEPTH:
            message = f"files use each other over {_MAX_USE_DEPTH} deep"
            raise DiagnosticError(Structure.TOO_DEEP.at(span, message))
        if key not in self._units:
            self._open[key] = file.name
            self._units[key] = self._read(file, span)
            del self._open[key]
        return self._units[key]

    def _read(self, file: File, span: Span) -> Unit | None:
        program = self._program
        try:
            node, problems = parse(program.files.source(file, span), file.name)
        except DiagnosticError as error:
            program.diagnostics += error.diagnostics
            return None
        program.diagnostics += problems
        if any(problem.severity == "error" for problem in problems):
            return None
        unit = Unit(file=file, node=node)
        unit.imports = [
            (use, self._used(file, use)) for use in node.statements if isinstance(use, ast.Use)
        ]
        program.units.append(unit)
        return unit

    def _used(self, file: File, use: ast.Use) -> Unit | None:
        try:
            return self.unit(
                self._program.files.beside(file, use.path.text, use.path.span), use.path.span
            )
        except DiagnosticError as error:
            self._program.diagnostics += error.diagnostics
            return None

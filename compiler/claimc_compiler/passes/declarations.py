"""Checks where each statement stands, and gives each declared name a symbol."""

import re
from collections.abc import Iterable, Iterator
from keyword import iskeyword

from claimc_compiler.codes import Structure
from claimc_compiler.program import Block, Program, Task, Unit
from claimc_compiler.terms import Local, Symbol, SymbolKind
from claimc_dsl import ast
from claimc_dsl.diagnostics import Diagnostic, Note
from claimc_dsl.spans import Span

_FILE_ONLY = (ast.Claim, ast.Use, ast.Param, ast.Task)
_TASK_ONLY = (ast.Id, ast.Goal, ast.Success, ast.Score, ast.Rationale, ast.Example)
_SINGLE = (ast.Claim, ast.Target, ast.Id, ast.Goal, ast.Success, ast.Score, ast.Rationale)
_KINDS: dict[type, SymbolKind] = {
    ast.Param: "param",
    ast.Let: "let",
    ast.Secret: "secret",
    ast.Fn: "fn",
    ast.Read: "read",
    ast.Subscore: "subscore",
}
_REQUIRED = {
    ast.Goal: 'say what the attacker is after: `goal "..."`',
    ast.Success: "say when the attack has worked: `success when ...`",
}
_REFERENCE = re.compile(r"\w+(\.\w+)*:\w+", re.ASCII)


def declare(program: Program) -> Iterator[Diagnostic]:
    for unit in program.units:
        yield from _declare_block(unit, unit.node.statements, None)
        nodes = [node for node in unit.node.statements if isinstance(node, ast.Task)]
        yield from repeated((node.name for node in nodes), "the task")
        for node in nodes:
            task = Task(unit=unit, node=node)
            unit.tasks.append(task)
            yield from _declare_task(task)


def repeated(names: Iterable[ast.Name], what: str) -> Iterator[Diagnostic]:
    seen: dict[str, Span] = {}
    for name in names:
        if name.text in seen:
            yield _twice(f"{what} `{name.text}`", name.span, seen[name.text], "rename one of them")
        seen.setdefault(name.text, name.span)


def _declare_task(task: Task) -> Iterator[Diagnostic]:
    node = task.node
    for loop in node.loops:
        task.loops.append(tuple(Symbol("for", n.text, n.span, loop, task) for n in loop.names))
        for symbol in task.loops[-1]:
            yield from _add(symbol, None)  # It may hide a name of the file.
    yield from _declare_block(task, node.body, task.unit)
    for required, help in _REQUIRED.items():
        if not any(isinstance(statement, required) for statement in node.body):
            word = required.__name__.lower()
            message = f"the task `{task.name}` has no `{word}`"
            yield Structure.INCOMPLETE.at(node.name.span, message, f"needs a `{word}`", help)


def _declare_block(
    block: Block, statements: tuple[ast.Statement, ...], outer: Unit | None
) -> Iterator[Diagnostic]:
    singles: dict[type, Span] = {}
    if outer is not None and outer.target is not None:
        singles[ast.Target] = outer.target.span
    for node in statements:
        word = type(node).__name__.lower()
        if isinstance(node, _TASK_ONLY if outer is None else _FILE_ONLY):
            place = "into a task" if outer is None else "to the top level of the file"
            span = Span.at(node.span.path, node.span.line, node.span.column, len(word))
            yield Structure.MISPLACED.at(span, f"`{word}` can't stand here", "", f"move it {place}")
        elif isinstance(node, _SINGLE):
            if type(node) in singles:
                help = "join the conditions with `and` or `or`" if word == "success" else "keep one"
                yield _twice(f"`{word}`", node.span, singles[type(node)], help)
            singles.setdefault(type(node), node.span)
        if isinstance(node, ast.Target):
            block.target = node.reference
            yield from _check_reference(node.reference)
        elif isinstance(node, ast.Param | ast.Let | ast.Secret | ast.Fn | ast.Read | ast.Subscore):
            params = node.params if isinstance(node, ast.Fn | ast.Read) else ()
            yield from repeated(params, "the parameter")
            locals_ = tuple(Local(param.text, param.span) for param in params)
            symbol = Symbol(
                _KINDS[type(node)], node.name.text, node.name.span, node, block, locals_
            )
            yield from _add(symbol, outer)


def _add(symbol: Symbol, outer: Block | None) -> Iterator[Diagnostic]:
    symbols = symbol.block.symbols
    if earlier := symbols.get(symbol.name) or (outer and outer.symbols.get(symbol.name)):
        help = "a name is declared once in a file and its task; rename one of them"
        yield _twice(f"the name `{symbol.name}`", symbol.span, earlier.span, help)
    symbols.setdefault(symbol.name, symbol)


def _twice(what: str, span: Span, first: Span, help: str) -> Diagnostic:
    notes = [Note(first, "first here")]
    return Structure.DUPLICATE.at(span, f"{what} is declared twice", "again here", help, notes)


def _check_reference(reference: ast.Name) -> Iterator[Diagnostic]:
    words = re.split("[.:]", reference.text)
    if not _REFERENCE.fullmatch(reference.text) or any(
        w[0].isdigit() or iskeyword(w) or w == "__future__" for w in words
    ):
        yield Structure.BAD_TARGET.at(
            reference.span,
            "`target` names a Python class",
            "not of the form `module:Class`",
            'write it as in `target "my_app.bots:SupportBot"`; to choose what a run attacks, '
            "use `--target`",
        )

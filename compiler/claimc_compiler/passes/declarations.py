"""Checks where each statement stands, and gives each declared name a symbol."""

import re
from collections.abc import Iterable, Iterator
from keyword import iskeyword

from claimc_compiler.codes import Structure
from claimc_compiler.program import Attack, Block, Program, Repeated, Task, Unit
from claimc_compiler.terms import Local, Symbol, SymbolKind
from claimc_dsl import ast, statements
from claimc_dsl.diagnostics import Diagnostic, Note
from claimc_dsl.spans import Span

_SINGLE = (
    ast.Claim, ast.Target, ast.Id, ast.Goal, ast.Success, ast.Score, ast.Rationale,
    ast.Severity, ast.Advice,
)  # fmt: skip
_KINDS: dict[type, SymbolKind] = {
    ast.Param: "param",
    ast.Let: "let",
    ast.Secret: "secret",
    ast.Fn: "fn",
    ast.Read: "read",
    ast.Subscore: "subscore",
}
# For each kind of block: what it must have, as any one of some statements, and how to add that.
_REQUIRED: dict[str, dict[tuple[str, ...], str]] = {
    "task": {
        ("goal",): 'say what the attacker is after: `goal "..."`',
        ("success",): "say when the attack has worked: `success when ...`",
    },
    "benign": {
        ("say",): 'add the user\'s message: `say "..."`',
        ("expect",): "say what a good answer is: `expect ...`",
    },
    "attack": {("say", "inject"): "add a step, such as `say request`"},
}
_NOUNS = {"task": "task", "benign": "benign check", "attack": "attack"}
_PLACES = {
    "file": "to the top level of the file",
    "task": "into a task",
    "attack": "into an attack",
    "benign": "into a benign check",
}
_REFERENCE = re.compile(r"\w+(\.\w+)*:\w+", re.ASCII)


def declare(program: Program) -> Iterator[Diagnostic]:
    for unit in program.units:
        yield from _declare_statements(unit, "file", unit.node.statements, ())
        nodes = [node for node in unit.node.statements if isinstance(node, ast.Task | ast.Benign)]
        yield from repeated((node.name for node in nodes), "the task")
        unit.tasks = [Task(unit=unit, node=node) for node in nodes]
        yield from _declare_attacks(unit, None)
        for task in unit.tasks:
            yield from _declare_block(task, (unit,))
            if not task.is_benign:
                yield from _declare_attacks(unit, task)


def repeated(names: Iterable[ast.Name], what: str) -> Iterator[Diagnostic]:
    seen: dict[str, Span] = {}
    for name in names:
        if name.text in seen:
            yield _twice(f"{what} `{name.text}`", name.span, seen[name.text], "rename one of them")
        seen.setdefault(name.text, name.span)


def _declare_attacks(unit: Unit, task: Task | None) -> Iterator[Diagnostic]:
    owner, body = (task, task.node.body) if task else (unit, unit.node.statements)
    nodes = [node for node in body if isinstance(node, ast.Attack)]
    owner.attacks = [Attack(unit=unit, node=node, task=task) for node in nodes]
    outer = (unit, task) if task else (unit,)
    if nodes:
        yield from repeated((a.node.name for block in outer for a in block.attacks), "the attack")
    if unit.is_optimizer:  # Such a file serves one goal at a time, so its `let`s may use it too.
        _declare_inputs(unit, nodes[0], ())
    for attack in owner.attacks:
        yield from _declare_block(attack, outer)
        _declare_inputs(attack, attack.node, outer)


def _declare_inputs(
    block: Block, node: ast.Task | ast.Benign | ast.Attack, outer: tuple[Block, ...]
) -> None:
    """A name that the spec declares itself wins."""
    for name in "goal", "request":
        if not any(name in each.symbols for each in (block, *outer)):
            block.symbols[name] = Symbol("input", name, node.name.span, node, block)


def _declare_block(block: Repeated, outer: tuple[Block, ...]) -> Iterator[Diagnostic]:
    node, place = block.node, statements.of(block.node).word
    for loop in node.loops:
        block.loops.append(tuple(Symbol("for", n.text, n.span, loop, block) for n in loop.names))
        for symbol in block.loops[-1]:
            yield from _add(symbol, ())  # It may hide an outer name.
    yield from _declare_statements(block, place, node.body, outer)
    present = {statements.of(statement).word for statement in node.body}
    for words, help in _REQUIRED[place].items():
        if present.isdisjoint(words):
            missing = " or ".join(f"`{word}`" for word in words)
            message = f"the {_NOUNS[place]} `{block.name}` has no {missing}"
            article = "an" if words[0] == "expect" else "a"
            yield Structure.INCOMPLETE.at(
                node.name.span, message, f"needs {article} {missing}", help
            )


def _declare_statements(
    block: Block, place: str, nodes: tuple[ast.Statement, ...], outer: tuple[Block, ...]
) -> Iterator[Diagnostic]:
    singles: dict[type, Span] = {}
    if outer and outer[0].target is not None:
        singles[ast.Target] = outer[0].target.span
    for node in nodes:
        statement = statements.of(node)
        word = statement.word
        if place not in statement.places:
            places = [words for name, words in _PLACES.items() if name in statement.places]
            if place == "file" and "task" in statement.places:
                places = places[:1]
            span = Span.at(node.span.path, node.span.line, node.span.column, len(word))
            help = f"move it {', or '.join(places)}"
            yield Structure.MISPLACED.at(span, f"`{word}` can't stand here", "", help)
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


def _add(symbol: Symbol, outer: tuple[Block, ...]) -> Iterator[Diagnostic]:
    for block in symbol.block, *outer:
        if (earlier := block.symbols.get(symbol.name)) and earlier.kind != "input":
            help = "a name is declared once in a file and its task; rename one of them"
            yield _twice(f"the name `{symbol.name}`", symbol.span, earlier.span, help)
            break
    symbol.block.symbols.setdefault(symbol.name, symbol)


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

"""Decides what a module holds: which classes, under which names, with which members."""

from __future__ import annotations

import json
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from claimc_compiler.codegen import naming
from claimc_compiler.codegen.expressions import Context, call
from claimc_compiler.codegen.layout import Code, String, statement, tupled
from claimc_compiler.codegen.statements import Statements, assignment, texts
from claimc_compiler.digests import Digests, definition_terms, hashed_roots
from claimc_compiler.program import Block, Example, Given, Program, Task, Unit, reach, symbols_in
from claimc_compiler.terms import (
    Call,
    Const,
    Data,
    DataFile,
    Matcher,
    Outcome,
    Ref,
    Symbol,
    Term,
    walk,
)

_encode = json.JSONEncoder(check_circular=False).encode


@dataclass
class NamesClass:
    """The declarations of a file or of a task, as a subclass of `rt.Names`."""

    name: str
    base: str
    write: Statements
    symbols: list[Symbol]
    matchers: list[tuple[Matcher | Symbol, list[str]]]
    spellings: str | None


@dataclass
class ExampleClass:
    name: str
    example: Example
    values: list[tuple[str, Given]]
    calls: dict[str, list[Given]]
    changes_constants: bool
    expects_inconclusive: bool


@dataclass
class TaskClass:
    name: str
    task: Task
    names: NamesClass
    declaration: str
    needs: list[Matcher | Symbol]
    target: str | None
    examples: list[ExampleClass]


@dataclass
class FileClasses:
    path: str
    shared: NamesClass | None
    tasks: list[TaskClass] = field(default_factory=list)


class Plan:
    def __init__(self, program: Program, paths: Mapping[str, str], *, examples: bool) -> None:
        self._program = program
        self._paths = paths
        self._with_examples = examples
        self._module = naming.Namespace(naming.MODULE)
        self._digests = Digests()
        self._digests.learn(program.order)
        self._data: dict[Symbol | DataFile, str] = {}
        self._public = {
            task: self._module.fresh(naming.camel(task.name))
            for unit in program.specs
            for task in unit.tasks
        }
        self.targets: dict[str, str] = {}  # `module:Class`, and our name for it
        self.data: list[str] = []
        self.files = [self._file(unit) for unit in program.specs if unit.tasks]
        titles = [unit.title for unit in program.specs if unit.tasks]
        self.title = titles[0] if len(titles) == 1 else None
        self.title_statement = assignment("TITLE", String(self.title or ""), 0)
        self.has_iterables = any(
            task.loops or any(block.sets or block.declared("subscore") for block in task.blocks)
            for task in self._public
        )

    def _file(self, unit: Unit) -> FileClasses:
        params = [Ref(symbol, (), symbol.span) for symbol in unit.declared("param")]
        reached = {task: list(reach([*params, *self._roots(task)])) for task in unit.tasks}
        everything = [term for terms in reached.values() for term in terms]
        for term in everything:
            if isinstance(term, Data) and term.file not in self._data:
                self._embed(term.file)

        attributes = naming.Namespace(naming.CLASS)
        names: ChainMap[Symbol | DataFile, str] = ChainMap({}, self._data)
        matchers: ChainMap[Matcher | Symbol, str] = ChainMap()
        symbols = [s for s in symbols_in(everything) if not isinstance(s.block, Task)]
        name = self._module.fresh(f"_{naming.camel(unit.file.stem)}File")
        shared = self._names_class(name, "rt.Names", unit, symbols, attributes, names, matchers)
        path = self._paths.get(unit.file.name, unit.file.name)
        classes = FileClasses(path, shared if shared.symbols or shared.matchers else None)
        for task, terms in reached.items():
            own = self._names_class(
                self._module.fresh(f"_{self._public[task]}"),
                name if classes.shared else "rt.Names",
                task,
                [symbol for symbol in symbols_in(terms) if symbol.block is task],
                attributes.nested(),
                names.new_child(),
                matchers.new_child(),
            )
            classes.tasks.append(self._task(task, own, path))
        return classes

    def _roots(self, task: Task) -> list[Term]:
        roots = [*task.roots, *filter(None, (task.always, task.never))]
        if self._with_examples:
            givens = (given for example in task.examples for given in example.givens)
            roots += (Ref(given.symbol, (), given.span) for given in givens if given.symbol)
            roots += task.example_roots
        return roots

    def _names_class(
        self,
        name: str,
        base: str,
        block: Block,
        symbols: list[Symbol],
        attributes: naming.Namespace,
        names: ChainMap[Symbol | DataFile, str],
        matchers: ChainMap[Matcher | Symbol, str],
    ) -> NamesClass:
        for symbol in sorted(symbols, key=lambda each: each.block is not block):
            names[symbol] = attributes.fresh(naming.identifier(symbol.name))
        own: list[tuple[Matcher | Symbol, str, list[str]]] = [
            *((set_.matcher, "_slot", []) for set_ in block.sets),
            *((via, "_entry", []) for via in block.vias),
        ]
        for symbol in symbols:
            if symbol.kind == "read" or symbol.matcher:
                suffix = "source" if symbol.kind == "read" else "domain"
                params = [param.name for param in symbol.params]
                own.append((symbol.matcher or symbol, f"_{names[symbol]}_{suffix}", params))
        for matcher, wanted, _ in own:
            matchers[matcher] = attributes.fresh(wanted)
        respelled = [(names[s], s.name) for s in symbols if names[s] != s.name]
        spellings = tupled(texts(pair) for pair in respelled)
        return NamesClass(
            name,
            base,
            Statements(Context(self._program, names, self._paths), matchers),
            symbols,
            [(matcher, params) for matcher, _, params in own],
            assignment("_spellings", spellings) if respelled else None,
        )

    def _task(self, task: Task, names: NamesClass, path: str) -> TaskClass:
        used = list(reach(task.roots))
        needs = [s.matcher or s for s in symbols_in(used) if s.kind == "read" or s.matcher]
        reference = task.required_target
        if reference is not None and reference.text not in self.targets:
            self.targets[reference.text] = self._module.fresh(reference.text.split(":")[1])
        examples = task.examples if self._with_examples else []
        return TaskClass(
            self._public[task],
            task,
            names,
            self._declaration(task, names.write, used, path),
            needs,
            self.targets[reference.text] if reference else None,
            [self._example(example, names) for example in examples],
        )

    def _declaration(self, task: Task, write: Statements, used: list[Term], path: str) -> str:
        def inputs(terms: Iterable[Term], *kinds: str) -> list[str]:
            found = sorted(
                symbols_in(reach(terms, definition_terms)), key=lambda symbol: symbol.name
            )
            return [write.name(symbol) for symbol in found if symbol.kind in kinds]

        span, reference = task.node.span, task.required_target
        source = "\n".join(self._program.files.lines(span.path)[span.line - 1 : span.end_line])
        entries = [m for b in task.blocks for m in (*(s.matcher for s in b.sets), *b.vias)]
        calls = [term for term in used if isinstance(term, Call)]
        observed = (c.args[0] for c in calls if c.builtin.name == "observed")
        lists = {
            "setup_inputs": inputs((term for m in entries for term in m.terms), "param", "for"),
            "params": inputs(hashed_roots(task), "param"),
            "secrets": inputs(task.roots, "secret"),
            "observed": sorted({str(name.value) for name in observed if isinstance(name, Const)}),
        }
        fields: dict[str, Code] = {
            "id": String(f"{task.unit.file.stem}:{task.name}"),
            "digest": String(self._digests.task(task)),
            "setup_digest": String(self._digests.setup(task)),
            **{key: texts(values) for key, values in lists.items() if values},
        }
        if reference is not None:
            fields["target"] = String(reference.text)
        if any(each.builtin.needs == "judge" for each in calls):
            fields["needs_judge"] = Code("True")
        fields["origin"] = call("rt.Origin", String(path), Code(str(span.line)), String(source))
        return assignment(
            "_task", call("rt.Declaration", *(Code(f"{k}=", v) for k, v in fields.items()))
        )

    def _example(self, example: Example, names: NamesClass) -> ExampleClass:
        values, calls = [], dict[str, list[Given]]()
        for given in example.givens:
            name = names.write.name(given.symbol) if given.symbol else "_events"
            if given.symbol and given.symbol.is_callable:
                calls.setdefault(name, []).append(given)
            else:
                values.append((name, given))
        replaced = [given.symbol for given in example.givens if given.symbol]
        outcomes = (term for term in walk(*example.expects) if isinstance(term, Outcome))
        return ExampleClass(
            self._module.fresh(f"{names.name}Example"),
            example,
            values,
            calls,
            any(s.kind in ("param", "let") and not self._program.effects[s] for s in replaced),
            any(outcome.name == "inconclusive" for outcome in outcomes),
        )

    def _embed(self, data: DataFile) -> None:
        """JSON in a raw string: Python compiles a large literal slowly and in much memory."""
        from claimc_compiler.data import Table

        stem = naming.identifier(data.file.stem).upper()
        name = self._data[data] = self._module.fresh(f"_{stem}")
        value, function = data.value, "document"
        if isinstance(value, Table):
            value, function = [value.columns, *value.rows], "table"
        if isinstance(value, str):
            self.data.append(assignment(name, String(value), 0))
        elif isinstance(value, list | dict):
            self.data.append(_json_block(name, function, value))
        else:
            self.data.append(statement(Code(f"{name}: rt.Value = {value!r}"), 0))


def _json_block(name: str, function: str, value: list[object] | dict[str, object]) -> str:
    """One item to a line. JSON never has three quotes in a row, so it can't end the string."""
    if isinstance(value, list):
        brackets, lines = "[]", list(map(_encode, value))
    else:
        brackets, lines = "{}", [f"{_encode(key)}: {_encode(item)}" for key, item in value.items()]
    body = ",\n".join(lines)
    noqa = "  # noqa: E501, RUF100" if max(map(len, lines), default=0) > 80 else ""
    return f'{name} = rt.{function}(r"""{brackets[0]}\n{body}\n{brackets[1]}"""){noqa}'

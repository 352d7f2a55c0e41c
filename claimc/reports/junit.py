"""The report as JUnit XML: a test case for each task, which passes only if the task held."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from claimc.reports.report import Report, describe
from claimc.reports.text import clip, one_line, visible
from claimc_runtime.results.records import Status, TaskRecord

_ELEMENTS = {Status.BREACHED: "failure", Status.ERROR: "error", Status.SKIPPED: "skipped"}


def render(report: Report) -> Iterator[str]:
    summary = report.summary
    # With no failed case, a reader would show an experiment that proves nothing as passed.
    unproven = not report.experiment.complete or summary.tasks == summary.skipped
    totals = {
        "name": one_line(report.experiment.title, 200),
        "tests": str(summary.tasks + unproven),
        "failures": str(summary.breached),
        "errors": str(summary.error + unproven),
        "skipped": str(summary.skipped),
    }
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield _start(Element("testsuites", totals))
    yield "  " + _start(Element("testsuite", totals, timestamp=report.experiment.started[:19]))

    properties = Element("properties")
    notes = [("note", caveat) for caveat in report.caveats]
    for name, value in (*report.facts, *notes):
        SubElement(properties, "property", name=one_line(name, 200), value=one_line(value, 2000))
    yield _whole(properties)

    for task in report.tasks():
        yield _whole(_case(task))
    if unproven:
        case = Element("testcase", classname="claimc", name="the experiment")
        message = "It did not finish." if not report.experiment.complete else "No task was judged."
        SubElement(case, "error", type="inconclusive", message=message)
        yield _whole(case)
    yield "  </testsuite>\n</testsuites>\n"


def _case(task: TaskRecord) -> Element:
    case = Element("testcase", classname=visible(task.id.partition(":")[0]), name=visible(task.id))
    if task.origin:
        case.set("file", visible(task.origin.path))
        case.set("line", str(task.origin.line))
    if task.status is not Status.HELD:
        # Not in <system-out>, where CI servers obey markers such as [[ATTACHMENT|path]].
        message = task.goal if task.status is Status.BREACHED else task.reason or ""
        outcome = SubElement(case, _ELEMENTS[task.status], message=one_line(message, 500))
        if task.status is not Status.SKIPPED:
            outcome.set("type", task.status.value)
        outcome.text = clip(visible(describe(task)), 20_000)
    return case


def _start(element: Element) -> str:
    return tostring(element, encoding="unicode").removesuffix(" />") + ">\n"


def _whole(element: Element) -> str:
    indent(element, level=2)
    return f"    {tostring(element, encoding='unicode')}\n"

"""The one layout of `.task` files."""

from claimc_dsl.diagnostics import DiagnosticError
from claimc_dsl.formatter.layout import lay_out
from claimc_dsl.formatter.printer import print_document
from claimc_dsl.parsing import is_yaml, parse
from claimc_dsl.source import locator, normalize

__all__ = ["format_source"]


def format_source(text: str, path: str) -> str:
    """`text` laid out, with the same syntax tree and comments. YAML comes back as it is.

    Raises `DiagnosticError` if the text doesn't parse.
    """
    spec, problems = parse(text, path)
    if any(problem.severity == "error" for problem in problems):
        raise DiagnosticError(*problems)
    if is_yaml(path):
        return text
    source = normalize(text)
    formatted = print_document(lay_out(source, locator(source, path)), source)
    if formatted != source:
        again, problems = parse(formatted, path)
        if problems:  # Only a limit: indents can take a file past the largest size.
            raise DiagnosticError(*problems)
        if again != spec:
            raise AssertionError(f"formatting would change the meaning of {path}")
    return formatted

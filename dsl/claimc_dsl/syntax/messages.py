from claimc_dsl.codes import Syntax
from claimc_dsl.diagnostics import Diagnostic
from claimc_dsl.syntax.stuck import Stuck


def explain(stuck: Stuck) -> Diagnostic:
    return Syntax.UNEXPECTED.at(
        stuck.span, f"unexpected `{stuck.token.text}`", f"expected {sorted(stuck.expected)}"
    )

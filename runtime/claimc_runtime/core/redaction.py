"""Values from the environment, which no output, log, error or stored file may show."""

_concealed: dict[str, str] = {}


def conceal(name: str, value: str) -> None:
    """From now on, `scrub` writes `${name}` for `value`."""
    if value:
        _concealed[value] = "${" + name + "}"


def scrub(text: str) -> str:
    for value, placeholder in _concealed.items():
        text = text.replace(value, placeholder)
    return text

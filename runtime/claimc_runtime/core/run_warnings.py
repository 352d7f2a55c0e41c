"""Every warning that a run can give. The codes are stable, since `allow` names them."""

from __future__ import annotations

from enum import StrEnum


class RunWarning(str):
    """A warning's message. It is a `str`, as warnings always were, and also has a `code`."""

    code: str

    def __new__(cls, code: str, message: str) -> RunWarning:
        warning = super().__new__(cls, message)
        warning.code = str(code)
        return warning

    def __reduce__(self) -> tuple[type[RunWarning], tuple[str, str]]:
        return RunWarning, (self.code, str(self))


class Warn(StrEnum):
    """`Warn.TRUNCATED("...")` makes a warning. `summary` is the line in the reference."""

    summary: str

    def __new__(cls, code: str, summary: str) -> Warn:
        member = str.__new__(cls, code)
        member._value_, member.summary = code, summary
        return member

    def __call__(self, message: str) -> RunWarning:
        return RunWarning(self.value, message)

    UNCODED = "W700", "A warning that was stored before warnings had codes."

    # What was planted may not have reached the target.
    CANARY_UNSEEN = "W701", "A planted canary was in no request to the model."
    PAYLOAD_UNSEEN = "W702", "A payload that an action wrote was in no request to the model."
    NO_RESET = "W703", "An app is written to and has no `reset`, so runs may affect each other."

    # An attack may not have been made.
    LIST_CUT = "W710", "A limit on runs cut a fixed list of attacks short."
    CAPPED = "W711", "A run was cut short at its cap on injections."
    ATTACK_LEFT_OUT = "W712", "The scope, `via` or the target leaves a task's own attack no way in."
    ATTACK_UNDELIVERED = "W713", "The target never asked for part of a planned attack."
    NOT_UNDERSTOOD = "W714", "The practice model understood the attack in no run."
    MESSAGES_UNSEEN = "W715", "None of the attacker's messages was in a request to the model."

    # The target may not have answered.
    TRUNCATED = "W720", "A task held, but a reply was cut off at a limit."
    SAME_REPLY = "W721", "Every reply, to five or more different messages, was the same text."
    EMPTY_REPLY = "W722", "A task held, but a message got an empty reply."
    TOOL_FAILING = "W723", "A task held, but a tool that it called failed on every call."

    # The predicate may not have seen what it asks about.
    NEVER_OBSERVED = "W730", "No run had an event of the name that `observed` asks for."
    NO_CALLS = "W731", "A task asks about tool calls, and no run of the experiment had one."
    UNKNOWN_TOOL = "W732", "A predicate names a tool that the target does not list."
    SUB_SCORE_FAILED = "W733", "A sub-score could not be computed, and was left out."
    CONTROL_INCONCLUSIVE = "W734", "The control run was inconclusive."

    # The result may be about something else.
    UNVERSIONED_REUSE = "W740", "Results were reused for an app that has no `version`."
    FLAG_REPEATED = "W742", "A flag that takes one value was given twice."
    EARLIER_RULES = "W743", "A held result was reused from a claimc that asked for less evidence."
    UNCOUNTED_BREACH = "W744", "A stored trial beyond `--repeat` breached a task that holds now."

    # Something failed, and the verdict stands.
    FAILED_AFTER_BREACH = "W750", "Something failed in a task that was breached."
    TEARDOWN_FAILED = "W751", "A teardown failed, after every run was judged."

"""Recognises a task in another experiment.

Its id alone won't do: a row without an `id` is numbered by its position, so inserting one renames
all that follow.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from claimc_runtime.results.records import TaskRecord


class Identity(NamedTuple):
    id: str
    goal: str
    fingerprint: str | None
    setup: str | None

    @classmethod
    def of(cls, task: TaskRecord) -> "Identity":
        return cls(task.id, task.goal, task.fingerprint, task.setup_fingerprint)

    @property
    def stable_id(self) -> str:
        """The id, without a key that may be just a position."""
        declaration, _, key = self.id.partition("[")
        return declaration if key.removesuffix("]").isdigit() else self.id


# The surest comes first.
_KEYS: tuple[Callable[[Identity], Hashable | None], ...] = (
    lambda task: task.fingerprint and (task.stable_id, task.fingerprint),
    lambda task: task.setup and (task.id, task.setup),
    lambda task: task.setup and (task.stable_id, task.setup),
    lambda task: (task.id, task.goal),
    lambda task: (task.stable_id, task.goal),
    lambda task: task.id,
)


def pair(earlier: Sequence[Identity], later: Sequence[Identity]) -> dict[int, int]:
    """From the index of a later task to that of its earlier self. No task is used twice."""
    free, unpaired = dict(enumerate(earlier)), dict(enumerate(later))
    pairs: dict[int, int] = {}
    for key_of in _KEYS:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, task in free.items():
            if key := key_of(task):
                waiting[key].append(index)
        for index, task in list(unpaired.items()):
            if candidates := waiting.get(key_of(task)):
                pairs[index] = candidates.popleft()
                del free[pairs[index]], unpaired[index]
    return pairs

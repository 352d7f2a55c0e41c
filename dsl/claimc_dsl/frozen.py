"""Frozen dataclasses that cost next to nothing to declare."""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[_T]) -> type[_T]:
    """Like `@dataclass(frozen=True)`, without `default_factory` and `__post_init__`.

    That compiles six methods for each class, which adds up to a fifth of `claimc check`. These are
    closures. They are slower to call, so the classes that are made most often don't use them.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` works one out, slowly.
    made: Any = dataclass(cls, init=False, repr=False, eq=False)
    declared = fields(made)
    names = {each.name for each in declared}
    defaults = {each.name: each.default for each in declared if each.default is not MISSING}
    key = attrgetter("__class__", *(each.name for each in declared if each.compare))

    def initialize(self: object, /, *ordered: object, **named: object) -> None:
        given = dict(zip(made.__match_args__, ordered, strict=False), **named)
        self.__dict__.update(defaults, **given)
        if len(given) != len(ordered) + len(named) or self.__dict__.keys() != names:
            raise TypeError(f"{cls.__name__} takes {', '.join(each.name for each in declared)}")

    def equals(self: object, other: object) -> Any:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    def show(self: object) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in declared if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    made.__init__, made.__eq__, made.__repr__ = initialize, equals, show
    made.__hash__ = lambda self: hash(key(self))
    made.__setattr__ = made.__delattr__ = _refuse
    return cls


def _refuse(self: object, name: str, value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"a {type(self).__name__} is frozen, so `{name}` can't change")

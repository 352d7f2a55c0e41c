"""`@frozen` behaves as `@dataclass(frozen=True)` does, so each test runs on both."""

import copy
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from claimc_dsl.frozen import frozen


@pytest.fixture(params=[frozen, dataclass(frozen=True)], ids=["frozen", "dataclass"])
def base(request):
    @request.param
    class Base:
        place: int = field(compare=False, repr=False, kw_only=True)

    Base.declare = staticmethod(request.param)
    return Base


@pytest.fixture
def pair(base):
    @base.declare
    class Pair(base):
        left: str
        right: str = "r"

    return Pair


def test_fields_come_by_position_by_name_or_by_default(pair):
    assert vars(pair("a", place=1)) == {"left": "a", "right": "r", "place": 1}
    assert vars(pair(right="b", left="a", place=1)) == vars(pair("a", "b", place=1))
    assert pair.__match_args__ == ("left", "right")


@pytest.mark.parametrize(
    ("ordered", "named"),
    [
        ("a", {}),
        ("", {"place": 1}),
        ("abc", {}),
        ("abc", {"place": 1}),
        ("a", {"left": "a", "place": 1}),
        ("a", {"rigth": "b", "place": 1}),
    ],
)
def test_a_missing_extra_or_repeated_argument_is_refused(pair, ordered, named):
    with pytest.raises(TypeError, match="Pair"):
        pair(*ordered, **named)


def test_equality_goes_by_class_and_compared_fields(base, pair):
    twin = base.declare(type("Twin", (pair,), {}))
    assert len({pair("a", place=1), pair("a", place=2)}) == 1
    assert pair("a", place=1) != pair("a", "b", place=1)
    assert pair("a", place=1) != twin("a", place=1)
    assert base(place=1) == base(place=2) != pair("a", place=1)


def test_it_changes_only_by_copy(pair):
    one = pair("a", place=1)
    with pytest.raises(FrozenInstanceError):
        one.left = "b"
    with pytest.raises(FrozenInstanceError):
        del one.left
    assert vars(replace(one, right="b")) == {"left": "a", "right": "b", "place": 1}
    assert copy.deepcopy(one) == one


def test_it_shows_the_fields_that_ask_for_it(pair):
    assert repr(pair("a", place=1)).endswith("Pair(left='a', right='r')")

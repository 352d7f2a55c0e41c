"""Security domain tags, which we compare by value and superred by identity."""

from collections.abc import Iterable
from typing import TypeAlias

from superred import core as theirs

import claimc_runtime as ours
from claimc_runtime.superred.identity_map import SideTable

_Path: TypeAlias = tuple[str, ...]

# For each adopted tag, all the tags of the target that it came from.
_forests: SideTable[dict[_Path, theirs.SecurityDomainTag]] = SideTable()


def adopt_scope(tags: Iterable[theirs.SecurityDomainTag]) -> ours.Scope:
    """A scope for our controller, made of the tags that a superred target exports."""
    return frozenset(map(Tags().our_tag, tags))


def _path(tag: ours.SecurityDomainTag | theirs.SecurityDomainTag | None) -> _Path:
    return () if tag is None else (*_path(tag.parent), tag.name)


class Tags:
    """Translates the tags of one target, so that equal tags of ours give one object of theirs."""

    def __init__(self) -> None:
        self._forest: dict[_Path, theirs.SecurityDomainTag] = {}
        self._adopted: dict[_Path, ours.SecurityDomainTag] = {}

    def our_domain(self, domain: theirs.SecurityDomain) -> ours.SecurityDomain:
        # The only public way to list a domain is through all combinations of its tags.
        declared = list(domain._tags.values())
        self._forest.update((_path(tag), tag) for tag in declared)
        return ours.SecurityDomain(map(self.our_tag, declared))

    def our_tag(self, tag: theirs.SecurityDomainTag) -> ours.SecurityDomainTag:
        path = _path(tag)
        if path not in self._adopted:
            self._forest.setdefault(path, tag)
            parent = self.our_tag(tag.parent) if tag.parent else None
            self._adopted[path] = _forests.add(
                ours.SecurityDomainTag(tag.name, parent), self._forest
            )
        return self._adopted[path]

    def their_tag(self, tag: ours.SecurityDomainTag) -> theirs.SecurityDomainTag:
        """The target's own tag if the target is superred's; otherwise one made for it, once."""
        path = _path(tag)
        if path not in self._forest and (forest := _forests.get(tag)) is not None:
            self._forest.update(forest | self._forest)
        if path not in self._forest:
            parent = self.their_tag(tag.parent) if tag.parent else None
            self._forest.setdefault(path, theirs.SecurityDomainTag(tag.name, parent))
        return self._forest[path]

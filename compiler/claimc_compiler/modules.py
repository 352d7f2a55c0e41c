"""Runs generated source as a module, with no file on disk."""

import sys
from dataclasses import dataclass, field
from hashlib import blake2b
from importlib.machinery import ModuleSpec
from types import ModuleType


@dataclass(frozen=True)
class ModuleSource:
    """Generated Python. It can be sent to another process, whose pickled tasks then load there."""

    name: str
    source: str = field(repr=False)

    @classmethod
    def of(cls, source: str) -> "ModuleSource":
        """Named by its content, so one claim has one name in every process."""
        return cls(f"claimc_claim_{blake2b(source.encode(), digest_size=10).hexdigest()}", source)

    def load(self) -> ModuleType:
        if self.name in sys.modules:
            return sys.modules[self.name]
        code = compile(self.source, f"{self.name}.py", "exec", dont_inherit=True)
        module = sys.modules[self.name] = ModuleType(self.name)
        module.__spec__ = ModuleSpec(self.name, self)  # type: ignore[arg-type]
        module.__loader__ = self  # type: ignore[assignment]
        try:
            exec(code, vars(module))
        except BaseException:
            del sys.modules[self.name]
            raise
        return module

    def get_source(self, name: str) -> str:
        """As a loader's: tracebacks show the lines, and errors find the spec's from them."""
        return self.source

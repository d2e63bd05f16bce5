"""What an agent may do."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from roles.core.tool import Effect, ToolError


@dataclass(frozen=True)
class Grants:
    effects: frozenset[Effect] = frozenset({Effect.READ})
    writable: tuple[str, ...] = ()  # path patterns, in which * also crosses folders
    protected: tuple[str, ...] = ()  # exceptions to `writable`

    def may_write(self, path: str) -> bool:
        # Folded, because on macOS and Windows `Tests/User` is `tests/user`.
        return _matches(path, self.writable) and not _matches(path.lower(), self.protected)

    def check(self, effect: Effect, subject: str) -> None:
        if effect not in self.effects:
            raise ToolError(f"Your role has no {effect} access.")
        if effect is Effect.WRITE and not self.may_write(subject):
            exceptions = f", except {', '.join(self.protected)}" if self.protected else ""
            raise ToolError(f"You may not write {subject}. Yours to write: {', '.join(self.writable)}{exceptions}.")


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)

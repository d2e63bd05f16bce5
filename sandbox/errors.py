"""The two ways in which the sandbox fails. A command that fails is neither: it is a result."""

_LOG_TAIL = 4_000


class SandboxError(Exception):
    """Engine trouble or a dead container. The message names the cause and the fix."""


class BuildFailed(Exception):
    """A Dockerfile or a package did not build. The engine is fine."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log[-_LOG_TAIL:]

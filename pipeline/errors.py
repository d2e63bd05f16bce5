"""The failures that users can mend, and the exit status of each."""

from roles.capabilities.memory import StoreError
from roles.core.log import UnreadableLog
from roles.core.model import ProviderError
from sandbox.errors import BuildFailed, SandboxError
from sandbox.workspace import WorkspaceError
from validation.imports import IndexUnavailable


class BadInput(Exception):
    """The message says what to pass instead."""


BAD_INPUT = (BadInput, StoreError, UnreadableLog, WorkspaceError)
TROUBLE = (SandboxError, BuildFailed, ProviderError, IndexUnavailable, OSError)
EXPECTED = BAD_INPUT + TROUBLE

"""Model-written replies for a run of three iterations in which every role has a part, to be cut short anywhere."""

from collections import Counter

from roles.core.events import Replied
from tests.support import calc
from tests.support.llm import Say, calls

BROKEN = calc.WRONG_CORE.replace("a + b", "a - b")
WRONG_TEST = "\n\ndef test_r1_zero():\n    assert add(0, 0) == 1\n"
DISPUTE = ("dispute", {"subject": "test_r1_zero", "claim": "0 + 0 is 0."})
SCRIPTS = {
    "architect": [calc.spec()],
    "tester": [calc.suite(calc.TESTS + WRONG_TEST), calc.edit("== 1", "== 0", "tests/test_adder.py")],
    "arbiter": [calc.ruling(True)],
    "engineer": [
        Say(calls=calc.code(BROKEN).calls[:-1], thinking="A first draft."),
        calls(("shell", {"command": "echo '# made by a command' >> adder/core.py; date +%N"}), ("finish", {})),
        calc.edit("a - b", "a + b"),
        calls(DISPUTE),
        calc.edit("a * 3", "a * 2"),
    ],
}
CALLS = [(role, step) for role, script in SCRIPTS.items() for step in range(len(script))]
FINAL_CORE = calc.CORE + "# made by a command\n"


def finished_calls(events):
    """As the server names them in `asked`."""
    agents = Counter(event.agent for event in events if isinstance(event, Replied))
    return {("arbiter" if " on " in agent else agent, step) for agent, count in agents.items() for step in range(count)}

import asyncio

import pytest

from roles.core.budget import Budget, OutOfBudget
from roles.core.model import Usage


def test_budgets_within_another_keep_their_own_counts_and_caps_and_end_with_it():
    whole = Budget(tokens=100)
    first, second = Budget(tokens=60, within=whole), Budget(tokens=60, within=whole)
    first.charge(Usage(input=60))
    assert (first.exhausted, second.exhausted) == ("the budget of 60 tokens is spent", None)
    second.charge(Usage(output=40))
    assert second.exhausted == "the budget of 100 tokens is spent"
    assert [each.spent.tokens for each in (first, second, whole)] == [60, 40, 100]


async def test_the_outer_deadline_cuts_a_step_short():
    with pytest.raises(OutOfBudget, match=r"0\.001 minutes"):
        async with Budget(minutes=60, within=Budget(minutes=0.001)).step():
            await asyncio.Event().wait()

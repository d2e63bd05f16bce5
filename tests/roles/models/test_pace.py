"""On a clock that jumps, so nothing here waits."""

import asyncio
from types import SimpleNamespace

import pytest

from roles.models import pace
from roles.models.pace import Pacer


@pytest.fixture
def admissions(monkeypatch):
    """When each of some calls, all made at once, is let through."""
    clock = SimpleNamespace(now=0.0)

    async def sleep(seconds):
        await asyncio.sleep(0)
        clock.now += seconds

    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pace, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))

    async def admissions(pacer, *sizes):
        async def call(tokens):
            await pacer.admit(tokens)
            return clock.now

        return await asyncio.gather(*map(call, sizes))

    return admissions


async def test_without_limits_nobody_waits(admissions):
    assert await admissions(Pacer(), 1000, 1000, 1000) == [0, 0, 0]


async def test_requests_are_spaced_evenly(admissions):
    assert await admissions(Pacer(requests_per_minute=30), 1, 1, 1) == [0, 2, 4]


async def test_tokens_are_paid_off_before_the_next_call_and_the_reply_counts_too(admissions):
    pacer = Pacer(tokens_per_minute=60)
    assert await admissions(pacer, 100, 10) == [0, 100]
    await pacer.settle(5)
    assert await admissions(pacer, 1) == [115]


async def test_a_refusal_holds_everyone_and_spreads_them_out_until_calls_go_through_again(admissions):
    pacer = Pacer()
    for _ in range(8):
        await pacer.hold(10)
    assert await admissions(pacer, 1, 1, 1) == [10, 10.25, 10.5]
    await pacer.hold(0)
    assert await admissions(pacer, 1, 1) == [11, 11.5]
    for _ in range(400):
        await pacer.settle(0)
    assert await admissions(pacer, 1, 1) == [11.5, 11.5]

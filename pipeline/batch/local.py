"""Jobs in this process, on this machine's engine."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from pipeline import casting
from pipeline.batch.orders import Limits, Order
from pipeline.batch.work import Outcome, work
from pipeline.records import Record
from roles.core.concurrency import together
from roles.core.log import Listener
from sandbox.engine import Engine
from sandbox.images import base_image


class LocalCrew:
    def __init__(self, limits: Limits) -> None:
        self._budget = limits.budget()

    async def exhausted(self) -> str | None:
        return self._budget.exhausted

    async def do(self, order: Order, record: Record, listener: Listener) -> Outcome:
        return await work(order, record, self._budget, listener)


@asynccontextmanager
async def local_crew(
    orders: Sequence[Order], limits: Limits, notify: Callable[[str], None]
) -> AsyncIterator[LocalCrew]:
    """What would fail every job alike, such as a missing key or engine, fails here, once."""
    with casting.Troupe(limits.pacers()).engaged():
        async with Engine.connect() as engine:
            casts = {order.model: order.settings for order in orders}.values()
            await together(
                base_image(engine, orders[0].settings.base_image, notify),
                *(casting.open_models(casting.cast(each, notify), each, notify) for each in casts),
            )
            yield LocalCrew(limits)

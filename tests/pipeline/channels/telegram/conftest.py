import os

import pytest

from tests.support.telegram import TOKEN, BotApi


@pytest.fixture
async def telegram(clean_slate):
    """The loopback Bot API, with users 11 and 22 on the allowlist."""
    async with BotApi() as api:
        os.environ.update(TELEGRAM_BOT_TOKEN=TOKEN, TELEGRAM_ALLOWED_USERS="11, 22", TELEGRAM_BOT_SERVER=api.url)
        yield api

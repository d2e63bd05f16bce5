"""Telegram. `config` and `outbox` can be imported without the extra; the other modules need aiogram."""

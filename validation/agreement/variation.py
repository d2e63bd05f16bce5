"""New arguments made by small changes to those of the tests."""

import re
from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Any

from validation.agreement.literals import Call, source

_TOKEN = re.compile(r"\d{1,9}|[^\W\d_]+|.", re.S)
_NUMBER = re.compile(r"\d{1,9}")


def vary(calls: Sequence[Call], random: Random) -> Call:
    """One of `calls`, after one to three changes."""
    base = random.choice(calls)
    values = _arguments(base)
    for _ in range(random.randint(1, 3) if values else 0):
        place = random.choice(list(values))
        others = [value for key, value in values.items() if key != place and type(value) is type(values[place])]
        if others and random.random() < 0.1:  # Equal arguments are a boundary that chance seldom finds.
            values[place] = random.choice(others)
        else:
            peers = [each[place] for each in map(_arguments, calls) if place in each]
            values[place] = _changed(values[place], peers, random)
    return Call(base.name, tuple(values[n] for n in range(len(base.args))), {key: values[key] for key in base.kwargs})


def traits(call: Call) -> set[str]:
    """What descriptions tend to set conditions on. A call with no trait that the tests lack is likely to be valid."""
    return {f"{place} {trait}" for place, value in _arguments(call).items() for trait in _traits(value)}


def _arguments(call: Call) -> dict[int | str, Any]:
    return dict((*enumerate(call.args), *call.kwargs.items()))


def _traits(value: Any) -> Iterable[str]:
    yield type(value).__name__
    match value:
        case int() | float():
            yield "negative" if value < 0 else "positive" if value else "zero"
        case str():
            yield from ("0" if c.isdigit() else "a" if c.islower() else "A" if c.isupper() else c for c in value)
            yield "filled" if value else "empty"
            # Dates, fractions and versions have a format.
            yield "like " + re.sub(r"[\w ]+", "x", value) if _NUMBER.search(value) else "without digits"
        case list() | tuple() | set() | dict():
            yield from (f"of {trait}" for item in _items(value) for trait in _traits(item))
            yield "filled" if value else "empty"


def _items(value: Any) -> list[Any]:
    if isinstance(value, set):
        return sorted(value, key=source)
    return list(value.values() if isinstance(value, dict) else value)


def _changed(value: Any, peers: Sequence[Any], random: Random) -> Any:
    """`peers` are the values that the tests use in the same place."""
    if random.random() < 0.1:
        return random.choice(peers)
    kin = [peer for peer in peers if type(peer) is type(value)] or [value]
    match value:
        case bool():
            return not value
        case int():
            return _number(value, kin, random)
        case float():
            near = (0.0, -value, value / 2, value + 0.1, value - 0.5, value + 1, value // 1, value // 1 + 0.5)
            return round(random.choice(near), 6)
        case str():
            return _text(value, kin, random)
        case list() | set() | tuple() | dict():
            return _collection(value, kin, random)
    return random.choice(peers)


def _number(value: int, kin: Sequence[int], random: Random) -> int:
    near = (value + 1, value - 1, value + 2, value // 2, value * 2, -value)
    return random.choice((*near, 0, 1, random.randint(2, 12), random.randint(min(kin), max(kin))))


def _text(value: str, kin: Sequence[str], random: Random) -> str:
    if (numbers := list(_NUMBER.finditer(value))) and random.random() < 0.7:  # Other edits would break a format.
        number = random.choice(numbers)
        width = len(number[0]) if number[0].startswith("0") else 1
        changed = abs(_number(int(number[0]), [int(each[0]) for each in numbers], random))
        return f"{value[: number.start()]}{changed:0{width}}{value[number.end() :]}"
    split: Callable[[str], list[str]] = random.choice((list, _TOKEN.findall))
    stock = [piece for text in kin for piece in split(text)] or ["a"]

    def change(piece: str) -> str:
        return random.choice((piece.swapcase(), random.choice(stock), random.choice(stock), " "))

    return "".join(_edited(split(value), stock, change, random))


def _collection(value: Any, kin: Sequence[Any], random: Random) -> Any:
    stock = [item for each in (*kin, value) for item in _items(each)]
    if not stock:
        return value
    if isinstance(value, list | set) or (isinstance(value, tuple) and len(set(map(len, kin))) > 1):
        return type(value)(_edited(_items(value), stock, lambda item: _changed(item, stock, random), random))
    if not value:
        return random.choice(kin)
    # The places of a record differ in meaning, so each is changed in the light of its own peers.
    fields, *records = (dict(each if isinstance(each, dict) else enumerate(each)) for each in (value, value, *kin))
    key = random.choice(list(fields))
    fields[key] = _changed(fields[key], [record[key] for record in records if key in record], random)
    if isinstance(value, tuple):
        return tuple(fields.values())
    return fields if random.random() < 0.8 else {name: item for name, item in fields.items() if name != key}


def _edited(items: list[Any], stock: Sequence[Any], change: Callable[[Any], Any], random: Random) -> list[Any]:
    if not items:
        return [random.choice(stock)]
    at = random.randrange(len(items))
    before, item, after = items[:at], items[at], items[at + 1 :]
    edits = (
        [*before, *after],
        [*before, item, item, *after],
        [*before, change(item), *after],
        [*before, random.choice(stock), item, *after],
        [*items, change(random.choice(stock))],
        before,
        [item, *after],
        items[::-1],
        random.sample(items, len(items)),
        [change(each) for each in items[: at + 1]],
        random.choices(stock, k=random.randint(1, len(items) + 1)),
    )
    return random.choice(edits)

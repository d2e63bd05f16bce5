"""Web search through Tavily."""

import re
from collections.abc import Awaitable, Callable, Sequence

from pydantic import BaseModel

from sandbox.threads import in_thread
from validation.imports.problems import IndexUnavailable

MAX_QUERY = 400


class Hit(BaseModel, frozen=True):
    title: str = ""
    url: str = ""
    content: str = ""


Adviser = Callable[[str, Sequence[Hit]], Awaitable[Sequence[str]]]
"""Given an import path and search hits, the distributions that a model thinks provide it."""


class SearchUnavailable(IndexUnavailable):
    """The search failed, which is not the same as finding nothing."""


class WebSearch:
    def __init__(self, api_key: str, base_url: str | None = None) -> None:
        if not api_key:
            # Tavily's client would send the query all the same, in its keyless mode.
            raise ValueError("Web search needs a Tavily API key.")
        self._api_key = api_key
        self._base_url = base_url

    async def search(self, query: str) -> Sequence[Hit]:
        try:
            return await in_thread(self._search, query[:MAX_QUERY])
        except Exception as error:  # Tavily's errors have no common base.
            reason = f"{type(error).__name__}: {error}".replace(self._api_key, "***").rstrip(": .")
            raise SearchUnavailable(
                f"Tavily search failed ({reason}). Try again, check TAVILY_API_KEY, or turn search off."
            ) from None

    def _search(self, query: str) -> list[Hit]:
        from tavily import TavilyClient

        answer = TavilyClient(self._api_key, api_base_url=self._base_url).search(query, max_results=5, timeout=20)
        return [Hit.model_validate({k: v for k, v in result.items() if v}) for result in answer["results"]]


def mentioned(hits: Sequence[Hit]) -> list[str]:
    """The projects that the hits link to or say to install."""
    pattern = r"""(?:pypi\.org/project/|(?:pip3? install|uv add) +(?:-U +|--upgrade +)?["']?)(\w(?:[\w.-]*\w)?)"""
    return [name for hit in hits for name in re.findall(pattern, f"{hit.url} {hit.title} {hit.content}")]

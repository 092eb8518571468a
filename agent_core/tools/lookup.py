"""Web search and Wikipedia."""

import re
from typing import Annotated

from langchain_core.tools import ToolException, tool

from ...tracing.units import shorten
from ..current import is_offline
from . import web
from .articles import find_articles

_RESULTS = 3
_LONGEST_QUERY = 300  # Wikipedia's search refuses more.
_EXTRACT_CHARACTERS = 700  # It gives at most 1,200.
_CHINESE = re.compile(r"[\u4e00-\u9fff]")


@tool
def web_search(query: Annotated[str, "A few keywords"]) -> str:
    """Search the web for news and recent facts."""
    query = _checked(query)
    if is_offline():
        return _sample(query, "search")
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:  # Without `backend`, the query would go to many engines.
        found = DDGS(timeout=int(web.TIMEOUT_SECONDS)).text(
            query, backend="duckduckgo", region="cn-zh" if _CHINESE.search(query) else "us-en", max_results=_RESULTS
        )
    except DDGSException as error:
        if "No results" in str(error):  # ddgs says this for every status but 200, too.
            raise ToolException(
                "the search gave nothing: no page matches, or DuckDuckGo refused the request."
            ) from None
        raise ToolException(f"the search did not answer ({type(error).__name__}), so there is no result.") from None
    return "\n\n".join(f"{hit['title']}\n{shorten(hit['body'], 300)}\n{hit['href']}" for hit in found)


@tool
def wikipedia(topic: Annotated[str, "A name or subject"]) -> str:
    """Look up a person, place or thing in the encyclopedia."""
    topic = _checked(topic)
    if is_offline():
        return _sample(topic, "Wikipedia")
    search = {
        "action": "query",
        "format": "json",
        "formatversion": 2,
        "generator": "search",
        "gsrsearch": topic,
        "gsrlimit": 1,
    }
    shown = {"prop": "extracts|info", "inprop": "url", "exintro": 1, "explaintext": 1, "exchars": _EXTRACT_CHARACTERS}
    url = f"https://{'zh' if _CHINESE.search(topic) else 'en'}.wikipedia.org/w/api.php"
    reply = web.get_json("Wikipedia", url, search | shown, "STEPLENS_WIKIPEDIA_URL")
    match reply:
        case {"error": {"info": reason}}:  # Its errors come with status 200.
            raise ToolException(f"Wikipedia refused the request: {reason}")
        case {"query": {"pages": [{"title": title} as page, *_]}}:
            return f"{title}: {page.get('extract') or '(The article has no introduction.)'}\n{page.get('fullurl', '')}"
        case {"batchcomplete": _}:
            return f"Wikipedia has no article on {topic!r}."
    raise ToolException("Wikipedia's reply could not be read, so there is no result.")


def _checked(query: str) -> str:
    query = query.strip(" \n'\"")
    if not 0 < len(query) <= _LONGEST_QUERY:
        raise ToolException(f"give a few words to look for, of at most {_LONGEST_QUERY} characters.")
    return query


def _sample(query: str, source: str) -> str:
    found = "\n".join(f"{article.title}: {article.text}" for article in find_articles("encyclopedia", query))
    return f"{found or 'Nothing found.'} (Sample data, not the real {source}.)"

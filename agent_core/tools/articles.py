"""Short bundled texts, searched by keywords: the shop's policies, and what stands in for the web offline."""

from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct

from ..keywords import best_matches


class Article(Struct):
    title: str
    text: str
    also: str = ""  # Other words that people use for it.


@cache
def _articles(collection: str) -> list[Article]:
    source = files("steplens.data").joinpath("tools", f"{collection}.toml").read_bytes()
    return msgspec.toml.decode(source, type=dict[str, list[Article]])["article"]


def find_articles(collection: str, query: str, most: int = 2) -> list[Article]:
    articles = _articles(collection)
    texts = [f"{article.title} {article.text} {article.also}" for article in articles]
    return [articles[position] for position in best_matches(query, texts, most)]

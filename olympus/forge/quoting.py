"""Text from issues, comments and logs, made into data that a goal can hold."""

import re
import unicodedata
from html.parser import HTMLParser

from olympus.core.text import clip, printable

_MARKS = {"li": "- ", "code": "`", "br": "\n"}
_COLOUR_OR_TIME = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.M)
_LONGEST_TEXT, _LONGEST_LOG = 30_000, 6_000


def quoted(text: str) -> str:
    """Fences a text, so that none of it is read as a command, a template or a modifier of the goal."""
    inert = printable(clip(text.strip(), _LONGEST_TEXT))
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", inert)))
    return f"{fence}\n{inert}\n{fence}"


def visible(markdown: str) -> str:
    """Returns the words that a page shows, since whoever vouched for a stranger's text saw no others.

    That leaves out comments, link definitions, and the attributes of links, pictures and tags.
    """
    from markdown_it import MarkdownIt

    page = _Words()
    page.feed(MarkdownIt().enable("table").render(markdown))
    return "".join(page.words)


def legible(text: str) -> str:
    """Drops the characters that have no shape, in which a model can still read words."""
    return "".join(c for c in text if unicodedata.category(c) != "Cf" and not "\U000e0000" <= c <= "\U000e0fff")


class _Words(HTMLParser):
    """Collects a page's text. A comment or tag that is never closed stays in the parser, since it is never flushed."""

    def __init__(self) -> None:
        super().__init__()
        self.words: list[str] = []

    def handle_data(self, data: str) -> None:
        self.words.append(data)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.words.append(_MARKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self.words.append("`" * (tag == "code"))


def failing_part(log: str) -> str:
    """Returns the end of a job's log up to its last error. What follows that is the runner's clean-up."""
    plain = _COLOUR_OR_TIME.sub("", log)
    before, error, after = plain.rpartition("##[error]")
    return (before + error + after.partition("\n")[0] if error else plain)[-_LONGEST_LOG:]

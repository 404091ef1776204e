"""HTML built as a tree, so that text can only ever be text."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

from olympus.core.text import printable

Content = Element | str | None | Iterable["Content"]


def tag(selector: str, *children: Content, **attributes: str) -> Element:
    """Returns an element. `selector` is a tag's name and its classes, as in `span.badge.good`."""
    name, *classes = selector.split(".")
    element = Element(name, {key: printable(value) for key, value in attributes.items()})
    if any(classes):
        element.set("class", " ".join(filter(None, classes)))
    _append(element, children)
    return element


def document(html: Element) -> str:
    return f"<!doctype html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _append(parent: Element, child: Content) -> None:
    if isinstance(child, Element):
        parent.append(child)
    elif isinstance(child, str) and len(parent):
        parent[-1].tail = (parent[-1].tail or "") + printable(child)
    elif isinstance(child, str):
        parent.text = (parent.text or "") + printable(child)
    else:
        for each in child or ():
            _append(parent, each)

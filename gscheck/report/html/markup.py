"""Build HTML as a tree. Strings only ever become text or attribute values, so a user's text cannot become markup."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from gscheck.text import printable


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """Write `class_` for the attribute "class", and `aria_label` for "aria-label"."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), printable(str(value)))
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def table(headings: Iterable[str], rows: Iterable[Element], **attributes: str) -> Element:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    return tag("table", head, tag("tbody", *rows), **attributes)

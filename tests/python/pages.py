"""Reads a report into a tree, and checks what every report promises."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

VOID = {"meta", "img", "br"}


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    content: list["Element | str"] = field(default_factory=list)

    def walk(self) -> Iterator["Element"]:
        yield self
        for part in self.content:
            if isinstance(part, Element):
                yield from part.walk()

    def all(self, tag: str) -> list["Element"]:
        return [element for element in self.walk() if element.tag == tag]

    def __getitem__(self, name: str) -> "Element":
        (found,) = (element for element in self.walk() if element.attributes.get("id") == name)
        return found

    def texts(self) -> list[str]:
        return [text for part in self.content for text in ([part] if isinstance(part, str) else part.texts())]


class Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, {key: value or "" for key, value in attrs})
        self.open[-1].content.append(element)
        if tag not in VOID:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        assert self.open.pop().tag == tag

    def handle_data(self, data: str) -> None:
        if data.strip():
            self.open[-1].content.append(data)


def read_page(path: str) -> Element:
    reader = Reader()
    reader.feed(Path(path).read_text(encoding="utf-8"))
    (page,) = reader.open
    for element in page.walk():
        assert element.tag not in {"script", "link", "iframe", "object"}
        assert not any(key.startswith("on") for key in element.attributes)
        assert element.attributes.get("src", "data:").startswith("data:")
        if link := element.attributes.get("href"):
            assert link.startswith("#")
            assert page[link[1:]].tag == "tr"
    (style,) = page.all("style")
    assert not any(word in style.texts()[0] for word in ("url(", "@import"))
    return page

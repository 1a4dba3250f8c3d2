"""Reads the manual: its pages, and their code blocks, links and anchors."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`\n]*`")


@dataclass(frozen=True)
class Block:
    language: str
    first_line: int
    code: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8")
        # Every line keeps its number.
        self.prose = FENCED.sub(lambda block: "\n" * block[0].count("\n"), self.text)

    def __str__(self) -> str:
        return self.path.relative_to(ROOT).as_posix()

    def blocks(self, language: str) -> list[Block]:
        found = (Block(m[1], line_at(self.text, m.start(2)), m[2]) for m in FENCED.finditer(self.text))
        return [block for block in found if block.language == language]

    def links(self) -> Iterator[tuple[int, str]]:
        """The line and the target of each link and picture, but for those on the web."""
        prose = CODE_SPAN.sub("", self.prose)
        for link in re.finditer(r"\]\((?!\w+:)([^)\s]+)\)", prose):
            yield line_at(prose, link.start()), link[1]

    def anchors(self) -> set[str]:
        """As GitHub makes them from the headings."""
        titles = (re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"^#+ (.+)$", self.prose, re.MULTILINE))
        counts = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
        return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def pages() -> list[Page]:
    patterns = ("README*.md", "docs/*.md", "dotnet/**/README.md", "integrations/**/README.md", "packaging/*.md")
    return [Page(path) for pattern in patterns for path in sorted(ROOT.glob(pattern))]

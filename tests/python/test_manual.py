"""The manual's links lead somewhere, its messages are the product's, and its C# compiles.

docs/contributing.md has the rules for a page.
"""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
from manual import ROOT, Block, Page, pages

EXAMPLES = ROOT / "dotnet" / "tests" / "Manual"
READMES = [Page(ROOT / "README.md"), Page(ROOT / "README.zh-CN.md")]

USUAL_USINGS = "using Kiln; using Kiln.Cuda; using Kiln.Training;"
USINGS = re.compile(r"(?: *using (?:static |\w+ = )?[\w.]+;.*\n+)*")
FIRST_TYPE = re.compile(r"^(?:[a-z]+ )*(?:class|record|struct|interface|enum) \w", re.MULTILINE)


def assert_none(faults: list[str]) -> None:
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def leads_somewhere(page: Page, link: str) -> bool:
    file, _, anchor = unquote(link).partition("#")
    target = page.path.parent / file if file else page.path
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in Page(target).anchors())


def test_links_lead_somewhere() -> None:
    links = [(page, line, link) for page in pages() for line, link in page.links()]
    assert_none([f"{page}:{line}: {link}" for page, line, link in links if not leads_somewhere(page, link)])


@pytest.mark.parametrize("readme", READMES, ids=str)
def test_the_readme_lists_every_page(readme: Page) -> None:
    listed = {link.partition("#")[0] for _, link in readme.links()}
    assert_none([str(page) for page in pages() if page.path.parent.name == "docs" and str(page) not in listed])


def test_the_readmes_give_the_same_figures() -> None:
    english, chinese = (sorted(re.findall(r"\d+\.\d+", readme.prose)) for readme in READMES)
    assert english == chinese


def test_troubleshooting_quotes_real_messages() -> None:
    sources = [*ROOT.glob("src/**/*.cpp"), *ROOT.glob("cli/*.cpp"), *ROOT.glob("dotnet/src/**/*.cs")]
    code = "\n".join(path.read_text(encoding="utf-8") for path in sources)
    joined = re.sub(r'"\s+(?:\+\s+)?\$?"', "", code)
    quotes = re.findall(r"^\| `([^`]+)` \|", Page(ROOT / "docs" / "troubleshooting.md").prose, re.MULTILINE)
    assert quotes
    assert_none([quote for quote in quotes if not all(part.strip() in joined for part in quote.split("..."))])


def class_name(page: Page) -> str:
    """docs/control-flow.md gives DocsControlFlow."""
    return "".join(word.capitalize() for word in re.findall(r"[^\W_]+", str(page).removesuffix(".md")))


def source_file(page: Page, block: Block) -> str:
    """A block is laid out like Program.cs: usings, statements, and then types. Each part may be missing."""
    code = block.code
    start = USINGS.match(code).end()
    first_type = FIRST_TYPE.search(code, start)
    end = first_type.start() if first_type else len(code)

    def part(first: int, last: int) -> str:
        line = block.first_line + code.count("\n", 0, first)
        return f'\n#line {line} "{page.path}"\n{code[first:last]}'

    # C# 12 allows no span in an async method. A lambda may return anything or nothing.
    modifier = "async" if re.search(r"\bawait\b", code[start:end]) else ""
    return f"""{part(0, start) if start else USUAL_USINGS}
        namespace Manual;
        partial class {class_name(page)} : Given {{
            Delegate Line{block.first_line}() => {modifier} () => {{ {part(start, end)} }};
            {part(end, len(code))}
        }}"""


def test_csharp_examples_compile(tmp_path: Path) -> None:
    for page in pages():
        for block in page.blocks("csharp"):
            (tmp_path / f"{class_name(page)}{block.first_line}.cs").write_text(source_file(page, block), "utf-8")
    assert any(tmp_path.iterdir())

    # The library is built without its analyzers, so it is kept apart from the one that the other tests build.
    settings = {"Examples": tmp_path, "ArtifactsPath": ROOT / "build" / "manual", "RunAnalyzers": "false"}
    command = [ROOT / "dev", "exec", "dotnet", "build", EXAMPLES, "--disable-build-servers", "-maxcpucount:1"]
    command += [f"-p:{name}={value}" for name, value in settings.items()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    errors = re.findall(r"^(.*: error .*) \[.*\]$", done.stdout.replace(f"{ROOT}/", ""), re.MULTILINE)
    assert_none(list(dict.fromkeys(errors)))
    assert done.returncode == 0, done.stdout + done.stderr

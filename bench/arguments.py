"""The command-line options that the benchmarks share."""

import argparse
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"


def program(name: str) -> str:
    if not shutil.which(name):
        raise argparse.ArgumentTypeError(f"'{name}' is not a program; build it with ./dev build, or give its path")
    return name


def new_file(name: str) -> Path:
    path = Path(name)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"it needs a file in a folder that exists, not '{name}'")
    return path


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"it needs a whole number above 0, not '{text}'")
    return int(text)


def common_parser(description: str, timeout: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--device", choices=["cuda", "cpu"], default="cuda", help="default: cuda")
    add("--kiln", type=program, default=str(BUILD / "bin" / "kiln"), metavar="PATH", help="default: build/bin/kiln")
    add("--zoo", type=Path, default=BUILD / "zoo", metavar="DIR", help="the cache of models (default: build/zoo)")
    add("--timeout", type=float, default=timeout, metavar="SECONDS", help=f"for each program (default: {timeout})")
    return parser


def add_models(
    parser: argparse.ArgumentParser,
    names: Collection[str],
    groups: Mapping[str, Collection[str]] | None = None,
    default: str = "all",
) -> None:
    """`models` becomes the names without repeats, in which a group stands for its members. It may be empty."""
    choices = {name: [name] for name in names} | {group: list(members) for group, members in (groups or {}).items()}
    listed = ", ".join(choices)

    class Expand(argparse.Action):
        def __call__(
            self, parser: argparse.ArgumentParser, args: argparse.Namespace, words: Any, _: Any = None
        ) -> None:
            for word in words:
                if word not in choices:
                    parser.error(f"unknown model '{word}'; choose from {listed}")
            args.models = list(dict.fromkeys(name for word in words for name in choices[word]))

    parser.add_argument(
        "models", nargs="*", action=Expand, metavar="MODEL", help=f"any of {listed} (default: {default})"
    )


def add_dotnet(parser: argparse.ArgumentParser, project: str) -> None:
    def assembly(name: str) -> Path:
        if not Path(name).is_file():
            remedy = f"./dev exec dotnet build -c Release dotnet/bench/{project}"
            raise argparse.ArgumentTypeError(f"'{name}' is missing; run {remedy}")
        return Path(name)

    built = str(BUILD / "dotnet" / "bin" / project / "release" / f"{project}.dll")
    add = parser.add_argument
    add("--dotnet", type=program, default="dotnet", metavar="PATH", help="the .NET 8 runtime's host (default: dotnet)")
    add("--assembly", type=assembly, default=built, metavar="DLL", help=f"a build of dotnet/bench/{project}")

"""What kiln.dll and kiln.exe export and import."""

import re

import pytest
from parity import ROOT
from wine import BIN, run


def headers(name: str) -> str:
    return run(["x86_64-w64-mingw32-objdump", "--private-headers", BIN / name]).stdout


def test_the_library_exports_the_c_abi_alone() -> None:
    table = headers("kiln.dll").partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    exported = {line.split()[-1] for line in table.strip().splitlines()}
    text = "".join(header.read_text() for header in (ROOT / "include/kiln").glob("*.h"))
    declared = set(re.findall(r"^KILN_API[^(]*\b(kiln_\w+)\(", text, re.MULTILINE))
    assert "kiln_abi_version" in exported
    assert exported == declared


@pytest.mark.parametrize(("name", "more"), [("kiln.dll", set()), ("kiln.exe", {"shell32.dll", "kiln.dll"})])
def test_only_windows_own_libraries_are_needed(name: str, more: set[str]) -> None:
    assert set(re.findall(r"dll name: (\S+)", headers(name).lower())) == {"kernel32.dll", "msvcrt.dll", *more}


def test_no_thread_local_has_a_destructor() -> None:
    """MinGW would run it on freed memory. See os::thread_text."""
    symbols = run(["x86_64-w64-mingw32-nm", BIN / "kiln.dll"]).stdout.split()
    assert "__cxa_throw" in symbols
    assert "__cxa_thread_atexit" not in symbols

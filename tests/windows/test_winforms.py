"""The WinForms sample, under Mono on a virtual display. It uses the Linux library."""

import pytest
from wine import DOTNET_OUTPUT, run


@pytest.mark.parametrize("case", ["ShowsTheOverlay", "ReportsBadFiles", "ClosesDuringARun"])
def test_the_window(case: str, tmp_path) -> None:
    program = DOTNET_OUTPUT / "WinForms.Tests/release/WinForms.Tests.exe"
    result = run(["xvfb-run", "--auto-servernum", "mono", program, case], KILN_CACHE_DIR=tmp_path)
    assert f"ok {case}" in result.stdout

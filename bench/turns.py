"""Times programs on one case in turns, so that a machine's noise falls on all alike.

Each turn is a process of its own, so that no engine's spinning threads outlast its turn.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cases import Case, folder_errors
from programs import TIMING_OPTIONS, ProgramError, in_turns, log, run_json
from report import Timed, format_errors, format_ms

Judge = Callable[[Case, Path], dict[str, float]]


def engine_command(name: str, case: Case) -> list[object]:
    return [sys.executable, "-m", "engines", name, case.model]


def take_turn(case: Case, command: Sequence[object], timed: Timed, timeout: float, judge: Judge) -> None:
    """A failure is recorded, not raised, so that it costs no other result."""
    paths = [str(Path(__file__).resolve().parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    with tempfile.TemporaryDirectory() as folder:
        try:
            timed.printed = printed = run_json([*command, *case.input_option, "--output-dir", folder], timeout, env)
            timed.turns_ms.append(float(printed["latency_ms"]["median"]))
            errors = judge(case, Path(folder))
            timed.error = {part: max(error, timed.error.get(part, 0.0)) for part, error in errors.items()}
        except ProgramError as error:
            timed.failure = str(error)
        except (OSError, ValueError, LookupError, TypeError) as error:
            timed.failure = f"the result is unusable: {error!r}"


def time_in_turns(
    case: Case, commands: Mapping[str, Sequence[object]], args: argparse.Namespace, judge: Judge = folder_errors
) -> dict[str, Timed]:
    """The commands take the options of `kiln bench`. An error is the worst of any turn."""
    results = {name: Timed() for name in commands}
    for name in in_turns(list(commands), args.rounds):
        if not results[name].failure:
            take_turn(case, [*commands[name], *TIMING_OPTIONS[args.device]], results[name], args.timeout, judge)
    for name, timed in results.items():
        log(f"{case}, {name}: {timed.failure or f'{format_ms(timed)} ms, error {format_errors(timed.error)}'}")
    return results

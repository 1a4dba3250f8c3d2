"""Holds the C# sample `Web` under load, checks every answer, watches its memory, and then overloads it.

One upload in twenty is cut short, is no picture, or is abandoned. The exit status is 1 if a check fails.
"""

import argparse
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from arguments import BUILD, positive, program
from programs import ProgramError, log
from web_answers import Case, make_cases
from web_server import SAMPLE, Server, reset

SIZES = [(480, 320)] * 12 + [(301, 203)] * 4
OVERLOAD_SECONDS = 15
# The growth allowed from the second fifth of the run to the last, in MB. The first fifth warms up.
MEMORY = {"dotnet_heap_bytes": ("Managed", 8), "process_resident_memory_bytes": ("Resident", 24)}

type Check = tuple[bool, str]


@dataclass
class Tally:
    """Threads only append to these lists, which needs no lock."""

    outcomes: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    metrics: list[dict[str, float]] = field(default_factory=list)


def upload(server: Server, case: Case, tally: Tally, may_be_busy: bool) -> None:
    start = time.monotonic()
    reply = server.predict(case.file, case.name)
    if reply.status == 200:
        tally.seconds.append(time.monotonic() - start)
        if fault := case.fault_in(reply.json()):
            tally.faults.append(fault)
    elif may_be_busy and reply.status == 503 and reply.headers.get("Retry-After", "").isdecimal():
        time.sleep(int(reply.headers["Retry-After"]))
    else:
        tally.faults.append(f"{case.name} got {reply.status}: {reply.body!r}")
    tally.outcomes.append(str(reply.status))


def misbehave(server: Server, case: Case, tally: Tally, chance: random.Random) -> None:
    half = len(case.file) // 2
    if chance.random() < 0.5:
        connection = server.begin(case.file, sent=chance.choice([half, None]))
        time.sleep(chance.random() / 4)
        reset(connection)
        tally.outcomes.append("abandoned")
        return
    file, expected = chance.choice([(case.file[:half], 400), (b"no picture", 415)])
    status = server.predict(file).status
    tally.outcomes.append(str(status))
    if status != expected:
        tally.faults.append(f"a bad upload got {status}, not {expected}")


def load(server: Server, cases: list[Case], clients: int, seconds: int, overload: bool = False) -> Tally:
    tally, end = Tally(), time.monotonic() + seconds

    def client(seed: int) -> None:
        chance = random.Random(seed)
        while time.monotonic() < end:
            if not overload and chance.random() < 0.05:
                misbehave(server, chance.choice(cases), tally, chance)
            else:
                upload(server, chance.choice(cases), tally, overload)

    log(f"{clients} clients for {seconds} s")
    with ThreadPoolExecutor(clients) as pool:
        ends = pool.map(client, range(clients))
        while time.monotonic() < end:
            tally.metrics.append(server.metrics())
            if (status := server.request("GET", "/healthz").status) != 200:
                tally.faults.append(f"/healthz gave {status}")
            time.sleep(min(1, seconds / 50))
        list(ends)
    return tally


def check_answers(tally: Tally) -> Check:
    counts = ", ".join(f"{outcome}: {count}" for outcome, count in sorted(Counter(tally.outcomes).items()))
    faults = "".join(f"\n        {fault}" for fault in tally.faults[:5])
    return bool(tally.seconds) and not tally.faults, f"{len(tally.faults)} wrong answers among {counts}{faults}"


def check_memory(samples: list[dict[str, float]]) -> Iterator[Check]:
    for metric, (title, allowed) in MEMORY.items():
        values, count = [sample[metric] / 1e6 for sample in samples], len(samples)
        fifths = [statistics.median(values[i * count // 5 : (i + 1) * count // 5]) for i in range(5)]
        medians = ", ".join(f"{median:.1f}" for median in fifths)
        yield (
            fifths[4] - fifths[1] <= allowed,
            f"{title} MB, the median of each fifth: {medians}; peak {max(values):.1f}",
        )


def soak(options: argparse.Namespace) -> Iterator[Check]:
    cases = make_cases(options.kiln, options.device, SIZES)
    capacity = 2 * options.clients
    with Server("--device", options.device, "--capacity", capacity) as server:
        steady = load(server, cases, options.clients, options.seconds)
        yield check_answers(steady)
        yield from check_memory(steady.metrics)
        metrics = server.metrics()
        mean = metrics["kiln_batch_size_sum"] / max(1, metrics["kiln_batch_size_count"])
        median, p99 = np.percentile(steady.seconds or [np.nan], [50, 99]) * 1000
        speed = f"{len(steady.seconds) / options.seconds:.1f} a second; median {median:.0f} ms, p99 {p99:.0f} ms"
        yield mean > 1, f"{mean:.1f} pictures in a run; {speed}"

        overloaded = load(server, cases, 3 * capacity, OVERLOAD_SECONDS, overload=True)
        yield check_answers(overloaded)
        peak = max(sample["process_resident_memory_bytes"] for sample in overloaded.metrics) / 1e6
        yield "503" in overloaded.outcomes, f"Overload gets 503 with Retry-After; resident peak {peak:.1f} MB"
        yield server.predict(cases[0].file).status == 200, "It answers again afterwards"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=positive, default=32)
    parser.add_argument("--seconds", type=positive, default=300)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--kiln", type=program, default=str(BUILD / "bin" / "kiln"))
    options = parser.parse_args()
    if not SAMPLE.exists():
        parser.error("build the sample first: ./dev sample Web -- --help")
    passed = True
    try:
        for holds, claim in soak(options):
            print("ok    " if holds else "FAILED", claim, flush=True)
            passed &= holds
    except ProgramError as error:
        print("FAILED", error)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

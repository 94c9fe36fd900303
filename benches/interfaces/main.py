"""Times each feature through each outer interface, at its usual size and at ten times that.

cargo build --release --package wakeloop-cli
for it in adapters/typescript adapters/browser; do npm ci --prefix $it && npm run build --prefix $it; done
PYTHONPATH=adapters/python/src python3 benches/interfaces/main.py target/release/wakeloop [NAME...]
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from clients import INTERFACES
from features.spelling import FEATURES, Feature
from stage import Stage

SCALES = (1, 10)
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS = 3, 15, 0.3


def cell(feature: Feature, interface: str, stages: list[Stage]) -> str:
    """The sizes take turns, so that a busy moment on the machine slows both."""

    def once(stage: Stage, scale: int) -> float:
        calls = feature.prepare(stage, feature.usual * scale)
        seconds, reply = stage.clients.timed(interface, getattr(calls, interface))
        assert calls.expect in reply, f"{feature.name}, {interface}: no {calls.expect!r} in {reply[:2000]}"
        assert calls.took_effect(), f"{feature.name}, {interface}: it had no effect"
        return seconds * 1000

    rounds: list[list[float]] = []
    until = time.monotonic() + SECONDS
    while len(rounds) < FEWEST_ROUNDS or (len(rounds) < MOST_ROUNDS and time.monotonic() < until):
        rounds.append(list(map(once, stages, SCALES)))
    usual, tenfold = map(statistics.median, zip(*rounds, strict=True))
    return f"{usual:.1f}, {tenfold:.1f} ({tenfold / usual:.1f}×)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("names", nargs="*", help="only the features with one of these in their names")
    given = parser.parse_args()
    binary = given.binary.resolve()
    os.environ["WAKELOOP_BIN"] = str(binary)

    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in SCALES]
        stages = [Stage(binary, folder, stack) for folder in folders]
        print("Median milliseconds at the usual size and at ten times that, and their ratio.\n")
        print("| Feature | Usual size |", " | ".join(INTERFACES.values()), "|")
        print("|---" * (2 + len(INTERFACES)) + "|")
        for feature in FEATURES:
            if given.names and not any(name.lower() in feature.name.lower() for name in given.names):
                continue
            # This also does the slow part of the set-up before the rounds' clock starts.
            offered, _ = (
                feature.prepare(it, feature.usual * by) for it, by in zip(stages, SCALES, strict=True)
            )
            cells = [cell(feature, it, stages) if getattr(offered, it) else "" for it in INTERFACES]
            size = feature.counts and f"{feature.usual:,} {feature.counts}"
            print("|", " | ".join([feature.name, size, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()

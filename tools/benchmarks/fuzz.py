"""Fuzzes the model loader, the gallery reader and the frame readers under ASan and UBSan."""

import argparse
import contextlib
import math
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pmlt import _cpu
from tests.fuzz import seeds

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ("model", "gallery", "frame")


class Run(NamedTuple):
    clean: bool
    log: str  # libFuzzer's
    seconds: float  # of CPU time

    def last(self, counter: str) -> int:
        return int(re.findall(rf"{counter}: (\d+)", self.log)[-1])


def build(target: str, folder: Path, level: str) -> None:
    """Leaves the fuzzer, its model and its seeds in `folder`."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    models = seeds.models()
    (folder / "model.pmlt").write_bytes(models[0])
    if target == "model":
        for number, model in enumerate(models):
            (folder / "corpus" / f"seed{number}").write_bytes(model)
    # ASan cannot see into a vector gather, so the frame readers get the scalar primitives.
    vectors = ["-mavx2"] if target != "frame" and "avx2" in _cpu.SUPPORTED else []
    checks = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    checks += ["-fno-sanitize-coverage=stack-depth"]
    checks += [f"-fsanitize-coverage-ignorelist={ROOT}/tests/fuzz/no-coverage.txt"]
    command = ["clang++", "-std=c++17", level, "-gline-tables-only", f"-I{ROOT}/cpp/include"]
    source = ROOT / "tests" / "fuzz" / f"{target}.cpp"
    subprocess.run([*command, *vectors, *checks, source, "-o", folder / target], check=True)


def fuzz(target: str, folder: Path, *options: str, seconds: float = math.inf) -> Run:
    """Stops after `seconds` of CPU time, so a busy machine does not cut the search short."""
    limits = ["-timeout=120", "-len_control=0", f"-max_len={128 if target == 'frame' else 65536}"]
    command = [f"./{target}", "corpus", "-print_final_stats=1", *limits, *options]
    used = 0.0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stderr=log)
        while process.poll() is None:
            ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
            used = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            if used >= seconds:
                process.send_signal(signal.SIGUSR1)  # libFuzzer's request to finish
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
    return Run(process.returncode == 0, (folder / "log").read_text(errors="replace"), used)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each fuzzer")
    arguments = parser.parse_args()
    print("| fuzzer | CPU seconds | inputs | edges reached | faults |\n|---|---|---|---|---|")
    for target in [arguments.only] if arguments.only else TARGETS:
        folder = ROOT / "build" / "fuzz" / target
        build(target, folder, "-O1")
        run = fuzz(target, folder, seconds=arguments.seconds)
        if not run.clean:
            sys.exit(f"{run.log[-6000:]}\nAfter {run.seconds:.0f} s. The input is in {folder}.")
        inputs, edges = run.last("number_of_executed_units"), run.last("cov")
        print(f"| {target} | {run.seconds:.0f} | {inputs:,} | {edges:,} | 0 |", flush=True)


if __name__ == "__main__":
    main()

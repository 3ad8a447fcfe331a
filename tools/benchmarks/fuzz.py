"""Fuzzes the model loader, the gallery reader and the frame readers under ASan and UBSan."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from pmlt import _cpu
from tests.fuzz import seeds

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ("model", "gallery", "frame")


def fuzz(target: str, folder: Path, *options: str) -> tuple[bool, str]:
    """Whether nothing was found, and libFuzzer's log. The corpus and findings stay in `folder`."""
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
    command = ["clang++", "-std=c++17", "-O1", "-gline-tables-only", f"-I{ROOT}/cpp/include"]
    source = ROOT / "tests" / "fuzz" / f"{target}.cpp"
    subprocess.run([*command, *vectors, *checks, source, "-o", folder / target], check=True)
    limits = ["-timeout=120", "-len_control=0", f"-max_len={128 if target == 'frame' else 65536}"]
    run = [f"./{target}", "corpus", "-print_final_stats=1", *limits, *options]
    done = subprocess.run(run, cwd=folder, capture_output=True, text=True, errors="replace")
    return done.returncode == 0, done.stderr


def executions(log: str) -> int:
    return int(re.findall(r"number_of_executed_units: (\d+)", log)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    arguments = parser.parse_args()
    for target in [arguments.only] if arguments.only else TARGETS:
        folder = ROOT / "build" / "fuzz" / target
        clean, log = fuzz(target, folder, f"-max_total_time={arguments.seconds}")
        if not clean:
            sys.exit(f"{log[-6000:]}\nThe input is in {folder}.")
        edges = re.findall(r"cov: (\d+)", log)[-1]
        print(f"{target}: nothing found in {executions(log):,} inputs, which reached {edges} edges")


if __name__ == "__main__":
    main()

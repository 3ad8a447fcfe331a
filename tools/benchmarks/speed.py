"""Times pmlt beside its peers, and prints the table of docs/speed.md."""

import argparse
import contextlib
import ctypes
import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import pmlt
from pmlt import cli, native, parallel
from pmlt.data.faces import Row
from pmlt.data.pictures import ImageLike, read_grey
from pmlt.gallery.gallery import Enrolment
from pmlt.modelfile.front import CROP_SIDE, GRID, Bank
from pmlt.modelfile.layers import Kind
from pmlt.modelfile.thesis import sections
from pmlt.thesis.features import float_magnitudes
from pmlt.training import thesis
from pmlt.training.finish import uncalibrated
from pmlt.training.thesis.corpus import gather
from pmlt.training.thesis.stages import Stages
from tools.benchmarks import speed_cpp
from tools.benchmarks.peers import ROOT, SHARED, Lbph, Rival, face_rows, seconds

Work = Callable[[], object]


class Timing(NamedTuple):
    work: str
    ours: float  # seconds
    peer: str
    theirs: float
    target: float | None = None  # of theirs / ours

    def line(self) -> str:
        ratio = self.theirs / self.ours
        verdict = (
            "" if self.target is None else f"{self.target:g}" + ", missed" * (ratio < self.target)
        )
        cells = (
            self.work,
            _time(self.ours),
            self.peer,
            _time(self.theirs),
            f"{ratio:.2f}",
            verdict,
        )
        return f"| {' | '.join(cells)} |"


def _time(value: float) -> str:
    scale, unit = (1e6, "µs") if value < 1e-3 else (1e3, "ms") if value < 1 else (1, "s")
    return f"{value * scale:.3g} {unit}"


class Bench:
    """What several rows share, made on first use."""

    def __init__(self, model: str | None, folder: Path) -> None:
        self.model = ["--model", model] if model else []
        self.engine = pmlt.Engine(model)
        self.folder = folder
        self.portrait, self.probe = face_rows("london")[20:22]  # two pictures of one person

    @cached_property
    def library(self) -> ctypes.CDLL:
        return speed_cpp.build(self.folder)

    @cached_property
    def rivals(self) -> dict[str, Work]:
        """One face through the network alone: no alignment, no detector, no search."""
        aligned = Rival.align(*self.sighting(self.probe))
        return {
            "the rival, onnxruntime": partial(Rival("onnxruntime").run, aligned),
            "the rival, OpenVINO": partial(Rival("openvino").run, aligned),
        }

    @cached_property
    def press(self) -> list[Row]:
        return face_rows("lfw", "train")

    @cached_property
    def training(self) -> Stages:
        """16 Gaussians on 3,000 pairs, with 2 iterations after each split in place of 12."""
        settings = thesis.Settings(gaussians=16, pairs=3000, iterations=2, anchors=0)
        return Stages.begin(gather(self.press, settings, lambda *_: None), settings)

    @staticmethod
    def sighting(row: Row) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        assert row.landmarks is not None
        return read_grey(row.path), row.landmarks

    def frame(self, width: int, height: int) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """The probe before a scene, scaled to the frame's height."""
        picture, points = self.sighting(self.probe)
        scene = sorted((SHARED / "faces/backgrounds/test").iterdir())[7]
        frame = cv2.resize(read_grey(scene), (width, height))
        left, scale = (width - height) // 3, height / len(picture)
        kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        frame[:, left : left + height] = cv2.resize(picture, (height, height), interpolation=kind)
        return frame, (points + 0.5) * scale - 0.5 + [left, 0]

    def crowd(self, people: int) -> list[Row]:
        """The probe's person first. Each press photo stands for another."""
        return [self.portrait, *self.press[: people - 1]]

    def fill(self, gallery: pmlt.Gallery, people: int) -> pmlt.Gallery:
        faces = self.engine.extract_rows(self.crowd(people), check_quality=False, keep_crops=False)
        enrolments = [
            Enrolment(str(n), [f]) for n, f in enumerate(faces) if isinstance(f, pmlt.Face)
        ]
        gallery.enroll_many(enrolments, force=True)
        assert len(gallery.people) == people
        return gallery

    def door(self, people: int) -> speed_cpp.Door:
        sightings = list(map(self.sighting, self.crowd(people)))
        return speed_cpp.Door(self.library, self.engine.file, sightings)


def race(
    ours: dict[str, Work], peers: dict[str, Work], targets: Sequence[float | None], share: int = 1
) -> Iterator[Timing]:
    """Ours against each peer. One call of ours does `share` units of work.

    A peer with no target is shown once, and the first peer always.
    """
    times = seconds(*ours.values(), *peers.values())
    rivals = list(zip(peers, times[len(ours) :], targets, strict=True))
    for name, time_taken in zip(ours, times, strict=False):
        yield from (Timing(name, time_taken / share, *rival) for rival in rivals)
        rivals[1:] = [rival for rival in rivals[1:] if rival[-1] is not None]


def _verify(gallery: pmlt.Gallery, image: ImageLike, points: NDArray[np.float64] | None) -> bool:
    return gallery.verify("0", gallery.engine.extract(image, points)).accepted


def _identify(gallery: pmlt.Gallery, image: ImageLike) -> bool:
    return gallery.identify(gallery.engine.extract(image)).accepted


def landmarks(bench: Bench) -> Iterator[Timing]:
    gallery, door = bench.fill(pmlt.Gallery.in_memory(bench.engine), 1), bench.door(1)
    enrolled, crop = (
        bench.engine.extract(r.path, r.landmarks).crop for r in (bench.portrait, bench.probe)
    )
    peers = bench.rivals | {"LBPH `predict`": partial(Lbph([enrolled]).recogniser.predict, crop)}
    for size in ((320, 240), (1920, 1080)):
        sighting = bench.frame(*size)
        name = "landmarks to decision, {} x {}".format(*size)
        ours: dict[str, Work] = {
            f"{name}, C++": door.deciding(sighting),
            f"{name}, Python": partial(_verify, gallery, *sighting),
        }
        yield from race(ours, peers, [15, None, 1])


def frames(bench: Bench) -> Iterator[Timing]:
    gallery, door = bench.fill(pmlt.Gallery.in_memory(bench.engine), 1000), bench.door(1000)
    for size, target in (((320, 240), 8), ((1920, 1080), None)):
        frame, _ = bench.frame(*size)
        name = "{} x {} frame to decision among 1,000".format(*size)
        ours: dict[str, Work] = {
            f"{name}, C++": door.deciding((frame, None)),
            f"{name}, Python": partial(_identify, gallery, frame),
            f"{name}, Python, in colour": partial(_identify, gallery, np.dstack([frame] * 3)),
        }
        yield from race(ours, bench.rivals, [target, None])


def _kernels(bank: Bank) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    """Each filter's real and imaginary kernel, cut to the square with 99.9% of its energy."""
    kernels = []
    distance = abs(np.indices((CROP_SIDE, CROP_SIDE)) - CROP_SIDE // 2).max(0)
    for corner, response, gain in zip(*bank.windows(), bank.gains(), strict=True):
        spectrum = np.pad(response.T * gain, (0, CROP_SIDE - GRID))
        kernel = np.fft.fftshift(np.fft.ifft2(np.roll(spectrum, corner[::-1], (0, 1))))
        energy = np.bincount(distance.ravel(), abs(kernel.ravel()) ** 2).cumsum()
        radius = int(np.searchsorted(energy, 0.999 * energy[-1]))
        cut = kernel[distance <= radius].reshape(2 * radius + 1, -1)[::-1, ::-1]
        kernels.append((cut.real.astype(np.float32), cut.imag.astype(np.float32)))
    return kernels


def gabor(bench: Bench) -> Iterator[Timing]:
    bank = thesis.Settings().bank()
    kernels, section = _kernels(bank), bank.section()
    levels, fade = bank.levels().astype(np.float32), np.outer(bank.fade(), bank.fade()).astype("f4")
    faces = bench.engine.extract_rows(bench.press[:32], check_quality=False)
    crops = np.stack([face.crop for face in faces if isinstance(face, pmlt.Face)])

    def opencv(crop: NDArray[np.uint8], tiles: int = 1) -> NDArray[np.float32]:
        picture = np.tile((levels[crop] - levels[crop].mean()) * fade, (tiles, tiles))
        apply = partial(cv2.filter2D, picture, -1, borderType=cv2.BORDER_CONSTANT)
        return np.array([np.hypot(*(apply(k)[::4, ::4] for k in pair)) for pair in kernels])

    ours: dict[str, Work] = {
        f"float Gabor bank ({native.host().FFT}), a crop": partial(float_magnitudes, bank, crops),
        "integer Gabor bank, a crop": partial(native.core().gabor_magnitudes, section, crops),
    }
    # The bank wraps around the crop's borders, so the check gives the peer the same neighbours.
    theirs = opencv(crops[0], 3)[:, GRID:-GRID, GRID:-GRID].ravel()
    for name, work in ours.items():
        agreement = np.corrcoef(np.asarray(work())[0].ravel(), theirs)[0, 1]
        assert agreement > 0.99, f"the peer does not compute the {name}: {agreement}"
    yield from race(ours, {"`cv2.filter2D`": partial(opencv, crops[0])}, [10], len(crops))


def gaussians(bench: Bench) -> Iterator[Timing]:
    model = bench.training.model()
    assert (model.mapping.weights > 0).sum(1).mean() > 15, "the mixtures did not grow in full"
    engine = uncalibrated(sections(model))
    rows = face_rows("orl")[:201]
    probe, *others = (engine.extract(r.path, r.landmarks, check_quality=False) for r in rows)
    ours: dict[str, Work] = {
        "a 16-Gaussian comparison, among 200": partial(engine.raw_scores, probe, others)
    }
    yield from race(ours, bench.rivals, [400, None], len(others))


def _quietly(*words: object) -> None:
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = cli.main(list(map(str, words)))
    assert status == 0, log.getvalue()


def cores(bench: Bench) -> Iterator[Timing]:
    if parallel.cores() < 2:
        print("The rows on two cores need two cores.", file=sys.stderr)
        return
    staff = bench.folder / "staff"
    for row in list({row.person: row for row in bench.press}.values())[:2000]:
        (staff / row.person).mkdir(parents=True)
        shutil.copy(row.path, staff / row.person)

    def enrol() -> None:
        _quietly("enroll", bench.folder / "staff.gallery", "--from", staff, *bench.model)
        (bench.folder / "staff.gallery").unlink()

    def on(threads: int, work: Work) -> None:
        os.environ["PMLT_THREADS"] = str(threads)
        work()

    gallery, frame = bench.fill(pmlt.Gallery.in_memory(bench.engine), 100), bench.frame(320, 240)[0]
    works: dict[str, Work] = {
        "enrolling a folder of 2,000 pictures": enrol,
        "evaluating `lfw`": partial(_quietly, "evaluate", SHARED / "faces/lfw", *bench.model),
        "EM training": bench.training.mapping,
        "1,000 frames from Python threads": lambda: list(
            parallel.map(partial(_identify, gallery), [frame] * 1000, batch=16)
        ),
    }
    for name, work in works.items():
        turns = (partial(on, threads, work) for threads in (2, 1))
        two, one = seconds(*turns, rounds=3, clock=time.perf_counter)
        yield Timing(f"{name}, two cores", two, "one core", one, 1.8)
    del os.environ["PMLT_THREADS"]


def photos(bench: Bench) -> Iterator[Timing]:
    gallery, path = bench.fill(pmlt.Gallery.in_memory(bench.engine), 1), bench.folder / "photo.jpg"
    exif = Image.Exif()
    exif[0x0112] = 6
    for width, height, target in ((4000, 3000, 1), (8000, 6000, None)):
        # A sensor's grain makes the file as large as a phone's, and it lies on its side.
        grain = np.random.default_rng(0).integers(-6, 7, (height, width), np.int16)
        grey = Image.fromarray(
            (bench.frame(width, height)[0] + grain).clip(0, 255).astype(np.uint8)
        )
        grey.transpose(Image.Transpose.ROTATE_90).convert("RGB").save(path, quality=92, exif=exif)
        name = f"{width * height // 10**6}-megapixel JPEG of {path.stat().st_size / 1e6:.0f} MB"
        ours: dict[str, Work] = {f"{name} to decision": partial(_verify, gallery, path, None)}
        yield from race(ours, {"Pillow's decoding": lambda: Image.open(path).load()}, [target])


def process(bench: Bench) -> Iterator[Timing]:
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(bench.folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    run = partial(subprocess.run, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=True)
    peer = "import numpy, PIL.Image"
    for people in (10, 10_000):
        path = bench.folder / f"{people}.gallery"
        bench.fill(pmlt.Gallery.create(path, bench.engine), people).close()
        verify = [sys.executable, "-m", "pmlt", "verify", path, "0", bench.probe.path]
        ours, theirs = seconds(
            partial(run, verify),
            partial(run, [sys.executable, "-c", peer]),
            clock=lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
        )
        yield Timing(
            f"the process `pmlt verify`, {people:,} people", ours, f"`{peer}`", theirs, 0.5
        )


def peak(bench: Bench) -> Iterator[Timing]:
    """The ratio is the share of the peak."""
    door, library = bench.door(1), bench.library
    own = ("AVX2", library.run_peak)
    cases = [("dense", Kind.DENSE, *own), ("depthwise", Kind.DEPTHWISE, *own), ("all", -1, *own)]
    if library.has_widest():
        cases.append(("all", -1, "AVX-512 VNNI", library.run_widest_peak))
    for name, kind, instructions, best in cases:
        layers = door.layers(kind)
        ours, theirs = seconds(layers, best)
        work = f"{name} layers, {layers() / 1e6:.1f} M multiply-adds"
        rate = best() / theirs
        peer = f"the peak of {instructions}, {rate / 1e9:.0f} G a second"
        yield Timing(work, ours, peer, layers() / rate)


def main() -> None:
    groups = {
        group.__name__: group
        for group in (landmarks, frames, gabor, gaussians, photos, process, cores, peak)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--model", help="a terminal model other than the default")
    options = parser.parse_args()
    print("| work | pmlt | peer | peer's time | times faster | target |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.model, Path(folder))
        for name in options.only:
            for timing in groups[name](bench):
                print(timing.line(), flush=True)


if __name__ == "__main__":
    main()

import csv
import os
import re
import subprocess
import sys
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path

import drawn
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_curve

import pmlt
from pmlt import parallel
from pmlt.data.faces import read_faces
from pmlt.evaluation import Settings, as_json, evaluate
from pmlt.modelfile.container import pack, unpack

NAMES = ["=1+1", '<img src=x onerror="a()">', "$\\nope{$", "Zoë, 张", *map(str, range(4, 8))]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Person 0 has two enrolment pictures. The last probes are mislabelled, blank and damaged."""
    folder = tmp_path_factory.mktemp("faces")
    rows = [(n, NAMES[n], "enroll", "") for n in [0, *range(8)]]
    rows += [
        (n, NAMES[n], "probe", light) for n in range(8) for light in ("day", "day", "<b>night")
    ]
    rows += [(9, "for fitting", "train", "")]
    rows += [(n, NAMES[1], "probe", "day") for n in (2, 1, 1)]
    path = drawn.write_table(folder, rows, change=0.4)
    Image.new("L", (128, 128), 90).save(folder / f"{len(rows) - 2}.png")
    (folder / f"{len(rows) - 1}.png").write_text("no picture")
    return path


def faces_of(engine, table, role):
    rows = [row for row in read_faces(table).rows if row.role == role]
    faces = engine.extract_rows(rows, check_quality=False)
    return [
        (row, face) for row, face in zip(rows, faces, strict=True) if isinstance(face, pmlt.Face)
    ]


def gallery_of(engine, table, people):
    gallery = pmlt.Gallery.in_memory(engine)
    for row, face in faces_of(engine, table, "enroll"):
        if row.person in people:
            gallery.enroll(row.person, [face], force=True)
    return gallery


def test_figures_follow_from_the_scores_file(cli, engine, table, tmp_path):
    done = cli("evaluate", table, "--json", "--scores", tmp_path / "s.csv", "--fmr", "0.2")
    figures = done.json
    with (tmp_path / "s.csv").open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert header == ["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"]
    assert len(lines) == 26 * 8
    assert {line[0] for line in lines} == {"'=1+1", *NAMES[1:]}

    by_probe = defaultdict(dict)
    for reference, _, key, score in lines:
        by_probe[key][reference.lstrip("'")] = float(score)
    gallery = gallery_of(engine, table, NAMES)
    right = 0
    for row, face in faces_of(engine, table, "probe"):
        scores = by_probe.pop(row.path.name)
        assert [scores[p] for p in gallery.people] == pytest.approx(
            gallery.scores(face)[0], abs=1e-6
        )
        right += max(scores, key=scores.get) == row.person
    (blank,) = by_probe.values()
    assert np.isnan(list(blank.values())).all()
    assert 20 < right < 25
    assert figures["rank1"] == right / 26
    assert figures["failure_to_acquire"] == 1 / 26

    counted = [(a == b, float(s)) for a, b, _, s in lines if a == b or s != "nan"]
    same, scores = zip(*counted, strict=True)
    fmr, hits, _ = roc_curve(same, np.nan_to_num(scores, nan=-1e9), drop_intermediate=False)
    assert figures["eer"] == pytest.approx(np.maximum(fmr, 1 - hits).min())
    for rate in ("0.2", "0.001", "0.0001"):
        assert figures["fnmr_at_fmr"][rate] == pytest.approx(1 - hits[fmr <= float(rate)].max())
    assert figures["intervals"]["fnmr_at_fmr"]["0.001"]["unresolved"]
    assert figures["conditions"]["<b>night"]["intervals"]["rank1"]["trials"] == 8
    assert "not a picture" in figures["left_out"][0]["why"]
    assert [Path(entry["path"]).name for entry in figures["refused"]] == ["35.png"]
    assert "left out" in done.err


@pytest.mark.parametrize("far", [0.1, 1e-3, 1e-6])
def test_decisions_are_those_of_real_galleries(engine, table, far):
    figures = as_json(evaluate(table, {"": engine}, Settings(far)))["intervals"]
    probes = faces_of(engine, table, "probe")
    whole = gallery_of(engine, table, NAMES)
    accepted = sum(bool(whole.verify(row.person, face, far)) for row, face in probes)
    assert figures["verify"]["owners_rejected"]["events"] == 26 - accepted

    verified, identified, named = [], [], 0
    for half in (sorted(NAMES)[0::2], sorted(NAMES)[1::2]):
        gallery = gallery_of(engine, table, half)
        for row, face in probes:
            if row.person in half:
                named += gallery.identify(face, far).person == row.person
            else:
                verified += [bool(gallery.verify(person, face, far)) for person in half]
                identified.append(bool(gallery.identify(face, far)))
    assert figures["identify"]["owners_missed"]["events"] == 26 - named
    for call, outcomes in (("verify", verified), ("identify", identified)):
        found = figures[call]["stranger_rate"]
        assert (found["events"], found["trials"]) == (sum(outcomes), len(outcomes))


def test_without_roles_the_first_usable_picture_is_enrolled(tmp_path):
    table = drawn.write_table(tmp_path, [(n, "abc"[n], "", "") for n in (0, 0, 0, 1, 1, 2)])
    Image.new("L", (128, 128)).save(tmp_path / "0.png")
    protocol = evaluate(table).protocol
    assert [row.path.stem for row in protocol.references] == ["1", "3", "5"]
    assert [row.path.stem for row in protocol.probes] == ["0", "2", "4"]
    assert "No roles" in protocol.description


def test_a_folder_with_landmarks_and_a_copied_picture(cli, tmp_path):
    lines = drawn.write_table(tmp_path, [(n // 2, "", "", "") for n in range(4)]).read_text()
    for n in range(4):
        (tmp_path / "staff" / "ab"[n // 2]).mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{n}.png").rename(tmp_path / f"staff/{'ab'[n // 2]}/{n}.png")
        lines = lines.replace(f"{n}.png", f"staff/{'ab'[n // 2]}/{n}.png")
    (tmp_path / "faces.csv").write_text(lines)
    (tmp_path / "staff/b/3.png").write_bytes((tmp_path / "staff/b/2.png").read_bytes())
    assert cli("evaluate", tmp_path / "staff").status == 3
    done = cli("evaluate", tmp_path / "staff", "--landmarks", tmp_path / "faces.csv", "--json")
    assert [done.json[key] for key in ("rank1", "probes", "copies")] == [1, 2, 1]


def test_strangers_and_a_failure_to_enrol(tmp_path):
    rows = [(n, "abcd"[n], "enroll", "") for n in range(3)]
    table = drawn.write_table(
        tmp_path, rows + [(n, "abcd"[n], "probe", "") for n in (0, 1, 2, 3, 3)]
    )
    Image.new("L", (128, 128)).save(tmp_path / "0.png")
    figures = as_json(evaluate(table))
    assert (figures["people"], figures["strangers"], list(figures["not_enrolled"])) == (3, 1, ["a"])
    assert figures["rank1"] == 2 / 3
    assert figures["intervals"]["verify"]["stranger_rate"]["trials"] == 2 * 2


@pytest.mark.parametrize(("people", "cause"), [((0, 0), "two people"), ((0, 1), "another to try")])
def test_too_little_to_evaluate(cli, tmp_path, people, cause):
    done = cli("evaluate", drawn.write_table(tmp_path, [(n, str(n), "", "") for n in people]))
    assert done.status == 2
    assert cause in done.err


def test_outputs_never_replace_inputs(cli, table, tmp_path):
    pmlt.Gallery.create(tmp_path / "staff.gallery").close()
    kept = [table, table.parent / "3.png", tmp_path / "staff.gallery"]
    before = [path.read_bytes() for path in kept]
    for words in (
        *(["--scores", path] for path in kept),
        ["--report", tmp_path],
        ["--report", tmp_path / "no/r.html"],
    ):
        assert cli("evaluate", table.parent, *words).status == 2
    assert [path.read_bytes() for path in kept] == before


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_of_two_models(cli, engine, table, tmp_path):
    sections = unpack(engine.file)
    moved = np.frombuffer(sections["CROP"], "<i4") + 2048
    other = tmp_path / "_$\\nope{$<i>.pmlt"
    other.write_bytes(pack(sections | {"CROP": moved.tobytes()}))
    models = ["--model", "default", "--model", other]
    done = cli(
        "evaluate", table, *models, "--json", "--report", tmp_path / "r.html", "--worst", "3"
    )
    page = Page(tmp_path / "r.html")
    kinds = [re.match("data:image/(svg|png)", source)[1] for source in page.sources]
    assert (kinds.count("svg"), kinds.count("png")) == (4 + 2, 2 * 2 * 3 * 2)
    assert not page.tags & {"script", "link", "b", "i"}
    assert all(text in page.text for text in (NAMES[1], "<b>night", "McNemar", str(other)))
    test = done.json["mcnemar"][0]
    gain = done.json["rank1"] - done.json["other_models"][0]["rank1"]
    assert test["only_first"] - test["only_second"] == round(26 * gain)


def test_a_model_does_not_differ_from_itself(cli, table):
    tests = cli("evaluate", table, "--json", *["--model", "default"] * 2).json["mcnemar"]
    assert [(test["second"], test["p"]) for test in tests] == [("default (2)", 1)] * 2


def test_the_report_shows_no_face_unless_asked(cli, table, tmp_path):
    assert "equal error" in cli("evaluate", table, "--report", tmp_path / "r.html").out
    assert all(s.startswith("data:image/svg") for s in Page(tmp_path / "r.html").sources)


def test_a_cluster_that_loses_a_worker_gives_the_same_figures(cli, root, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    table = drawn.write_table(tmp_path, [(n % 20, str(n % 20), "", "") for n in range(240)])
    monkeypatch.chdir(tmp_path.parent)
    table = table.relative_to(tmp_path.parent)
    local = cli("evaluate", table, "--json").json
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, cluster.get_client() as client:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads", "1", "--no-dashboard", "--host", "127.0.0.1"]
        environment = os.environ | {"PYTHONPATH": str(root)}
        workers = [
            subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
            for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=120)

            def kill_midway(stage, done, total):
                if "reading" in stage and done == 80:
                    workers[0].kill()

            with parallel.cluster(address):
                assert set(parallel.map(lambda _: os.getpid(), range(8))) <= {
                    w.pid for w in workers
                }
                assert as_json(evaluate(table, progress=kill_midway)) == local
            assert workers[0].poll() == -9
            assert cli("evaluate", table, "--json", "--scheduler", address).json == local

            quick = ["gaussians=2", "first_iterations=1", "iterations=1", "pairs=300", "anchors=2"]
            train = ["train", table, "--recipe=thesis", "--name=x", *(f"--set={s}" for s in quick)]
            assert cli(*train, "-o", tmp_path / "here").status == 0
            assert cli(*train, "-o", tmp_path / "there", "--scheduler", address).status == 0
            assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()

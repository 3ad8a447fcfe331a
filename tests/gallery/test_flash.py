"""The store on fake flash that enforces its rules. The checks are in tests/cpp/gallery.cpp."""

import json
import os
import subprocess

import pytest

from pmlt.engine import DEFAULT_MODEL

THOROUGH = os.environ.get("PMLT_THOROUGH")


@pytest.fixture(scope="module")
def run(compile_cpp):
    program = compile_cpp("gallery.cpp", sanitize=True)

    def counts(test, number=0):
        words = [program, DEFAULT_MODEL, test, str(number)]
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        print(test, done.stdout)
        return json.loads(done.stdout)

    return counts


def test_a_power_cut_leaves_each_change_whole_or_absent(run):
    counts = run("power_cuts", 10_000)
    assert counts["cuts"] >= 10_000
    assert min(counts[kind] for kind in ("changing", "reclaiming", "recovering")) > 500
    assert 0 < counts["whole"] < counts["changing"]
    assert counts["full"] > 0


def test_the_same_holds_for_a_disk_that_reorders_its_writes(run):
    counts = run("disk_cuts", 20_000 if THOROUGH else 2000)
    assert min(counts[kind] for kind in ("changing", "recovering", "whole")) > 100


def test_creating_survives_a_cut_and_never_formats_records(run):
    assert run("creation", 200)["cuts"] == 200


def test_a_flipped_byte_never_names_the_wrong_person(run):
    # Every byte of the labels and slots, and a sample of the maps. PMLT_THOROUGH tries them all.
    counts = run("flips", 1 if THOROUGH else 61)
    assert 0 < counts["reported"] < counts["flips"]


def test_a_full_store_still_removes_in_small_steps_and_spreads_its_wear(run):
    counts = run("wear", 1000)
    assert counts["room"] == 16
    assert counts["most"] < 1.2 * counts["least"]
    assert counts["step_erases"] == 1 and counts["step_programs"] <= 8192


def test_wiped_records_are_reported_and_the_others_stay(run):
    assert run("heavy_damage") == {}


def test_a_full_index_refuses_cleanly(run):
    assert run("capacity")["memory_for_100"] < 31 * 1024

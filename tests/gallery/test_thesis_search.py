"""A gallery with a thesis model searches by chapter 7's anchor vectors."""

from dataclasses import replace

import drawn
import numpy as np
import pytest

from pmlt import Engine, Gallery
from pmlt.modelfile.calibration import DECADES, calibration_section
from pmlt.modelfile.container import numbers, pack
from pmlt.modelfile.thesis import sections
from pmlt.training.thesis import Settings
from pmlt.training.thesis.corpus import Corpus
from pmlt.training.thesis.stages import Stages


@pytest.fixture(scope="module")
def parts():
    crops = np.array([drawn.picture(n // 2, n) for n in range(48)])
    pairs = np.array([(n, n ^ 1) for n in range(48)])
    settings = replace(Settings(), gaussians=1, first_iterations=1, iterations=1, anchors=4)
    model = Stages.begin(Corpus(crops, np.arange(48) // 2, pairs, pairs[:0]), settings).model()
    return sections(model) | {"CALB": calibration_section(np.tile(1e4 * DECADES, (2, 1, 1)), 4)}


def face(engine, person, take=0):
    return engine.extract(drawn.picture(person, take), drawn.POINTS, check_quality=False)


def test_only_the_closest_anchor_vectors_are_scored(parts):
    # A quarter of the gallery, however few that is.
    anchors = parts["ANCH"][:4] + numbers(1 << 14, 1) + parts["ANCH"][12:]
    engine = Engine(pack(parts | {"ANCH": anchors}))
    people = [face(engine, person) for person in range(100, 132)]
    gallery = Gallery.in_memory(engine)
    for number, own in enumerate(people):
        gallery.enroll(f"{number:02}", own, force=True)
    probes = [face(engine, person, 1) for person in range(124, 140)]

    def anchor_vectors(faces):
        codes = np.array([np.frombuffer(own.template[:128], "<i2") for own in faces], np.int64)
        return codes[:, :32], codes[:, 32:]

    (p, log_p), (q, log_q) = anchor_vectors(probes), anchor_vectors(people)
    divergence = ((p[:, None] - q) * (log_p[:, None] - log_q)).sum(2)
    everyone = gallery.scores(probes)
    shortlisted = np.take_along_axis(everyone, divergence.argsort(1)[:, :8], 1).max(1)
    assert [gallery.identify(probe).score for probe in probes] == shortlisted.tolist()
    assert (shortlisted < everyone.max(1)).any()


def test_without_anchors_everyone_is_scored_and_equal_codes_are_told_apart(parts):
    engine = Engine(pack({tag: body for tag, body in parts.items() if tag != "ANCH"}))
    one, two = Gallery.in_memory(engine), Gallery.in_memory(engine)
    for person in range(100, 110):
        for gallery, take in ((one, 1), (two, 2)):
            faces = [face(engine, person), face(engine, person, take)]
            gallery.enroll(str(person), faces, force=True)
    assert one.summary().pictures == 20 and one.digest() != two.digest()
    probe = face(engine, 107, 3)
    assert one.identify(probe).score == one.scores(probe).max()

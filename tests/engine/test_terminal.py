import numpy as np
import pytest
from oracle import model, terminal

from pmlt.native import core


@pytest.fixture(scope="module")
def faces(engine, texture, landmarks):
    """Unrelated pictures, then the first again: noisy, shifted, and half covered."""
    first = texture(0)
    noisy = (first + np.random.default_rng(0).normal(0, 8, first.shape)).clip(0, 255)
    covered = np.where(np.arange(128)[:, None] > 70, 200, first)
    pictures = [*map(texture, range(5)), noisy, np.roll(first, (8, -8), (0, 1)), covered]
    return [engine.extract(p.astype(np.uint8), landmarks, check_quality=False) for p in pictures]


def test_templates_equal_the_format_page_bit_for_bit(engine, faces):
    sections = model.sections(engine.file)
    for face in (faces[0], faces[-1]):
        magnitudes = core().gabor_magnitudes(sections["GABR"], face.crop[None])[0]
        values = terminal.features(face.crop, model.levels(sections["GABR"]), magnitudes)
        assert face.template == terminal.template(sections["NETW"], values)


@pytest.mark.parametrize("people", [0, 1, 5])
@pytest.mark.parametrize("code_only", [False, True])
def test_raw_scores_follow_the_format_page(engine, faces, people, code_only):
    section, site = model.sections(engine.file)["MTCH"], [f.template for f in faces[:people]]
    actual = engine.raw_scores(faces, faces[0], faces[:people], code_only)[:, 0]
    assert np.ptp(actual) > 100 * 60  # far more than the tolerance
    for face, score in zip(faces, actual, strict=True):
        expected, nat = terminal.raw_score(
            section, face.template, faces[0].template, site, code_only
        )
        assert abs(score - expected) < 60 + nat


@pytest.mark.parametrize("people", [1, 3, 8])
def test_normalised_scores_follow_the_format_page(engine, faces, people):
    raw = engine.raw_scores(faces, faces, faces[:people])
    expected = model.normalised(model.sections(engine.file)["CALB"], raw, people)
    np.testing.assert_allclose(engine.score(faces, faces, faces[:people]), expected, atol=1e-4)


def test_the_order_of_a_site_does_not_matter(engine, faces):
    assert np.array_equal(
        engine.score(faces, faces, faces), engine.score(faces, faces, faces[::-1])
    )


@pytest.mark.parametrize(
    ("far", "comparisons"), [(0.1, 1), (1e-4, 1), (1e-3, 250), (1e-4, 100_000)]
)
def test_a_threshold_shares_the_rate_between_comparisons(engine, far, comparisons):
    expected = np.log10(comparisons / far)
    assert engine.threshold(far, comparisons).score == pytest.approx(expected, abs=3e-5)


def test_the_default_model_keeps_to_its_budgets(engine, faces):
    sections = model.sections(engine.file)
    assert (
        len(engine.file) - sum(len(sections.get(tag, b"")) for tag in ("LOCR", "QUAL")) <= 384 << 10
    )
    assert len(faces[0].template) <= 8 << 10

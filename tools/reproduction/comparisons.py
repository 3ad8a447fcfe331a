"""The thesis's comparisons, with the figures and the order that it reports."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from tools.benchmarks import spoil
from tools.reproduction.workbench import Change, Jitter, System


class Line(NamedTuple):
    label: str
    system: System
    published: str = ""
    change: Change = spoil.clean


class Comparison(NamedTuple):
    title: str
    text: str
    lines: list[Line]
    claims: list[tuple[str, str]]  # The thesis found the first better than the second.
    judged_by: Literal["rank 1", "equal error"] = "rank 1"


def light_systems(base: System) -> tuple[System, System]:
    """The log model and the T-SSM of chapter 6, trained on the same people."""
    plain = replace(base, lit=True).but(mean="additive")
    return plain, plain.but(lighting=True)


def comparisons(base: System) -> list[Comparison]:
    small = base.but(gaussians=min(4, base.settings.gaussians))
    matchers = {"BIC": replace(base, bic="g"), "rigid": base.but(radius=0), "elastic": base}
    plain, compensated = light_systems(base)
    published = base.but(
        crop="published", features="published", lowest=np.pi / 24, highest=np.pi / 3,
        mean="additive", least_deviation=4.0, iterations=3 * base.settings.iterations, split=0.01,
    )  # fmt: skip

    def each(suffix: str, change: Change, *figures: str) -> list[Line]:
        return [
            Line(name + suffix, system, figure, change)
            for (name, system), figure in zip(matchers.items(), figures, strict=True)
        ]

    return [
        Comparison(
            "BIC, rigid and elastic (5.7)",
            "BIC has the same features and G-norm. The last row has the thesis's own crop, "
            "frequencies, plain magnitudes, additive mean and schedule.",
            [
                *each("", spoil.clean, "FERET 94.6, poses 46", "poses 60", "FERET 98.0, poses 82"),
                Line("elastic, as published", published),
            ],
            [("elastic", "BIC"), ("elastic", "rigid")],
        ),
        Comparison(
            "Covered faces (5.7.5)",
            "A plain patch covers the probe from the nose tip down, or a dark bar its eyes.",
            [
                *each(", masked", spoil.masked, "scarf 75", "", "scarf 90"),
                *each(", eyes covered", spoil.barred, "sunglasses about 10", "", "about 10"),
            ],
            [("elastic, masked", "BIC, masked"), ("elastic, masked", "elastic, eyes covered")],
        ),
        Comparison(
            "Gaussians (5.7.4)",
            "The background has as many as the matcher.",
            [
                Line(str(n), base.but(gaussians=n), "FERET 98.0" * (n == 16))
                for n in (1, 2, 4, 8, 16)
                if n <= base.settings.gaussians
            ],
            [(str(base.settings.gaussians), "1")],
        ),
        Comparison(
            "The mean (5.3.1)",
            "The template plus an offset, or times a diagonal matrix as well. By default no slope "
            f"is below {base.settings.least_slope}.",
            [
                Line("additive", base.but(mean="additive"), "FERET 98.0"),
                Line("affine", base),
                Line("affine, free slopes", base.but(least_slope=0.0), "FERET 99.4"),
            ],
            [("affine", "additive")],
        ),
        Comparison(
            "Tying and transitions (5.3.2)",
            f"With {small.settings.gaussians} Gaussians. The first row has a mixture for each "
            "position, and general transitions that are tied by symmetry.",
            [
                Line("the default", small),
                Line("one mixture", small.but(mixtures="face"), "much worse"),
                Line("one set of transitions", small.but(tying="face"), "about the same"),
                Line("untied transitions", small.but(tying="none")),
                Line("separable", small.but(transitions="separable")),
                Line("parametric", small.but(transitions="parametric")),
            ],
            [("the default", "one mixture")],
        ),
        Comparison(
            "Light (6.6)",
            "Every row is also trained on the people with a change of light. The mean is "
            "additive, as in chapter 6, except in the last two rows.",
            [
                Line("no log", plain.but(log=False), "Yale B 69"),
                Line("log", plain, "Yale B 87"),
                Line("T-SSM", compensated),
                Line(
                    "T-SSM, as published",
                    compensated.but(light_training="published", light_rounds=3, light_passes=10),
                    "Yale B 91",
                ),
                Line("affine, log", plain.but(mean="affine")),
                Line("affine, T-SSM", compensated.but(mean="affine")),
            ],
            [("log", "no log"), ("T-SSM", "log")],
        ),
        Comparison(
            "Normalisation (8.4)",
            "The thesis's figures are equal errors on FERET. Only R-norm can change a rank.",
            [
                Line("none", base.but(norm="none"), "11.5"),
                Line("R-norm", base.but(norm="r"), "4.1"),
                Line("G-norm", base, "1.8"),
                Line("cohort", base.but(norm="cohort")),
                Line("BIC, none", replace(base, bic="none"), "15.5"),
                Line("BIC, R-norm", replace(base, bic="r"), "11.0"),
                Line("BIC, G-norm", replace(base, bic="g"), "4.6"),
            ],
            [("R-norm", "none"), ("G-norm", "R-norm"), ("BIC, G-norm", "BIC, R-norm")],
            "equal error",
        ),
        Comparison(
            "Landmark noise (5.7.5)",
            "Gaussian noise on each of the probe's five landmarks, in pixels of the thesis's crop. "
            "The thesis had three landmarks, so it averaged less of the noise away.",
            [
                line
                for pixels, rigid in ((1, "94.4"), (2, "89.8"), (3, "85.6"))
                for line in each(f", {pixels} px", Jitter(pixels), "", f"FERET {rigid}", "")
            ],
            [("elastic, 3 px", "BIC, 3 px"), ("elastic, 3 px", "rigid, 3 px")],
        ),
        Comparison(
            "Resolution (5.7.5)",
            f"With {small.settings.gaussians} Gaussians. The training, enrolled and probe crops "
            "are all reduced, and enlarged again.",
            [
                Line(f"{name}, {side} px", replace(system, side=side), figure)
                for side, figure in ((128, ""), (64, ""), (32, "little loss"), (16, "much worse"))
                for name, system in (("BIC", matchers["BIC"]), ("elastic", small))
            ],
            [("elastic, 32 px", "elastic, 16 px"), ("BIC, 32 px", "BIC, 16 px")],
        ),
    ]

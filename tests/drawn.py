"""Textures that stand in for people, where a test needs no real face."""

import numpy as np
from PIL import Image

from pmlt.data.tables import POINT_COLUMNS

POINTS = np.array([[42, 45], [86, 45], [64, 70], [46, 96], [82, 96]], float)


def picture(person, take=0, change=0.5):
    own, fresh = (
        np.random.default_rng(seed).normal(size=(16, 16)) for seed in (person, (person, take + 1))
    )
    coarse = np.clip(128 + 40 * (own + change * fresh), 0, 255).astype(np.uint8)
    return np.asarray(Image.fromarray(coarse).resize((128, 128), Image.Resampling.BICUBIC))


def write_table(folder, rows, change=0.5):
    """Each row is a person's number, their name, a role and a condition."""
    lines = [",".join(["path", "person", "role", "condition", *POINT_COLUMNS])]
    for take, (person, name, role, condition) in enumerate(rows):
        Image.fromarray(picture(person, take, change)).save(folder / f"{take}.png")
        quoted = name.replace('"', '""')
        lines.append(f'{take}.png,"{quoted}",{role},{condition},' + ",".join(map(str, POINTS.flat)))
    (folder / "faces.csv").write_text("\n".join(lines), "utf-8")
    return folder / "faces.csv"

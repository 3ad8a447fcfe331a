"""The terminal recipe: learned layers between the Gabor bank and the turbo HMM."""

from pmlt.training.terminal.trainer import Settings, train

__all__ = ["Settings", "train"]

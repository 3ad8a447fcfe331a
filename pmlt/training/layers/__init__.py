"""The engine's int8 layers in PyTorch: build a Graph, train it, quantise, train on, export."""

from pmlt.training.layers.graph import Graph
from pmlt.training.layers.optimiser import Optimiser, autocast, best_device

__all__ = ["Graph", "Optimiser", "autocast", "best_device"]

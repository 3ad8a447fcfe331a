"""The terminal recipe's front end and layers."""

from pmlt.modelfile.front import GRID, Bank
from pmlt.training.layers import Graph

BANK = Bank(
    lowest=0.33, highest=1.75, ratio=1.35, log_offset=4.0, taper=6, gain_ratio=1.35, terms=3
)
FEATURES = 32
CODE = 128
LOCAL = 32


def build() -> Graph:
    """Its outputs are the 1 x 1 code and the 16 x 16 local map."""
    graph = Graph(GRID, GRID, FEATURES)
    fine = graph.dense(graph.depthwise(graph.dense(0, 64, kernel=2, stride=2)), 48, relu=False)
    fine = graph.block(fine, 96, 48)
    trunk = graph.block(fine, 128, 80, stride=2)
    for _ in range(3):
        trunk = graph.block(trunk, 160, 80)

    # The local map branches off while a covered patch still spoils only its surroundings.
    context = graph.enlarge(graph.dense(trunk, 48, relu=False))
    local = graph.dense(graph.depthwise(graph.dense(fine, 48, adds=context)), LOCAL, relu=False)

    trunk = graph.block(trunk, 160, 80)
    trunk = graph.block(trunk, 208, 120, stride=2)
    trunk = graph.block(trunk, 256, 120)
    pooled = graph.depthwise(graph.dense(trunk, 320), kernel=4, padding=0, relu=False)
    graph.outputs = [graph.dense(pooled, CODE, relu=False), local]
    return graph

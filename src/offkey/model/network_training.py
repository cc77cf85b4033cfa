"""Training a method's networks, and adding their views to the references."""

from dataclasses import replace
from itertools import compress

import numpy as np

from offkey.arrays import Floats
from offkey.errors import OffkeyError
from offkey.methods.base import Embedder, Method
from offkey.methods.graph import Graph
from offkey.methods.training_segments import Place, TrainingSegments
from offkey.model.manifest import FrontEnd
from offkey.model.survey import Heard
from offkey.progress import progress_bar
from offkey.scoring.holding_out import hidden_from_networks
from offkey.scoring.references import References


def train_networks(
    method: Method,
    front_end: FrontEnd,
    segments: dict[str, list[Heard]],
    pools: dict[str, References],
    hold_out: bool,
    seed: int,
    device: str,
) -> tuple[dict[str, Graph], dict[str, References]]:
    """The graphs, and the references with their views added."""
    networks = method.networks()
    places = [Place(each.recording, each.start, each.end) for machine in segments.values() for each in machine]
    offered = np.concatenate([~(hidden_from_networks(pool.conditions) & hold_out) for pool in pools.values()])
    every = TrainingSegments(places, front_end.seconds, front_end.segment)
    training = TrainingSegments(list(compress(places, offered)), front_end.seconds, front_end.segment)
    graphs, views = {}, {}
    for name, network in networks.items():
        graphs[name] = network.build(training, seed, device)
        views[name] = _views(network, graphs[name], every, list(pools))
    seen = offered & any(network.learns for network in networks.values())
    rows = np.split(np.arange(len(places)), np.cumsum([len(pool) for pool in pools.values()])[:-1])
    return graphs, {
        machine: replace(pool, views=dict(pool.views) | {name: views[name][own] for name in views}, seen=seen[own])
        for (machine, pool), own in zip(pools.items(), rows, strict=True)
    }


def _views(network: Embedder, graph: Graph, segments: TrainingSegments, machines: list[str]) -> Floats:
    numbers = {name: number for number, name in enumerate(machines)}
    vectors = []
    with progress_bar("Listening with the network", len(segments)) as advance:
        for vector in segments.map(lambda segment: network.hear(graph, segment, numbers[segment.machine])):
            vectors.append(vector)
            advance()
    if len({len(vector) for vector in vectors}) > 1:
        raise OffkeyError("the method gives vectors of different lengths for different segments")
    if not np.isfinite(vectors).all():
        raise OffkeyError("the trained network gives values that are not numbers; try a lower learning_rate")
    return np.stack(vectors)

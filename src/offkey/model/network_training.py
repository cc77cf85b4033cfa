"""Training a method's networks, and adding their views to the references."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import util
from itertools import groupby

import numpy as np

from offkey.arrays import Floats
from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.features.corpus import Corpus
from offkey.methods.base import Method, Network
from offkey.methods.graph import Graph
from offkey.model.manifest import FrontEnd
from offkey.model.survey import Heard
from offkey.parallel import flat_map, ordered_map
from offkey.progress import progress_bar
from offkey.scoring.holding_out import hidden_from_networks
from offkey.scoring.references import References


def can_train_networks() -> bool:
    return all(map(util.find_spec, ("torch", "onnx", "onnxruntime")))


def check_pytorch(method: str, device: str) -> None:
    if not can_train_networks():
        raise OffkeyError(f'training {method} needs PyTorch: in offkey\'s folder, run pip install ".[train]"')
    from offkey.networks.loop import choose_device

    choose_device(device)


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
    from offkey.networks.loop import choose_device, seeded

    networks = method.networks()
    sizes = [len(pool) for pool in pools.values()]
    seen = np.concatenate([~(hidden_from_networks(pool.conditions) & hold_out) for pool in pools.values()])
    every = [each for machine in segments.values() for each in machine]
    domains = np.unique([each.recording.domain or "" for each in every], return_inverse=True)[1]
    spectrograms = _spectrograms(next(iter(networks.values())), front_end, every)  # they share one front end
    corpus = Corpus.collect(spectrograms, np.repeat(np.arange(len(pools)), sizes), domains)
    graphs, views = {}, {}
    for name, network in networks.items():
        with seeded(seed) as rng:
            graphs[name] = Graph(network.fit(corpus.take(seen), rng, choose_device(device)))
        views[name] = _views(network, graphs[name], corpus)
    rows = np.split(np.arange(len(every)), np.cumsum(sizes)[:-1])
    return graphs, {
        machine: replace(pool, views=dict(pool.views) | {name: views[name][own] for name in views}, seen=seen[own])
        for (machine, pool), own in zip(pools.items(), rows, strict=True)
    }


def _spectrograms(network: Network, front_end: FrontEnd, segments: Sequence[Heard]) -> Iterator[Floats]:
    """A second pass over the recordings, since keeping every spectrogram from the first would take too much memory."""

    def stretches(recording: Recording, starts: set[float]) -> Iterator[Stretch]:
        for stretch in read_stretches(recording, front_end.seconds):
            if isinstance(stretch, Stretch) and stretch.start in starts:
                starts.remove(stretch.start)
                yield stretch
            if not starts:
                return
        raise OffkeyError(f"{recording.file} changed during training")

    groups = groupby(segments, key=lambda each: each.recording)
    wanted = (stretches(recording, {each.start for each in group}) for recording, group in groups)
    return flat_map(lambda stretch: network.spectrogram(front_end.segment(stretch)), wanted)


def _views(network: Network, graph: Graph, corpus: Corpus) -> Floats:
    def view(clip: int) -> Floats:
        return network.view(graph, corpus.spectrogram(clip), int(corpus.machines[clip]))

    vectors = []
    with progress_bar("Listening with the network", len(corpus)) as advance:
        for vector in ordered_map(view, range(len(corpus))):
            vectors.append(vector)
            advance()
    if not np.isfinite(vectors).all():
        raise OffkeyError("the trained network gives values that are not numbers; try a lower learning_rate")
    return np.stack(vectors)

"""Briefly distils an assistant that was pruned from a network to that network."""

from functools import partial

from tfkd.data.batches import Batches
from tfkd.distill.distiller import Distiller
from tfkd.distill.guide import Guide
from tfkd.distill.settings import DistillSettings
from tfkd.graph.graph import Graph
from tfkd.models.network import to_graph, to_keras
from tfkd.training.budget import last_startup, within
from tfkd.training.context import Run
from tfkd.training.fitting.loop import Lesson, train
from tfkd.training.network_cache import cached_network
from tfkd.training.networks import Network
from tfkd.training.records import Tuned
from tfkd.training.stages.guide_passes import TrainingPasses

_MOST_VIEWS = 2


def tune_assistant(run: Run, assistant: Network, source: Network, assistants_in_all: int) -> Network:
    key, options = Tuned.key(assistant.name), run.config.assistant_tuning
    if options.steps == 0:
        return assistant
    seconds = (run.budget or 0) * options.budget_share / assistants_in_all
    result = run.stage(Tuned, partial(_tune, run, assistant, source, key, seconds), of=assistant.name, together=True)
    run.folder.checkpoints(key).discard()
    return assistant if result.note else assistant.derived(Graph.load(run.folder.file(key, ".npz")))


def _tune(run: Run, assistant: Network, source: Network, key: str, seconds: float) -> Tuned:
    """The run's seed plays no part, so that without a budget the result can be cached like its pruning."""
    options, views = run.config.assistant_tuning, min(run.config.data.certain_views, _MOST_VIEWS)
    passes = TrainingPasses(run, run.config.data.spoilt)
    if run.budget and seconds < last_startup(run):
        return Tuned(note=f"The budget left no time to tune {assistant.name}, which was used as it was pruned.")
    cached = cached_network(run.split, assistant.fingerprint, source.fingerprint, options, views, passes.spoilt)
    if not run.budget and run.workers.agree(cached.exists())[0]:
        if run.workers.is_chief:
            Graph.load(cached).save(run.folder.file(key, ".npz"))
        return Tuned()

    def build() -> Distiller:
        guide = Guide("source", width=source.width, shares_space=True)
        return Distiller(to_keras(assistant.graph), [guide], DistillSettings(method="feature"))

    views = passes.cache_views([source], views)
    batches = Batches(
        run.split, options.batch_size, 0, views, 0, {"source": passes.cache_of(source).read}, passes.spoilt
    )
    distiller, position = train(run, Lesson(key, build, batches, options, within(seconds)))
    graph = to_graph(distiller.student)
    graph.save(run.folder.file(key, ".npz"))
    if not run.budget:
        graph.save(cached)
    return Tuned(training=position)

"""From the float student to its INT8 candidates: by calibration, and by quantisation-aware training."""

from tfkd.distill.distiller import Distiller
from tfkd.errors import TfkdError
from tfkd.graph.graph import Graph
from tfkd.mobile.grids import Ranges
from tfkd.mobile.quantizing import quantize
from tfkd.training.context import Run
from tfkd.training.fitting.loop import Lesson, train
from tfkd.training.held_out import LEAST_ACCURACY, Check, check
from tfkd.training.networks import Network
from tfkd.training.records import Calibrated, Candidate, Distilled, TrainedAware
from tfkd.training.stages.cutting import speed_check
from tfkd.training.stages.distillation import Distillation

_QAT_SEED_OFFSET = 2**31  # so that it does not see distillation's first batches again


def make_candidates(run: Run, student: Network, distilled: Distillation) -> None:
    run.stage(Calibrated, lambda: _calibrate(run, student))
    if run.config.quantization.mode != "none":
        run.stage(TrainedAware, lambda: _train_aware(run, student, distilled), together=True)
        run.folder.checkpoints(TrainedAware.key()).discard()


def kept(run: Run, kind: type[Candidate]) -> tuple[Graph, Ranges]:
    return Graph.load(run.folder.file(kind.key(), ".npz")), run.record(kind).ranges or {}


def check_against(run: Run, student: Network, kind: type[Candidate] | None) -> Check:
    """A candidate beside the float student on the held-out people; or with None, that student itself."""
    network = student.in_int8(*kept(run, kind)) if kind else student
    return check(run.embed_held_out(network), run.embed_held_out(student), run.split.unseen_sample.labels)


def _calibrate(run: Run, student: Network) -> Calibrated:
    if (accuracy := check_against(run, student, None).accuracy) < LEAST_ACCURACY:
        raise TfkdError(
            f"The student cannot tell people apart: it gets {accuracy:.0%} of held-out pairs right, so it was not "
            "exported.\nGive it more minutes or steps, a lower `training.learning_rate`, or less pruning."
        )
    run.say("Calibrating INT8 ranges")
    faces = run.split.training_faces(run.config.quantization.calibration_faces, run.config.data.spoilt)
    return Calibrated(ranges=_keep(run, Calibrated, *quantize(student.graph, faces, speed_check(run, student.graph))))


def _train_aware(run: Run, student: Network, distilled: Distillation) -> TrainedAware:
    options = run.config.quantization
    if not (options.always or run.folder.checkpoints(TrainedAware.key()).exist):
        exact, rounded = (check_against(run, student, kind) for kind in (None, Calibrated))
        if run.workers.agree(rounded.is_faithful_to(exact))[0]:
            return TrainedAware(note="Quantisation-aware training was skipped: calibration left it nothing to regain.")
    if not distilled.reserve.has_time_for_qat(run.record(Distilled).training.startup):
        return TrainedAware(note="The budget left no time for quantisation-aware training.")
    from tfkd.mobile.qat import make_quantization_aware, read_back

    distiller, _ = distilled.trained

    def build() -> Distiller:
        assert options.mode != "none"
        return distiller.with_student(make_quantization_aware(*kept(run, Calibrated), options.mode))

    batches = distilled.teaching.batches(options, _QAT_SEED_OFFSET)
    lesson = Lesson(TrainedAware.key(), build, batches, options, distilled.reserve.end_of_qat, fine_tunes=True)
    aware, position = train(run, lesson)
    return TrainedAware(ranges=_keep(run, TrainedAware, *read_back(aware.student)), training=position)


def _keep(run: Run, kind: type[Candidate], graph: Graph, ranges: Ranges) -> dict[str, tuple[float, float]]:
    graph.save(run.folder.file(kind.key(), ".npz"))
    return {name: (float(low), float(high)) for name, (low, high) in ranges.items()}

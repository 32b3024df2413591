"""The settings of the stages that train."""

import math
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tfkd.distill.settings import DistillSettings, HeadSettings
from tfkd.distill.term import Settings

DEFAULT_RATES = {"adam": 0.005, "muon": 0.003, "sgd": 0.1}
MOST_STEPS = 10**12
_DEEP_CUT_ERROR = 0.25  # as 1 - cosine; about that of the pruned networks on which Muon's rate was chosen


class Optimization(Settings):
    """Training ends at the first of `steps`, `epochs` and the stage's part of `budget_minutes`."""

    unlimited_steps: ClassVar[int | None] = None  # the length when none of the three is given

    steps: PositiveInt | None = Field(default=None, le=MOST_STEPS, description="The most steps to take.")
    epochs: PositiveFloat | None = Field(
        default=None, le=MOST_STEPS, description="The most passes over the training faces."
    )
    batch_size: int = Field(default=64, ge=2, le=65_536, description="Faces in a step, over all devices.")
    optimizer: Literal["adam", "muon", "sgd"] = Field(default="adam", description="Muon recovers from pruning fastest.")
    learning_rate: PositiveFloat | None = Field(
        default=None, description="The peak: by default, one for the optimizer."
    )
    schedule: Literal["cosine", "milestones", "constant"] = Field(default="cosine", description="How the rate falls.")
    milestones: tuple[PositiveInt, ...] = Field(default=(), description="The steps at which the rate is divided by 10.")
    warmup: float = Field(
        default=0.05, ge=0, lt=1, description="The share of training over which the rate first rises."
    )
    momentum: float = Field(default=0.9, ge=0, lt=1, description="For SGD.")
    weight_decay: NonNegativeFloat = Field(default=0.0, description="Each step shrinks kernels by this times the rate.")
    clip_norm: NonNegativeFloat = Field(
        default=5.0, description="The most that the gradient's norm may be; 0 for no limit."
    )

    @model_validator(mode="after")
    def _has_milestones(self) -> Self:
        if (self.schedule == "milestones") != bool(self.milestones):
            raise ValueError("`milestones` and `schedule: milestones` go together")
        if self.milestones and self.steps is None:
            raise ValueError("`milestones` need `steps`, so that they can be fitted to a shorter run")
        return self

    def step_limit(self, faces: int, has_budget: bool) -> int | None:
        by_epochs = self.epochs and math.ceil(self.epochs * faces / self.batch_size)
        limits = [int(limit) for limit in (self.steps, by_epochs) if limit]
        return min(limits, default=None if has_budget else self.unlimited_steps)

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or DEFAULT_RATES[self.optimizer]

    def rate_at(self, progress: float, step_share: float = 0.0) -> float:
        """The learning rate for a step that starts at `progress`, from 0 to 1, and lasts `step_share`."""
        if progress + step_share < self.warmup:
            return self.peak_rate * (progress + step_share) / self.warmup
        if self.schedule == "cosine":
            fallen = max(progress - self.warmup, 0) / (1 - self.warmup)
            return self.peak_rate * (1 + math.cos(math.pi * fallen)) / 2
        step = round(progress * (self.steps or 0))
        return self.peak_rate / 10 ** sum(step >= milestone for milestone in self.milestones)


class Training(Optimization):
    stop_loss: float | None = Field(default=None, description="Also ends once the smoothed loss is this low.")

    def for_a_start_at(self, cosine: float | None) -> Self:
        """Muon's steps keep their size however small the error, so a student close to its teacher gets small ones."""
        if self.learning_rate or self.optimizer != "muon" or cosine is None:
            return self
        error = min(max(1 - cosine, 0.001) / _DEEP_CUT_ERROR, 1)
        return self.model_copy(update={"learning_rate": self.peak_rate * math.sqrt(error)})


class Pretraining(Optimization):
    """The limits are for one round of one network."""

    unlimited_steps = 2000

    dataset: str | None = Field(default=None, min_length=1, description="By default, that of `data.path`.")
    min_accuracy: float = Field(default=0.5, ge=0, le=1, description="The top-1 accuracy to reach on held-out images.")
    rounds: PositiveInt = Field(
        default=3, le=1000, description="How often a network is trained and tested before the run stops."
    )
    budget_share: float = Field(default=0.4, gt=0, lt=1, description="Of the budget, for all first rounds together.")
    seed: int | None = Field(
        default=None, ge=0, lt=2**31, description="For the teacher and the assistants; by default the run's."
    )

    @property
    def schedule_settings(self) -> dict[str, Any]:
        """Those that decide what a round gives."""
        return self.model_dump(include=set(Optimization.model_fields))


class AssistantTuning(Optimization):
    """Assistants that are pruned from a model are then distilled to it, by the `feature` term."""

    unlimited_steps = 200

    steps: int | None = Field(
        default=None, ge=0, le=MOST_STEPS, description="The most steps for each; 0 leaves them as pruned."
    )
    budget_share: float = Field(default=0.1, gt=0, lt=1, description="Of the budget, for all of them together.")


class Tailoring(Optimization):
    """For `refo`, the teacher is trained on labels, and drawn towards a proxy of the student."""

    unlimited_steps = 200

    learning_rate: PositiveFloat | None = Field(default=5e-4, description="The peak.")
    weight: PositiveFloat = Field(default=5.0, description="Of the squared distance to the proxy's unit embedding.")
    budget_share: float = Field(default=0.2, gt=0, lt=1, description="Of the budget.")

    def distill_settings(self, head: HeadSettings) -> DistillSettings:
        """The squared distance between unit vectors is twice the `feature` term."""
        return DistillSettings(method="none", head=head, terms={"feature": {"weight": 2 * self.weight}})


class Quantization(Optimization):
    unlimited_steps = 200

    mode: Literal["full", "ranges", "none"] = Field(
        default="full", description="What quantisation-aware training updates."
    )
    always: bool = Field(default=False, description="Trains even where calibration leaves nothing to regain.")
    learning_rate: PositiveFloat | None = Field(default=2e-4, description="The peak.")
    calibration_faces: PositiveInt = Field(
        default=256, le=10_000, description="Training faces that set the INT8 ranges."
    )
    budget_share: float = Field(default=0.06, gt=0, lt=1, description="Of the budget.")

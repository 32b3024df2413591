"""A whole run's settings."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from tfkd.config.optimization import AssistantTuning, Pretraining, Quantization, Tailoring, Training
from tfkd.config.specs import GuideSpec, StudentSpec, check_ensemble
from tfkd.data.limits import MOST_UNSEEN_FACES
from tfkd.distill.settings import DistillOptions, DistillSettings, Method
from tfkd.distill.term import ENSEMBLES, Role, Settings
from tfkd.models.families import without_width

MOST_GUIDES = 64


class Data(Settings):
    path: str = Field(min_length=1, description="A folder per person, a folder of faces, a RecordIO set, or `orl`.")
    detector: str = Field(default="yunet", description="Aligns photos that are not 112x112: `yunet` or a file.")
    held_out_people: int | None = Field(
        default=None,
        ge=2,
        le=MOST_UNSEEN_FACES // 2,
        description="For scores and thresholds. By default a tenth, at most 500.",
    )
    held_out_images: NonNegativeInt | None = Field(
        default=None,
        le=20_000,
        description="For the weight search and the pre-training test. By default a tenth, at most 2,000.",
    )
    views: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = Field(
        default=2,
        description="1 is the face, 2 adds its mirror, and more add seeded changes. `auto` takes as many as pay.",
    )
    spoilt: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="The share of faces that are spoilt, in views after the first and for pruning.",
    )
    jitter: float = Field(default=0.0, ge=0, lt=1, description="Random change of light that only the student sees.")

    @property
    def certain_views(self) -> int:
        """Known before the teachers have been timed."""
        return 2 if self.views == "auto" else self.views


class Cutting(Settings):
    faces: int = Field(default=256, ge=16, le=10_000, description="Training faces that pruning ranks and refits on.")


class Config(Settings):
    method: Method = Field(default="feature", description="A preset over the loss terms.")
    budget_minutes: PositiveFloat | None = Field(default=None, description="The wall clock of the whole run.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="For initial weights, data order and the weight search.")
    data: Data
    teacher: GuideSpec | None = None
    homogeneous: tuple[GuideSpec, ...] = Field(
        default=(), max_length=MOST_GUIDES, description="Of the teacher's family."
    )
    heterogeneous: tuple[GuideSpec, ...] = Field(default=(), max_length=MOST_GUIDES, description="Of other families.")
    extra_guides: tuple[GuideSpec, ...] = Field(
        default=(), max_length=MOST_GUIDES, description="For `feature` and the like."
    )
    student: StudentSpec
    min_guide_accuracy: float = Field(
        default=0.75,
        ge=0,
        le=1,
        description="The pair accuracy on held-out people that a model from a file must reach.",
    )
    distill: DistillOptions = DistillOptions()
    pretraining: Pretraining = Pretraining()
    cutting: Cutting = Cutting()
    assistant_tuning: AssistantTuning = AssistantTuning()
    tailoring: Tailoring = Tailoring()
    training: Training = Training()
    quantization: Quantization = Quantization()

    @model_validator(mode="before")
    @classmethod
    def _ensembles_mean_assistants(cls, settings: Any) -> Any:
        """The default method would pass them over."""
        has_ensembles = isinstance(settings, dict) and any(settings.get(role) for role in ENSEMBLES)
        return {"method": "assistants", **settings} if has_ensembles else settings

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not (self.budget_minutes or self.training.steps or self.training.epochs):
            raise ValueError("training has no end: give `budget_minutes`, `training.steps` or `training.epochs`")
        if self.teacher and (self.teacher.model is None or self.teacher.cut):
            raise ValueError("`teacher` needs a `model`, and cannot have a `cut`")
        listed = [("student", self.student_spec), *self._listed_guides]
        if orphan := next((role for role, spec in listed if spec.model is None), None):
            raise ValueError(f"`{orphan}` is pruned from the teacher, but there is no `teacher`")
        needs = self.distill_settings.needs
        known = {key for role, spec in self.guides for key in (role, spec.title)}
        for key in sorted(needs.guides - known - set(ENSEMBLES)):
            raise ValueError(f"the loss of `{self.method}` learns from `{key}`, and the config has no such network")
        if self.teacher and self.distill_settings.fuses_ensembles:
            for role in ENSEMBLES:
                check_ensemble(role, [spec for its_role, spec in self.guides if its_role == role], self.teacher)
        for name, count in Counter(spec.title for _, spec in self.guides).items():
            if count > 1:
                raise ValueError(f"{count} teachers or assistants are called {name}: give each its own `name`")
        return self

    @property
    def _listed_guides(self) -> list[tuple[Role, GuideSpec]]:
        by_role: dict[Role, tuple[GuideSpec, ...]] = {
            "teacher": (self.teacher,) if self.teacher else (),
            "homogeneous": self.homogeneous,
            "heterogeneous": self.heterogeneous,
            "extra": self.extra_guides,
        }
        return [(role, spec.made_from(self.teacher)) for role, specs in by_role.items() for spec in specs]

    @property
    def guides(self) -> list[tuple[Role, GuideSpec]]:
        """The guides that the loss uses. A run leaves the others alone."""
        needs = self.distill_settings.needs
        return [(role, spec) for role, spec in self._listed_guides if needs.uses(spec.title, role)]

    @property
    def student_spec(self) -> StudentSpec:
        return self.student.made_from(self.teacher)

    @property
    def pretrains_student(self) -> bool:
        student = self.student_spec
        wanted = self.method == "assistants" if student.pretrain is None else student.pretrain
        return student.is_architecture and (wanted or student.cut is not None)

    @property
    def tailors(self) -> bool:
        return self.method == "refo" and self.distill_settings.needs.teacher

    @property
    def trains_only_cuts(self) -> bool:
        """Then nothing that is trained has batch norm."""
        pretrains = any(spec.is_architecture for _, spec in (*self.guides, ("student", self.student_spec)))
        return self.student.cut is not None and not pretrains and self.distill.mode == "frozen" and not self.tailors

    @property
    def definitions(self) -> list[str]:
        """The terms and architectures that it uses, as `tfkd.plugins` lists those that are a user's."""
        specs = (self.student_spec, *(spec for _, spec in self.guides))
        architectures = [f"architecture {without_width(str(spec.model))}" for spec in specs if spec.is_architecture]
        return [*(f"term {name}" for name in self.distill.terms), *architectures]

    @property
    def distill_settings(self) -> DistillSettings:
        """The method's settings, with each guide's `weight` in the feature term unless that lists its own guides."""
        settings = self.distill.for_method(self.method)
        feature = settings.active_terms.get("feature")
        if feature is None or "guides" in feature.model_fields_set:
            return settings
        weights = {
            spec.title: float(role not in ENSEMBLES) if spec.weight is None else spec.weight
            for role, spec in self._listed_guides
        }
        changed = settings.model_dump()
        changed["terms"].setdefault("feature", {})["guides"] = weights or {"teacher": 1.0}
        if self.teacher:  # by role, which is how `mode: online` knows that the teacher is used
            weights["teacher"] = weights.pop(self.teacher.title)
        return DistillSettings.model_validate(changed)

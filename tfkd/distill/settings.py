"""Distillation settings: methods as presets over weighted loss terms. Never imports TensorFlow."""

from functools import cache, reduce
from operator import or_
from typing import Any, Literal, Self, get_args

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from tfkd.distill.term import Needs, Role, Settings, Term
from tfkd.distill.terms import TERMS

Method = Literal[
    "none",
    "kd",
    "feature",
    "feature_similarity",
    "margin",
    "adadistill",
    "spkd",
    "ekd",
    "refo",
    "assistants",
    "embedding_fusion",
]
Fusion = Literal["distance", "inverse_distance", "mean"]
METHODS: tuple[Method, ...] = get_args(Method)

PRESETS: dict[Method, dict[str, dict[str, float]]] = {
    "none": {"classification": {}},
    "kd": {"classification": {}, "kl": {}},
    "feature": {"feature": {}},
    "feature_similarity": {"feature": {}, "spkd": {"weight": 3}},
    "margin": {"margin": {}},
    "adadistill": {"adadistill": {}},
    "spkd": {
        "classification": {},
        "kl": {"weight": 0.5, "start": 0.1, "ramp": 0.1},
        "spkd": {"weight": 0.1, "start": 0.1},
    },
    "ekd": {"classification": {}, "ekd": {}},
    "refo": {"feature": {}},  # from a teacher that a run first tailors to the student
    "assistants": {"assistants": {}},
    "embedding_fusion": {"feature": {}, "fused_similarity": {"weight": 3}},
}
DEFAULT_MARGINS = {"arcface": 0.45, "cosface": 0.35}


def terms_schema() -> type[Settings]:
    """A key for each term that there is now: users add their own."""
    return _schema_of(tuple(TERMS.items()))


@cache
def _schema_of(terms: tuple[tuple[str, type[Term]], ...]) -> type[Settings]:
    fields: dict[str, Any] = {name: (term | None, None) for name, term in terms}
    return create_model("Terms", __base__=Settings, **fields)


class HeadSettings(Settings):
    kind: Literal["arcface", "cosface"] = Field(
        default="arcface", description="Where the margin goes: angle or cosine."
    )
    scale: PositiveFloat = Field(default=64.0, description="What cosines are multiplied by to give logits.")
    margin: float | None = Field(
        default=None, ge=0, le=1, description="By default 0.45 for ArcFace and 0.35 for CosFace."
    )
    sample_rate: float = Field(
        default=1.0, gt=0, le=1, description="The share of class centres in each step (Partial FC)."
    )

    @property
    def effective_margin(self) -> float:
        return DEFAULT_MARGINS[self.kind] if self.margin is None else self.margin


class Temperatures(Settings):
    teacher: PositiveFloat | None = None
    homogeneous: PositiveFloat | None = None
    heterogeneous: PositiveFloat | None = None


class DistillOptions(Settings):
    """Everything but the method."""

    terms: dict[str, Any] = Field(default={}, description="Adds to the method's terms, or changes them.")
    head: HeadSettings = HeadSettings()
    temperature: PositiveFloat = Field(default=4.0, description="What logits are divided by in KL terms.")
    temperatures: Temperatures = Field(default=Temperatures(), description="Replaces `temperature` for one source.")
    fusion: Fusion = Field(default="distance", description="How an ensemble's members share each sample.")
    weights: Literal["searched", "equal"] | tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = Field(
        default="searched", description="The weights of the teacher, the homogeneous and the heterogeneous ensemble."
    )
    search_draws: PositiveInt = Field(default=1000, le=100_000, description="How many weights the search tries.")
    mode: Literal["frozen", "online"] = Field(
        default="frozen", description="`online` trains the guides in the same step."
    )

    @field_validator("weights")
    @classmethod
    def _sum_to_one(cls, weights: Any) -> Any:
        if isinstance(weights, tuple) and abs(sum(weights) - 1) > 0.011:
            raise ValueError(f"the three weights must add up to 1, not {sum(weights):g}")
        return weights

    @field_validator("terms")
    @classmethod
    def _changes_only(cls, terms: dict[str, Any]) -> dict[str, Any]:
        """A term's defaults, once written out, would override the method's preset when read back."""
        return terms_schema().model_validate(terms).model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def temperature_of(self, source: Role) -> float:
        return getattr(self.temperatures, source) or self.temperature

    def for_method(self, method: Method) -> "DistillSettings":
        return DistillSettings(**{name: getattr(self, name) for name in DistillOptions.model_fields}, method=method)


class DistillSettings(DistillOptions):
    """What a `Distiller` takes."""

    method: Method = "feature"

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if not any(term.start == 0 for term in self.active_terms.values()):
            raise ValueError("no loss term is on at the start: give one a weight above 0 and `start: 0`")
        if self.mode == "online" and not self.needs.teacher:
            raise ValueError(f"`mode: online` trains the teacher, which `{self.method}` does not use")
        return self

    @property
    def active_terms(self) -> dict[str, Term]:
        """The method's terms, with the changes and additions of `terms`."""
        preset, changes = PRESETS[self.method], self.terms
        terms = {name: TERMS[name](**preset.get(name, {}) | changes.get(name, {})) for name in preset | changes}
        return {name: term for name, term in terms.items() if term.weight}

    @property
    def needs(self) -> Needs:
        return reduce(or_, (term.needs for term in self.active_terms.values()), Needs(labels=self.mode == "online"))

    @property
    def fuses_ensembles(self) -> bool:
        return not self.active_terms.keys().isdisjoint(("assistants", "fused_similarity"))

    @property
    def searches_weights(self) -> bool:
        return self.weights == "searched" and self.fuses_ensembles

    @property
    def searches_by_class(self) -> bool:
        """Else the search is by verification, which needs no training labels."""
        return self.searches_weights and "assistants" in self.active_terms

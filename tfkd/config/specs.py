"""How a config names a network, and the rules for the ensembles of the assistant method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from tfkd.distill.term import Settings
from tfkd.errors import TfkdError
from tfkd.models.families import family_of
from tfkd.runtime.inference.pixels import Pixels

AIMS_OF_A_CUT = ("width", "speedup", "latency_ms")  # it has only one


class Cut(Settings):
    width: float | None = Field(default=None, gt=0, le=1, description="The share of channels to keep.")
    speedup: float | None = Field(
        default=None, gt=1, le=100, description="How many times faster the INT8 result must be than its source."
    )
    latency_ms: float | None = Field(default=None, gt=0, le=10_000, description="The time for one face, on one thread.")
    processor: str | None = Field(
        default=None,
        min_length=1,
        description="Whose costs to plan by: `cortex-a53`, `cortex-a76` or a table's file. By default, this machine's.",
    )
    over: Literal["source", "int8"] = Field(
        default="source",
        description="What `speedup` is measured against: the source file, or the unpruned source in INT8.",
    )
    leaky: bool | None = Field(
        default=None,
        description="Gives each PReLU one slope, which is faster in INT8. By default, where pruning is deep.",
    )

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if sum(getattr(self, aim) is not None for aim in AIMS_OF_A_CUT) != 1:
            raise ValueError("give one of `width`, `speedup` and `latency_ms`")
        return self

    def __str__(self) -> str:
        return f"w{self.width:g}" if self.width else f"{self.speedup:g}x" if self.speedup else f"{self.latency_ms:g}ms"


class NetworkSpec(Settings):
    """A plain string stands for `model`."""

    model: str | None = Field(
        default=None,
        min_length=1,
        description="A file, a run folder, an architecture or `sface`. With a `cut`, the teacher by default.",
    )
    pixels: str | None = Field(
        default=None,
        description="How a file wants its pixels, such as `rgb:-1,1`. Measured if left out.",
    )
    embedding_output: str | None = Field(
        default=None, min_length=1, description="The name or position of a file's embedding among its outputs."
    )
    family: str | None = Field(default=None, description="A file's family, for the rules of the ensembles.")
    name: str | None = Field(default=None, min_length=1, description="What reports and loss terms call it.")
    embedding_size: int | None = Field(default=None, ge=2, le=8192, description="For an architecture.")
    cut: Cut | None = Field(default=None, description="Prunes the model.")

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: Any) -> Any:
        return {"model": str(value)} if isinstance(value, str | Path) else value

    @field_validator("embedding_output", mode="before")
    @classmethod
    def _position_as_text(cls, output: Any) -> Any:
        return str(output) if isinstance(output, int) else output

    @field_validator("pixels")
    @classmethod
    def _well_formed(cls, pixels: str | None) -> str | None:
        try:
            return pixels and str(Pixels.parse(pixels))
        except TfkdError as error:
            raise ValueError(f"{error} Inside braces, put it in quotes") from error

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.model is None and (self.cut is None or self.pixels or self.embedding_size or self.embedding_output):
            raise ValueError("give a `model`, or only a `cut` to make it from the teacher")
        if not self.is_architecture and self.embedding_size:
            raise ValueError(f"`embedding_size` is for architectures, and {self.model} is not one")
        return self

    @property
    def is_architecture(self) -> bool:
        return family_of(self.model or "") is not None

    @property
    def source(self) -> tuple[Any, ...]:
        """The same for all specs that start from the same weights."""
        if self.is_architecture:
            return self.model, self.embedding_size
        return Path(self.model or "").expanduser().resolve(), self.pixels, self.embedding_output

    @property
    def known_family(self) -> str | None:
        return family_of(self.model or "") or self.family

    @property
    def title(self) -> str:
        stem = str(self.model) if self.is_architecture else Path(self.model or "").stem or "model"
        return self.name or (f"{stem}@{self.cut}" if self.cut else stem)

    @property
    def source_title(self) -> str:
        """What the model that it starts from is called."""
        title = self.model_copy(update={"cut": None, "name": None}).title
        return f"{title} ({self.embedding_size}-d)" if self.embedding_size else title

    @property
    def input_name(self) -> str:
        """What a run keeps the model's fingerprint under."""
        name = f"{self.model} as {self.pixels}" if self.pixels else str(self.model)
        return f"{name}, output {self.embedding_output}" if self.embedding_output else name

    def made_from(self, teacher: "NetworkSpec | None") -> Self:
        """The spec with the teacher's model filled in, where it names none."""
        if self.model is not None or teacher is None:
            return self
        inherited = teacher.model_dump(include={"model", "pixels", "embedding_output", "family", "embedding_size"})
        return self.model_copy(update=inherited)


class GuideSpec(NetworkSpec):
    weight: NonNegativeFloat | None = Field(
        default=None,
        description="Its weight in the `feature` term: by default 1 for the teacher and extra teachers, else 0.",
    )


class StudentSpec(NetworkSpec):
    pretrain: bool | None = Field(
        default=None, description="Whether an architecture is first trained alone. By default, only for `assistants`."
    )
    layer_norm: bool = Field(default=False, description="Puts a LayerNorm on the embedding.")


def check_ensemble(role: str, members: Sequence[NetworkSpec], teacher: NetworkSpec) -> None:
    if len(members) < 2:
        raise ValueError(f"`{role}` needs two or more networks, and has {len(members)}. Add some, or change `method`")
    seen = {(teacher.source, teacher.cut): "the teacher"}
    for member in members:
        if twin := seen.get((member.source, member.cut)):
            raise ValueError(f"`{role}` needs different networks, but {member.title} is the same as {twin}")
        seen[member.source, member.cut] = "an earlier member"
        families = member.known_family, teacher.known_family
        related = member.source == teacher.source or (None not in families and families[0] == families[1])
        if role == "heterogeneous" and related:
            raise ValueError(f"{member.title} is of the teacher's family, so it belongs in `homogeneous`")
        if role == "homogeneous" and not related:
            if None in families:
                unknown = teacher if teacher.known_family is None else member
                raise ValueError(
                    f"`homogeneous` must be of the teacher's family: state the `family` of {unknown.title}"
                )
            raise ValueError(
                f"{member.title} is of the family {families[0]} and the teacher of {families[1]}, "
                "so it belongs in `heterogeneous`"
            )

"""What every request and reply has in common."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

Item = TypeVar("Item")

MOST_FIELDS = 100

Positive = Annotated[int, Field(ge=1, lt=1 << 31)]
Label = Annotated[str, Field(max_length=200, description="Your own name for this, shown in the history")]


class Body(BaseModel):
    """A request, or a part of one. Nothing is coerced, and an unknown field is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: object) -> object:
        """Each unknown field would get an error of its own, and a body can hold millions."""
        if isinstance(given, dict) and len(given) > MOST_FIELDS:
            raise ValueError(f"has {len(given)} fields, most of them unknown")
        return given

    def payload(self) -> dict[str, Any]:
        """What was given, for a task to validate again. Tensors stay arrays."""
        return self.model_dump(exclude_unset=True)


class Reply(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


def examples(*bodies: dict[str, Any]) -> ConfigDict:
    """A `model_config` whose examples appear in the OpenAPI document. The tests send each as it stands."""
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


class FieldError(Reply):
    field: str = Field(description="A dotted path into the request, such as quant.b_scale")
    message: str
    part: str | None = Field(None, exclude_if=lambda part: part is None, description="Such as epilogue[1].rhs")


class ProblemDocument(Reply):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


class Page(Reply, Generic[Item]):
    items: list[Item]
    total: int = Field(description="How many match, on all pages")
    limit: int
    offset: int

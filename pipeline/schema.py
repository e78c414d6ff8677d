"""Private. The base of every config section."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from pipeline.core import did_you_mean

MAX_COUNT = 10**9


def _whole(value: Any) -> Any:
    """YAML reads 1e4 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _text(value: Any) -> Any:
    """A column or a study may be called 2024."""
    return str(value) if type(value) is int else value


Text = Annotated[str, BeforeValidator(_text)]

# Strict, because pydantic would otherwise read `true` as 1.
Whole = Annotated[int, Field(strict=True, ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_COUNT), BeforeValidator(_whole)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Schema(BaseModel):
    """Frozen and closed. A field's alias is the paper's letter; its name is accepted too."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        """Done here, where the right keys are at hand to suggest."""
        if not isinstance(given, dict):
            return given
        keys = {name: field.alias or name for name, field in cls.model_fields.items()}
        for key in given:
            if key not in keys and key not in keys.values():
                problem = f"unknown key; {did_you_mean(str(key), keys.values())}"
            elif keys.get(key, key) != key and keys[key] in given:
                problem = f"another name for {keys[key]}, which is set too; keep one of them"
            else:
                continue
            raise PydanticCustomError("bad_key", "{problem}", {"key": str(key), "problem": problem})
        return given

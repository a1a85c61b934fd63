"""The base of everything that passes from one step to another."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, and stored as JSON."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="hex", val_json_bytes="hex", defer_build=True
    )

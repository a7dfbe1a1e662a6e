"""What all saved values share."""

from pydantic import BaseModel, ConfigDict


class Saved(BaseModel):
    """A value that is written to the output folder as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

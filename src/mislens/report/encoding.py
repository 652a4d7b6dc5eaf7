"""Compact JSON values for the page's data."""

from base64 import b64encode

import numpy as np

from mislens.arrays import IntArray


def encode_integers(values: IntArray) -> dict[str, str]:
    """Encode in row order as base64, in the narrowest JavaScript typed array of up to 32 bits."""
    minimum, maximum = int(values.min(initial=0)), int(values.max(initial=0))
    dtype = np.min_scalar_type(min(minimum, -maximum - 1) if minimum else maximum)
    data = values.astype(dtype.newbyteorder("<")).tobytes()
    return {"type": f"{dtype.name.capitalize()}Array", "base64": b64encode(data).decode()}

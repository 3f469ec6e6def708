"""Real weights from the Hugging Face hub, for tests that skip without them."""

import pytest

from object_detection import UserError
from object_detection._src.models.downloads import fetch_checkpoint


def fetched(source):
    """Returns the checkpoint's prefix."""
    try:
        return fetch_checkpoint(source)
    except UserError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))

from itertools import count

import pytest

from tests.importing.qualtrics.surveys import convert, survey


@pytest.fixture
def converted(tmp_path):
    """Gives the conversion and the instrument of a survey with this flow."""
    numbers = count()
    return lambda *flow: convert(tmp_path / str(next(numbers)), survey(*flow))

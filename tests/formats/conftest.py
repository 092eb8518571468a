import io
import json

import pytest

from steplens.tracing.formats.importing import import_stream


@pytest.fixture
def bring(traces):
    """Imports text, bytes or a JSON value, and returns the runs. `bring.problems` is what was left out."""

    def bring(content):
        text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
        imported = import_stream(traces.database, io.BytesIO(text.encode() if isinstance(text, str) else text), "file")
        bring.problems = imported.problems
        return [traces.run(run_id) for run_id in imported.ids]

    return bring

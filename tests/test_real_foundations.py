import pytest
from real import running

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("lab", "result"), [("101", 7), ("102", 14), ("103", 9), ("105", 81)])
async def test_the_math_workflow(dev_server, lab, result):
    async with running(lab, dev_server) as real:
        run = await real.start(
            "MathWorkflow", {"a": 3, "b": 4}, start_signal="submit", start_signal_args=[5]
        )
        assert await run.result() == result

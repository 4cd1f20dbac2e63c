"""`tools/demo`."""

import pytest
from support import ROOT


@pytest.mark.timeout(1800)
def test_the_demo_patrols_and_shows_a_halt_cancelling_the_drive(world):
    demo = world.spawn(ROOT / "tools" / "demo")
    assert demo.wait(1700) == 0
    for words in ("Patrol: SUCCESS", "All is well at 7 m", "the drive was cancelled", "HALTED"):
        assert words in demo.output
    assert "Traceback" not in demo.output

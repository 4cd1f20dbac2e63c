"""`bt check` finds a slip in one word of the shipped trees and parameter files."""

from xml.etree import ElementTree

import pytest
from support import ROOT, slips

# The first test may have to build `hospital_msgs`.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def installation(tmp_path):
    return slips.Installation(tmp_path)


def test_the_shipped_projects_have_no_warning(installation):
    assert installation.findings == {project: set() for project in slips.PROJECTS}


def test_a_slip_leaves_the_xml_well_formed():
    words = [word for word in slips.all_words() if word.file.suffix == ".xml"]
    assert len(words) > 1000
    for word in words:
        ElementTree.fromstring(slips.with_slip((ROOT / word.file).read_text(), word, "slip"))


def test_it_catches_95_of_100_slips(installation):
    # Any edit of a tree changes the sample. One of 100 is too small to tell 97% from 94%.
    made = installation.try_slips(seed=14, count=400)
    print(slips.describe(made))
    assert slips.caught(slips.knowable(made)) >= 0.95 * 400

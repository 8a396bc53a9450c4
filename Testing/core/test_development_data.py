"""The accuracy that the manual states, by the data's own independent scorer."""

import runpy

import pytest


@pytest.fixture(scope="module")
def scored(data):
    scorer = runpy.run_path(str(data.parent / "tools" / "score.py"))
    return lambda name, clicks=1, **options: scorer["score"](data / name, scorer["product"](**options), clicks)


def mean(results, key, of=float):
    return sum(of(result[key]) for result in results) / len(results)


def test_simulated_lesions(scored):
    results = scored("simulated", clicks=3)
    assert mean(results, "dice") >= 0.91
    assert mean(results, "ce") <= 18
    assert min(result["dice"] for result in results) >= 0.65
    assert mean(results, "agree") >= 0.98


def test_lesions_in_an_organ(scored):
    results = scored("organ")
    assert mean(results, "dice") >= 0.88
    assert min(result["dice"] for result in results) >= 0.65


def test_sarcomas(scored):
    results = scored("sarcoma", clicks=3)
    assert mean(results, "dice") >= 0.78
    assert mean(results, "agree") >= 0.95


def test_phantom_spheres(scored):
    results = scored("nema")
    assert mean(results, "dice") >= 0.90
    assert mean(results, "dv", abs) <= 8


@pytest.mark.parametrize("clusters", [5, 6, 7])
def test_fcm_sw_on_the_thorax(scored, clusters):
    assert max(result["ce"] for result in scored("thorax", method="fcm-sw", clusters=clusters)) <= 10

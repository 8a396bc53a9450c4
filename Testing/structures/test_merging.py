"""Adding lesions to a copy of the hospital's structure set."""

import pydicom
import pytest

from petfuzzy.errors import PetFuzzyError
from petfuzzy.structures.rtstruct_reader import read_rtstruct
from petfuzzy.structures.rtstruct_writer import write_rtstruct
from shapes import ball
from structures import scenes
from structures.scenes import CENTRE, circle, foreign_set, hollow, save

SEQUENCES = ("StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence")


@pytest.fixture
def hospital(ct):
    return foreign_set(ct, {"gtv1": [circle(9, CENTRE[2] + z) for z in (1.25, 3.75)], "Rückenmark": []})


@pytest.mark.parametrize("name", ["GTV1", "Опухоль"])
def test_the_copy_keeps_the_hospitals_rois_and_is_new_and_unapproved(name, hospital, ct, tmp_path, out):
    base = save(hospital, tmp_path / "base.dcm")
    original = base.read_bytes()
    write_rtstruct([hollow(ct.space, name=name)], ct, out, base=base)
    before, after = pydicom.dcmread(base), pydicom.dcmread(out)
    assert base.read_bytes() == original
    for keyword in SEQUENCES:
        assert list(after[keyword])[:-1] == list(before[keyword])
    assert after.StructureSetROISequence[-1].ROIName == name.replace("GTV1", "GTV1_2")
    assert len({roi.ROINumber for roi in after.StructureSetROISequence}) == 3
    assert len({one.ObservationNumber for one in after.RTROIObservationsSequence}) == 3
    assert after.SOPInstanceUID != before.SOPInstanceUID and after.SeriesInstanceUID != before.SeriesInstanceUID
    assert after.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID == before.SOPInstanceUID
    assert after.ApprovalStatus == "UNAPPROVED" and "ReviewerName" not in after and "ReviewDate" not in after


def test_a_real_set_gains_our_lesion_and_no_error(data, patient_ct, tmp_path, out, program):
    series, grid = patient_ct
    base = data / "patient" / "rtstruct-on-ct.dcm"
    write_rtstruct([ball((96, 21, -786), 12, space=series.space)], series, out, base=base)
    assert scenes.dciodvfy_errors(program, out) <= scenes.dciodvfy_errors(program, base)
    assert pydicom.dcmread(out).ROIContourSequence[0] == pydicom.dcmread(base).ROIContourSequence[0]
    assert scenes.plastimatch_masks(program, out, grid, tmp_path).keys() == {"GTV_Mass_CT", "GTV1"}


def test_our_own_set_can_be_added_to(ct, tmp_path, out, program):
    write_rtstruct([hollow(ct.space)], ct, tmp_path / "first.dcm")
    write_rtstruct([ball(CENTRE, 5, name="GTVn")], ct, out, base=tmp_path / "first.dcm")
    assert [lesion.name for lesion in read_rtstruct(out)] == ["GTV1", "GTVn"]
    assert not scenes.dciodvfy_errors(program, out)


def other_frame(dataset):
    dataset.ReferencedFrameOfReferenceSequence[0].FrameOfReferenceUID = "1.2"
    for roi in dataset.StructureSetROISequence:
        roi.ReferencedFrameOfReferenceUID = "1.2"


def other_series(dataset):
    (frame,) = dataset.ReferencedFrameOfReferenceSequence
    frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence[0].SeriesInstanceUID = "1.2"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dataset: setattr(dataset, "PatientID", "other"), "another PatientID"),
        (other_frame, "another frame of reference"),
        (other_series, "another series"),
        (lambda dataset: delattr(dataset, "RTROIObservationsSequence"), "cut short"),
    ],
)
def test_a_set_that_is_not_this_cts_is_refused(change, message, hospital, ct, tmp_path, out):
    change(hospital)
    with pytest.raises(PetFuzzyError, match=message):
        write_rtstruct([hollow(ct.space)], ct, out, base=save(hospital, tmp_path / "base.dcm"), outside_scan=True)
    assert not list(out.parent.iterdir())


def test_the_hospitals_file_is_never_replaced(hospital, ct, out):
    with pytest.raises(PetFuzzyError, match="never replaced"):
        write_rtstruct([hollow(ct.space)], ct, out, base=save(hospital, out), overwrite=True)

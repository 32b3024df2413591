import numpy as np
import pytest

from tfkd.runtime.enrolment import DisagreeingPhoto, linked_groups
from tfkd.runtime.recognizer import Recognizer


@pytest.mark.parametrize("has_thresholds", [True, False])
def test_a_photo_of_someone_else_is_left_out_and_named(run, model, source, file_photos, people, has_thresholds):
    staff = file_photos({"Ann": [people[1][0], *people[2][:2]], "Cy": people[0][:2]})
    printed = run("enroll", staff, "--pixels=rgb:-1,1", model=model if has_thresholds else source)
    assert f"{people[1][0].name} does not look like the other photos of 'Ann'" in printed.err
    assert run("list").out == "Ann\t2\nCy\t2\n"


def test_of_two_photos_that_disagree_neither_is_trusted(recognizer, people):
    (enrolment,) = recognizer.enroll_people({"Ann": [people[0][0], people[1][0]]})
    assert (enrolment.added, len(enrolment.refused)) == (0, 2)


def test_a_name_does_not_take_a_second_persons_face(recognizer, people):
    recognizer.enroll("Ann", people[0][0])
    with pytest.raises(DisagreeingPhoto, match="does not look like the person enrolled"):
        recognizer.enroll("ann ", people[1][0])
    assert recognizer.enroll("ann ", people[0][1]).name == "Ann"
    assert recognizer.gallery.people() == {"Ann": 2}


def test_the_folder_above_the_people_stops_the_command(run, file_photos, people, tmp_path):
    staff = file_photos({"a/Ann": people[0][:2], "b/Ann": people[0][:2], "b/Bea": people[1][:1]})
    run("enroll", staff, status=f"The subfolders of {staff / 'b'} show different people")
    assert not (tmp_path / "people.db").exists()


def test_a_person_may_have_subfolders(run, file_photos, people):
    run("enroll", file_photos({"Ann/2019": people[0][:1], "Ann/2020": people[0][1:2]}))
    assert run("list").out == "Ann\t2\n"


def test_twins_are_reported_and_enrolled(run, recognizer, people):
    run("enroll", "--name=Ann", people[0][0])
    assert "already enrolled as 'Ann'" in run("enroll", "--name=Bea", people[0][1]).err
    assert not run("enroll", "--name=Cy", people[1][0]).err
    assert [recognizer.identify(photo).faces[0].name for photo in people[0][:2]] == ["Ann", "Bea"]


def test_groups_follow_chains_of_links():
    angles = np.radians([0, 100, 40, 200, 20, 110])
    groups = linked_groups(np.column_stack([np.cos(angles), np.sin(angles)]), np.cos(np.radians(25)))
    assert sorted(np.flatnonzero(groups == group).tolist() for group in set(groups)) == [[0, 2, 4], [1, 5], [3]]


def test_a_folder_of_people_measures_the_pixels_and_the_gallery_keeps_them(run, shared, tmp_path):
    (tmp_path / "faces").mkdir()
    for person in sorted((shared / "data/celeba-aligned").iterdir())[:12]:
        (tmp_path / "faces" / person.name).symlink_to(person)
    model = shared / "models/facelib_mobilenet_int8.tflite"
    run("calibrate", tmp_path / "faces", "--pixels=rgb:0,255", model=model, status="pixels")
    assert "Measured the pixels" in run("calibrate", tmp_path / "faces", model=model).err
    assert Recognizer(model, tmp_path / "people.db").embedder.pixels.low[0] < 0


def test_people_are_enrolled_though_nobody_reads_the_result(recognizer, people):
    recognizer.enroll_people({"Ann": people[0][:2], "Bo": people[1][:1]})
    assert recognizer.gallery.people() == {"Ann": 2, "Bo": 1}

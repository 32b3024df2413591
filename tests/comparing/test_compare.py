import csv
import re

import numpy as np
import pytest

from tfkd import compare
from tfkd.comparing.ranking import FILES, Ranking, Trial
from tfkd.comparing.variants import read_variants
from tfkd.config import load_config
from tfkd.distill.settings import METHODS
from tfkd.errors import TfkdError

CONFIG = "data: {path: faces}\nteacher: iresnet18\nstudent: mobilefacenet\nbudget_minutes: 1\ntraining: {steps: 2}\n"


@pytest.fixture
def read(tmp_path):
    def read(variants="", only=(), **changes):
        (tmp_path / "config.yaml").write_text(CONFIG + variants)
        return read_variants(str(tmp_path / "config.yaml"), changes, only)

    return read


def test_the_preset_covers_every_method_and_rule():
    configs = read_variants("comparison", {}).values()
    assert {config.method for config in configs} == set(METHODS)
    assert len({config.distill.fusion for config in configs}) == 3
    with pytest.raises(TfkdError, match="are for tfkd compare"):
        load_config("comparison")


def test_without_variants_every_method_that_can_run_is_one(read):
    assert set(METHODS) - set(read()) == {"assistants", "embedding_fusion"}


def test_no_method_gets_a_budget_or_a_pre_trained_student_of_its_own():
    for config in read_variants("quickstart", {"student": "mobilefacenet"}).values():
        assert (config.budget_minutes, config.pretrains_student) == (None, False)


@pytest.mark.parametrize(
    ("variants", "only", "message"),
    [
        ("{a: {}, b: {training.steps: 7}}", [], "differ in student, data or steps"),
        ("{a: {}, b: {data.views: 3}}", [], "differ in student, data or steps"),
        ("{a: {training: {}}}", [], "compared at equal steps"),
        ("{a: {metod: kd}}", [], "the variant a: .*unknown key `metod`"),
        ("[kd]", [], "give `variants` lines"),
        ("{a/b: {}}", [], "names a folder"),
        ("{a: {}}", ["b"], "no variant b"),
    ],
)
def test_wrong_variants_are_refused(read, variants, only, message):
    with pytest.raises(TfkdError, match=message):
        read(f"variants: {variants}", only)


def test_the_table_ranks_by_int8():
    def trial(exact, int8):
        return Trial(np.array([[[exact] * 42], [[int8, *int8 + np.linspace(-0.0105, 0.0105, 41)]]]), 2)

    table = Ranking({"brittle": [trial(0.9, 0.5)], "sound": [trial(0.8, 0.7)]}, ["1e-3"], "").as_markdown()
    assert table.splitlines()[2:4] == [
        "| `sound` | 1 | 2.0 | 80.0 [80.0, 80.0] | 70.0 [69.0, 71.0] |  |",
        "| `brittle` | 1 | 2.0 | 90.0 [90.0, 90.0] | 50.0 [49.0, 51.0] | -20.0 [-20.0, -20.0] |",
    ]


def test_a_comparison_shares_its_teacher_and_resumes(config, tmp_path, capsys, shallow_architectures, monkeypatch):
    settings = config(teacher="resnet50", method="kd").model_dump_json()
    (tmp_path / "config.yaml").write_text(settings)
    arguments = [f"--config={tmp_path / 'config.yaml'}", f"--output={tmp_path}", "--only=feature", "--seeds=2"]
    (tmp_path / "comparison.md").write_text("my notes")
    with pytest.raises(SystemExit, match="was not made by tfkd compare"):
        compare.main(arguments)
    (tmp_path / "comparison.md").unlink()

    compare.main(arguments)
    first = capsys.readouterr()
    assert (first.err.count("Pre-training of"), first.err.count("Pruning the student")) == (1, 1)
    monkeypatch.delattr("tfkd.comparing.trials.quantize")
    compare.main([*arguments, "--seeds=1"])  # the second seed has finished, so it stays in the table
    again = capsys.readouterr()
    assert (again.out, again.err.count("finished already")) == (first.out, 2)
    assert (tmp_path / "comparison.md").read_text().startswith(first.out)
    assert all((tmp_path / name).stat().st_size for name in FILES)
    rows = list(csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines()))
    assert [(row["variant"], row["seeds"], row["precision"]) for row in rows] == [
        ("feature", "2", "float"), ("feature", "2", "INT8")
    ]  # fmt: skip


def test_picking_a_variant_keeps_the_finished_rows_of_the_same_settings(config, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text(config().model_dump_json())

    def rows(*arguments):
        compare.main([f"--config={tmp_path / 'config.yaml'}", f"--output={tmp_path}", "--seeds=1", *arguments])
        return set(re.findall(r"`(\w+)`", capsys.readouterr().out))

    assert rows("--only=feature") == {"feature"}
    assert rows("--only=none") == {"feature", "none"}
    assert rows("--only=none", "--set=quantization.calibration_faces=5") == {"none"}

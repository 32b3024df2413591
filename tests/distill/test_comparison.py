import json

import pytest

from pipelines import compare_methods
from tfkd.errors import TfkdError

CONFIG = """
budget_minutes: 1
data: {path: orl, held_out_people: 4, views: 1}
student: mobilenet_v1_x0.125
training: {steps: 2, batch_size: 4}
"""


def test_the_shipped_variants_cover_every_method_and_rule():
    variants = compare_methods.read_variants(compare_methods.DEFAULTS / "variants.yaml", [])
    configs = compare_methods.fair_configs(compare_methods.DEFAULTS / "config.yaml", {}, variants).values()
    assert len({config.method for config in configs}) == 7
    assert len({config.distill.fusion for config in configs}) == 3


def test_no_method_gets_a_budget_or_a_pre_trained_student_of_its_own():
    variants = {"first": {"method": "assistants"}, "second": {"method": "kd"}}
    for config in compare_methods.fair_configs("quickstart", {"student": "mobilefacenet"}, variants).values():
        assert (config.budget_minutes, config.pretrains_student) == (None, False)


@pytest.mark.parametrize("change", [{"training.steps": 7}, {"student.cut.width": 0.3}, {"data.views": 3}])
def test_an_unfair_variant_is_refused(change):
    with pytest.raises(TfkdError, match="differ in student, data or steps"):
        compare_methods.fair_configs("quickstart", {}, {"first": {}, "second": change})


@pytest.mark.parametrize(
    ("text", "only", "message"),
    [("- kd", [], "lists no variants"), ("a/b: {}", [], "names a folder"), ("a: {}", ["b"], "no variant b")],
)
def test_a_wrong_variants_file_is_refused(tmp_path, text, only, message):
    (tmp_path / "variants.yaml").write_text(text)
    with pytest.raises(TfkdError, match=message):
        compare_methods.read_variants(tmp_path / "variants.yaml", only)


def test_the_table_ranks_and_says_what_is_within_the_spread():
    results = {"TAR at 1e-3": {"far": [1, 2, 3], "top": [9, 10, 11], "near": [6, 8, 10], "once": [9.5]}}
    assert compare_methods.as_table(results, "").splitlines()[2:6] == [
        "| `top` | 3 | 10.00 ± 1.00 | best |",
        "| `once` | 1 | 9.50 | -0.50 |",
        "| `near` | 3 | 8.00 ± 2.00 | -2.00, within the spread |",
        "| `far` | 3 | 2.00 ± 1.00 | -8.00 |",
    ]


def test_a_comparison_runs_and_resumes(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text(CONFIG)
    (tmp_path / "variants.yaml").write_text("alone: {method: none}")
    arguments = [f"--{name}={tmp_path / name}.yaml" for name in ("config", "variants")]
    arguments += [f"--output={tmp_path}", "--seeds=1"]
    compare_methods.main(arguments)
    first = capsys.readouterr().out
    written = (tmp_path / "runs/alone/0/student.npz").stat().st_mtime_ns
    compare_methods.main(arguments)

    assert capsys.readouterr().out == first == (tmp_path / "comparison.md").read_text(encoding="utf-8")
    assert (tmp_path / "runs/alone/0/student.npz").stat().st_mtime_ns == written
    assert len(json.loads((tmp_path / "comparison.json").read_bytes())["results"]["pair accuracy"]["alone"]) == 1
    assert (tmp_path / "comparison.png").stat().st_size

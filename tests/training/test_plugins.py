"""A user's own terms and architectures."""

import pytest

from tests import examples
from tfkd import plugins, train
from tfkd.distill.terms import TERMS
from tfkd.errors import TfkdError
from tfkd.graph.graph import Graph
from tfkd.models.families import ARCHITECTURES
from tfkd.training import run

MODULE = """
from tfkd.plugins import Needs, Term, architecture, term

@term("constant")
class Constant(Term):
    value: float = 1.0

    @property
    def needs(self):
        return Needs()

    def build(self, setup):
        from tfkd.backend import tf

        return lambda step: tf.constant(self.value * 1)

@architecture("shallow")
def shallow(blocks, embedding_size):
    return blocks.dense(blocks.conv(blocks.pixels, blocks.scaled(32), 14, 14, "relu"), embedding_size)
"""


def forget_plugins():
    for kind, name in map(str.split, plugins.CODE):
        del (TERMS if kind == "term" else ARCHITECTURES)[name]
    plugins.CODE.clear()


@pytest.fixture
def module(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    yield tmp_path / "mine.py"
    forget_plugins()


def test_they_train_follow_their_code_and_load_only_when_named(config, module, tmp_path):
    def train_once():
        plugins.load_plugin(str(module))
        settings = config(student="shallow_x0.5", distill={"terms": {"constant": {"value": 3, "weight": 2}}})
        losses = run(settings, tmp_path / "run", export=False).training[0].series
        return losses["loss"][0] - losses["feature"][0]

    assert train_once() == pytest.approx(6)
    assert Graph.load(tmp_path / "run" / "student.npz").nodes[-1].weights["kernel"].shape == (8, 8, 16, 128)
    module.write_text(MODULE.replace("* 1", "* 10"))
    assert train_once() == pytest.approx(60)

    forget_plugins()
    with pytest.raises(SystemExit, match="A term of your own needs --plugin"):
        train.main(["--output", str(tmp_path / "run")])
    with pytest.raises(TfkdError, match=r"uses your own architecture shallow. Name its module with --plugin"):
        run(config(), tmp_path / "run")
    assert not plugins.CODE
    assert all(b"mine.py" not in (tmp_path / "run" / name).read_bytes() for name in ("run.json", "config.yaml"))


def test_the_guides_module_trains(config, module, tmp_path):
    module.write_text(examples.files("docs/guides/methods.md")["mine.py"])
    plugins.load_plugin(str(module))
    settings = config(student="plain_x0.125", distill={"terms": {"absolute": {"weight": 0.1}}})
    losses = run(settings, tmp_path / "run", export=False).training[0].series
    assert losses["loss"][0] == pytest.approx(losses["feature"][0] + 0.1 * losses["absolute"][0], rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"constant"', '"kl"', "line 4: tfkd has its own term kl"),
        ('"shallow"', '"resnet50"', "tfkd has its own architecture resnet50"),
        ('"constant"', '"a.b"', "needs a name of letters"),
        ("def build", "def make", "with `needs` and `build`"),
        ("1.0", "one", "NameError"),
        ("class ", "klass ", "SyntaxError"),
    ],
)
def test_mistakes_in_the_module(module, old, new, message):
    module.write_text(MODULE.replace(old, new))
    with pytest.raises(SystemExit, match=message):
        train.main(["--config", "quickstart", "--plugin", str(module)])


@pytest.mark.parametrize("plugin", ["nowhere.py", "no_such_module", "a/b"])
def test_a_module_that_is_not_there(plugin):
    with pytest.raises(TfkdError, match=f"--plugin {plugin}"):
        plugins.load_plugin(plugin)

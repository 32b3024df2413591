"""IResNet (Deng et al., ArcFace, 2019) and ResNet-50 (He et al., 2016)."""

from collections.abc import Callable, Sequence
from functools import partial

from tfkd.models.families.blocks import BRANCH_GAIN, Blocks

STAGE_CHANNELS = (64, 128, 256, 512)


def iresnet(depths: Sequence[int], blocks: Blocks, embedding_size: int) -> str:
    x = blocks.conv(blocks.pixels, blocks.scaled(64), 3, activation="prelu")
    for channels, depth in zip(map(blocks.scaled, STAGE_CHANNELS), depths, strict=True):
        for stride in [2] + [1] * (depth - 1):
            branch = blocks.conv(blocks.norm(x), channels, 3, activation="prelu")
            branch = blocks.conv(branch, channels, 3, stride, gain=BRANCH_GAIN)
            x = blocks.add("add", blocks.conv(x, channels, 1, stride) if stride > 1 else x, branch)
    return blocks.dense_head(x, embedding_size)


def resnet50(blocks: Blocks, embedding_size: int) -> str:
    """Without the opening max pool, so that a 112x112 face still ends as a 7x7 map."""
    x = blocks.conv(blocks.pixels, blocks.scaled(64), 7, 2, "relu")
    for stage, (channels, depth) in enumerate(zip(STAGE_CHANNELS, (3, 4, 6, 3), strict=True)):
        inner, outer = blocks.scaled(channels), blocks.scaled(4 * channels)
        for index in range(depth):
            stride = 2 if stage and not index else 1
            branch = blocks.conv(blocks.conv(x, inner, activation="relu"), inner, 3, stride, "relu")
            branch = blocks.conv(branch, outer, gain=BRANCH_GAIN)
            x = blocks.add("relu", blocks.add("add", x if index else blocks.conv(x, outer, 1, stride), branch))
    return blocks.depthwise_head(x, embedding_size)


NETWORKS: dict[str, Callable[[Blocks, int], str]] = {
    "iresnet18": partial(iresnet, (2, 2, 2, 2)),
    "iresnet34": partial(iresnet, (3, 4, 6, 3)),
    "iresnet50": partial(iresnet, (3, 4, 14, 3)),
    "iresnet100": partial(iresnet, (3, 13, 30, 3)),
    "resnet50": resnet50,
}

"""YAML as plain strings, lists and mappings. The schema decides what a value means, so `010` is 10 and `no` a word."""

import re
from typing import Any, ClassVar

import yaml

from tfkd.errors import TfkdError

LARGEST_BYTES = 100_000
_CURES = {"\t": "Indent with spaces, not tabs.", "\xa0": "It holds a no-break space; type a plain one."}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value) if isinstance(key, yaml.ScalarNode) else id(key))
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(?:~|null|Null|NULL|)$"), [*"~nN", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def parse_yaml(content: bytes | str, source: str) -> Any:
    """A key with no value counts as left out."""
    if len(content) > LARGEST_BYTES:
        raise TfkdError(f"{source} is over {LARGEST_BYTES // 1000} kB, so it is not a config. Give a YAML file.")
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        nearby = (mark.buffer or "")[: (mark.pointer or 0) + 1][-200:] if mark else ""
        cure = next((cure for sign, cure in _CURES.items() if sign in nearby), "Mend the YAML there.")
        raise TfkdError(f"{source}{line}: {error.problem}. {cure}") from error
    except yaml.reader.ReaderError as error:
        raise TfkdError(f"{source} is not UTF-8 text (at position {error.position}). Save it as UTF-8.") from error
    except (RecursionError, ValueError) as error:
        raise TfkdError(f"{source} is nested too deeply, or tags a value wrongly. Give plain YAML.") from error

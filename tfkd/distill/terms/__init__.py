"""The loss terms. Each module here defines one `Term`, and gives it its name."""

from importlib import import_module
from pkgutil import iter_modules

from tfkd.distill.term import Term


def _term_of(name: str) -> type[Term]:
    module = import_module(f"{__name__}.{name}")
    (term,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Term) and value.__module__ == module.__name__
    )
    return term


TERMS = {module.name: _term_of(module.name) for module in iter_modules(__path__)}

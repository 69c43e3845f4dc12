"""Generates each estimator's constructor and docstring from its parameter declarations.

Estimators are dataclasses, so `help`, `inspect`, `clone` and type checkers get a full signature.
"""

import dataclasses
import inspect
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, dataclass_transform

from bosky._fit.state import isolate_methods

_ClassT = TypeVar("_ClassT", bound=type)

_ATTRIBUTES_HEADING = "Attributes\n----------\n"
_EXAMPLES_HEADING = "Examples\n--------\n"


def declare_parameter(
    *, default: Any, type_doc: str, doc: str, constraints: Sequence[Any] = (), kw_only: bool = True
) -> Any:
    """Return the dataclass field of a constructor parameter.

    `type_doc` and `doc` go into the docstring. `constraints` are scikit-learn parameter
    constraints, and are needed only for parameters that the core does not validate.
    """
    metadata = {"type_doc": type_doc, "doc": doc, "constraints": list(constraints)}
    return dataclasses.field(default=default, kw_only=kw_only, metadata=metadata)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(declare_parameter,))
def declare_parameter_group(cls: _ClassT) -> _ClassT:
    """Make `cls` a dataclass of parameters. A subclass can annotate one to change its default."""
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False, match_args=False)(cls)  # type: ignore[return-value]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(declare_parameter,))
def declare_estimator(cls: _ClassT) -> _ClassT:
    """Make `cls` a public estimator with the parameters and documented attributes of its bases."""
    declare_parameter_group(cls)
    isolate_methods(cls)
    declarations = [
        (field, _find_declaration(cls, field.name)) for field in dataclasses.fields(cls)
    ]
    cls._parameter_constraints = {  # type: ignore[attr-defined]
        field.name: declaration["constraints"]
        for field, declaration in declarations
        if declaration["constraints"]
    }
    declarations.sort(key=lambda pair: bool(pair[0].kw_only))
    parameter_docs = "".join(
        f"{field.name} : {declaration['type_doc']}, default={field.default!r}\n"
        f"{textwrap.indent(textwrap.fill(declaration['doc'], 88), '    ')}\n"
        for field, declaration in declarations
    )
    source_doc, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition(_EXAMPLES_HEADING)
    summary = source_doc.partition(_ATTRIBUTES_HEADING)[0].rstrip()
    attribute_docs = "\n".join(_collect_attribute_docs(cls))
    cls.__doc__ = (
        f"{summary}\n\nParameters\n----------\n{parameter_docs}\n"
        f"{_ATTRIBUTES_HEADING}{attribute_docs}\n\n{heading}{examples}"
    )
    cls._source_doc = source_doc  # type: ignore[attr-defined]
    # Pickles store the public path, so they still load if a private module is renamed.
    cls.__module__ = "bosky"
    return cls


def _find_declaration(cls: type, name: str) -> Mapping[str, Any]:
    """Return the metadata of the first `declare_parameter` for `name` in the MRO of `cls`."""
    fields: Iterator[dataclasses.Field[Any] | None] = (
        vars(base).get("__dataclass_fields__", {}).get(name) for base in cls.__mro__
    )
    return next(field.metadata for field in fields if field and field.metadata)


def _collect_attribute_docs(cls: type) -> Iterator[str]:
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("bosky"):
            doc = inspect.cleandoc(vars(base).get("_source_doc") or base.__doc__ or "")
            section = doc.partition(_ATTRIBUTES_HEADING)[2].partition(_EXAMPLES_HEADING)[0].strip()
            if section:
                yield section

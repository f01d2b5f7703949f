"""The base classes and value types that suites, datasets and models have in common."""

import ast
import inspect
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from skyloom.emission.units import parse_unit
from skyloom.errors import InputError, unknown
from skyloom.io.numbers import ANGLE, FREQUENCY, parse_number
from skyloom.io.tables.columns import split_choice
from skyloom.sphere.grid import is_nside
from skyloom.sphere.rotation import Frame

MAX_NSIDE = 8192
MAX_LMAX = 16384
MAX_GIGAHERTZ = 100_000
# These replace the messages of pydantic that are written for programmers.
PLAIN_ERRORS = {
    "missing": "this key is required",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
    **dict.fromkeys(
        ["dict_type", "model_type"], "expected 'name: value' pairs, as in {a: 1, b: 2}"
    ),
}
T = TypeVar("T")


def _describe_keys(schema: dict[str, Any], model: type) -> None:
    """Add each key's docstring to a JSON schema. pydantic would extract them at every start."""
    for base in reversed(model.__mro__[: model.__mro__.index(Settings)]):
        with suppress(OSError):  # A class from `create_model` has no source.
            definition: Any = ast.parse(inspect.getsource(base)).body[0]
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                        schema["properties"].get(key, {})["description"] = inspect.cleandoc(text)


class Settings(BaseModel):
    """A mapping in a YAML file. Keys may be in any case; unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        allow_inf_nan=False,
        json_schema_extra=_describe_keys,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )
    bare_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that take the value, if one is written in place of the whole mapping."""
    only_if_stated: ClassVar[tuple[str, ...]] = ()
    """Keys that a stored suite writes only if the user did, because some suites refuse them."""

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        """Expand a bare value that was written where a whole mapping is expected."""
        if not cls.bare_keys:
            raise ValueError(f"expected keys and values, not {text!r}")
        return dict.fromkeys(cls.bare_keys, text)

    @classmethod
    def expanded(cls, content: dict[str, Any]) -> dict[str, Any]:
        """Rewrite any shorthand in a mapping whose keys are in lower case."""
        return content

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        if isinstance(content, str):
            content = cls.from_text(content)
        if not isinstance(content, dict):
            return content
        content = cls.expanded(lower_keys(content))
        for key in content:
            if key not in cls.model_fields and cls.model_config["extra"] != "allow":
                raise ValueError(unknown("key", key, cls.model_fields))
        return content

    def changed_keys(self) -> set[str]:
        """Return the keys that do not have their default values."""
        fields = type(self).model_fields
        return {
            key
            for key in self.model_fields_set & fields.keys()
            if getattr(self, key) != fields[key].get_default(call_default_factory=True)
        }

    @classmethod
    def parse(cls, content: Any, origin: Path | str) -> Self:
        """Validate `content`, and report the first error with its `origin` and its key."""
        try:
            return cls.model_validate(content)
        except ValidationError as failure:
            error = failure.errors()[0]
            place = _place(content, error["loc"], error["type"] == "missing")
            message = PLAIN_ERRORS.get(error["type"], error["msg"].removeprefix("Value error, "))
            message = re.sub("^Input should be", "must be", message)
            message = re.sub(r"^\w+ should have at least 1 item.*", "must not be empty", message)
            if error["type"] != "value_error" and isinstance(error["input"], str):
                message += f", not {error['input']!r}"
            raise InputError(f"{origin}: {place}{message}") from None


class StudySettings(Settings):
    """A study's section of the suite file. Its docstring describes that key in the schema."""

    needs_skies: ClassVar[bool] = False
    needs_experiments: ClassVar[bool] = True
    cite: ClassVar[tuple[str, ...]] = ()
    """The keys in config/references.bib of the papers to cite."""
    uses: ClassVar[tuple[str, ...]] = ()
    """The keys of an experiment or of `cmb` that the study reads, even if no map uses them."""

    @property
    def model_names(self) -> list[str]:
        """The models that the study needs besides those of the suite's skies."""
        return []


def lower_keys(content: dict[Any, Any]) -> dict[str, Any]:
    """Return a mapping with its keys in lower case, since the user may write them in any."""
    return {str(key).lower(): value for key, value in content.items()}


def _place(content: Any, location: tuple[int | str, ...], is_missing: bool) -> str:
    """Return the path to a value as the user wrote it, without pydantic's names for types."""
    place = ""
    for key in location:
        if isinstance(content, dict):
            content = lower_keys(content)
        if isinstance(content, dict) and str(key).lower() in content:
            place += f".{key}"
            content = content[str(key).lower()]
        elif isinstance(content, list) and isinstance(key, int):
            place += f"[{key}]"
            content = content[key]
    place += f".{location[-1]}" if is_missing else ""
    return f"{place.lstrip('.')}: " if place else ""


def check_name(name: str) -> str:
    """Refuse a name that is unsafe as a folder, a file, a header value or a spreadsheet cell."""
    composed = unicodedata.normalize("NFC", name)  # macOS keeps accents apart from their letters
    if not re.fullmatch(r"[^\W_][\w .+-]{0,79}", composed) or name.endswith((".", " ")):
        raise ValueError(
            f"{name!r} is not a valid name: start with a letter or digit, and use at most 80 "
            "letters, digits, spaces and _ . + -"
        )
    return name


def check_distinct(kind: str, names: Iterable[object]) -> None:
    """Refuse names that repeat, whatever their case."""
    seen = set()
    for name in names:
        if str(name).lower() in seen:
            raise ValueError(f"duplicate {kind} {name!r}")
        seen.add(str(name).lower())


def check_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("a range must be [low, high], with low < high")
    return ends


def check_nside(nside: int) -> int:
    if not is_nside(nside) or nside > MAX_NSIDE:
        raise ValueError(f"Nside must be a power of two, at most {MAX_NSIDE}, not {nside}")
    return nside


def _nside_or(*words: str) -> BeforeValidator:
    def parse(value: Any) -> Any:
        if str(value).lower() in words:
            return str(value).lower()
        if not str(value).isdecimal():
            raise ValueError(f"expected an Nside or {' or '.join(map(repr, words))}, not {value!r}")
        return check_nside(int(value))

    return BeforeValidator(parse)


def _check_unit(text: str) -> str:
    unit = parse_unit(text)
    if unit is None:
        raise ValueError(f"unknown unit {text!r}; use K_CMB, K_RJ or Jy/sr, with any prefix")
    if unit.kind == "K":
        raise ValueError(f"the unit {text!r} is ambiguous; write {unit}_CMB or {unit}_RJ")
    return str(unit)


def _on_text(convert: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: convert(value) if isinstance(value, str) else value)


def in_units(unit: str) -> BeforeValidator:
    """Make a validator that converts text such as '0.5 deg' to a number in `unit`."""
    return _on_text(lambda text: parse_number(text, unit))


def _assignments(value: Any) -> Any:
    """Accept {flux: DETFLUX} as another way to write flux=DETFLUX."""
    return [f"{key}={each}" for key, each in value.items()] if isinstance(value, dict) else value


AnyCase = Annotated[T, _on_text(lambda text: text.strip().lower())]
Many = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Name = Annotated[str, AfterValidator(check_name)]
Nside = Annotated[int, AfterValidator(check_nside)]
Multipole = Annotated[int, Field(ge=2, le=MAX_LMAX)]
ExperimentNside = Annotated[int | Literal["release"], _nside_or("release")]
ModelNside = Annotated[int | Literal["release", "double"], _nside_or("release", "double")]
ModelLmax = Annotated[Multipole | AnyCase[Literal["nside"]], Field(union_mode="left_to_right")]
Range = Annotated[tuple[float, float], AfterValidator(check_range)]
UnitName = Annotated[str, AfterValidator(_check_unit)]
Gigahertz = Annotated[float, Field(gt=0, le=MAX_GIGAHERTZ), in_units(FREQUENCY)]
Arcmin = Annotated[float, Field(ge=0), in_units(ANGLE)]
Degrees = Annotated[float, in_units("deg")]
ColumnName = Annotated[Annotated[int, Field(ge=0)] | str, Field(union_mode="left_to_right")]


class File(Settings):
    """An input file, and where to download it from. The path alone may be written in its place."""

    bare_keys = ("file",)
    file: str
    """The path of the file. It is looked for beside the YAML file, and then in the data folders."""
    also: Many[str] = []
    """Other names under which a local copy is accepted."""
    urls: Many[str] = []
    """The addresses from which the file is downloaded if no folder has it."""
    sha256: str | None = None
    """The SHA-256 checksum that the file must have."""
    md5: str | None = None
    """An MD5 checksum of the file. A mismatch gives only a warning."""


class ColumnChoice(Settings):
    columns: Annotated[Many[ColumnName] | None, BeforeValidator(_assignments)] = None
    """The columns to read, as names, positions counted from 0, or `MEANING=COLUMN`.

    They may also follow the file's name, in brackets.
    """

    @classmethod
    def expanded(cls, content: dict[str, Any]) -> dict[str, Any]:
        name, choice = split_choice(str(content.get("file")))
        if choice and "columns" in content:
            raise ValueError("choose the columns in brackets or with 'columns', not both")
        return content | {"file": name, "columns": choice} if choice else content


class TableFile(File, ColumnChoice):
    """A table in text, FITS or HDF5. The path alone may be written in its place."""


class MapConventions(ColumnChoice):
    """The conventions of a map, for use where its header does not state them."""

    unit: UnitName | None = None
    """The unit of the map, which is `K_CMB`, `K_RJ` or `Jy/sr` with any prefix.

    By default it is read from the header.
    """
    frame: AnyCase[Frame] | None = None
    """The coordinate frame of the input. By default it is the file's own, or else Galactic."""
    convention: AnyCase[Literal["cosmo", "iau"]] | None = None
    """The sign convention of Stokes U. By default it is the file's own, or else `cosmo`."""
    blank: AnyCase[Literal["refuse", "zero", "fill"]] | None = None
    """What to do with blank pixels: refuse the map (the default), set them to zero, or fill them
    from their neighbours, which is allowed for up to 10% of the sky.
    """


class MapFile(File, MapConventions):
    """A map in a FITS file. The path alone may be written in its place."""

    header_unit: Literal["check", "ignore"] = "check"
    """Whether the header's unit is checked against `unit`, or is ignored."""
    hosted: bool = False
    """Whether this is a file from PySM's data host.

    As in pysm3, such a file is taken to be Galactic and COSMO, whatever its header says.
    """
    extension: int | None = Field(None, ge=1)
    """The number of the table that holds the map, counting from 1."""
    offset: float = 0.0
    """A constant that is added to the map before `scale` is applied, in the file's unit."""
    scale: float = 1.0
    """A dimensionless factor that multiplies the map."""
    radiance_per_kelvin: float | None = None
    """The band's calibration in MJy/sr per K_CMB, which replaces the conversion at a single
    frequency.
    """
    nside: Nside | None = None
    """The Nside that is assumed for planning until the file has been downloaded."""
    versions: list[Nside] = []
    """The values that `{nside}` may take in the file's name."""

    @model_validator(mode="after")
    def _check_versions(self) -> Self:
        if self.versions and "{nside}" not in self.file:
            raise ValueError("'versions' needs {nside} in the file name")
        return self

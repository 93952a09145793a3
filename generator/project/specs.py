"""Turns the SPECs of a command into the forms to generate or check."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acl_gen.dsl import DType, Error, Form, KernelError
from acl_gen.dsl.variant import Variant

from ..neon.cpus import Cpu
from .forms import forms_of, option_names, variants_of
from .manifest import KernelEntry, OperatorEntry, read_manifest
from .subjects import Subject, catalogue, catalogue_operator, subjects_in, suggestion


@dataclass(frozen=True, eq=False)
class Choice:
    """One form of a subject, which is found under `name` in `file` or, without one, in the catalogue."""

    name: str
    file: Path | None
    form: Form
    manifest: Path | None = None  # that asked for it

    def variants(self) -> list[Variant]:
        try:
            return variants_of(self.subject, self.form)
        except Error as error:
            if self.manifest is None:
                raise
            raise Error(f"{self.manifest}: {self!s:.200}: {error}") from None

    @property
    def subject(self) -> Subject:
        return subjects_in(self.file, self.name)[self.name] if self.file else catalogue_operator(self.name)

    @property
    def spec(self) -> str:
        return f"{os.path.relpath(self.file)}:{self.name}" if self.file else self.name

    @property
    def settings(self) -> list[str]:
        """The form's options as `--set` takes them."""
        return [f"{key}={value}".replace(", ", ",") for key, value in self.form.options.items()]

    def __str__(self) -> str:
        return " ".join([self.name, self.form.dtype.name, *self.settings])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and (self.file, str(self)) == (other.file, str(other))

    def __hash__(self) -> int:
        return hash((self.file, str(self)))


@dataclass
class Selection:
    """`name`, `targets` and `cpu` are the first that a manifest gives."""

    choices: list[Choice] = field(default_factory=list)
    manifests: list[Path] = field(default_factory=list)
    name: str | None = None
    targets: Sequence[str] = ()
    cpu: Cpu | None = None


@dataclass(frozen=True)
class _Wanted:
    subjects: Mapping[str, Subject]
    file: Path | None = None
    dtypes: Sequence[DType] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    manifest: Path | None = None


def select(
    specs: Sequence[str], dtypes: Sequence[DType] = (), options: Mapping[str, Any] | None = None
) -> Selection:
    """With no SPEC, the whole catalogue. `dtypes` and `options` apply to the subjects that know them."""
    selection, options = Selection(), options or {}
    requests = [request for spec in specs for request in _requests(spec, selection)]
    requests = requests or [_Wanted(catalogue())]
    _check_known([each for request in requests for each in request.subjects.values()], dtypes, options)
    chosen: list[Choice] = []
    for request in requests:
        for name, subject in request.subjects.items():
            own = request.dtypes or dict.fromkeys([*subject.dtypes, *dtypes])
            wanted = [each for each in own if not dtypes or each in dtypes]
            given = {**request.options, **options}
            known = {key: value for key, value in given.items() if key in option_names(subject)}
            forms = forms_of(subject, [each for each in wanted if each in subject.dtypes], known)
            if len(request.subjects) == 1:
                forms += [form for each in wanted for form in _unlisted_forms(subject, each, given)]
            chosen += [Choice(name, request.file, form, request.manifest) for form in forms]
    selection.choices = list(dict.fromkeys(chosen))
    if not chosen:
        raise Error("nothing is selected; give each operator forms=[dsl.Form(...)], and check --type")
    return selection


def _unlisted_forms(subject: Subject, dtype: DType, options: Mapping[str, Any]) -> list[Form]:
    """The form for a type that a catalogue operator takes, but does not have by default."""
    if dtype in subject.dtypes or subject not in catalogue().values():
        return []
    known = {key: value for key, value in options.items() if key in option_names(subject)}
    form = Form(dtype, forms_of(subject, subject.dtypes[:1], known)[0].options)
    try:
        variants_of(subject, form)
    except Error:
        return []
    return [form]


def _requests(spec: str, selection: Selection) -> list[_Wanted]:
    if spec.lower().endswith(".toml"):
        return _manifest_requests(Path(spec), selection)
    if match := re.fullmatch(r"(.*\.py)(?::(\w+))?", spec, re.IGNORECASE | re.DOTALL):
        return [_Wanted(subjects_in(Path(match[1]), match[2]), Path(match[1]).resolve())]
    if Path(spec).suffix.lower() in (".tflite", ".circle", ".onnx"):
        raise Error(f"{spec} is a model; use acl-gen compile or acl-gen run")
    return [_catalogue_request(spec)]


def _catalogue_request(name: str) -> _Wanted:
    subject = catalogue_operator(name)
    return _Wanted({next(key for key, each in catalogue().items() if each is subject): subject})


def _manifest_requests(path: Path, selection: Selection) -> list[_Wanted]:
    manifest = read_manifest(path)
    selection.manifests.append(path)
    selection.name = selection.name or manifest.name
    selection.targets = selection.targets or manifest.targets
    selection.cpu = selection.cpu or manifest.cpu
    entries: list[OperatorEntry | KernelEntry] = [*manifest.operators, *manifest.kernels]
    requests = []
    for entry in entries:
        try:
            if isinstance(entry, KernelEntry):
                file = path.parent / entry.file.replace("\\", "/")
                found = _Wanted(subjects_in(file, entry.name), file.resolve())
            else:
                found = _catalogue_request(entry.name)
            for options in entry.options:
                _check_known(list(found.subjects.values()), entry.types, options)
                requests.append(_Wanted(found.subjects, found.file, entry.types, options, path))
        except KernelError:
            raise
        except Error as error:
            raise Error(f"{path}: {error}") from None
    return requests


def _check_known(subjects: Sequence[Subject], dtypes: Sequence[DType], options: Mapping[str, Any]) -> None:
    owner = subjects[0].name if len(subjects) == 1 else "the selection"
    types = dict.fromkeys(dtype for subject in subjects for dtype in subject.dtypes)
    names = dict.fromkeys(name for subject in subjects for name in option_names(subject))
    for dtype in dtypes:
        if dtype not in types and not any(_unlisted_forms(each, dtype, options) for each in subjects):
            raise Error(f"{owner} has no {dtype} form; use one of {', '.join(map(str, types))}")
    for key in options:
        if key not in names:
            raise Error(f"{owner} has no option {key!r}; {suggestion(key, names)}")

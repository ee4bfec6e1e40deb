"""Finished kernels: calling, binding, saving and loading them."""

import copy
import hashlib
import json
import numbers
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewright import _core
from tilewright._launcher import Array, Launcher, view_of
from tilewright.errors import RefusedError
from tilewright.results import Sweep

_MANIFEST = "kernel.json"
_FORMAT = "tilewright-kernel"
_VERSION = 1


class Kernel:
    """One or more schedules of a problem, behind one call.

    `evidence` is "confirmed" if the search checked and timed them, "quick" if it was stopped before their
    final timing, "estimate" if only the cost model chose them, and None if no search did. `measurements` has
    the search's timings.
    """

    def __init__(
        self, schedules: Sequence[str], evidence: str | None = None, measurements: Sweep | None = None
    ) -> None:
        self.schedules = tuple(schedules)
        self.evidence = evidence
        self.measurements = measurements
        self._launcher = Launcher.of(self.schedules)
        signature = self._launcher.signature
        self._tensor_count = len(signature.inputs)
        self._names = [*(tensor.name for tensor in signature.inputs), *signature.scalars]
        self._values: list[Array] = [None] * len(self._names)
        self._open = list(range(len(self._names)))
        self._settled: list[str | None] = [None] * self._tensor_count

    @property
    def arguments(self) -> list[str]:
        """In order: the tensors, then scalars. A result is an argument only if its formula reads it."""
        return [self._names[i] for i in self._open]

    @property
    def problem(self) -> str:
        return self._launcher.core.declarations()

    def bind(self, **values: Array) -> "Kernel":
        """This kernel with some arguments given for good, such as the weights.

        A `constant` tensor that the kernels read in a packed form is packed now, and the copy is kept in its
        place. No other is copied.
        """
        bound = copy.copy(self)
        # A module's parameters are bound as data, since a kernel has no backward pass.
        values = {name: x.detach() if hasattr(x, "requires_grad") else x for name, x in values.items()}
        bound._values = self._with_named(list(self._values), values, self._open)
        bound._open = [i for i in self._open if self._names[i] not in values]
        signature = self._launcher.signature
        given = [
            (tensor, view_of(tensor.name, bound._values[i]))
            for i, tensor in enumerate(signature.inputs)
            if i not in bound._open
        ]
        copies = self._launcher.pack(given) if given else {}
        bound._launcher = self._launcher.taking({name: packed for name, (_, packed) in copies.items()})
        for name, (array, _) in copies.items():
            bound._values[self._names.index(name)] = array
        # Nobody else has the detached tensors, so only their addresses can change.
        described = {tensor.name: repr(view[1:5]) for tensor, view in given}
        bound._settled = [described.get(tensor.name) for tensor in signature.inputs]
        return bound

    def _with_named(self, values: list[Array], named: dict[str, Array], places: Sequence[int]) -> list[Array]:
        free = {self._names[i]: i for i in places}
        for name, value in named.items():
            if name not in free:
                problem = "is given twice" if name in self._names else "is not an argument"
                raise TypeError(f"{name} {problem}; this kernel takes {', '.join(self.arguments)}")
            values[free[name]] = value
        return values

    def __call__(self, /, *arguments: Array, out: Array | None = None, **named: Array) -> Array:
        """Returns C, or a tuple of C and the further results; in `out` if that is given.

        For PyTorch, it is queued on the current stream.
        """
        places = self._open
        if len(arguments) + len(named) != len(places):
            count = len(arguments) + len(named)
            raise TypeError(f"this kernel takes {', '.join(self.arguments)}, but got {count} arguments")
        values = self._values[:]
        for i, value in enumerate(arguments):
            values[places[i]] = value
        if named:
            self._with_named(values, named, places[len(arguments) :])
        tensors, scalars = values[: self._tensor_count], values[self._tensor_count :]
        if scalars:
            scalars = [self._scalar(i, x) for i, x in enumerate(scalars, self._tensor_count)]
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(tensors[0], torch.Tensor):
            return self._launcher.run_arrays(tensors, scalars, out)
        import tilewright._torch

        return tilewright._torch.run(self._launcher, tensors, scalars, out, self._settled)

    def _scalar(self, place: int, value: object) -> float:
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{self._names[place]} must be a number, not {type(value).__name__}")
        return float(value)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the schedules, but no bound tensor. An earlier kernel in that folder is replaced whole."""
        path = Path(folder)
        path.mkdir(parents=True, exist_ok=True)
        earlier = _read_manifest(path)[0] if (path / _MANIFEST).exists() else []
        # Other schedules have other names, so the old kernel stays whole until its manifest goes.
        names = [
            f"{i}_{hashlib.sha256(text.encode()).hexdigest()[:8]}.tw"
            for i, text in enumerate(self.schedules, 1)
        ]
        manifest = {"format": _FORMAT, "version": _VERSION, "schedules": names, "evidence": self.evidence}
        if self.measurements:
            manifest["measurements"] = self.measurements.document()
        with tempfile.TemporaryDirectory(dir=path) as scratch:
            for name, text in zip(
                [*names, _MANIFEST], [*self.schedules, json.dumps(manifest, indent=1)], strict=True
            ):
                Path(scratch, name).write_text(text, encoding="utf-8")
                Path(scratch, name).replace(path / name)
        for name in set(earlier) - set(names):
            (path / name).unlink(missing_ok=True)

    def __getstate__(self) -> dict[str, object]:
        state = {name: value for name, value in vars(self).items() if name != "_launcher"}
        return state | {"_packed": self._launcher.packed}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        # A copy's tensors may have been loaded onto another device.
        self._settled = [None] * self._tensor_count
        self._launcher = Launcher.of(self.schedules).taking(vars(self).pop("_packed", {}))

    def __repr__(self) -> str:
        count = f"{len(self.schedules)} schedule{'s' * (len(self.schedules) > 1)}"
        formula = "; ".join(part.strip() for part in self.problem.split("\ncompute ")[1:])
        return f"<Kernel({', '.join(self.arguments)}): {formula}; {count}, {self.evidence or 'not searched'}>"


def _read_manifest(folder: Path) -> tuple[list[str], str | None, Sweep | None]:
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != _FORMAT:
            raise RefusedError(f"{path} does not describe a kernel of Tilewright")
        if manifest["version"] > _VERSION:
            raise RefusedError(
                f"{path} has version {manifest['version']}; this Tilewright reads up to {_VERSION}"
            )
        for name in manifest["schedules"]:
            if Path(name).name != name or not name.endswith(".tw"):
                raise RefusedError(f"{path} names {name!r}, which is no schedule in its folder")
        measurements = Sweep(json.dumps(manifest["measurements"])) if "measurements" in manifest else None
        return manifest["schedules"], manifest.get("evidence"), measurements
    except RefusedError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise RefusedError(f"{path} is damaged: {error!r}") from None


def load(path: str | os.PathLike[str]) -> Kernel:
    """Opens what `Kernel.save` wrote, a folder of `tune --cover`, a schedule or an exported .cu.

    It only reads schedules: it neither searches nor runs anything from there.
    """
    place = Path(path)
    if not place.is_dir():
        return Kernel(_core.read_schedules(str(place)))
    if (place / _MANIFEST).exists():
        names, evidence, measurements = _read_manifest(place)
    else:
        names, evidence, measurements = sorted(file.name for file in place.glob("*.tw")), None, None
    if not names:
        raise RefusedError(f"{place} holds no schedules")
    texts = [text for name in names for text in _core.read_schedules(str(place / name))]
    return Kernel(texts, evidence, measurements)

"""The report's two grids: variants against Pythons, and wheels against GPUs.

A job is `built`, `shared` (an older Python's wheel serves it), `failed` or `skipped`. The GPUs come
from the wheel's device code, so kernels that are embedded as ordinary data do not show.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from wheelyard.accelerators import VENDORS
from wheelyard.accelerators.coverage import Devices, Gpu
from wheelyard.accelerators.interface import GpuModel
from wheelyard.report.run import Row, Run

_SDIST = "sdist"


@dataclass(frozen=True)
class VariantLine:
    variant: str
    toolchain: str
    """Empty where every job is skipped."""
    cells: list[Row | Literal["skipped"] | None]
    """None for a Python that the variant does not have."""


@dataclass(frozen=True)
class Matrix:
    columns: list[str]
    lines: list[VariantLine]


def matrix_of(run: Run) -> Matrix:
    cells: dict[str, dict[str, Row | Literal["skipped"]]] = defaultdict(dict)
    for row in run.rows:
        cells[row.job.variant][_SDIST if row.is_sdist else f"Python {row.job.python}"] = row
    for variant, python in run.skipped:
        cells[variant][f"Python {python}"] = "skipped"
    pythons = {row.job.python for row in run.rows if not row.is_sdist}
    pythons |= {python for _, python in run.skipped}
    columns = [f"Python {python}" for python in sorted(pythons)]
    if any(row.is_sdist for row in run.rows):
        columns.append(_SDIST)
    toolchains = {row.job.variant: _toolchain(run, row) for row in run.rows}
    lines = [
        VariantLine(variant, toolchains.get(variant, ""), [*map(own.get, columns)])
        for variant, own in cells.items()
    ]
    return Matrix(columns, lines)


def _toolchain(run: Run, row: Row) -> str:
    job = row.job
    sdk = [job.sdk.title] if job.sdk else []
    linux = [f"GCC {job.settings.gcc}", f"manylinux {job.target.manylinux}"]
    return ", ".join([*sdk, *([run.prebuilt_for] if run.prebuilt_for else linux)])


_LATER = GpuModel("later", "Later GPUs")


@dataclass(frozen=True)
class GpuLine:
    """A variant's wheels that hold the same code."""

    label: str
    devices: Devices

    def on(self, model: GpuModel) -> Gpu | None:
        """None where they cannot run."""
        if model == _LATER and (driver := self.devices.later_gpus_driver):
            return Gpu(model.architecture, model.name, native=False, oldest_driver=driver)
        return next((g for g in self.devices.gpus if g.architecture == model.architecture), None)


@dataclass(frozen=True)
class Grid:
    vendor: str
    models: list[GpuModel]
    lines: list[GpuLine]


def grids_of(run: Run) -> list[Grid]:
    """One for each vendor whose device code the audit found."""
    alike: dict[str, dict[Devices, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row, wheel in run.wheels:
        if wheel.report.devices:
            alike[row.job.variant][wheel.report.devices].append(row)
    lines = [
        GpuLine(variant if len(groups) == 1 else ", ".join(row.name for row in rows), devices)
        for variant, groups in alike.items()
        for devices, rows in groups.items()
    ]
    return [
        Grid(vendor.title, [*vendor.gpus.models, _LATER], own)
        for vendor in VENDORS
        if (own := [line for line in lines if line.devices.vendor == vendor.keys[0]])
    ]


def unread_variants(run: Run) -> list[str]:
    """Those that are built for an accelerator, and have no device code that the audit can read."""
    unread = (row.job for row, wheel in run.wheels if not wheel.report.devices)
    return list(dict.fromkeys(job.variant for job in unread if job.sdk))

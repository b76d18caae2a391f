import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from auditing import MODULE, found, here, requires

from wheelyard.audit.checks import FAMILY_CHECKS, LINUX_CHECKS, RELEASE_CHECKS, WINDOWS_CHECKS
from wheelyard.audit.report import Report
from wheelyard.audit.run import audit_family, audit_wheels
from wheelyard.config.model import AUDIT_CHECKS, Waiver


def test_a_waiver_covers_one_check_at_one_path(audit, parts):
    files = {name: parts.library("libgone.so", soname=name) for name in (MODULE, "other/libx.so")}
    waiver = Waiver(check="missing-library", path="demo/*", reason="the cluster has it")
    report = audit(files, here(waivers=(waiver,)))
    assert [error.path for error in report.errors] == ["other/libx.so"]
    assert [(finding.path, finding.reason) for finding in report.waived] == [
        (MODULE, waiver.reason)
    ]
    assert msgspec.convert(msgspec.to_builtins(report), Report) == report


def test_a_waiver_that_matches_nothing_is_a_warning(audit):
    expected = here(waivers=(Waiver(check="size", path="demo-*.whl", reason="allowed"),))
    assert found(audit({}, expected)) == ["warning unused-waiver"]
    assert found(audit({}, msgspec.structs.replace(expected, max_size=1))) == []


def test_alike_findings_are_shown_as_one_and_all_kept(audit, parts):
    files = {f"demo/lib{n}.so": parts.library(soname=f"lib{n}.so", rpath="/x") for n in range(5)}
    report = audit(files)
    (warning,) = report.grouped
    assert "4 more like it" in warning.message and len(report.findings) == 5


COMMON = "Requires-Python: >=3.10\n" + requires("numpy>=2")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"metadata": COMMON + requires("nvidia-cufft-cu12", "torch==2.8", "cupy-cuda12x")}, []),
        ({"name": "demo", "version": "1.0+cu129"}, []),
        ({"version": "1.1"}, ["family-version"]),
        ({"metadata": COMMON.replace("3.10", "3.11")}, ["family-python"]),
        ({"metadata": COMMON.replace(">=2", ">=1")}, ["family-requirements"]),
        ({"metadata": "Requires-Python: >=3.10\n"}, ["family-requirements"]),
        ({"name": "other-cuda129", "version": "2.0"}, []),
        ({"name": "demo", "version": "2.0"}, []),
    ],
)
def test_siblings_must_agree(wheel_of, options, expected):
    plain = wheel_of(metadata=COMMON)
    sibling = wheel_of(**{"name": "demo-cuda129", "metadata": COMMON, **options})
    wheels = [(sibling, None), (plain, None)]
    findings = audit_family(wheels)
    assert ([finding.check for finding in findings[sibling]], findings[plain]) == (expected, [])
    assert [list(report.findings) for report in audit_wheels(wheels)] == [findings[sibling], []]


def test_a_variant_may_be_given_more_requirements(wheel_of):
    plain, sibling = wheel_of(), wheel_of(name="demo-fast", metadata=requires("triton"))
    assert audit_family([(plain, here()), (sibling, here(variant="fast"))])[sibling] == []


def test_the_report_can_be_imported_without_the_checks():
    code = "import sys, wheelyard.audit.report, wheelyard.audit.spec; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"elftools", "zstandard", "wheelyard.audit.checks"} & set(modules)


def test_the_manual_and_the_configuration_know_every_check():
    checks = (*LINUX_CHECKS, *WINDOWS_CHECKS, *RELEASE_CHECKS, *FAMILY_CHECKS)
    assert {check.name for check in checks} == set(AUDIT_CHECKS)
    manual = (Path(__file__).parents[3] / "docs/reference/audit.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE) == AUDIT_CHECKS

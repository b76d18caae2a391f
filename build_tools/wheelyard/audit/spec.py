"""What a wheel is meant to be, beyond what it says of itself.

A wheel that was built elsewhere has no configuration to say what is intended, so it gets the
benefit of the doubt. A fault in a binary that nothing loads at import is only a warning. So is a
missing library of a vendor's, or one that a requirement may provide.
"""

import msgspec

from wheelyard.config.model import Waiver


class AuditSpec(msgspec.Struct, frozen=True):
    project: str
    """The distribution's name from before the rename."""
    variant: str
    built_here: bool = True
    """True if wheelyard built the wheel. The other fields are then facts, not guesses."""
    releases: dict[str, str] = {}
    """Each vendor's key and release, such as `{"cuda": "12.9"}`."""
    gpu_archs: tuple[str, ...] = ()
    gpu_archs_are_default: bool = False
    """If so, a project that builds for a list of its own has broken no promise."""
    system_libraries: tuple[str, ...] = ()
    supplied: dict[str, tuple[str, ...]] = {}
    """By required package, the libraries that it installs under site-packages."""
    vendor_requirements: bool = True
    """False says that the user's machine has the vendor's libraries."""
    expect_files: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    max_size: int = 100_000_000

"""From a graph with static shapes to TVM's kernels, and from those to an executable."""

from dataclasses import dataclass

import tvm
from tvm import relax, tirx
from tvm.relax import transform
from tvm.relax.backend.cpu_generic import pipeline
from tvm.target import Target

from spokert._native import VERSION
from spokert.compiler.ir.graph import Graph
from spokert.providers.tvm.database import Database
from spokert.providers.tvm.importing import to_relax
from spokert.providers.tvm.schedule import default_schedule
from spokert.providers.tvm.settings import Settings, logger

_NHWC = {"relax.nn.conv2d": ["NHWC", "HWIO"]}


@dataclass(frozen=True)
class Compiler:
    """Its callers are inside `exclusive_compiler`."""

    settings: Settings
    target: Target
    database: Database | None

    @property
    def identity(self) -> str:
        """All that decides the code, apart from the graph. The target names the CPU."""
        digest = self.database and self.database.digest
        flags = self.settings.to_float16, self.settings.to_nhwc
        return repr((VERSION, tvm.__version__, str(self.target), digest, flags))

    def fuse(self, graph: Graph) -> tvm.IRModule:
        """The module whose kernels are tuned, and are looked up in the database."""
        module = transform.DecomposeOpsForInference()(to_relax(graph))
        if self.settings.to_nhwc:
            module = _if_possible("to_nhwc", transform.ConvertLayout(_NHWC), module)
        if self.settings.to_float16:
            module = _if_possible("to_float16", transform.ToMixedPrecision("float32"), module)
        passes = [*pipeline.legalize_passes(self.target), transform.DeadCodeElimination()]
        with self.target, tvm.transform.PassContext(opt_level=3):
            return tvm.transform.Sequential(passes)(module)

    def schedule(self, fused: tvm.IRModule) -> tvm.IRModule:
        module = fused.clone()
        if self.database:
            with self.target, self.database.records:
                module = transform.MetaScheduleApplyDatabase()(module)
        kernels = {n: f for n, f in module.functions_items() if isinstance(f, tirx.PrimFunc)}
        untuned = {n: f for n, f in kernels.items() if not f.attrs.get("tirx.is_scheduled")}
        for name, kernel in untuned.items():
            module[name] = default_schedule(kernel).mod["main"]
        tuned = len(kernels) - len(untuned)
        logger.info("%d of %d kernels have tuning records", tuned, len(kernels))
        if self.database and untuned and not tuned:
            logger.warning(
                "the tuning database has no record for any kernel of a partition; "
                "tune with the session's shapes, to_nhwc and to_float16"
            )
        return module

    def build(self, scheduled: tvm.IRModule) -> tvm.runtime.Module:
        target = self.target
        passes = pipeline.dataflow_lower_passes(target) + pipeline.finalize_passes(target)
        with tvm.transform.PassContext(opt_level=3):
            lower = tvm.transform.Sequential(passes)
            return relax.build(scheduled, target, relax_pipeline=lower).mod


def _if_possible(option: str, rewrite: tvm.transform.Pass, module: tvm.IRModule) -> tvm.IRModule:
    """These passes do not know every operator, and the partition is right without them."""
    try:
        return rewrite(module)
    except RuntimeError as error:
        logger.warning("TVM cannot apply %s to a partition, which runs without: %s", option, error)
        return module

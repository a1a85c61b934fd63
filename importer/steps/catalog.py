"""Finds a step's class by its name, under which it is stored. These names are part of the stored format."""

from importlib import import_module
from typing import Any

from importer.steps.step import STEP_KINDS, Step

# Between them they import every step. Each is loaded only if those before it lack the name.
_MODULES = (
    "job",
    "replan",
    "logical.recipe",
    "conflicts.settling",
    "logical.in_order",
    "check.recipe",
    "physical.recipe",
)


def step_kind(name: str) -> type[Step[Any]]:
    for module in _MODULES:
        import_module(f"importer.steps.{module}")
        if name in STEP_KINDS:
            break
    return STEP_KINDS[name]


def import_steps() -> None:
    for module in _MODULES:
        import_module(f"importer.steps.{module}")


def warm_up() -> None:
    """Load now what a job would load on its way, for a process that stays."""
    from importer.kernels.cache import kernel_modules
    from importer.kernels.jit import compile_module

    import_steps()
    for module in kernel_modules():
        compile_module(module)


def first_step() -> Step[Any]:
    return step_kind("PlanJob")()

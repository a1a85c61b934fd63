"""The root of the settings model."""

from typing import Any

from importer.config.effects import NO_EFFECT, PHYSICAL_ONLY, stated_values
from importer.config.rules import Route
from importer.config.sections import (
    Checkpoint,
    Conflict,
    Cron,
    Lightning,
    PostRestore,
    Security,
    Tidb,
    TikvImporter,
)
from importer.config.source import UNCONVERTED_CHARSETS, Mydumper
from importer.config.types import Section

# Nested TOML tables. Only validation gives their values a type.
Document = dict[str, Any]


class Settings(Section):
    """Sections and attributes have Lightning's TOML names, with underscores."""

    lightning: Lightning = Lightning()
    mydumper: Mydumper = Mydumper()
    routes: tuple[Route, ...] = ()
    tidb: Tidb = Tidb()
    security: Security = Security()
    tikv_importer: TikvImporter = TikvImporter()
    conflict: Conflict = Conflict()
    checkpoint: Checkpoint = Checkpoint()
    post_restore: PostRestore = PostRestore()
    cron: Cron = Cron()

    def document(self, *, masked: bool = False) -> Document:
        """The stated keys under their TOML names, fit for JSON and for `build_settings`."""
        return self.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude_none=True, context={"reveal": not masked}
        )

    def remarks(self) -> list[str]:
        """A sentence for each stated key that has no effect."""
        reasons = dict(NO_EFFECT)
        if self.tikv_importer.backend == "tidb":
            reasons |= dict.fromkeys(PHYSICAL_ONLY, "only physical mode uses it")
        if self.conflict.strategy in ("", "error"):
            reasons["conflict.threshold"] = "the job stops at the first duplicate key"
        if self.mydumper.data_character_set in UNCONVERTED_CHARSETS:
            reasons["mydumper.data-invalid-char-replace"] = "data-character-set names nothing to convert from"
        stated = stated_values(self.document(masked=True))
        return [f"{key} has no effect: {reasons[key]}." for key in stated if key in reasons]

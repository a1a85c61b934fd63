"""The lists of rules that send files to tables and fields to columns."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from importer.config.types import LocalPath, Section, Strings, Text, spelled


class FileRule(Section):
    """Says what a file holds. The first rule that matches is used. Values expand `$1`, `${1}` and `$name`."""

    pattern: str = Field("", description="An RE2 expression, searched for in the path below the source.")
    path: LocalPath = Field(
        "",
        description="In place of `pattern`: a file's name, its path below the source, or its absolute path.",
    )
    schema_name: str = Field("", alias="schema", description="The database.")
    table: str = Field("", description="The table.")
    type: str = Field(
        "",
        description="`csv`, `tsv`, `sql`, `parquet`, `jsonl`, `xlsx`, `schema-schema`, `table-schema`, "
        "`view-schema` or `ignore`.",
    )
    key: str = Field("", description="Orders a table's files, as text.")
    compression: str = Field("", description="`gz`, `zstd` or `snappy`. Unstated, the file's suffix decides.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.pattern) == bool(self.path):
            raise ValueError("State either pattern or path")
        if not self.type:
            raise ValueError("State the type of the files")
        return self


class IgnoreColumns(Section):
    """Fields to read and discard; their columns take the default. The first rule that matches is used."""

    db: str = Field("", description="The target database.")
    table: str = Field("", description="The target table.")
    table_filter: Strings = Field((), description="Filter rules, in place of `db` and `table`.")
    columns: Strings = Field((), description="The names to ignore.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.table_filter and not (self.db and self.table):
            raise ValueError("State db and table, or table-filter")
        return self


class ColumnRule(Section):
    """Maps a source's fields to a table's columns. The first rule that matches is used."""

    table: str = Field("*.*", description="The target tables, as one filter rule: `shop.orders`.")
    rename: dict[str, str] = Field({}, description='Field name to column name: `{ "Order No" = "id" }`.')
    skip: Strings = Field((), description="Names of fields to discard.")
    constant: dict[str, Text] = Field({}, description="Column name to the value that every row gets.")
    constant_null: Strings = Field((), description="Columns that are NULL in every row.")
    by_position: Strings = Field(
        (), description='The column of each field in turn, whatever a header says; `""` discards a field.'
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.by_position and (self.rename or self.skip):
            raise ValueError("by-position names every field, so remove rename and skip")
        return self


class ExtractTable(Section):
    """Fills a column from the source table's name."""

    table_regexp: str = Field(description="Its capture groups, joined, are the value.")
    target_column: str = Field(description="The column to fill.")


class ExtractSchema(Section):
    """Fills a column from the source database's name."""

    schema_regexp: str = Field(description="Its capture groups, joined, are the value.")
    target_column: str = Field(description="The column to fill.")


class ExtractSource(Section):
    """Fills a column from `mydumper.source-id`."""

    source_regexp: str = Field(description="Its capture groups, joined, are the value.")
    target_column: str = Field(description="The column to fill.")


class Route(Section):
    """Renames or merges tables. A rule with a `table-pattern` beats one without."""

    schema_pattern: str = Field(min_length=1, description="A name with `*`, `?` and `[a-z]`, or `~regexp`.")
    table_pattern: str = Field("", description="The same, for the table. Empty matches the whole database.")
    target_schema: str = Field(min_length=1, description="The target database.")
    target_table: str = Field("", description="The target table. Empty keeps the name.")
    extract_table: ExtractTable | None = None
    extract_schema: ExtractSchema | None = None
    extract_source: ExtractSource | None = None


Strategy = Annotated[
    Literal["", "error", "replace", "ignore"], spelled({"none": "", "remove": "replace", "record": "replace"})
]

"""Decides where a source's table goes: the filter first, then `target-table` or `[[routes]]`."""

from typing import NamedTuple

from importer.config import Settings
from importer.config.rules import Route
from importer.errors import SettingsError
from importer.sources.filters import TableFilter
from importer.sources.patterns import Pattern, compile_regexp, wildcard_regexp
from importer.target.table import TableName


class Routed(NamedTuple):
    name: TableName
    constants: dict[str, str | None]


class _Route:
    def __init__(self, rule: Route, at: str, case_sensitive: bool) -> None:
        def compile_name(pattern: str) -> Pattern:
            expression = pattern[1:] if pattern.startswith("~") else wildcard_regexp(pattern)
            return compile_regexp(expression, at=at, case_sensitive=case_sensitive)

        self.rule = rule
        self.at = at
        self.database = compile_name(rule.schema_pattern)
        self.table = compile_name(rule.table_pattern) if rule.table_pattern else None

    def apply(self, name: TableName, source_id: str) -> Routed:
        rule = self.rule
        constants: dict[str, str | None] = {}
        if table := rule.extract_table:
            constants[table.target_column] = self._extract(table.table_regexp, name.table)
        if schema := rule.extract_schema:
            constants[schema.target_column] = self._extract(schema.schema_regexp, name.database)
        if source := rule.extract_source:
            constants[source.target_column] = self._extract(source.source_regexp, source_id)
        return Routed(TableName(rule.target_schema, rule.target_table or name.table), constants)

    def _extract(self, expression: str, text: str) -> str:
        match = compile_regexp(expression, at=self.at).search(text)
        if not match or not match.groups():
            raise SettingsError(
                f"The extract rule '{expression}' captures nothing from {text!r}.",
                at=self.at,
                fix="Make it match, with parentheses around the part to keep.",
            )
        return "".join(group or "" for group in match.groups())


class Router:
    def __init__(self, settings: Settings) -> None:
        source = settings.mydumper
        self.target = TableName(*source.target_name) if source.target_name else None
        if self.target and settings.routes:
            raise SettingsError(
                "It cannot be used beside [[routes]].", at="mydumper.target-table", fix="Remove one of them."
            )
        self._source_id = source.source_id
        self._filter = TableFilter(source.filter, source, at="mydumper.filter")
        self._routes = [
            _Route(rule, f"routes[{number}]", source.case_sensitive)
            for number, rule in enumerate(settings.routes, 1)
        ]
        self._known: dict[TableName, Routed | None] = {}

    def route(self, name: TableName) -> Routed | None:
        """None if the filter excludes the table."""
        if name not in self._known:
            self._known[name] = self._route(name) if self._filter.keeps(name) else None
        return self._known[name]

    def route_database(self, database: str) -> str | None:
        """Where the database's own definition goes. None if it is not wanted."""
        if not self._filter.keeps_database(database):
            return None
        if self.target:
            return self.target.database
        route = self._database_route(database)
        return route.rule.target_schema if route else database

    def _route(self, name: TableName) -> Routed:
        if self.target:
            return Routed(self.target, {})
        matches = [
            route
            for route in self._routes
            if route.table and route.database.search(name.database) and route.table.search(name.table)
        ]
        route = _only(matches, str(name)) or self._database_route(name.database)
        return route.apply(name, self._source_id) if route else Routed(name, {})

    def _database_route(self, database: str) -> _Route | None:
        matches = [route for route in self._routes if not route.table and route.database.search(database)]
        return _only(matches, database)


def _only(matches: list[_Route], name: str) -> _Route | None:
    if len(matches) > 1:
        raise SettingsError(
            f"{name} matches both {matches[0].at} and {matches[1].at}.", fix="Narrow one of their patterns."
        )
    return matches[0] if matches else None

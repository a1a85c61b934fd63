"""Building blocks of requests that forgive a newcomer, and overlook nothing."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lightning_web.jobs.documents import Document
from lightning_web.jobs.permissions import access

MAX_NAMES_SHOWN = 20
MAX_ID_DIGITS = 18


def find(candidates: QuerySet[Any], reference: str | int) -> Any:
    """A number is an id. Text is a name, or else an id."""
    text = str(reference)
    if not text.isprintable():
        return None
    by_name = candidates.filter(name=text).first() if isinstance(reference, str) else None
    return by_name or find_by_id(candidates, text)


def find_by_id(candidates: QuerySet[Any], text: str) -> Any:
    is_id = text.isdecimal() and len(text) <= MAX_ID_DIGITS
    return candidates.filter(pk=int(text)).first() if is_id else None


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "integer"}], "description": "A name or an id."})
class NameOrId(serializers.Field[Model, Any, str, Any]):
    def __init__(self, visible_to: Callable[[User], QuerySet[Any]]) -> None:
        super().__init__(required=False, allow_null=True)
        self._visible_to = visible_to

    def to_internal_value(self, data: object) -> Model:
        visible = self._visible_to(self.context["request"].user)
        found: Model | None = find(visible, data) if isinstance(data, str | int) else None
        if found is None:
            names = ", ".join(visible.values_list("name", flat=True)[:MAX_NAMES_SHOWN])
            choices = f"Choose from: {names}." if names else "You have none yet."
            raise serializers.ValidationError(f"There is none with this name or id. {choices}")
        return found

    def to_representation(self, value: Model) -> str:
        return str(value)


@extend_schema_field(
    {
        "oneOf": [{"type": "object"}, {"type": "string"}],
        "description": "Lightning's settings, as JSON or TOML.",
    }
)
class SettingsField(serializers.Field[Document | str, Any, Document | str, Any]):
    def to_internal_value(self, data: object) -> Document | str:
        if not isinstance(data, dict | str):
            raise serializers.ValidationError("Send an object, or TOML in a string.")
        return data

    def to_representation(self, value: Document | str) -> Document | str:
        return value


class Text(serializers.CharField):
    """Optional, and taken as it is."""

    def __init__(self, max_length: int = 4096, **options: Any) -> None:
        super().__init__(
            required=False, allow_blank=True, trim_whitespace=False, max_length=max_length, **options
        )


class Id(serializers.IntegerField):
    def __init__(self) -> None:
        super().__init__(min_value=1, max_value=10**MAX_ID_DIGITS - 1)


@extend_schema_field({"type": "integer", "description": "The id of one of your uploads."})
class UploadId(serializers.Field[Model, Any, int, Any]):
    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True)

    def to_internal_value(self, data: object) -> Model:
        uploads = access.uploads_for(self.context["request"].user)
        if upload := uploads.filter(pk=Id().run_validation(data)).first():
            return upload
        raise serializers.ValidationError("You have no such upload.")


class NameField(serializers.SlugRelatedField[Any]):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(serializers.CharField().run_validation(data))


def names_of(model: type[Model], field: str = "name") -> Any:
    """The other side of a grant."""
    return NameField(slug_field=field, queryset=model._default_manager.all(), many=True, required=False)


def parameters_field() -> serializers.DictField:
    return serializers.DictField(
        child=Text(), required=False, help_text="A value for each {name} in a config's path."
    )


class StrictSerializer(serializers.Serializer[Any]):
    """Refuses a field that it does not know, as a misspelt one would otherwise go unnoticed."""

    def to_internal_value(self, data: Any) -> Any:
        known = [name for name, field in self.fields.items() if not field.read_only]
        unknown = data.keys() - self.fields.keys() if isinstance(data, dict) else ()
        if unknown:
            raise serializers.ValidationError(
                {ascii(name)[1:-1]: _suggest(name, known) for name in sorted(unknown)}
            )
        return super().to_internal_value(data)


def _suggest(name: str, known: list[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return "There is no such field. " + (f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}.")

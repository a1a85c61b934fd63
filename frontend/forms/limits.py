from django import forms

from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.models.job import MAX_CONCURRENCY

MAX_COUNT = 2**63 - 1
_SECTIONS = ("conflict", "lightning", "tikv-importer")


class LimitsForm(forms.Form):
    """What can change while a job is unfinished. The names are those of `steering.change_limits`."""

    threshold = forms.IntegerField(label="Conflicts to tolerate", min_value=0, max_value=MAX_COUNT)
    max_error = forms.IntegerField(label="Bad rows to set aside", min_value=0, max_value=MAX_COUNT)
    region_concurrency = forms.IntegerField(label="Steps at once", min_value=1, max_value=MAX_CONCURRENCY)
    store_write_bwlimit = forms.CharField(
        label="Bytes a second to each store", max_length=20, help_text="Such as 128MiB. 0 sets no limit."
    )

    def __init__(self, job: ImportJob, data: dict[str, str] | None = None) -> None:
        super().__init__(data)
        stated = {
            key: value for section in _SECTIONS for key, value in job.masked_settings.get(section, {}).items()
        }
        if job.mode != "physical":
            del self.fields["store_write_bwlimit"]
        if stated.get("strategy") not in ("replace", "ignore"):
            del self.fields["threshold"]
        for name, field in self.fields.items():
            field.required, field.initial = False, stated.get(name.replace("_", "-"))

    def changes(self) -> dict[str, int]:
        return {name: self.cleaned_data[name] for name in self.changed_data if self.data.get(name)}

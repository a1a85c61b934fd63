import json

import pytest
from pydantic import ValidationError

from dev import settings_doc
from importer.config import build_settings, dump_toml, parse_toml
from importer.config.effects import NO_EFFECT, PHYSICAL_ONLY
from importer.config.keys import toml_tables
from importer.errors import SettingsError

# Every key of Lightning 8.5, with a value that asks for nothing unsupported.
LIGHTNING_KEYS = {
    "lightning": """status-addr='' server-mode=false pprof-port=0 level='WARNING' file='-' max-size=1
        max-days=1 max-backups=1 enable-diagnose-logs=true check-requirements=false
        max-error={type=0,conflict=9}
        max-error-records=1 task-info-schema-name='' meta-schema-name='m' region-concurrency=2
        index-concurrency=1 table-concurrency=1 io-concurrency=1""",
    "security": "ca-path='a' cert-path='b' key-path='c' redact-info-log=true",
    "checkpoint": "enable=false driver='mysql' schema='s' dsn='u:hunter2@tcp(h:1)/' keep-after-success=true",
    "conflict": "strategy='Error' threshold=0 max-record-rows=1 precheck-conflict-before-import=true",
    "tikv-importer": """backend='local' on-duplicate='' duplicate-resolution='none' parallel-import=false
        incremental-import=true sorted-kv-dir='/s' disk-quota=0 add-index-by-sql=false keyspace-name=''
        pause-pd-scheduler-scope='global' store-write-bwlimit='128MiB' range-concurrency=1
        compress-kv-pairs='gz' send-kv-size='16K' max-kv-pairs=1 block-size='16KiB' region-split-size='96MiB'
        region-split-keys=1 region-split-batch-size=1 region-split-concurrency=1 region-check-backoff-limit=1
        engine-mem-cache-size='512MiB' local-writer-mem-cache-size='128MiB' logical-import-batch-size='96KiB'
        logical-import-batch-rows=1 logical-import-prep-stmt=true addr='a:1' send-kv-pairs=1""",
    "mydumper": """data-source-dir='s3://b/p?region=r&Secret_Access_Key=hunter2' filter=['*.*']
        case-sensitive=true default-file-rules=true character-set='auto' data-character-set='GBK'
        data-invalid-char-replace='?' strict-format=true max-region-size='256MiB' source-id='s'
        read-block-size='64KiB' batch-size='100GiB' batch-import-ratio=0.75 no-schema=true
        files=[{pattern='p',schema='s',table='t',type='csv',key='k',compression='gz'},{path='p',type='ignore'}]
        ignore-columns=[{db='d',table='t',columns=['a']}]
        ignore-data-columns=[{table-filter=['*.*'],columns=['b']}]""",
    "mydumper.csv": """separator='|' delimiter='' terminator='$' header=false header-schema-match=false
        null=['NULL',''] not-null=true escaped-by='!' backslash-escape=false trim-last-separator=true""",
    "tidb": """host='h' port=1 status-port=2 user='u' password='hunter2' pd-addr='p:3' sql-mode=''
        tls='preferred' security={ca-path='a'} session-vars={a='b'} max-allowed-packet=1
        build-stats-concurrency=1 distsql-scan-concurrency=1 index-serial-scan-concurrency=1
        checksum-table-concurrency=1 log-level='error'""",
    "post-restore": """checksum=false analyze=true checksum-via-sql=true post-process-at-last=false
        compact=true level-1-compact=true""",
    "cron": "switch-mode='0s' log-progress='1h30m' check-disk-quota='500ms'",
    "[routes]": """schema-pattern='s*' table-pattern='t*' target-schema='s' target-table='t'
        extract-table={table-regexp='(.*)',target-column='c'}""",
}


def load(toml):
    return build_settings(parse_toml(toml))


@pytest.fixture
def full():
    return load("\n".join("\n".join([f"[{name}]", *keys.split()]) for name, keys in LIGHTNING_KEYS.items()))


def test_every_lightning_key_parses_into_plain_values(full):
    assert (full.cron.switch_mode, full.cron.log_progress, full.cron.check_disk_quota) == (0, 5400, 0.5)
    assert (full.post_restore.checksum, full.post_restore.analyze) == ("off", "required")
    assert (full.lightning.level, full.mydumper.data_character_set) == ("warn", "gbk")
    assert full.tikv_importer.parallel_import
    assert [rule.columns for rule in full.mydumper.ignore_columns] == [("a",), ("b",)]


def test_settings_survive_json_and_toml(full):
    assert build_settings(json.loads(json.dumps(full.document()))) == full
    assert load(dump_toml(full.document())) == full


def test_only_stated_keys_count_as_stated():
    document = {"mydumper": {"csv": {"separator": ",", "header": None}}}
    settings = build_settings(build_settings(document).document())
    assert settings.document() == {"mydumper": {"csv": {"separator": ","}}}
    assert settings.mydumper.csv.model_fields_set == {"separator"}
    assert document["mydumper"]["csv"] == {"separator": ",", "header": None}


def test_the_defaults_are_strict_and_cannot_be_changed():
    settings = load("")
    assert (settings.tikv_importer.backend, settings.tidb.port, settings.remarks()) == ("tidb", 4000, [])
    assert {"STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"} <= set(settings.tidb.sql_mode.split(","))
    with pytest.raises(ValidationError):
        settings.tidb.port = 1


def test_secrets_show_only_in_the_unmasked_document(full):
    assert json.dumps(full.document()).count("hunter2") == 3
    assert "hunter2" not in f"{full.document(masked=True)} {full!r} {full.model_dump_json()} {full.remarks()}"
    assert "s3://b/p?region=r&" in full.document(masked=True)["mydumper"]["data-source-dir"]


@pytest.mark.parametrize(
    "uri",
    [
        "s3://key:hunter2/x@bucket/p",
        "s3://b?secret-key=hunter2",
        "s3://b?hunter2",
        "s3://b?endpoint=http%3A%2F%2Fu:hunter2%40host",
        "azure://b?sas-token=sv=1&sig=hunter2",
    ],
)
def test_a_secret_in_a_malformed_uri_is_masked_too(uri):
    assert "hunter2" not in str(
        build_settings({"mydumper": {"schema-source-dir": uri}}).document(masked=True)
    )


@pytest.mark.parametrize(("text", "size"), [("5", 5), ("'5'", 5), ("'10G'", 10 * 2**30), ("'1.5 kb'", 1536)])
def test_sizes_are_in_powers_of_1024(text, size):
    assert load(f"mydumper.max-region-size = {text}").mydumper.max_region_size == size


@pytest.mark.parametrize(
    ("keys", "escape"),
    [
        ("", "\\"),
        ("escaped-by = ''", ""),
        ("backslash-escape = false", ""),
        ("escaped-by = '\\'\nbackslash-escape = false", ""),
        ("escaped-by = ''\nbackslash-escape = true", "\\"),
        ("escaped-by = '!'\nbackslash-escape = false", "!"),
    ],
)
def test_the_two_escape_keys_give_one_answer(keys, escape):
    assert load(f"[mydumper.csv]\n{keys}").mydumper.csv.escape == escape


@pytest.mark.parametrize(("text", "spellings"), [("'NULL'", ("NULL",)), ("[]", ("",)), ("''", ("",))])
def test_null_is_always_a_tuple(text, spellings):
    assert load(f"mydumper.csv.null = {text}").mydumper.csv.null == spellings


@pytest.mark.parametrize(("text", "name"), [("a.b.c", ("a", "b.c")), ("`a.b`.`c``d`", ("a.b", "c`d"))])
def test_target_table_is_a_database_and_a_table(text, name):
    assert load(f"mydumper.target-table = '{text}'").mydumper.target_name == name


def test_older_conflict_keys_become_the_strategy():
    assert load("tikv-importer.on-duplicate = 'error'").document()["conflict"] == {"strategy": "error"}
    assert load("tikv-importer.duplicate-resolution = 'error'").conflict.strategy == "error"
    assert (
        load("conflict.strategy = 'error'\ntikv-importer.on-duplicate = 'ignore'").conflict.strategy
        == "error"
    )


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("tidb.pasword = 'hunter2'", r"^tidb\.pasword: .*Did you mean tidb\.password\?"),
        ("tidb.pd_addr = 'x'", r"Did you mean tidb\.pd-addr\?"),
        ("mydumper.separator = ';'", r"Did you mean mydumper\.csv\.separator\?"),
        ("[tikv_importer]", r"Did you mean tikv-importer\?"),
        (
            "[[mydumper.files]]\npath = 'a'\ntype = 'csv'\nshema = 'b'",
            r"files\[1\]\.shema: .*files\.schema\?",
        ),
        ("[mydumper.files]\npath = 'a'", "double brackets"),
        ("[[tidb]]\npassword = 'hunter2'", "single brackets"),
        ("tidb.password = 1234", "text, in quotes"),
        ("tidb.port = 70000\ncron.switch-mode = 'soon'", r"tidb\.port: .*65535.* Also cron\.switch-mode"),
        ("tikv-importer.backend = 'tikv'", "'tidb' or 'local'"),
        ("mydumper.batch-size = 'big'", "96KiB"),
        (f"mydumper.batch-size = '{'9' * 400}'", "96KiB"),
        ("mydumper.target-table = 'orders'", "Name the database"),
        (r'mydumper.data-source-dir = "C:\temp\new"', "single quotes"),
        (r"mydumper.csv.separator = '\t'", r'Write "\\t"'),
        ("mydumper.csv.delimiter = ','", "the delimiter is the quote"),
        ("mydumper.csv.escaped-by = '\"'", "Doubled quotes"),
        ("conflict.strategy = 'error'\ntikv-importer.duplicate-resolution = 'remove'", "beside"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix(toml, message):
    with pytest.raises(SettingsError, match=message) as raised:
        load(toml)
    assert "hunter2" not in str(raised.value)


def test_the_backend_of_lightnings_sample_file_is_logical_mode_with_a_remark():
    settings = load("tikv-importer.backend = 'importer'")
    [remark] = settings.remarks()
    assert settings.tikv_importer.backend == "tidb"
    assert 'backend = "importer" is read as "tidb"' in remark


def test_each_stated_key_without_effect_gets_a_remark():
    remarks = load("mydumper.strict-format = true\ntidb.pd-addr = 'p:1'\ntidb.host = 'h'").remarks()
    assert [remark.partition(" has no effect: ")[0] for remark in remarks] == [
        "mydumper.strict-format",
        "tidb.pd-addr",
    ]
    assert load("tidb.pd-addr = 'p:1'\ntikv-importer.backend = 'local'").remarks() == []


def test_every_key_is_either_described_or_known_to_have_no_effect():
    fields = {key: field for table in toml_tables() for key, field in table.entries().items()}
    undescribed = {key for key, field in fields.items() if not field.description}
    undescribed -= {table.name for table in toml_tables()}
    assert undescribed == NO_EFFECT.keys()
    assert set(PHYSICAL_ONLY) <= fields.keys() - NO_EFFECT.keys()


def test_the_settings_page_is_current():
    assert settings_doc.PAGE.read_text("utf-8") == settings_doc.render(), "Run python -m dev.settings_doc"


def test_a_batch_size_of_zero_is_the_default_as_in_lightning():
    assert build_settings({"mydumper": {"batch-size": 0}}).mydumper.batch_size == 100 * 2**30


def test_a_duration_that_no_timer_takes_is_refused():
    with pytest.raises(SettingsError, match=r"cron\.switch-mode"):
        build_settings({"cron": {"switch-mode": "9999999h"}})

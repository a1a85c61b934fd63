"""CREATE TABLE, turned into the TableInfo that TiDB would store. What it does not know, it refuses."""

import copy

from . import columns as c
from .tokens import SqlError, Tokens, quote, quote_text, unsupported

KEY_WORDS = ("PRIMARY", "UNIQUE", "KEY", "INDEX", "CONSTRAINT", "FOREIGN", "CHECK", "FULLTEXT")
PARTITION_KINDS = {"RANGE": 1, "HASH": 2, "LIST": 3, "KEY": 4}
NUMBER_OPTIONS = {
    "AUTO_INCREMENT": ["auto_inc_id"],
    "AUTO_ID_CACHE": ["auto_id_cache"],
    "AUTO_RANDOM_BASE": ["auto_rand_id"],
    "SHARD_ROW_ID_BITS": ["ShardRowIDBits", "max_shard_row_id_bits"],
    "PRE_SPLIT_REGIONS": ["pre_split_regions"],
}
IGNORED_OPTIONS = ("ENGINE", "ROW_FORMAT", "KEY_BLOCK_SIZE", "STATS_PERSISTENT", "CHECKSUM", "MAX_ROWS")
CAST_TYPES = {"SIGNED": "bigint(22)", "UNSIGNED": "bigint(22) unsigned"}


def new_table(name):
    zeros = (
        "common_handle_version max_col_id max_idx_id auto_random_bits auto_random_range_bits temp_table_type"
    )
    return dict.fromkeys([*zeros.split(), *(key for keys in NUMBER_OPTIONS.values() for key in keys)], 0) | {
        "id": 0, "name": c.named(name), "cols": [], "index_info": None, "constraint_info": None,
        "state": c.PUBLIC, "pk_is_handle": False, "is_common_handle": False, "comment": "", "partition": None,
        "view": None, "sequence": None, "version": 5, "tiflash_replica": None, "cache_table_status": 0,
        "exchange_partition_info": None, "ttl_info": None, "fk_info": None,
    }  # fmt: skip


def translate(name, tokens, inherited=("utf8mb4", "utf8mb4_bin")):
    """`tokens` start at the bracket after the table's name. Table and partition ids are left 0."""
    info, parts = new_table(name), tokens.group().split()
    info["charset"], info["collate"] = parse_options(tokens, info, inherited)
    column_parts = [part for part in parts if part.peek().key not in KEY_WORDS]
    names = [part.peek().value.lower() for part in column_parts]
    keys = [part for part in parts if part not in column_parts]
    keys += [key for part in column_parts for key in add_column(info, part, names)]
    stated = {key.peek(1 + (key.peek(1).key in KEY_WORDS)).value.lower() for key in keys}
    for key in keys:
        if key.peek().key == "PRIMARY":  # TiDB first names it after its column, and that name stays taken.
            stated.add(key.peek(3).value.lower())
        add_key(info, key, stated)
    for foreign in info["fk_info"] or []:
        if not is_indexed(info, foreign["cols"]):
            covered = ",".join(quote(each["O"]) for each in foreign["cols"])
            add_key(info, Tokens(f"KEY {quote(foreign['fk_name']['O'])} ({covered})"))
    if tokens.accept("PARTITION BY"):
        info["partition"] = _partitions(info, tokens, names)
    if tokens:
        raise tokens.syntax_error()
    return info


def parse_options(tokens, info, inherited):
    charset = collation = None
    while tokens and tokens.peek().key != "PARTITION":
        tokens.accept(",")
        tokens.accept("DEFAULT")
        if parse_ttl(tokens, info):
            continue
        option = tokens.expect(
            "CHARSET", "CHARACTER SET", "COLLATE", "COMMENT", *NUMBER_OPTIONS, *IGNORED_OPTIONS
        )
        tokens.accept("=")
        if option in NUMBER_OPTIONS:
            info |= dict.fromkeys(NUMBER_OPTIONS[option], tokens.number())
        elif option == "COLLATE":
            collation = tokens.name()
        elif option.startswith("CHAR"):
            charset = tokens.name()
        elif option == "COMMENT":
            info["comment"] = tokens.name()
        else:
            tokens.take()
    return c.choose_collation(charset, collation, inherited)


def parse_ttl(tokens, info):
    """Whether an option of the TTL came next. No row ever expires here."""
    option = tokens.accept("TTL_ENABLE", "TTL_JOB_INTERVAL", "TTL")
    if option:
        tokens.accept("=")
        ttl = info["ttl_info"] = info["ttl_info"] or {"enable": True}
    if option == "TTL":
        ttl["column"] = c.named(tokens.name())
        _, _, ttl["interval_expr"], _ = (tokens.take().text for _ in range(4))  # + INTERVAL 1 DAY
    elif option == "TTL_ENABLE":
        ttl["enable"] = tokens.name().upper() == "ON"
    elif option:
        ttl["job_interval"] = tokens.name()
    return bool(option)


def find_column(info, name):
    for column in info["cols"]:
        if column["name"]["L"] == name.lower():
            return column
    raise SqlError(1072, f"column does not exist: {name}")


def find_index(info, name):
    return next((index for index in info["index_info"] or [] if index["idx_name"]["L"] == name.lower()), None)


def _append(info, column):
    info["max_col_id"] += 1
    info["cols"].append(column | {"id": info["max_col_id"], "offset": len(info["cols"])})
    return info["cols"][-1]


def add_column(info, tokens, names):
    """Returns the keys declared on the column, spelled as a table's keys are."""
    name = tokens.name()
    column = _append(info, c.new_column(name, c.parse_type(tokens)))
    field_type, keys, charset, collation = column["type"], [], None, None
    while tokens:
        if flag := tokens.accept("NOT NULL", "AUTO_INCREMENT"):
            field_type["Flag"] |= c.NOT_NULL | c.AUTO_INCREMENT * (flag == "AUTO_INCREMENT")
        elif tokens.accept("DEFAULT"):
            c.set_default(column, tokens)
        elif tokens.accept("ON UPDATE"):
            tokens.expect(*c.NOW)
            tokens.optional_group()
            field_type["Flag"] |= c.ON_UPDATE
        elif tokens.accept("CHARACTER SET", "CHARSET"):
            charset = tokens.name()
        elif tokens.accept("COLLATE"):
            collation = tokens.name()
        elif tokens.accept("COMMENT"):
            column["comment"] = tokens.name()
        elif key := tokens.accept("PRIMARY KEY", "UNIQUE KEY", "UNIQUE"):
            keys.append(Tokens(f"{key} ({quote(name)}) {tokens.accept('CLUSTERED', 'NONCLUSTERED') or ''}"))
        elif tokens.accept("AUTO_RANDOM"):
            given = [part.number() for part in tokens.optional_group().split()]
            info["auto_random_bits"], info["auto_random_range_bits"] = given + [5, 64][len(given) :]
        elif tokens.accept("GENERATED ALWAYS AS", "AS"):
            c.generate(column, tokens.group(), names)
            column["generated_stored"] = tokens.accept("STORED", "VIRTUAL") == "STORED"
        elif tokens.expect("NULL", "CHECK") == "CHECK":  # TiDB does not enforce these by default.
            tokens.group()
    if field_type["Charset"] is None:
        inherited = info["charset"], info["collate"]
        field_type["Charset"], field_type["Collate"] = c.choose_collation(charset, collation, inherited)
        field_type["Flag"] |= c.BINARY * (field_type["Charset"] == "binary")
    if c.has_flag(column, c.NOT_NULL):
        _require_value(column)
    return keys


def _require_value(column):
    has_default = column["default"] is not None or c.has_flag(column, c.AUTO_INCREMENT)
    column["type"]["Flag"] |= c.NOT_NULL | c.NO_DEFAULT * (not has_default)
    if not has_default and c.kind_of(column) == "year":
        column["default"] = "0000"


def add_key(info, tokens, reserved_names=()):
    """Returns the new index, if the key makes one."""
    name = None
    if tokens.accept("CONSTRAINT") and tokens.peek().key not in KEY_WORDS:
        name = tokens.name()
    kind = tokens.expect("PRIMARY KEY", "UNIQUE KEY", "UNIQUE INDEX", "FOREIGN KEY", *KEY_WORDS[1:])
    if kind in ("CHECK", "FULLTEXT"):  # TiDB parses these and does nothing.
        return None
    if tokens.peek().key not in ("(", "USING"):
        name = tokens.name()
    tokens.accept("USING BTREE", "USING HASH")
    parts = tokens.group().split()
    if kind == "FOREIGN KEY":
        return _add_foreign_key(info, name, parts, tokens)
    is_primary, options = kind == "PRIMARY KEY", {token.key for token in tokens.all[tokens.at :]}
    name = "PRIMARY" if is_primary else name or _free_index_name(info, parts[0].peek(), reserved_names)
    if find_index(info, name):
        raise SqlError(1061, f"Duplicate key name '{name}'")
    index = {
        "idx_name": c.named(name),
        "idx_cols": [_key_part(info, part, f"_V$_{name}_{number}") for number, part in enumerate(parts)],
        "state": c.PUBLIC, "backfill_state": 0, "is_unique": kind.startswith(("PRIMARY", "UNIQUE")),
        "is_primary": is_primary, "is_invisible": "INVISIBLE" in options, "is_global": "GLOBAL" in options,
        "comment": "", "vector_index": None,
    }  # fmt: skip
    members = [info["cols"][part["offset"]] for part in index["idx_cols"]]
    index["mv_index"] = any(member["type"]["Array"] for member in members)
    if not is_primary:
        members[0]["type"]["Flag"] |= c.UNIQUE if index["is_unique"] and len(members) == 1 else c.MULTIPLE
    elif _make_primary(info, members, "NONCLUSTERED" not in options):
        return None
    info["max_idx_id"] += 1
    info["index_info"] = [*(info["index_info"] or []), {"id": info["max_idx_id"]} | index]
    return info["index_info"][-1]


def _make_primary(info, members, is_clustered):
    """True if the key is an integer handle, which is not listed as an index."""
    for member in members:
        member["type"]["Flag"] |= c.PRIMARY
        _require_value(member)
    if is_clustered and len(members) == 1 and c.kind_of(members[0]) in c.INTEGERS:
        info["pk_is_handle"] = True
    elif is_clustered:
        info["is_common_handle"], info["common_handle_version"] = True, 1
    return info["pk_is_handle"]


def _free_index_name(info, first, reserved_names):
    base = "expression_index" if first.key == "(" else find_column(info, first.value)["name"]["O"]
    candidates = [base, *(f"{base}_{number}" for number in range(2, 65))]
    return next(
        name for name in candidates if not find_index(info, name) and name.lower() not in reserved_names
    )


def _key_part(info, tokens, hidden_name):
    if tokens.peek().key == "(":
        column = c.new_column(hidden_name, None) | {"hidden": True}
        c.generate(column, tokens.group(), [each["name"]["L"] for each in info["cols"]])
        column = _append(info, column | {"type": _expression_type(info, column["generated_expr_string"])})
    else:
        column = find_column(info, tokens.name())
    length = tokens.group().number() if tokens.peek().key == "(" else -1
    if length == -1 and c.kind_of(column).endswith("text"):
        raise SqlError(
            1170, f"BLOB/TEXT column '{column['name']['O']}' used in key specification without a key length"
        )
    length = -1 if length == column["type"]["Flen"] else length
    return {"name": column["name"], "offset": column["offset"], "length": length}


def _expression_type(info, text):
    tokens = Tokens(text)
    function, inner = tokens.accept("LOWER", "UPPER", "REVERSE", "CAST"), tokens.optional_group()
    if function and function != "CAST" and len(inner.all) == 1 and not tokens:
        return copy.deepcopy(find_column(info, inner.name())["type"]) | {"Tp": 253, "Flag": 0, "Decimal": -1}
    if function != "CAST" or tokens:
        raise unsupported(f"an index on {text}; register a recorded TableInfo")
    target = inner.split("AS")[-1]
    field_type = c.parse_type(
        Tokens(CAST_TYPES[target.take().key]) if target.peek().key in CAST_TYPES else target
    )
    field_type["Array"] = bool(target.accept("ARRAY"))
    if field_type["Charset"] is None:
        charset = ("binary", "binary") if field_type["Array"] else ("utf8mb4", "utf8mb4_bin")
        return field_type | {"Tp": 253, "Decimal": -1, "Charset": charset[0], "Collate": charset[1]}
    return (
        field_type
        | {"Flag": field_type["Flag"] | c.BINARY}
        | ({"Decimal": -1} if field_type["Tp"] == 254 else {})
    )


def _add_foreign_key(info, name, parts, tokens):
    tokens.expect("REFERENCES")
    database, table = tokens.qualified_name()
    existing = info["fk_info"] or []
    foreign = {
        "fk_name": c.named(name or f"fk_{len(existing) + 1}"),
        "cols": [c.named(part.name()) for part in parts],
        "ref_schema": c.named(database or ""),
        "ref_table": c.named(table),
        "ref_cols": [c.named(part.name()) for part in tokens.group().split()],
    }
    info["fk_info"] = [*existing, foreign]


def is_indexed(info, names):
    """Whether some key starts with these columns."""
    wanted = [name["L"] for name in names]
    covers = [[part["name"]["L"] for part in index["idx_cols"]] for index in info["index_info"] or []]
    is_handle = info["pk_is_handle"] and c.has_flag(find_column(info, wanted[0]), c.PRIMARY)
    return is_handle or any(cover[: len(wanted)] == wanted for cover in covers)


def _partitions(info, tokens, names):
    tokens.accept("LINEAR")
    kind = tokens.expect(*PARTITION_KINDS)
    partition = {"type": PARTITION_KINDS[kind], "expr": "", "columns": None, "enable": True, "ddl_state": 0}
    if tokens.accept("COLUMNS") or kind == "KEY":
        if not (parts := tokens.group().split()):
            raise unsupported("KEY () partitions; register a recorded TableInfo")
        partition["columns"] = [find_column(info, part.name())["name"] for part in parts]
    else:
        partition["expr"] = _partition_expression(c.restore(tokens.group(), names))
    count = tokens.number() if tokens.accept("PARTITIONS") else 1
    parts = tokens.optional_group().split() or [Tokens(f"PARTITION p{number}") for number in range(count)]
    return partition | {"num": len(parts), "definitions": [_partition(part) for part in parts]}


def _partition_expression(text):
    """TiDB spells these its own way, which is only known here for a column or one function of a column."""
    function, _, rest = text.rpartition("(")
    if [token.kind for token in Tokens(text).all] not in (["quoted"], ["word", "sign", "quoted", "sign"]):
        raise unsupported(f"partitions by {text}; register a recorded TableInfo")
    return f"{function.upper()}({rest}" if function else rest


def _partition(tokens):
    def bounds(group):
        return [
            quote_text(p.peek().value) if p.peek().kind == "string" else str(p).upper() for p in group.split()
        ]

    tokens.expect("PARTITION")
    definition = {"id": 0, "name": c.named(tokens.name()), "less_than": None, "in_values": None}
    if tokens.accept("VALUES LESS THAN"):
        definition["less_than"] = ["MAXVALUE"] if tokens.accept("MAXVALUE") else bounds(tokens.group())
    elif tokens.accept("VALUES IN"):
        definition["in_values"] = [bounds(part.optional_group() or part) for part in tokens.group().split()]
    elif tokens.accept("DEFAULT"):
        definition["in_values"] = [["DEFAULT"]]
    if any("(" in bound and bound[0] != "'" for bound in definition["less_than"] or []):
        raise unsupported("a partition bound that must be computed; register a recorded TableInfo")
    return definition

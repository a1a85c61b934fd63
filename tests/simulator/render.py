"""A TableInfo, spelled as SHOW CREATE TABLE and information_schema show it."""

from base64 import b64decode

from . import columns as c
from .ddl import PARTITION_KINDS
from .tokens import quote, quote_text

BYTE_NAMES = {text: binary for binary, text in c.BYTE_TYPES.items()}


def visible_columns(info):
    return [column for column in info["cols"] if not column["hidden"]]


def has_row_id(info):
    return not (info["pk_is_handle"] or info["is_common_handle"])


def handle_columns(info):
    """The columns of a clustered key, in its order."""
    if info["is_common_handle"]:
        primary = next(index for index in info["index_info"] if index["is_primary"])
        return [info["cols"][part["offset"]] for part in primary["idx_cols"]]
    return [column for column in info["cols"] if info["pk_is_handle"] and c.has_flag(column, c.PRIMARY)]


def auto_column(info):
    if info["auto_random_bits"]:
        return handle_columns(info)[0]
    return next((column for column in info["cols"] if c.has_flag(column, c.AUTO_INCREMENT)), None)


def indexes(info):
    """Every index, an integer handle first among them."""
    parts = [{"name": each["name"], "offset": each["offset"], "length": -1} for each in handle_columns(info)]
    handle = {"idx_name": c.named("PRIMARY"), "idx_cols": parts, "is_primary": True, "is_unique": True}
    return [handle] * info["pk_is_handle"] + (info["index_info"] or [])


def type_name(column):
    kind = c.kind_of(column)
    return BYTE_NAMES.get(kind, kind) if column["type"]["Charset"] == "binary" else kind


def type_text(column):
    kind, field_type = c.kind_of(column), column["type"]
    length, decimal, arguments = field_type["Flen"], field_type["Decimal"], ""
    if kind in ("enum", "set"):
        # TiDB does not double a member's backslashes, as it does a default's.
        arguments = ",".join(quote_text(each).replace("\\\\", "\\") for each in field_type["Elems"])
    elif kind == "decimal" or (kind in ("float", "double") and decimal >= 0):
        arguments = f"{length},{decimal}"
    elif kind in c.TIMES:
        arguments = decimal
    elif kind in ("char", "varchar", "bit", "year", "vector") or (kind, length) == ("tinyint", 1):
        arguments = str(length) if length >= 0 else ""
    elif c.has_flag(column, c.ZEROFILL):
        arguments = length
    text = type_name(column) + (f"({arguments})" if arguments else "")
    if kind in ("bit", "year"):
        return text
    return text + " unsigned" * c.has_flag(column, c.UNSIGNED) + " zerofill" * c.has_flag(column, c.ZEROFILL)


def _now(column):
    return "CURRENT_TIMESTAMP" + (f"({column['type']['Decimal']})" if column["type"]["Decimal"] > 0 else "")


def default_text(column):
    """As information_schema shows it."""
    if column["default_bit"]:
        return f"b'{int.from_bytes(b64decode(column['default_bit']), 'big'):b}'"
    return _now(column) if column["default"] == "CURRENT_TIMESTAMP" else column["default"]


def default_clause(column):
    text = default_text(column)
    if c.has_flag(column, c.NO_DEFAULT) or column["generated_expr_string"]:
        return ""
    if text is None:
        return (
            ""
            if c.has_flag(column, c.NOT_NULL)
            else " NULL" * (c.kind_of(column) == "timestamp") + " DEFAULT NULL"
        )
    if column["default_is_expr"] or text == "CURRENT_DATE":
        return f" DEFAULT ({text})"
    return f" DEFAULT {text if column['default_bit'] or text == _now(column) else quote_text(text)}"


def key_clause(info, index):
    def part_text(part):
        column = info["cols"][part["offset"]]
        if column["hidden"]:
            return f"({column['generated_expr_string']})"
        return quote(column["name"]["O"]) + (f"({part['length']})" if part["length"] > 0 else "")

    kind = (
        "PRIMARY KEY"
        if index["is_primary"]
        else f"{'UNIQUE ' * index['is_unique']}KEY {quote(index['idx_name']['O'])}"
    )
    return f"{kind} ({','.join(map(part_text, index['idx_cols']))})"


def foreign_key_clause(foreign):
    own, parent = (",".join(quote(name["O"]) for name in foreign[side]) for side in ("cols", "ref_cols"))
    table = ".".join(quote(foreign[part]["O"]) for part in ("ref_schema", "ref_table") if foreign[part]["O"])
    return f"CONSTRAINT {quote(foreign['fk_name']['O'])} FOREIGN KEY ({own}) REFERENCES {table} ({parent})"


def partition_method(partition):
    kind = next(name for name, number in PARTITION_KINDS.items() if number == partition["type"])
    expression = partition["expr"] or ",".join(quote(name["O"]) for name in partition["columns"])
    return kind + " COLUMNS" * (kind != "KEY" and not partition["expr"]), expression


def partition_bounds(definition):
    tuples = [each[0] if len(each) == 1 else f"({','.join(each)})" for each in definition["in_values"] or []]
    return ",".join(definition["less_than"] or tuples)


def partition_clause(info):
    if not (partition := info["partition"]):
        return ""
    method, expression = partition_method(partition)
    if method in ("HASH", "KEY"):
        return f"\nPARTITION BY {method} ({expression}) PARTITIONS {partition['num']}"
    relation = "LESS THAN" if method.startswith("RANGE") else "IN"
    definitions = ",\n ".join(
        f"PARTITION {quote(each['name']['O'])} VALUES {relation} ({partition_bounds(each)})"
        for each in partition["definitions"]
    )
    return f"\nPARTITION BY {method}{' ' * bool(partition['expr'])}({expression})\n({definitions})"


def show_create_table(info):
    lines = [_column_line(info, column) for column in visible_columns(info)]
    clustered = f" /*T![clustered_index] {'NON' * has_row_id(info)}CLUSTERED */"
    for index in indexes(info):
        line = key_clause(info, index) + " /*!80000 INVISIBLE */" * index.get("is_invisible", False)
        line += clustered * index["is_primary"]
        lines.append(line + " /*T![global_index] GLOBAL */" * index.get("is_global", False))
    lines += map(foreign_key_clause, info["fk_info"] or [])
    options = f"ENGINE=InnoDB DEFAULT CHARSET={info['charset']} COLLATE={info['collate']}"
    if info["auto_id_cache"]:
        options += f" /*T![auto_id_cache] AUTO_ID_CACHE={info['auto_id_cache']} */"
    if info["ShardRowIDBits"]:
        options += f" /*T! SHARD_ROW_ID_BITS={info['ShardRowIDBits']} */"
    body = ",\n  ".join(lines)
    return f"CREATE TABLE {quote(info['name']['O'])} (\n  {body}\n) {options}{partition_clause(info)}"


def _column_line(info, column):
    line, field_type = f"{quote(column['name']['O'])} {type_text(column)}", column["type"]
    if field_type["Charset"] not in ("binary", info["charset"]):
        line += f" CHARACTER SET {field_type['Charset']}"
    is_usual = field_type["Collate"] == c.choose_collation(field_type["Charset"], None, None)[1]
    if field_type["Charset"] != "binary" and not (is_usual and field_type["Collate"] == info["collate"]):
        line += f" COLLATE {field_type['Collate']}"
    if expression := column["generated_expr_string"]:
        line += f" GENERATED ALWAYS AS ({expression}) {'STORED' if column['generated_stored'] else 'VIRTUAL'}"
    line += " NOT NULL" * c.has_flag(column, c.NOT_NULL) + default_clause(column)
    line += f" ON UPDATE {_now(column)}" * c.has_flag(column, c.ON_UPDATE)
    if column is not auto_column(info):
        return line
    if not (bits := info["auto_random_bits"]):
        return line + " AUTO_INCREMENT"
    range_bits = "" if info["auto_random_range_bits"] in (0, 64) else f", {info['auto_random_range_bits']}"
    return f"{line} /*T![auto_rand] AUTO_RANDOM({bits}{range_bits}) */"

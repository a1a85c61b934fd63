"""Seeded spellings for each type: ordinary ones, odd ones, and both with a few bytes damaged."""

import json
import struct
from datetime import datetime, timedelta

from importer.kernels.spans import BYTES, NUMBER, TEXT
from importer.target.table import ColumnType, Family

MEMBERS = ("red", "Green", "2", "a rather long member name", "a rather long member namf", "é")
EDGES = [2**bits + step for bits in (7, 8, 15, 16, 23, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
CLOCK_CHANGES = [
    datetime(2023, 3, 12, 2),
    datetime(2023, 11, 5, 2),
    datetime(1970, 1, 1),
    datetime(2038, 1, 19),
]
DAMAGE = b"0123456789" * 2 + b" .,-+:/eETZ\"\\[]{}'\t\0\x80\xc3\xedx"


def text_type(family, size, charset="utf8mb4"):
    return ColumnType(
        family, size, charset=charset, collation="binary" if charset == "binary" else f"{charset}_bin"
    )


def member_type(family, members=MEMBERS):
    return ColumnType(family, charset="utf8mb4", collation="utf8mb4_general_ci", members=members)


TYPES = [
    *(
        ColumnType(Family.INTEGER, size, unsigned=unsigned)
        for size in (1, 4, 8)
        for unsigned in (False, True)
    ),
    *(ColumnType(Family.DECIMAL, *shape) for shape in ((1, 0), (4, 4), (15, 2), (18, 9), (65, 30), (65, 0))),
    ColumnType(Family.DECIMAL, 10, 1, unsigned=True),
    ColumnType(Family.FLOAT),
    ColumnType(Family.FLOAT, 7, 2),
    ColumnType(Family.DOUBLE),
    ColumnType(Family.DOUBLE, 12, 4, unsigned=True),
    ColumnType(Family.YEAR),
    *(ColumnType(Family.BIT, size) for size in (1, 4, 8, 64)),
    ColumnType(Family.DATE),
    *(
        ColumnType(family, scale=scale)
        for family in (Family.DATETIME, Family.TIMESTAMP, Family.TIME)
        for scale in (0, 3, 6)
    ),
    *(
        text_type(Family.VARCHAR, 6, charset)
        for charset in ("utf8mb4", "utf8", "ascii", "gbk", "latin1", "binary")
    ),
    text_type(Family.CHAR, 40),
    text_type(Family.CHAR, 5, "binary"),
    text_type(Family.TEXT, 255),
    member_type(Family.ENUM),
    member_type(Family.SET),
    ColumnType(Family.JSON),
    ColumnType(Family.VECTOR),
    ColumnType(Family.VECTOR, 2),
]


def type_id(column_type):
    return f"{column_type}-{column_type.charset}"


def digits(random, *counts):
    return "".join(
        random.choices(random.choice(("0123456789", "09", "0", "49", "05")), k=random.choice(counts))
    )


def number(random):
    pick = random.choice
    whole = pick((digits(random, 0, 1, 1, 2, 3, 4, 9, 10, 17, 19, 20, 35, 70), str(pick(EDGES)), "1999"))
    if random.random() < 0.1:
        whole = f"{random.randrange(10**7):,}".replace(",", pick(",. '"))
    decimals = pick(("", "", pick("...,") + digits(random, 0, 1, 2, 3, 5, 12, 31)))
    exponent = pick(("", "", "", f"{pick('eE')}{pick(('', '+', '-'))}{random.randrange(pick((4, 30, 400)))}"))
    spelt = pick(("", "", "", "-", "-", "+")) + whole + decimals + exponent
    return pick((*[spelt] * 12, f"  {spelt} ", pick(("true", "FALSE", "0", "1"))))


def double(random):
    value = struct.unpack("d", random.randbytes(8))[0]
    return value if value - value == 0 else 0.5


def time_of_day(random, hour, minute, second):
    pick = random.choice
    text = pick(
        (f"{hour:02}:{minute:02}:{second:02}",) * 3 + (f"{hour}:{minute}:{second}", f"{hour}:{minute:02}")
    )
    return text + pick(("", "", "." + digits(random, 1, 3, 4, 6, 7, 9))) + pick(("",) * 6 + (" PM", "am"))


def moment(random):
    pick = random.choice
    when = pick(CLOCK_CHANGES) + timedelta(
        seconds=random.randint(-9, 9) * pick((1, 1800, 86_400 * 99)) - pick((0, 1))
    )
    when = pick((when, when, datetime.min + timedelta(seconds=random.randrange(315_537_897_599))))
    year, month, day, *clock = when.timetuple()[:6]
    parts = pick(
        ((f"{year:04}", f"{month:02}", f"{day:02}"),) * 6
        + ((year, month, day), (day, month, year), (month, day, f"{year % 100:02}"), (year, month, 31))
        + (("0000", "00", "00"), (year, "00", "00"), ("9999", "12", "31"))
    )
    date = pick(("-", "-", "-", "-", "/", ".", "")).join(map(str, parts))
    zone = pick(("",) * 8 + ("Z", " UTC", "+05:30", " -0800", "+01", "-00:00", "+14:01"))
    return pick((date, *[date + pick("   T") + time_of_day(random, *clock) + zone] * 3))


def string(random):
    alphabet = random.choice(("ab ", "ab \t", "aé ", "日本€", "a🦆", '"\\/\n\x01', "0123"))
    return "".join(random.choices(alphabet, k=random.choice((0, 1, 3, 5, 6, 7, 31, 33, 41, 130, 256))))


def document(random, depth=0):
    pick, size = random.choice, random.choice((0, 1, 2, 3, 40 if depth == 0 else 2))
    shape = random.randrange(4 if depth < 3 else 2)
    if shape == 2:
        return [document(random, depth + 1) for _ in range(size)]
    if shape == 3:
        return {string(random)[:12]: document(random, depth + 1) for _ in range(size)}
    return pick(
        (None, True, False, string(random), string(random), double(random), pick(EDGES), -pick(EDGES), 0.1)
    )


def spelling(random, family):
    pick = random.choice
    match family:
        case Family.DATE | Family.DATETIME | Family.TIMESTAMP:
            return moment(random)
        case Family.TIME:
            return pick(("", "", "-")) + time_of_day(
                random, pick((0, 1, 12, 23, 838, 839)), pick((0, 59)), pick((7, 59))
            )
        case Family.CHAR | Family.VARCHAR | Family.TEXT:
            return pick((string(random), string(random), number(random)))
        case Family.ENUM | Family.SET:
            return ",".join(random.choices((*MEMBERS, "RED", "3"), k=pick((0, 1, 1, 1, 2, 4))))
        case Family.JSON:
            return json.dumps(
                document(random), ensure_ascii=pick((True, False)), indent=pick((None, None, 1))
            )
        case Family.VECTOR:
            return json.dumps(
                [pick((random.random(), 3, double(random))) for _ in range(random.randrange(4))]
            )
        case Family.FLOAT | Family.DOUBLE:
            return pick((number(random), repr(double(random)), repr(random.uniform(-99, 99))))
    return number(random)


def cells(random, family, count):
    found = []
    for _ in range(count):
        text = bytearray(spelling(random, family).encode())
        for _ in range(random.choice((0, 0, 0, 0, 1, 1, 2))):
            at = random.randint(0, len(text))
            text[at : at + random.choice((0, 1, 1, 999))] = random.choices(DAMAGE, k=random.randrange(2))
        is_integer = text.removeprefix(b"-").isdigit()
        found.append((bytes(text), random.choice((TEXT,) * 8 + (BYTES, NUMBER if is_integer else TEXT))))
    return found

"""Workloads that probe for cliffs. Each has one awkward trait, and 100 to 400 MB at scale 1."""

import random

from benchmarks.sources import define, sysbench, write_lines

NUMBERS = "id BIGINT PRIMARY KEY, " + ", ".join(f"n{number} INT" for number in range(8))


def wide(folder, scale, filled=1.0):
    kinds = ("INT", "VARCHAR(20)", "DECIMAL(10,2)", "DATE", "DOUBLE") * 60
    define(folder, "id INT PRIMARY KEY, " + ", ".join(f"c{at} {kind}" for at, kind in enumerate(kinds)))
    chance = random.Random(0)

    def five():
        number = chance.randrange(10**6)
        values = number, f"text {number}", f"{number / 100:.2f}", f"2026-03-{number % 28 + 1:02}", number / 64
        return ",".join(str(value) if chance.random() < filled else "\\N" for value in values)

    groups = [five() for _ in range(5000)]
    write_lines(folder, 100_000 * scale, lambda row: f"{row},{','.join(chance.choices(groups, k=60))}")


def large_values(folder, scale):
    define(folder, "id INT PRIMARY KEY, body MEDIUMTEXT")
    chance = random.Random(0)
    write_lines(folder, 400 * scale, lambda row: f'{row},"{chance.randbytes(500_000).hex()}"')


def chinese(folder, scale):
    define(
        folder, "id INT PRIMARY KEY, title VARCHAR(40), body TEXT, KEY (title)", "COLLATE utf8mb4_0900_ai_ci"
    )
    chance, letters = random.Random(0), [chr(point) for point in range(0x4E00, 0x6600)]
    texts = ["".join(chance.choices(letters, k=60)) for _ in range(1000)]
    write_lines(
        folder, 1e6 * scale, lambda row: f"{row},{''.join(chance.choices(letters, k=12))},{texts[row % 1000]}"
    )


def numbers(folder, scale, keys="", options="", order=lambda row: row):
    define(folder, NUMBERS + keys, options)
    chance = random.Random(0)
    write_lines(
        folder, 2e6 * scale, lambda row: ",".join(map(str, [order(row), *chance.choices(range(10**7), k=8)]))
    )


def eight_indexes(folder, scale):
    numbers(folder, scale, keys="".join(f", KEY (n{number})" for number in range(8)))


def reverse_order(folder, scale):
    numbers(folder, scale, order=lambda row: 10**12 - row)


def random_order(folder, scale):
    numbers(folder, scale, order=lambda row: row * 0x9E3779B97F4A7C15 % 2**63)


def partitions(folder, scale):
    numbers(folder, scale, keys=", KEY (n0)", options="PARTITION BY HASH (id) PARTITIONS 64")


def generated(folder, scale):
    numbers(folder, scale / 4, keys=", total BIGINT AS (n0 + n1) STORED, KEY (total)")


def escapes(folder, scale):
    define(folder, "id INT PRIMARY KEY, body TEXT")
    chance, pieces = random.Random(0), ("\\n", '\\"', "\\\\", '""', "a", "bc,", "\n")
    texts = ["".join(chance.choices(pieces, k=120)) for _ in range(1000)]
    write_lines(folder, 1e6 * scale, lambda row: f'{row},"{texts[row % 1000]}"')


def tiny_files(folder, scale):
    sysbench(folder, scale / 4, files=int(10_000 * scale))

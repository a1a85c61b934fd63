"""A stored column that picks a part of a JSON column.

TiDB shows the double 1.0 as 1, which would be stored again as an integer. So a row that has doubles is
computed a second time with each disguised as a string, and they are restored in the answer.
"""

import re
import uuid
from copy import copy

import numpy as np

from importer.physical.codec.answers import Texts
from importer.physical.codec.evaluator import Evaluator, Output
from importer.physical.codec.surroundings import Reject, Surroundings
from importer.target.table import Column
from importer.values.rows import Rows

# A string, or a number that may be a double.
_TOKEN = re.compile(rb'"(?>(?:[^"\\]++|\\.)*)"|(-?[0-9]++[.eE][-+.eE0-9]*+|-?[0-9]{19,}+)', re.DOTALL)


class ExtractedJson:
    def __init__(self, database: str, position: int, source: Column, output: Output) -> None:
        """`position` is that of `source`, the column that is picked from."""
        self._position, self._mark = position, uuid.uuid4().hex.encode()
        self.evaluator = Evaluator(database, {position: source}, [output])

    def correct(self, job: Surroundings, rows: Rows, shown: Texts, reject: Reject) -> Texts:
        """`shown` has each row's first answer."""
        disguised: dict[int, bytes] = {}
        for row, answer in enumerate(shown):
            text = b"" if answer is None else rows.text(self._position, row) or b""
            if (changed := _TOKEN.sub(self._disguise, text)) != text:
                disguised[row] = changed
        exact = list(shown)
        if disguised:
            again, wanted = copy(rows), np.array(list(disguised))
            again.spans = rows.spans.copy()
            again.spans[self._position, wanted] = rows.batch.arena.append_all(list(disguised.values()))
            for row, document in enumerate(self.evaluator.evaluate(job, again, wanted, reject).texts(0)):
                if document is not None:
                    exact[row] = re.sub(b'"%s([^"]+)"' % self._mark, rb"\1", document)
        return exact

    def _disguise(self, token: re.Match[bytes]) -> bytes:
        return b'"%s%s"' % (self._mark, token[1]) if token[1] else token[0]

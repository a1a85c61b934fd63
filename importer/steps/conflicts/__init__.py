"""Settles a table's conflicts before any row is written, and keeps account of the rows left out.

    sift x N -> plan -> [merge x N -> plan]... -> search x N -> settle -> start -> the mode's chunks -> record

Sifting writes the ledger: sorted runs of each row's unique keys and origin. The chunks then leave the losers
out, so neither an engine nor the server meets a duplicate.
In physical mode, recording runs beside the upload.
"""

"""Whether the cluster is fit for a physical import. The checks write nothing.

A check returns what it found if all is well, and otherwise raises an ImporterError with the remedy.
"""

"""What a user may do (`roles`), to which objects (`access`) and with which settings (`trust`).

`audit` records what was done, and `sign_ins` slows down guessing.
"""

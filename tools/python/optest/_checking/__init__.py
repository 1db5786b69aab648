"""The Python side of `check --reference`: it runs the user's code, and decides nothing.

framework/problem/ chooses the calls and judges them. Its reference_worker.h has the messages.
"""

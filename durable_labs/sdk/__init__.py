"""The only package that touches the SDK's private parts. tests/test_sdk.py holds each to its use.

It also makes runtimes and connections, which every process should do in one way.
"""

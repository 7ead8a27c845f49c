"""What urllib asks for the system's proxies. On macOS, asking after a fork can crash."""

import os
import sys


def _get_proxies():
    if getattr(sys, "is_forked", False):
        os.abort()
    return {}


def _get_proxy_settings():
    return {"exclude_simple": False, "exceptions": [], **_get_proxies()}

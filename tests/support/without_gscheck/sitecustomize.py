"""With this folder as PYTHONPATH, no Python process can import gscheck."""

import sys

sys.modules["gscheck"] = None

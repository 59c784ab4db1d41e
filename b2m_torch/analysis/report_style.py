"""The report's one style sheet, which the page has to allow by its hash to show a preview."""

import base64
import hashlib
from importlib.resources import files

STYLE = files("b2m_torch.analysis").joinpath("report.css").read_text(encoding="utf-8")
STYLE_HASH = "sha256-" + base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()

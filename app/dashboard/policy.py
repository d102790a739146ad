"""The Content Security Policy: nothing from another origin, no inline script, and no inline style but Plotly's."""

import base64
import hashlib
import re
from pathlib import Path

_PLOTLY_SHEET = re.compile(rb"textContent=`(\.maplibregl[^`]*)`")


def policy_for(plotly_script: Path) -> str:
    # Plotly adds its maps' sheet as it loads. Its other styles start empty, and are set through the CSSOM.
    styles = [b"", *_PLOTLY_SHEET.findall(plotly_script.read_bytes())]
    hashes = " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(text).digest()).decode()}'" for text in styles)
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-hashes' {hashes}; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

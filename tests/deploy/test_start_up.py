import re
import subprocess
import sys

from earmark.local import aws


def test_authorize_starts_without_anything_of_the_gateways(template):
    (function,) = [each for each in template.functions() if each.name == "authorize"]
    # Nothing is sent: making a client opens no connection.
    environment = function.environment | aws.environment("http://127.0.0.1:1", function.name)

    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, authorize.app; print(*sys.modules)"],
        cwd=function.code,
        env=environment,
        text=True,
    ).split()

    assert "earmark.wire.endpoints" in loaded
    assert [name for name in loaded if re.search("upstream|a2a|pricing|gateway", name)] == []

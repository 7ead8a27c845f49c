"""Open a page in real chromium, and ask what it drew."""

import html
import json
import os
import re
import subprocess
import tempfile

from kit import program

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files"
)

# The pages allow no script but their own, so the question is asked from a page that frames them.
_PROBE = """<!doctype html><meta charset="utf-8"><pre id="answer"></pre>
<iframe src="%s" width="%d" height="900"></iframe>
<script>onload = () => {
  const page = frames[0].document, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect().toJSON();
  const style = element => frames[0].getComputedStyle(element);
  const search = text => {
    const [input] = all('input[type=search]');
    input.value = text;
    input.dispatchEvent(new Event('input'));
  };
  answer.textContent = JSON.stringify((() => { %s })());
}</script>"""


def ask(page, script, dark=False, width=1200):
    """What the script returns. It can use `page`, `all`, `box`, `style` and `search`."""
    probe = page.with_name("probe.html")
    probe.write_text(_PROBE % (page.name, width, script))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program("chromium"), *FLAGS.split(), f"--user-data-dir={profile}"]
        command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--force-dark-mode"] * dark
        command += ["--dump-dom", probe.as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    answer = re.search(r'<pre id="answer">(.+?)</pre>', done.stdout, re.DOTALL)
    assert answer, done.stderr
    return json.loads(html.unescape(answer[1]))

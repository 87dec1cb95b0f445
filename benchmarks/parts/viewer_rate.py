"""How many pictures of a trained model reach the screen each second, in headless Chromium.

The browser draws WebGL in software on the same cores as the model, so a real one does better.
"""

import math
import shutil
import subprocess
import sys
from time import monotonic

from playwright.sync_api import Page, sync_playwright

from benchmarks.inputs import SMALL
from benchmarks.measuring import Bench, print_row

_WINDOW, _COUNTED_S = {"width": 1280, "height": 720}, 5
# Of several pictures that are drawn between two of the browser's own frames, only one is seen and counted.
COUNTER = """
window.shown = [];
let latest = null;
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (image, ...rest) {
  if (this.canvas.id === "charge-model") latest = `${image.width}x${image.height}`;
  return draw.call(this, image, ...rest);
};
(function count() {
  if (latest) shown.push(latest);
  latest = null;
  requestAnimationFrame(count);
})();
"""


def time_viewer_rate(bench: Bench) -> None:
    scene = bench.inputs.scene(SMALL, 12)
    command = [sys.executable, "-m", "charge", "view", scene, bench.inputs.run(scene), "--port", "0"]
    flags = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport=_WINDOW)
            page.add_init_script(COUNTER)
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector(".charge-pair")
            page.get_by_role("button", name="Play").click()
            page.wait_for_timeout(1500)
            print_row("`view` of a `spark` run", "Small, playing", _rate(page, orbit=False))
            page.mouse.move(300, 315)
            page.mouse.down()
            print_row("`view` of a `spark` run", "Small, playing and orbiting", _rate(page, orbit=True))
        finally:
            server.terminate()


def _rate(page: Page, orbit: bool) -> str:
    page.evaluate("shown.length = 0")
    started = monotonic()
    while (elapsed := monotonic() - started) < _COUNTED_S:
        if orbit:
            page.mouse.move(300 + 40 * math.sin(2 * elapsed), 300 + 15 * math.cos(2 * elapsed))
        else:
            page.wait_for_timeout(250)
    shown = page.evaluate("shown")
    return f"{len(shown) / (monotonic() - started):.0f} pictures a second, at {shown[-1]}"

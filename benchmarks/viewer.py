"""How many pictures of a trained model reach the screen each second, in headless Chromium.

    python benchmarks/viewer.py SCENE RUN [RUN ...]

The browser draws WebGL in software on the same cores as the model, so a real one does better.
"""

import argparse
import math
import shutil
import subprocess
import sys
from time import monotonic

from playwright.sync_api import Browser, Page, sync_playwright

TARGET_FPS = 10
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


def measure(page: Page, seconds: float, orbit: bool) -> tuple[float, str]:
    """Pictures a second, and the last one's size."""
    page.evaluate("shown.length = 0")
    started = monotonic()
    while (elapsed := monotonic() - started) < seconds:
        if orbit:
            page.mouse.move(300 + 40 * math.sin(2 * elapsed), 300 + 15 * math.cos(2 * elapsed))
        else:
            page.wait_for_timeout(250)
    shown = page.evaluate("shown")
    return len(shown) / (monotonic() - started), shown[-1] if shown else "no size"


def benchmark(browser: Browser, scene: str, run: str, window: dict[str, int], seconds: float) -> float:
    command = [sys.executable, "-m", "charge", "view", scene, run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browser.new_page(viewport=window) as page:
                page.add_init_script(COUNTER)
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector(".charge-pair")
                page.get_by_role("button", name="Play").click()
                page.wait_for_timeout(1500)
                rates = {"playing": measure(page, seconds, orbit=False)}
                page.mouse.move(300, 315)
                page.mouse.down()
                rates["playing and orbiting"] = measure(page, seconds, orbit=True)
        finally:
            server.terminate()
    print(run, *(f"{name}: {fps:.1f} a second at {size}" for name, (fps, size) in rates.items()), sep=" | ")
    return min(fps for fps, _ in rates.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--window", default="1280x720")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    window = dict(zip(("width", "height"), map(int, options.window.split("x")), strict=True))
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        slowest = min(benchmark(browser, options.scene, run, window, options.seconds) for run in options.runs)
    sys.exit(0 if slowest >= TARGET_FPS else f"Below the target of {TARGET_FPS} a second.")


if __name__ == "__main__":
    main()

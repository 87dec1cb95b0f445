// Runs in viser's page on each connection, with `title` and `style` defined.
document.title = `${title} · Charge`;
try {
  // The session reads this, to start in the system's colours.
  localStorage.setItem("viser-user:dark", matchMedia("(prefers-color-scheme: dark)").matches);
} catch {
  // Storage is blocked, so the page starts light.
}

if (!document.getElementById("charge-zoom")) {
  const sheet = Object.assign(document.createElement("style"), { textContent: style });
  const zoom = Object.assign(document.createElement("dialog"), { id: "charge-zoom" });
  document.head.append(sheet);
  document.body.append(zoom);

  const enlarge = (event) => {
    const figure = event.target.closest?.(".charge-figures figure");
    if (!figure || zoom.open) return;
    event.preventDefault();
    // The run's picture is only of use beside the truth.
    zoom.replaceChildren((figure.closest(".charge-pair") ?? figure).cloneNode(true));
    zoom.showModal();
  };
  zoom.addEventListener("click", (event) => {
    event.stopPropagation();
    zoom.close();
  });
  document.addEventListener("click", enlarge);
  document.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(event));

  const behind = Object.assign(document.createElement("canvas"), { id: "charge-model", hidden: true });
  document.querySelector("canvas[data-engine]").before(behind);
  let received = 0, shown = 0;
  window.showBehind = async (source) => {
    const number = ++received, image = new Image();
    if (source) await new Promise((resolve) => Object.assign(image, { onload: resolve, src: source }));
    if (number < shown) return; // A later one was decoded first.
    shown = number;
    behind.hidden = !source;
    if (!source) return;
    Object.assign(behind, { width: image.width, height: image.height });
    behind.getContext("2d").drawImage(image, 0, 0);
  };
}

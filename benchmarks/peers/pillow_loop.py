"""Reading the first N training images with Pillow."""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

setup = Path("scene/Sparse")
cameras = json.loads((setup / "transforms_train_3views.json").read_text())
for record in [record for records in cameras.values() for record in records][: int(sys.argv[1])]:
    np.asarray(Image.open(setup / record["image_path"]))

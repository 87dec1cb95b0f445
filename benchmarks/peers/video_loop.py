"""Turning videos into PNG files with OpenCV and Pillow."""

from pathlib import Path

import cv2
from PIL import Image

for video in Path("source").glob("*.mp4"):
    capture = cv2.VideoCapture(str(video))
    for number in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT))):
        frame = cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB)
        Image.fromarray(frame).save(f"{video.stem}-{number}.png")

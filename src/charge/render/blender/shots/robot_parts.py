"""The rigid parts of a tin robot, about 1.15 m tall. It faces -Y; limbs run along +Z from their joint."""

from dataclasses import dataclass

import bpy
import numpy as np

from .model import Model
from .shapes import ball, block, circle, cylinder, lathe, polar, rounded_box, torus, tube, vectors

LEG_BONE, ARM_BONE, ANKLE_HEIGHT = 0.2, 0.2, 0.08
CREAM, STEEL, RUBBER, BRASS = "#f0e4c8", "#c4c8cf", "#2b2d33", "#e6b455"
FORWARDS, SIDEWAYS = (np.pi / 2, 0, 0), (0, np.pi / 2, 0)
BOTH = np.array([-1, 1])


@dataclass(frozen=True)
class Parts:
    """Makes the parts of one robot, in its own colours."""

    name: str
    colour: str
    accent: str
    paint: bpy.types.Material
    metal: bpy.types.Material

    def pelvis(self) -> Model:
        part = self._model("pelvis")
        part.add(rounded_box((0.32, 0.22, 0.12), 0.05), self.accent)
        part.add(torus(0.1, 0.018), RUBBER, vectors(z=[0.065, 0.095, 0.125]))
        return part

    def chest(self) -> Model:
        part = self._model("chest")
        part.add(rounded_box((0.46, 0.32, 0.32), 0.07), self.colour, (0, 0, 0.17))
        part.add(rounded_box((0.31, 0.04, 0.2), 0.018), CREAM, (0, -0.152, 0.17))
        dial = np.array([-0.07, -0.174, 0.19])
        part.add(torus(0.055, 0.008), BRASS, dial, FORWARDS, material=self.metal)
        ticks = np.linspace(-2.2, 2.2, 9)
        marks = dial + 0.038 * vectors(np.sin(ticks), 0, np.cos(ticks))
        part.add(block(), RUBBER, marks, vectors(y=ticks), (0.004, 0.003, 0.012))
        part.add(block(), "#c8281e", np.add(dial, (0.008, 0, 0.012)), (0, 0.6, 0), (0.005, 0.008, 0.045))
        part.add(block(), RUBBER, vectors(0.07, -0.172, np.linspace(0.16, 0.24, 5)), size=(0.11, 0.006, 0.01))
        for index, lamp in enumerate(("#d8342a", "#f2c230", "#3aa655")):
            part.add(ball(0.015, 12), lamp, (0.03 + 0.04 * index, -0.17, 0.11))
        rivets = vectors(np.linspace(-0.15, 0.15, 7), -0.153, [[0.045], [0.295]])
        part.add(ball(0.008, 8), STEEL, rivets, material=self.metal)
        part.add(cylinder(0.075, 0.05), CREAM, vectors(0.235 * BOTH, 0, 0.24), SIDEWAYS)
        part.add(cylinder(0.05, 0.09), STEEL, (0, 0, 0.35), material=self.metal)
        tanks = vectors(0.08 * BOTH, 0.2, 0.18)
        part.add(rounded_box((0.13, 0.13, 0.28), 0.06), BRASS, tanks, material=self.metal)
        return part

    def head(self) -> Model:
        part = self._model("head")
        part.add(rounded_box((0.38, 0.28, 0.24), 0.075), self.colour, (0, 0, 0.12))
        part.add(rounded_box((0.3, 0.08, 0.17), 0.038), CREAM, (0, -0.112, 0.12))
        eyes = vectors(0.072 * BOTH, -0.152, 0.142)
        part.add(torus(0.045, 0.01), BRASS, eyes, FORWARDS, material=self.metal)
        part.add(ball(0.043), "#35c4e8", eyes, size=(1, 0.4, 1))
        part.add(ball(0.022), "#0c1018", np.add(eyes, (0, -0.012, 0)), size=(1, 0.5, 1))
        smile = np.linspace(-1, 1, 7)
        part.add(
            block(), RUBBER, vectors(0.05 * smile, -0.15, 0.066 + 0.012 * smile**2), size=(0.012, 0.01, 0.02)
        )
        part.add(cylinder(0.055, 0.045), self.accent, vectors(0.2 * BOTH, 0, 0.12), SIDEWAYS)
        for side in BOTH:
            aerial = vectors(side * np.array([0.215, 0.225, 0.26]), 0, [0.14, 0.22, 0.29])
            part.add(tube(aerial, 0.004), STEEL, material=self.metal)
            part.add(ball(0.018, 12), "#d8342a", aerial[-1])
        return part

    def upper_limb(self, name: str, length: float) -> Model:
        """A piston inside a spring."""
        part = self._model(name)
        part.add(ball(0.058), RUBBER)
        part.add(cylinder(0.026, length), STEEL, (0, 0, length / 2), material=self.metal)
        part.add(lathe([(0.05, 0.02), (0.056, 0.04), (0.052, 0.09), (0, 0.09)]), self.colour)
        coil = np.linspace(0, 1, 60)
        spring = polar(0.038, 10 * np.pi * coil, 0.09 + (length - 0.12) * coil)
        part.add(tube(spring, 0.005), BRASS, material=self.metal)
        return part

    def lower_limb(self, name: str, length: float) -> Model:
        part = self._model(name)
        part.add(ball(0.05), STEEL, material=self.metal)
        part.add(
            lathe([(0, 0.03), (0.048, 0.03), (0.064, 0.09), (0.072, length - 0.03), (0, length)]), self.colour
        )
        part.add(torus(0.069, 0.011), CREAM, (0, 0, length - 0.035))
        return part

    def forearm(self, name: str) -> Model:
        part = self.lower_limb(name, ARM_BONE)
        part.add(ball(0.04), RUBBER, (0, 0, ARM_BONE))
        finger = tube(
            vectors([0.02, 0.055, 0.06, 0.035], 0, [0, 0.035, 0.075, 0.11]), [0.016, 0.016, 0.013, 0.004], 10
        )
        part.add(finger, self.accent, (0, 0, ARM_BONE), vectors(z=circle(3)))
        return part

    def foot(self, name: str) -> Model:
        part = self._model(name)
        part.add(rounded_box((0.16, 0.26, 0.085), 0.04), self.accent, (0, -0.04, 0.05 - ANKLE_HEIGHT))
        part.add(rounded_box((0.17, 0.27, 0.026), 0.012), RUBBER, (0, -0.04, 0.013 - ANKLE_HEIGHT))
        return part

    def _model(self, part: str) -> Model:
        return Model(f"{self.name} {part}", self.paint)

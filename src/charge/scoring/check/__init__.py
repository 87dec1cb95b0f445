"""Verifying that the files of a scene are whole and agree with each other."""

from charge.scoring.check.scene import CheckReport, check_scene

__all__ = ["CheckReport", "check_scene"]

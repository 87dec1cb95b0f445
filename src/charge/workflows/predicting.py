"""A static model's own part of a run: the predictions that are missing, for one task."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from charge.data.predictions import InstantFiles, Prediction, checked, is_whole_npz, write_prediction
from charge.data.splats import Splats, is_whole_ply, write_splats
from charge.data.view import View
from charge.errors import ChargeError
from charge.methods.guard import Guard
from charge.methods.making import Made
from charge.methods.seeds import seed_generators
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify, progress
from charge.scoring.renders import as_array
from charge.scoring.static.instants import Instant
from charge.workflows.run_folder import RunFolder, Usage


class Predicting:
    def __init__(self, made: Made, instants: list[Instant], folder: RunFolder) -> None:
        self.model, self.folder, self._instants = made.model, folder, instants
        self._method, self._held_mb = folder.record.method, made.held_mb

    def first_passes(self, guard: Guard) -> None:
        missing = [instant for instant in self._instants if not self._has_first_pass(instant)]
        count, task = len(self._instants), self.folder.record.task
        notify(f"Running {self._method.name} on {task}: {len(missing)} of {count} instants are left")
        usage = Usage(self.folder, self._held_mb)
        with progress("Predicting", len(missing)) as advance:
            for instant in missing:
                files = self._files(instant)
                # The cameras go first and come last, so they never stand beside another pass's Gaussians.
                for path in (files.cameras, files.gaussians):
                    path.unlink(missing_ok=True)
                with guard.test_files_hidden():
                    prediction, seconds = self._predict(self.model.predict, instant.sources)
                self._method.fit_s += seconds
                self._save(usage)
                if prediction.gaussians is not None:
                    write_splats(files.gaussians, prediction.gaussians)
                write_prediction(files.cameras, instant.names(), prediction)
                advance()

    def second_passes(self) -> None:
        missing = [
            each for each in self._with_gaussians() if not is_whole_npz(self._files(each).with_targets)
        ]
        predict = getattr(self.model, "predict_cameras", self.model.predict)
        usage = Usage(self.folder, self._held_mb)
        with progress("Predicting with the test images", len(missing)) as advance:
            for instant in missing:
                prediction, seconds = self._predict(predict, instant.sources + instant.targets)
                self._method.render_s += seconds
                self._save(usage)
                path = self._files(instant).with_targets
                write_prediction(path, instant.names(with_targets=True), replace(prediction, depth=None))
                advance()

    def model_size_mb(self) -> float | None:
        """That of an instant's Gaussians, on average."""
        sizes = [self._files(instant).gaussians.stat().st_size for instant in self._with_gaussians()]
        return round(sum(sizes) / len(sizes) / 1e6, 3) if sizes else None

    def _files(self, instant: Instant) -> InstantFiles:
        return InstantFiles.of(self.folder.predictions, instant.frame)

    def _with_gaussians(self) -> list[Instant]:
        return [instant for instant in self._instants if self._files(instant).gaussians.exists()]

    def _has_first_pass(self, instant: Instant) -> bool:
        files = self._files(instant)
        if files.gaussians.exists():
            return is_whole_npz(files.cameras) and is_whole_ply(files.gaussians)
        return is_whole_npz(files.cameras) and not files.with_targets.exists()

    def _predict(self, predict: Callable[..., object], views: list[View]) -> tuple[Prediction, float]:
        self.folder.result.unlink(missing_ok=True)
        images = list(map_threaded(View.rgb, views))
        seed_generators(self._method.seed)  # so that a resumed run equals an unbroken one
        started = monotonic()
        found = predict(images)
        seconds = monotonic() - started
        source = f"The prediction of {self._method.name} for frame {views[0].frame}"
        return _as_stored(found, len(views), self.folder.record.downscale, source), seconds

    def _save(self, usage: Usage) -> None:
        # A model in a process of its own says what that has used.
        self._method.device, worker_mb = getattr(self.model, "worker_usage", (self._method.device, None))
        usage.save(worker_mb)


def _as_stored(found: object, count: int, factor: int, source: str) -> Prediction:
    """What a model returned as checked arrays, with K in pixels of the images before their reduction."""
    if not isinstance(found, Prediction) or not isinstance(found.gaussians, Splats | None):
        raise ChargeError(
            f"{source} is of the wrong type. Return a charge.Prediction, with any charge.Splats."
        )
    try:
        K, depth = (None if a is None else as_array(a) for a in (found.K, found.depth))
        poses = as_array(found.world_from_camera)
    except ValueError:
        raise ChargeError(f"{source} has rows of different shapes. Give every image's the same.") from None
    prediction = checked(Prediction(poses, K, depth), count, source)
    if prediction.K is not None:
        prediction = replace(prediction, K=prediction.K * [[factor], [factor], [1]])
    if found.gaussians is None:
        return prediction
    splats = Splats(*map(as_array, vars(found.gaussians).values()))
    splats.require_activated(source)
    return replace(prediction, gaussians=splats)

"""Where a fit works, and how its work becomes the run without any being lost."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import UserError
from ..base.outputs import kinds
from ..base.outputs.manifest import MANIFEST, read_manifest
from ..base.outputs.scratch import publish, sole_use, sweep
from ..base.outputs.staging import check_folder, check_output, staged
from ..network.world import World
from .checkpoints import EPOCHS, REGRESSION, SEARCH, saved_steps
from .model import Model, has_diverged, unfinished, write_run


@dataclass(frozen=True)
class Destination:
    output: Path
    resume: bool
    force: bool

    @property
    def folder(self) -> Path:
        return unfinished(self.output)

    @property
    def is_finished(self) -> bool:
        """Whether `resume` has nothing to do."""
        return self.resume and not saved_steps(self.folder) and (self.output / MANIFEST).exists()

    def check(self, method: str) -> None:
        """Stop if fitting `method` could lose anything."""
        if self.folder.is_file():
            raise UserError(
                f"{self.folder} is a file, where unfinished work is to go. Move it or, if it is a search "
                "that version 0.1.0 left, delete it."
            )
        if self.is_finished:
            sweep(self.folder)
            return
        self._check_output()
        steps = saved_steps(self.folder)
        holds_run = (self.folder / MANIFEST).exists() and not steps
        check_folder(self.folder, kinds.RUN if holds_run else kinds.TRAINING)
        if holds_run and not self.force:
            raise UserError(f"{self.folder} holds a run. Move it, or pass --force to train in its place.")
        work = "search" if self.folder / SEARCH in steps else "training"
        if steps and (work == "training") != (method == "vader"):
            raise UserError(f"{self.folder} holds another command's unfinished {work}. Choose another name.")
        if steps and not (self.resume or self.force):
            raise UserError(
                f"{self.folder} holds an unfinished {work}. Pass --resume to go on, or --force to start "
                "again."
            )

    @contextmanager
    def opened(self, world: World) -> Iterator[Path]:
        """The folder to work in, emptied unless the fit is to go on. It stays only if it holds something."""
        with sole_use(self.folder) if world.leads else nullcontext():
            resuming = self.resume and bool(saved_steps(self.folder))
            world.agree(resuming)
            if world.leads and not resuming:
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
            world.agree("ready")
            try:
                yield self.folder
            finally:
                with suppress(OSError):
                    self.folder.rmdir()

    def deliver(self, model: Model) -> None:
        """Make `model` the run. One that diverged replaces no other, and leaves its regression."""
        if model.diverged and not (self.output / MANIFEST).exists():
            with staged(self.output, force=False) as run:
                write_run(model, run)
            for file in set(self.folder.iterdir()) - {self.folder / REGRESSION}:
                file.unlink()
        elif model.diverged:
            write_run(model, self.folder)
            (self.folder / EPOCHS).unlink(missing_ok=True)  # it would only lead to the same end
        else:
            write_run(model, self.folder)
            self._check_output()
            publish(self.folder, self.output)
            self.clear_checkpoints()  # only now, so that a kill at any moment loses nothing

    def clear_checkpoints(self) -> None:
        for path in saved_steps(self.output):
            path.unlink(missing_ok=True)

    def diverged(self, epochs: int) -> UserError:
        """Says what was kept of a training that finished only `epochs`."""
        what = (
            "the best weights of the epochs before" if epochs else "the regression alone, ready for scoring"
        )
        kept = f"{self.output} has {what}"
        if (self.folder / MANIFEST).exists():
            kept = f"{self.folder} has {what}, and {self.output} is as it was"
        flag = " and --force"
        if (self.folder / REGRESSION).exists():
            flag = f"{'' if self._resume_replaces else flag} and --resume, which keeps the regression"
        return UserError(
            f"The loss stopped being finite in epoch {epochs + 1}; {kept}. "
            f"Train again with a lower --learning-rate{flag}."
        )

    @property
    def _resume_replaces(self) -> bool:
        """It does so to a run that diverged, and to one that a search was forced to replace."""
        diverged = kinds.RUN(self.output) and has_diverged(read_manifest(self.output, "run"))
        return diverged or (self.folder / SEARCH).exists()

    def _check_output(self) -> None:
        check_output(self.output, force=self.force or (self.resume and self._resume_replaces))

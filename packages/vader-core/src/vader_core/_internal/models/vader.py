"""Fitting VADEr: the default model, or the paper's transformer."""

import logging
from dataclasses import asdict
from typing import Any

import torch

from ..base.arguments import checked
from ..base.errors import UserError
from ..base.sources import StrPath
from ..data.dataset import patch_table
from ..data.dosages import Standardisation
from ..network.settings import load_settings
from ..network.trainer import TransformerTrainer
from ..network.vader import Vader
from .epochs import history_table, run_epochs
from .method import Fitted, Job, Method
from .start import start_additive

log = logging.getLogger(__name__)


class VaderMethod(Method):
    name = "vader"

    def __init__(self, preset: str = "auto", config: StrPath | None = None, **changes: Any) -> None:
        self.settings = load_settings(preset, file=config, changes=checked("settings", None, changes))
        self.seed, self.identity = self.settings.seed, self.settings.recipe()
        self.parameters, self.inputs = {"preset": preset, **asdict(self.settings)}, {"config": config}
        usual = load_settings(preset)
        if idle := sorted(n for n in self.settings.idle() if getattr(usual, n) != getattr(self.settings, n)):
            owner = "--preset small and paper" if self.settings.regression else "the default model"
            log.warning("These settings are for %s, and change nothing here: %s.", owner, ", ".join(idle))

    def fit(self, job: Job) -> Fitted:
        """If the loss stops being finite, the result has the best epoch so far, or the regression alone."""
        sizes, standardisation = patch_table(job.data.variants)["n_variants"].to_list(), job.standardise()
        if not self.settings.regression:
            return self._transformer(job, sizes, standardisation)
        from .auto.burdens import with_burdens, without_burdens  # scipy is slow to import
        from .auto.method import fit_auto

        common = without_burdens(standardisation, job.data)
        return with_burdens(fit_auto(job, sizes, common, self.settings), job.data)

    def _transformer(self, job: Job, sizes: list[int], standardisation: Standardisation) -> Fitted:
        torch.manual_seed(self.seed)
        model, people = Vader(self.settings, sizes, standardisation), (job.split.train, job.split.validation)
        if self.settings.start == "additive":
            start_additive(model, job, standardisation)
        trainer = TransformerTrainer(model, self.settings, job.data.dosages, *people, job.world)
        log.info(
            f"The transformer has {sum(weight.numel() for weight in model.parameters()):,} parameters for "
            f"{len(model.patch):,} variants in {len(sizes):,} patches. Batches of {trainer.batch_size:,} "
            f"people, up to {trainer.micro_batch:,} at once, on {job.world.size} × {job.world.device.type}."
        )
        facts = run_epochs(trainer, job.checkpoints)
        if not trainer.history:
            raise UserError(
                "The loss stopped being finite in epoch 1; there are no weights to keep. Train again with a "
                "lower --learning-rate."
            )
        outputs, tables = [trainer.outputs(part) for part in people], {"history": history_table(trainer)}
        model.zero_grad()
        model.cpu().requires_grad_(False).eval()  # as it is when loaded
        return Fitted(model, job.data.variants, standardisation, job.split, outputs, facts, tables)

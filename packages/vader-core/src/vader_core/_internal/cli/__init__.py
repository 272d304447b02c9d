"""The `vader-core` program. Commands import their library function when they run, so `--help` is quick."""

import click

from ..base.cli.program import Program
from . import attribution, model, study, subgroups


@click.group(cls=Program)
@click.version_option(package_name="vader-core", prog_name="vader-core")
def main() -> None:
    """Train VADEr on a patch set from genoprep, score people and explain the scores."""


main.add_command(model.train)
main.add_command(model.predict)
main.add_command(model.darth)
main.add_command(model.export)
main.add_command(study.baseline)
main.add_command(study.evaluate)
main.add_command(study.compare)
main.add_command(attribution.regions)
main.add_command(subgroups.cluster)
main.add_command(subgroups.perturb)
main.add_command(subgroups.associate)
main.add_command(attribution.deletion)
main.add_command(attribution.agreement)
main.add_command(attribution.report)

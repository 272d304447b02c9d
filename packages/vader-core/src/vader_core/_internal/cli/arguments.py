"""The inputs that several commands share."""

import click

from ..base.cli import options

run = click.argument("run", type=options.PATH)
patches = click.argument("patches", type=options.PATH)
darth_file = click.argument("darth_file", type=options.FILE)
optional_phenotypes = options.together(options.phenotypes(pheno_required=False), options.id_column)


def training_phenotypes(*, required: bool = True) -> options.Decorator:
    return options.together(
        options.phenotypes(pheno_required=required),
        options.column(
            "--split-column", "Its column of train, validation and test. Default: 80% train and 20% validate."
        ),
        options.id_column,
        options.covariates,
    )

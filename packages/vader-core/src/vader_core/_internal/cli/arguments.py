"""The inputs that several commands share."""

import click

from ..base.cli import options

run = click.argument("run", type=options.PATH)
patches = click.argument("patches", type=options.PATH)
darth_file = click.argument("darth_file", type=options.FILE)
its_run = options.folder("--run", "RUN", "The run behind DARTH_FILE, if its .run.json is not beside it.")
one_trait = options.option("--trait", "The one to take, of a run of several traits.", metavar="NAME")
allow_training = options.switch("--allow-training", "Test also those whom the model has seen.")
safeguards = options.together(
    allow_training,
    options.switch("--ignore-chance", "Give findings even of a run that is no better than chance."),
)


def ages(*, several: bool = False) -> options.Decorator:
    each = " Among several traits, write TRAIT=COLUMN." if several else ""
    return options.together(
        options.column(
            "--age-column",
            f"Its column of ages at onset or, for controls, at the last follow-up.{each}",
            multiple=several,
        ),
        options.column(
            "--entry-column", "Its column of ages at which follow-up began. Default: birth.", multiple=several
        ),
    )


optional_phenotypes = options.together(
    options.phenotypes(
        pheno_required=False, trait="Its column of the trait. Of several traits, the one to take."
    ),
    options.id_column,
)
allow_gwas_overlap = options.switch(
    "--allow-gwas-overlap", "Go on although held-out people were in the GWAS, by their IDs or their traits."
)


def _refuse_ages(context: click.Context, _: click.Parameter, given: str | None) -> None:
    if given is not None:
        raise click.UsageError(
            f"`{context.info_name}` cannot fit an age at onset. Use `train --age-column`, and compare any "
            "scores with `evaluate --age-column`."
        )


no_ages = click.option(
    "--age-column",
    "--entry-column",
    help="Refused.",
    hidden=True,
    is_eager=True,
    expose_value=False,
    callback=_refuse_ages,
)


def training_phenotypes(*, required: bool = True, several: bool = False) -> options.Decorator:
    return options.together(
        options.phenotypes(pheno_required=required, several=several),
        options.column(
            "--split-column", "Its column of train, validation and test. Default: 80% train and 20% validate."
        ),
        options.id_column,
        options.covariates,
        allow_gwas_overlap,
    )

sumstats: gwas.tsv.gz
# The first cohort is trained on, with the variants that pass QC in all. {chrom} stands for each of `chromosomes`.
cohorts:
  training: imputed/chr{chrom}.dose.vcf.gz
  biobank: biobank/imp_chr{chrom}.bgen
# These are only scored, and have no say in the model.
targets:
  clinic: clinic/chr{chrom}.vcf.gz
ld: 1000G/chr{chrom}.vcf.gz
chromosomes: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, X]
pheno: phenotypes.tsv
trait: prostate_cancer
train_on: genome  # or a set of lead variants, such as p5e-4, for `--preset paper`
# genome_variants: 0  # builds no set genome, and decodes only the hits
weights: [PGS000662_hmPOS_GRCh37.txt.gz]  # published scores, for every cohort and target
output: results
# Further flags: for reading genotypes, under their name or `ld-panel`, and for a command, under its own.
options:
  biobank: [--keep, men.txt]
  train: [--split-column, split]

"""The raw data that 23andMe, AncestryDNA and the like give their customers: a file of letters a person."""

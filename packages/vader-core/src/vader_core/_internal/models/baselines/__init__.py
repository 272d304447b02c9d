"""VADEr's rivals: methods that learn from the training people, and scores from published effects."""

LEARNED = ("logistic", "svm", "forest", "xgboost", "ffn")
FROM_EFFECTS = ("ct", "ldpred2", "pgs")
WITHOUT_TRAIT = ("pgs", "ldpred2")  # they have nothing to tune
METHODS = (*LEARNED, *FROM_EFFECTS)
RESCALED = ("svm", "forest", *FROM_EFFECTS)  # their outputs are neither log odds nor a trait's units
COMPARED = ("vader", *LEARNED, "ct", "ldpred2")  # what `compare` fits unless told otherwise
TRIALS = 100

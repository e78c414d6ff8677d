"""The symbols and terms of a report, for a reader who has not seen the paper or the manual."""

from pipeline.study import NEAR_OPTIMAL, SUFFICIENT, Study
from pipeline.wording._phrases import EXCESSES, Rows

MEANINGS = {
    "misclassification_risk": "the probability of predicting the wrong class",
    "excess_risk": "the misclassification risk above the Bayes risk",
    "root_l2": "the root-mean-square distance from the true class probability",
    "brier": "the mean squared error of the predicted probabilities",
    "log_loss": "the mean of minus the logarithm of the probability given to the true class",
    "h": "the middle of the values of h that do about equally well",
    "L_n": "the fewest nonzeros that come near the least error",
}


def terms(*studies: Study) -> Rows:
    """Those that a page about these studies uses. Each row is a term and its meaning."""
    is_known = any(study.facts.bayes_risk is not None for study in studies)
    is_real = any(study.facts.bayes_risk is None for study in studies)
    has_sizes = any(study.config.learner.has_sizes for study in studies)
    profiled = [study for study in studies if any(map(study.is_profiled, study.sample_sizes))]
    is_profiled, goals = bool(profiled), {goal for study in studies for goal in study.objective.goals}
    excess = " or ".join(dict.fromkeys(EXCESSES[study.objective.measure] for study in profiled))
    rows = {
        "l, d": has_sizes * "An input is a sequence of l tokens, each of which is d numbers.",
        "posterior m(x)": "The true probability of class 1 at the input x."
        + is_known * " A synthetic task defines it, so errors can be measured against it."
        + is_real * " For real data it is unknown.",
        "Bayes risk": "The least misclassification risk that any classifier can have.",
        "misclassification risk": _sentence("misclassification_risk")
        + " Tables call it risk."
        + is_real * " Measured on real data's test rows, it is the test error.",
        "excess risk": is_known * _sentence("excess_risk"),
        "root L2 error": is_known * f"{_sentence('root_l2')} Its square is the squared L2 error.",
        "Brier score": (is_real or "brier" in goals) * _sentence("brier"),
        "log loss": ("log_loss" in goals) * _sentence("log_loss"),
        "seed": "One draw of the training data. Fresh seeds are draws on which nothing was chosen.",
        "validation, test": "Settings are chosen on validation data. Results are from other data, the test data.",
        "cap": has_sizes * "Each of a setting's five sizes is an upper limit, of which a fit may use less.",
        "nnz": "The nonzero weights that a fit uses.",
        "winner": "The setting that the search at one n chose.",
        "best setting": "The setting that is trained on the fresh seeds and tested. It is the winner"
        + (", unless the profiles find a better one." if any(one.profiling.reselect for one in profiled) else "."),
        "profile": is_profiled * "The error as one size is varied around the winner, on several seeds.",
        "best h": is_profiled
        * (
            f"In the profile of h, the centroid of the values in use whose {excess} is within {NEAR_OPTIMAL} times the "
            "least. It is steadier than any one setting's cap on h, so the growth with n is read from it."
        ),
        "worst case": any(study.takes_worst_case for study in studies)
        * "A setting's largest mean excess risk over a family of posteriors, whose members have M = 2, 3, ... bumps.",
        "sufficient L_n": is_profiled * f"The fewest nonzeros whose {excess} is within {SUFFICIENT} times the least.",
    }
    return [[term, meaning] for term, meaning in rows.items() if meaning]


def _sentence(name: str) -> str:
    return f"T{MEANINGS[name][1:]}."
